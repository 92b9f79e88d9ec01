"""The nodes of one frame, rewritten so that edges carry values and order but no deadness.

In the flat graph each node is labelled with the branch in which it runs. Nodes that only pass things on are gone, so
a pivot ties no nodes together. The only flow op left is a `Merge` with one input for each side of its choice.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Graph, Node, Output, TensorAttr
from graphweld.ops.families.flow import side_taken
from graphweld.passes.functionalise.branching import (
    NEVER,
    Branch,
    Choice,
    NotStructuredError,
    carried_dtype,
    conjunction,
)
from graphweld.passes.traits import BACK_EDGE_SOURCES, MERGES, SOURCES, SWITCHES, is_free

_ALIASES = frozenset({"Identity", "RefIdentity", "PlaceholderWithDefault", "LoopCond"})

Selector = tuple[Output, int]  # with its number of sides


class Value(NamedTuple):
    """What stands for a tensor of the original graph."""

    branch: Branch  # where it is alive
    tensor: Output  # in the flat graph; meaningless if the branch is NEVER
    gate: Node | None = None  # its consumers wait for this too


class Signal(NamedTuple):
    """What stands for a control edge from a node of the original graph."""

    branch: Branch
    waits: tuple[Node, ...]


class Flat:
    """Takes the nodes of a frame in topological order."""

    def __init__(self, like: Graph) -> None:
        self.graph = Graph(like.library, like.producer)
        self.top = Branch()
        self.branch_of: dict[Node, Branch] = {}
        self.choice_of: dict[Node, Choice] = {}  # for each `Merge`
        self.loop: Choice | None = None  # made by the frame's `LoopCond`
        self.given: dict[Selector, int] = {}  # by the branches that the frame lies in
        self.signals: dict[Node, Signal] = {}
        self._values: dict[Output, Value] = {}
        self._choices: dict[tuple[Branch, Output, int], Choice] = {}

    def value(self, tensor: Output) -> Value:
        return self._values[tensor]

    def bind(self, node: Node, tensor: Output) -> None:
        """Let `tensor` stand for the output of a node that brings a value into the frame."""
        self._stand_for(node, self.top, [tensor], None)

    def known_sides(self, branch: Branch) -> dict[Selector, int]:
        """The sides that selectors must have picked for `branch` to be running."""
        return self.given | {(choice.selector, len(choice.branches)): taken.side for choice, taken in branch.outwards()}

    def add(
        self,
        op: str,
        name: str,
        branch: Branch,
        inputs: Iterable[Output] = (),
        attrs: dict[str, AttrValue] | None = None,
        waits: Iterable[Node | None] = (),
    ) -> Node:
        inputs = list(inputs)
        implied = {source.node for source in inputs}
        selectors = [branch.choice.checked.node] if branch.path and branch.choice else []
        pending = [node for node in (*selectors, *waits) if node is not None and node not in implied]
        node = self.graph.add(op, name, inputs, attrs, control_inputs=pending)
        self.branch_of[node] = branch
        return node

    def branch_of_inputs(self, node: Node) -> Branch:
        data = [self._values[source].branch for source in node.inputs]
        return conjunction([*data, *(self.signals[before].branch for before in node.control_inputs)], self.top)

    def visit(self, node: Node) -> None:
        if node.op in BACK_EDGE_SOURCES or any(before.op in BACK_EDGE_SOURCES for before in node.predecessors()):
            raise NotStructuredError("a NextIteration belongs to no loop variable")
        inputs = [self._values[source] for source in node.inputs]
        if node.op in MERGES:
            self._merge(node, inputs)
            return
        if node.op == "ControlTrigger":
            waits = self._waits_from_anywhere(self.signals[before] for before in node.control_inputs)
            self._stand_for(node, self.top, [], self._join(node, self.top, waits))
            return
        branch = self.branch_of_inputs(node)
        waits = [value.gate for value in inputs if value.gate]
        waits += [wait for before in node.control_inputs for wait in self.signals[before].waits]
        if branch is NEVER:
            self._die(node, [*waits, *(value.tensor.node for value in inputs if value.branch is not NEVER)])
        elif node.op in SWITCHES:
            self._switch(node, branch, inputs[0].tensor, inputs[1].tensor, waits)
        elif node.op in _ALIASES or node.op == "NoOp":
            self._stand_for(node, branch, [value.tensor for value in inputs], self._join(node, branch, waits))
        elif node.op in SOURCES:
            source = self._copy(node, self.top, [], [])
            self._stand_for(node, branch, [source.output()], self._join(node, branch, waits))
        else:
            copy = self._copy(node, branch, [value.tensor for value in inputs], waits)
            self._values.update({node.output(index): Value(branch, copy.output(index)) for index in node.output_uses})
            self.signals[node] = Signal(branch, (copy,))

    def drop_idle_nodes(self) -> None:
        for node in reversed(list(self.graph)):
            is_idle = node.op == "NoOp" or (node.op in SOURCES and node.op != "_Arg")
            if is_idle and not node.output_uses and not node.control_uses:
                self.graph.remove(node)

    def _copy(self, node: Node, branch: Branch, inputs: list[Output], waits: list[Node]) -> Node:
        copy = self.add(node.op, node.name, branch, inputs, node.attrs, waits)
        copy.device = node.device
        return copy

    def _stand_for(self, node: Node, branch: Branch, tensors: Sequence[Output], gate: Node | None) -> None:
        self._values.update({node.output(index): Value(branch, tensor, gate) for index, tensor in enumerate(tensors)})
        waits = [*(tensor.node for tensor in tensors), *([gate] if gate else [])]
        self.signals[node] = Signal(branch, tuple(wait for wait in waits if not is_free(wait)))

    def _die(self, node: Node, waits: list[Node]) -> None:
        """A dead node still passes on order, to a `Merge` or a `ControlTrigger`."""
        gate = self._join(node, self.top, waits)
        self._values.update({node.output(index): Value(NEVER, node.output(), gate) for index in node.output_uses})
        self.signals[node] = Signal(NEVER, (gate,) if gate else ())

    def _join(self, near: Node, branch: Branch, waits: Iterable[Node | None]) -> Node | None:
        """One node that is done when all of `waits` are, for those who run in `branch`."""
        # Whatever runs in a branch comes after its selector anyway.
        implied = branch.choice.selector.node if branch.choice else None
        pending = [node for node in dict.fromkeys(waits) if node and node is not implied and not is_free(node)]
        if not pending or (len(pending) == 1 and branch.lies_in(self.branch_of[pending[0]])):
            return pending[0] if pending else None
        return self.add("NoOp", f"{near.name}/after", branch, waits=pending)

    def _waits_from_anywhere(self, signals: Iterable[Signal]) -> list[Node]:
        """For a node that runs whether or not the senders do, and so does not come after their selectors unasked."""
        return [
            wait
            for branch, waits in signals
            for wait in (*waits, *(choice.checked.node for choice, _ in branch.outwards()))
        ]

    def _switch(self, node: Node, branch: Branch, data: Output, selector: Output, waits: list[Node]) -> None:
        sides = node.attr("num_outs") if node.op == "_SwitchN" else 2
        if sides < 1:
            raise node.error("has no outputs")
        ends_loop = branch is self.top and node.inputs[1].node.op == "LoopCond"
        taken = None if ends_loop else self._known_side(branch, selector, sides)
        if taken is None:
            branches = self._choice(node, branch, selector, sides, ends_loop).branches
        else:
            branches = [branch if side == taken else NEVER for side in range(sides)]
        gate = self._join(node, branch, waits)
        self._values.update({node.output(side): Value(branches[side], data, gate) for side in node.output_uses})
        ends = (data.node, selector.node, gate)
        self.signals[node] = Signal(branch, tuple(end for end in ends if end and not is_free(end)))

    def _known_side(self, branch: Branch, selector: Output, sides: int) -> int | None:
        if selector.node.op == "Const" and selector.node.attr("value").shape == ():
            return side_taken(int(selector.node.attr("value").array()), sides)
        return self.known_sides(branch).get((selector, sides))

    def _choice(self, switch: Node, branch: Branch, selector: Output, sides: int, ends_loop: bool) -> Choice:
        key = (branch, selector, sides)
        if key not in self._choices:
            # `If` and `While` take a selector of any shape, but `Switch` rejects all except scalars.
            attrs: dict[str, AttrValue] = {"T": switch.input_dtypes()[1], "shape": PartialShape(())}
            checked = self.add("EnsureShape", f"{switch.name}/selector", branch, [selector], attrs).output()
            is_loop = ends_loop and self.loop is None
            self._choices[key] = Choice(switch.name, branch, selector, checked, sides, is_loop)
            if is_loop:
                self.loop = self._choices[key]
        return self._choices[key]

    def _merge(self, node: Node, inputs: list[Value]) -> None:
        waits = self._waits_from_anywhere(self.signals[before] for before in node.control_inputs)
        alive = {position: value for position, value in enumerate(inputs) if value.branch is not NEVER}
        if not alive:
            self._die(node, [*waits, *(value.gate for value in inputs if value.gate)])
            return
        merged = [self._choose(node.name, alive.values())]
        if 1 in node.output_uses:
            name = f"{node.name}/value_index"
            positions = [value._replace(tensor=self._index(name, position)) for position, value in alive.items()]
            merged.append(self._choose(name, positions))
        branch = merged[0].branch
        # The position is known only once the value has arrived.
        waits += [merged[0].tensor.node] if len(merged) > 1 else []
        gate = self._join(node, branch, [*waits, merged[0].gate])
        self._stand_for(node, branch, [value.tensor for value in merged], gate)

    def _index(self, name: str, position: int) -> Output:
        value = TensorAttr.of(np.array(position, np.int32))
        return self.add("Const", f"{name}_{position}", self.top, attrs={"dtype": dtypes.int32, "value": value}).output()

    def _choose(self, name: str, values: Iterable[Value]) -> Value:
        """The one of `values` that is alive. Their branches must exclude each other, and add up to one branch."""
        pending = list(values)
        while len(pending) > 1:
            by_branch = {value.branch: value for value in pending}
            if len(by_branch) < len(pending):
                raise NotStructuredError("a Merge has several inputs that are alive at once")
            depth = max(branch.depth for branch in by_branch)
            pending = [value for value in pending if value.branch.depth < depth]
            for choice in dict.fromkeys(branch.choice for branch in by_branch if branch.depth == depth):
                if choice is None or choice.is_loop or any(side not in by_branch for side in choice.branches):
                    raise NotStructuredError("a Merge lacks an input for one side of a choice")
                pending.append(self._choose_side(name, choice, [by_branch[side] for side in choice.branches]))
        return pending[0]

    def _choose_side(self, name: str, choice: Choice, sides: list[Value]) -> Value:
        tensors, waits = [value.tensor for value in sides], [choice.checked.node, *(value.gate for value in sides)]
        if len(set(tensors)) == 1:
            gate = self.add("NoOp", f"{name}/after", choice.parent, waits=waits)
            return Value(choice.parent, tensors[0], gate)
        attrs: dict[str, AttrValue] = {"T": carried_dtype(tensors[0]), "N": len(tensors)}
        merge = self.add("Merge", name, choice.parent, tensors, attrs, waits)
        self.choice_of[merge] = choice
        return Value(choice.parent, merge.output())
