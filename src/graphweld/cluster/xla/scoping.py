"""Keeping the stages of a pipeline in separate clusters, so that they still overlap."""

from collections.abc import Sequence

from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES

INTERNAL_SCOPE = "_XlaInternalScope"


def scope_stages(nodes: Sequence[Node]) -> None:
    """Tag each `Stage` with its ancestors, and each `Unstage` with its descendants."""
    for number, start in enumerate(node for node in nodes if node.op in ("Stage", "Unstage")):
        found = {start}
        queue = [start]
        for node in queue:
            earlier = node.attrs.get(INTERNAL_SCOPE)
            node.attrs[INTERNAL_SCOPE] = f"{earlier}&_{number}" if earlier else f"_{number}"
            if start.op == "Stage":
                neighbours = [before for before in node.predecessors() if before.op not in BACK_EDGE_SOURCES]
            else:
                neighbours = [] if node.op in BACK_EDGE_SOURCES else node.successors()
            queue += [neighbour for neighbour in neighbours if neighbour not in found]
            found.update(neighbours)
