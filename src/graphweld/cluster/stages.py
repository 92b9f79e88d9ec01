"""The fewest clusters that a function can run as.

Each node gets a stage. Compiled nodes have odd stages and host nodes even ones, and no edge goes to an earlier stage,
so all the nodes of an odd stage can be one cluster.
"""

import math
from collections.abc import Container, Mapping, Sequence
from typing import NamedTuple

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.needs import SIZE_DTYPES, Needs
from graphweld.graph import Node, Output
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.ops.tracing import find_traced
from graphweld.passes.bodies import FUNCTIONAL_OPS, WHILES
from graphweld.passes.traits import SOURCES, is_pure

# These take whichever stage is at hand. They only order others, since constants are copied and handles are made first.
ORDERING_OPS = SOURCES | {"NoOp"}

# Ops that compute on symbolic sizes, so the integers that they read may enter a cluster as sizes. The inputs of the
# first kind are no larger than the size that they make. Those of the second kind may be any amount of data.
_SIZE_ARITHMETIC = {
    *("Add", "AddV2", "Sub", "Mul", "Neg", "Maximum", "Minimum", "FloorDiv", "FloorMod", "Cast"),
    *("Pack", "Concat", "ConcatV2", "Reshape", "ExpandDims", "Squeeze"),
}
_SIZE_SELECTION = frozenset({"StridedSlice", "Slice", "Unpack", "Prod"})
_MOST_SIZES = 8
_PASS_BY_POSITION = WHILES | {"IdentityN"}


class _Wait(NamedTuple):
    """A value that rests on data, and so is not known to a compiler before `stage`."""

    stage: int
    origin: Node  # where data last becomes this value


class Stages:
    def __init__(
        self, order: Sequence[Node], candidates: Container[Node], needs: Needs, floors: Mapping[Node, int]
    ) -> None:
        """`order` is topological. It may leave out nodes that wait for nothing, and those that nothing waits for.

        `floors` holds the earliest stages that some nodes may have.
        """
        self.of: dict[Node, int] = {}
        self.barriers: dict[int, list[Refusal]] = {}  # by the stage that they start
        self._candidates = candidates
        self._analysis = needs
        self._floors = floors
        self._needs: dict[Node, list[Output]] = {}
        self._waits: dict[Output, _Wait] = {}  # the outputs of candidates that depend on more than constants and shapes
        self._movable: set[Node] = set()
        self._only_read: dict[Node, bool] = {}
        for node in order:
            self._place_early(node)
        self._sink(order)

    def _place_early(self, node: Node) -> None:
        stage = max([self.of.get(before, 0) for before in node.predecessors()], default=0)
        if node.op in ORDERING_OPS:
            self.of[node] = stage
            return
        if node not in self._candidates:
            self.of[node] = stage + stage % 2
            return
        needs = self._needs[node] = [tensor for tensor, _ in self._analysis.inputs(node, self._candidates)]
        waits = [(tensor.node, self._waits[tensor]) for tensor in needs if tensor in self._waits]
        stage = self.of[node] = max([stage | 1, self._floors.get(node, 0), *(wait.stage for _, wait in waits)])
        for producer, wait in dict(waits).items():
            if wait.stage == stage > self.of[wait.origin]:
                path = tuple(dict.fromkeys((wait.origin, producer, node)))
                refusal = Refusal(Rule.SIZE_DEPENDS_ON_DATA, (wait.origin, node), path)
                self.barriers.setdefault(stage, []).append(refusal)
        self._note_waits(node, stage)
        if self._is_invariant(node):
            self._movable.add(node)

    def _note_waits(self, node: Node, stage: int) -> None:
        # A node may have thousands of inputs and outputs, and few ops treat their outputs differently.
        is_uniform = node.op not in _PASS_BY_POSITION
        wait = self._wait_for(node.output(), stage) if is_uniform and node.output_uses else None
        for tensor in map(node.output, node.output_uses):
            if found := wait if is_uniform else self._wait_for(tensor, stage):
                self._waits[tensor] = found

    def _wait_for(self, tensor: Output, stage: int) -> _Wait | None:
        node = tensor.node
        if self._analysis.is_opaque(tensor):
            return _Wait(stage + 2, node)
        from_data = [source for source in self._analysis.value_sources(tensor) if self._rests_on_data(source)]
        if not from_data:
            return None
        if tensor.dtype in SIZE_DTYPES and (self._analysis.passed_on(tensor) or _computes_on_sizes(node, from_data)):
            inherited = [self._waits[source] for source in from_data if source in self._waits]
            return max(inherited, key=lambda wait: wait.stage, default=_Wait(0, node))
        return _Wait(stage + 2, node)

    def _rests_on_data(self, tensor: Output) -> bool:
        return tensor.node.op != "Const" and (tensor in self._waits or tensor.node not in self._candidates)

    def _is_invariant(self, node: Node) -> bool:
        """Whether the node works on weights alone."""
        inputs = node.inputs
        if node.op in VARIABLE_READERS:
            handle, *inputs = inputs
            if handle.node not in self._only_read:
                self._only_read[handle.node] = all(user.op in VARIABLE_READERS for user, _ in handle.node.uses())
            if not self._only_read[handle.node]:
                return False
        elif not is_pure(node) or node.op in FUNCTIONAL_OPS or find_traced(node):
            return False
        return all(source.node.op == "Const" or source.node in self._movable for source in inputs)

    def _sink(self, order: Sequence[Node]) -> None:
        """Move work on weights to the cluster that uses it: there it is done ahead, and no weight crosses over."""
        last = max(self.of.values(), default=0)
        needed_in: dict[Node, int] = {}  # the first stage whose compilation needs the node's value
        for node in reversed(order):
            if node.op in ORDERING_OPS or node in self._movable:
                later = [self.of[after] for after in node.successors() if after in self.of]
                latest = min(later, default=last if node.op in ORDERING_OPS else 0)
                if node in self._movable:
                    if node in needed_in and any(node.output(index) in self._waits for index in node.output_uses):
                        latest = min(latest, needed_in[node] - 2)
                    latest -= 1 - latest % 2
                self.of[node] = max(self.of[node], latest)
            if node in self._needs:
                stage, needs = self.of[node], self._needs[node]
                if needed_in.get(node) == stage:
                    used = list(node.output_uses)[: None if node.op in _PASS_BY_POSITION else 1]
                    needs = [*needs, *(x for index in used for x in self._analysis.value_sources(node.output(index)))]
                for tensor in needs:
                    needed_in[tensor.node] = min(stage, needed_in.get(tensor.node, stage))


def _computes_on_sizes(node: Node, from_data: list[Output]) -> bool:
    if node.op not in _SIZE_ARITHMETIC and node.op not in _SIZE_SELECTION:
        return False
    if not SIZE_DTYPES.issuperset((*node.input_dtypes(), *node.output_dtypes())):
        return False
    return node.op in _SIZE_ARITHMETIC or all(map(_is_short, from_data))


def _is_short(tensor: Output) -> bool:
    dims = tensor.shape.dims
    return dims is not None and math.prod(math.inf if dim is None else dim for dim in dims) <= _MOST_SIZES
