"""The fewest clusters that a function can run as.

Each node gets a stage. Compiled nodes have odd stages and host nodes even ones, and no edge goes to an earlier stage,
so all the nodes of an odd stage can be one cluster.
"""

import math
from collections.abc import Container, Sequence
from typing import NamedTuple

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.needs import SIZE_DTYPES, needed_inputs, value_sources
from graphweld.graph import Node, Output
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.traits import IDENTITIES, SOURCES, is_pure

# These take whichever stage is at hand. They only order others, since constants are copied and handles are made first.
ORDERING_OPS = SOURCES | {"NoOp"}

# Ops that compute on symbolic sizes, so the integers that they read may enter a cluster as sizes. The inputs of the
# first kind are no larger than the size that they make. Those of the second kind may be any amount of data.
_SIZE_ARITHMETIC = IDENTITIES | {
    *("Add", "AddV2", "Sub", "Mul", "Neg", "Maximum", "Minimum", "FloorDiv", "FloorMod", "Cast"),
    *("Pack", "Concat", "ConcatV2", "Reshape", "ExpandDims", "Squeeze"),
}
_SIZE_SELECTION = frozenset({"StridedSlice", "Slice", "Unpack", "Prod"})
_MOST_SIZES = 8


class _Wait(NamedTuple):
    """A value that rests on data, and so is not known to a compiler before `stage`."""

    stage: int
    origin: Node  # where data last becomes this value


class Stages:
    def __init__(self, order: Sequence[Node], candidates: Container[Node]) -> None:
        """`order` is topological. It may leave out nodes that wait for nothing, and those that nothing waits for."""
        self.of: dict[Node, int] = {}
        self.barriers: dict[int, list[Refusal]] = {}  # by the stage that they start
        self._candidates = candidates
        self._needs: dict[Node, list[Output]] = {}
        self._waits: dict[Node, _Wait] = {}  # the candidates that depend on more than constants and shapes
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
        needs = self._needs[node] = [tensor for tensor, _ in needed_inputs(node)]
        waits = [(tensor.node, self._waits[tensor.node]) for tensor in needs if tensor.node in self._waits]
        stage = self.of[node] = max([stage | 1, *(wait.stage for _, wait in waits)])
        for producer, wait in dict(waits).items():
            if wait.stage == stage > self.of[wait.origin]:
                path = tuple(dict.fromkeys((wait.origin, producer, node)))
                refusal = Refusal(Rule.SIZE_DEPENDS_ON_DATA, (wait.origin, node), path)
                self.barriers.setdefault(stage, []).append(refusal)
        self._note_wait(node, stage)
        if self._is_invariant(node):
            self._movable.add(node)

    def _note_wait(self, node: Node, stage: int) -> None:
        from_data = [source for source in value_sources(node) if self._rests_on_data(source.node)]
        if not from_data and is_pure(node):
            return
        wait = _Wait(stage + 2, node)
        if from_data and _computes_on_sizes(node, from_data):
            inherited = [self._waits[source.node] for source in from_data if source.node in self._waits]
            wait = max(inherited, key=lambda wait: wait.stage, default=_Wait(0, node))
        self._waits[node] = wait

    def _rests_on_data(self, node: Node) -> bool:
        return node.op != "Const" and (node in self._waits or node not in self._candidates)

    def _is_invariant(self, node: Node) -> bool:
        """Whether the node works on weights alone."""
        inputs = node.inputs
        if node.op in VARIABLE_READERS:
            handle, *inputs = inputs
            if handle.node not in self._only_read:
                self._only_read[handle.node] = all(user.op in VARIABLE_READERS for user, _ in handle.node.uses())
            if not self._only_read[handle.node]:
                return False
        elif not is_pure(node):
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
                    if node in self._waits and node in needed_in:
                        latest = min(latest, needed_in[node] - 2)
                    latest -= 1 - latest % 2
                self.of[node] = max(self.of[node], latest)
            if node in self._needs:
                stage, needs = self.of[node], self._needs[node]
                if needed_in.get(node) == stage:
                    needs = [*needs, *value_sources(node)]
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
