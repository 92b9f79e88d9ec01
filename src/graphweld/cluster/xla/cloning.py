"""Giving each consumer of a small constant a copy of its own, so that constants do not tie clusters together."""

import math
from collections.abc import Sequence
from itertools import count

from graphweld.graph import Node

_SMALLEST_SHARED = 16
# They write into their input, so it matters who else holds it.
_IN_PLACE_OPS = frozenset({"InplaceUpdate", "InplaceAdd", "InplaceSub"})
_INFIX = "/clone_"


def _is_clone(node: Node) -> bool:
    return node.op == "Const" and node.name.rpartition(_INFIX)[2].isdigit() and _INFIX in node.name


def is_cloned(nodes: Sequence[Node]) -> bool:
    """Whether cloning has been done or has nothing to do. A constant that is only waited for stays shared."""
    shared = [node for node in nodes if _is_small_and_shared(node)]
    if not shared or _works_in_place(nodes):
        return True
    return not any(node.output_uses for node in shared) and any(map(_is_clone, nodes))


def clone_constants(order: Sequence[Node]) -> list[Node]:
    """Visit the consumers in this order, so that the last keeps the original. Returns the copies."""
    if _works_in_place(order):
        return []
    numbers = count()
    copies: list[Node] = []

    def copy(constant: Node) -> Node:
        graph = constant.graph
        name = next(name for number in numbers if (name := f"{constant.name}{_INFIX}{number}") not in graph)
        waits = constant.control_inputs
        copies.append(graph.add("Const", name, (), constant.attrs, control_inputs=waits, device=constant.device))
        return copies[-1]

    for node in order:
        for position, source in enumerate(node.inputs):
            if _is_small_and_shared(source.node):
                node.graph.set_input(node, position, copy(source.node).output())
        for before in list(node.control_inputs):
            if _is_small_and_shared(before):
                node.graph.add_control_edge(copy(before), node)
    return copies


def _works_in_place(nodes: Sequence[Node]) -> bool:
    return any(node.op in _IN_PLACE_OPS for node in nodes)


def _is_small_and_shared(node: Node) -> bool:
    return (
        node.op == "Const"
        and len(node.output_uses.get(0, ())) + len(node.control_uses) > 1
        and math.prod(node.typed_attr("value", "tensor").shape) < _SMALLEST_SHARED
    )
