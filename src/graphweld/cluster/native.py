"""The policy that the runtime uses: as few clusters as the host nodes and data-dependent sizes allow."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.stages import ORDERING_OPS, Stages
from graphweld.core.dtypes import COMPILABLE
from graphweld.core.text import quoted
from graphweld.graph import Function, Node
from graphweld.ops import find_op
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.traits import IDENTITIES, is_free


class NativePolicy:
    """Joins all the candidates of a stage, connected or not.

    Nodes are ranked by stage, so every join is between neighbouring ranks, and costs only the edges that it moves.
    """

    def __init__(self, function: Function, min_size: int) -> None:
        self._min_size = min_size
        order = [node for node in function.body.topological_order() if not is_free(node) and node.op != "_Retval"]
        working = [node for node in order if node.op not in ORDERING_OPS]
        self._refusals = {node: _why_not_compiled(node) for node in working}
        self._stages = Stages(order, {node for node, refusal in self._refusals.items() if refusal is None})
        self.nodes = sorted(order, key=self._stages.of.__getitem__)

    def admits(self, node: Node) -> bool | Refusal:
        return self._refusals.get(node) or self._stages.of[node] % 2 == 1

    def proposals(self) -> Iterator[tuple[Node, Node]]:
        stage = self._stages.of
        neighbours = list(pairwise(node for node in self.nodes if stage[node] % 2))
        yield from (pair for pair in neighbours if stage[pair[0]] == stage[pair[1]])
        # Trying each stage with the next records what keeps them apart, and so what separates any two.
        yield from (pair for pair in neighbours if stage[pair[0]] != stage[pair[1]])

    def objections(self, first: Sequence[Node], second: Sequence[Node]) -> Sequence[Refusal]:
        stage = self._stages.of
        return () if stage[first[0]] == stage[second[0]] else self._stages.barriers.get(stage[second[0]], ())

    def keeps(self, group: Sequence[Node]) -> bool | Refusal:
        members = tuple(node for node in group if node.op not in ORDERING_OPS)
        if not members:
            return False
        size = sum(node.op not in IDENTITIES and node.op != "ReadVariableOp" for node in members)
        if max(size, 1) >= self._min_size:
            return True
        return Refusal(Rule.TOO_SMALL, members, detail=f"{size} nodes compute, and the minimum is {self._min_size}")


def _why_not_compiled(node: Node) -> Refusal | None:
    definition = find_op(node.op) if node.is_known else None
    if definition is None:
        return Refusal(Rule.NO_DEFINITION, (node,), detail=f"the op {quoted(node.op)} is not supported")
    if definition.unsupported and (reason := definition.unsupported(node)):
        return Refusal(Rule.NO_DEFINITION, (node,), detail=reason)
    if definition.is_host:
        return Refusal(Rule.HOST_KERNEL, (node,), detail=f"the op {quoted(node.op)} runs on the host")
    for position, dtype in enumerate(node.input_dtypes()):
        if dtype not in COMPILABLE:
            is_handle = position == 0 and node.op in VARIABLE_READERS
            is_message = node.op == "Assert" and dtype.kind == "string" and node.inputs[position].node.op == "Const"
            if not is_handle and not is_message:
                return Refusal(Rule.DTYPE, (node,), detail=f"input {position} is {dtype}")
    for index, dtype in enumerate(node.output_dtypes()):
        if dtype not in COMPILABLE:
            return Refusal(Rule.DTYPE, (node,), detail=f"output {index} is {dtype}")
    return None
