"""Lists and TensorArrays: which nodes must share a cluster for them, and which lists have no known length."""

from collections.abc import Sequence
from enum import IntEnum

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.graph import Function, Node, Output
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.bodies import WHILES, passed_inputs
from graphweld.passes.prune import reachable


def holds_items(dtype: DType) -> bool:
    """Whether a tensor of this type may be a list or a TensorArray."""
    return dtype is dtypes.variant or dtype is dtypes.resource


def families(candidates: Sequence[Node]) -> list[list[Node]]:
    """The groups of nodes that lists and TensorArrays connect, with the members that are no candidates."""
    neighbours: dict[Node, list[Node]] = {}
    for node in candidates:
        linked = [
            source.node
            for position, (source, dtype) in enumerate(zip(node.inputs, node.input_dtypes()))
            if holds_items(dtype) and (position or node.op not in VARIABLE_READERS)
        ]
        for index, dtype in enumerate(node.output_dtypes()):
            if holds_items(dtype):
                linked += [node, *(user for user, _ in node.output(index).uses())]
        if linked:
            neighbours[node] = linked
    found: list[list[Node]] = []
    seen: set[Node] = set()
    for node in neighbours:
        if node not in seen:
            family = reachable([node], lambda member: neighbours.get(member, ()))
            seen |= family
            found.append(sorted(family, key=lambda member: member.id))
    return found


class _Length(IntEnum):
    FIXED = 0
    CHANGED = 1  # by a number of items that tracing can count
    UNKNOWN = 2


class Growth:
    """Follows the lists of one function through pushes and pops. Nodes are visited in topological order."""

    def __init__(self) -> None:
        self._lengths: dict[Output, _Length] = {}
        self._unbounded: set[Output] = set()

    def visit(self, node: Node) -> Refusal | None:
        if node.op == "EmptyTensorList":
            most = node.inputs[1].node
            if most.op == "Const" and most.attr("value").shape == () and most.attr("value").array() < 0:
                self._unbounded.add(node.output())
        elif node.op == "TensorListStack":
            if self._length(node.inputs[0]) is _Length.UNKNOWN and node.attr("num_elements") < 0:
                return Refusal(Rule.GROWING_LIST, (node,), detail="the length of its list depends on data")
        elif node.op in ("TensorListPushBack", "TensorListPopBack"):
            self._inherit(node.inputs[0], node.output(), _Length.CHANGED)
        elif node.op in ("TensorListSetItem", "Identity") and (self._lengths or self._unbounded):
            self._inherit(node.inputs[0], node.output())
        return None

    def visit_functional(self, node: Node, bodies: Sequence[tuple[Function, "Growth"]]) -> Refusal | None:
        passed = passed_inputs(node)
        for index, dtype in enumerate(node.output_dtypes()):
            if dtype is not dtypes.variant:
                continue
            returning = bodies[1:] if node.op in WHILES else bodies
            changes = any(growth._length(function.results[index].inputs[0]) for function, growth in returning)
            if changes:
                self._lengths[node.output(index)] = _Length.UNKNOWN
            if node.op in WHILES:
                if changes and passed[index] in self._unbounded:
                    return Refusal(Rule.GROWING_LIST, (node,), detail=f"input {index} is a list without a maximum size")
                self._inherit(passed[index], node.output(index))
        return None

    def _length(self, tensor: Output) -> _Length:
        return self._lengths.get(tensor, _Length.FIXED)

    def _inherit(self, source: Output, target: Output, least: _Length = _Length.FIXED) -> None:
        self._lengths[target] = max(self._length(source), self._length(target), least)
        if source in self._unbounded:
            self._unbounded.add(target)
