"""One loop frame on its way to becoming a `While`."""

from typing import NamedTuple

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.graph import Function, Node, Output
from graphweld.passes.frames import LoopFrame
from graphweld.passes.functionalise.assembly import Assembler, attach_bodies, has_effect, is_copied_to_users
from graphweld.passes.functionalise.branching import DEEPEST, Choice, NotStructuredError
from graphweld.passes.functionalise.flattening import Flat
from graphweld.passes.prune import reachable
from graphweld.passes.traits import BACK_EDGE_SOURCES, FLOW_OPS, MERGES, SOURCES, SWITCHES


class _Variable(NamedTuple):
    enter: Node
    merge: Node
    next_iteration: Node


class Loop:
    def __init__(self, frame: LoopFrame) -> None:
        """Put a `While`, as yet without bodies, in the frame's place. The frame's own nodes stay in the graph."""
        if frame.depth > DEEPEST:
            raise NotStructuredError(f"loops nest more than {DEEPEST} deep")
        self.frame = frame
        self._variables = [_variable(enter) for enter in frame.enters if not enter.attr("is_constant")]
        self._invariants = [enter for enter in frame.enters if enter.attr("is_constant")]
        self.boundary = {node for variable in self._variables for node in variable} | set(frame.exits)
        graph = frame.enters[0].graph
        self.flat = Flat(graph)
        self._args: list[Node] = []

        enters = [*(variable.enter for variable in self._variables), *self._invariants]
        # An `Enter` becomes an `Identity`, so that its control inputs still count for it alone.
        for enter in enters:
            enter.op, enter.attrs = "Identity", {"T": _dtype(enter)}
        self.node = graph.add("While", frame.name, [x.output() for x in enters], {"T": tuple(map(_dtype, enters))})
        positions = {variable.merge.output(): index for index, variable in enumerate(self._variables)}
        for node in frame.exits:
            if (index := positions.get(_origin(node.inputs[0]))) is None:
                raise NotStructuredError("an Exit does not give a loop variable's last value")
            graph.replace_all_uses(node.output(), self.node.output(index))
            graph.replace_control_uses(node, self.node)

    def enter_from(self, outer: Flat) -> None:
        """Make the arguments, given the enclosing frame, in which the loop is not always dead."""
        branch, (copy,) = outer.signals[self.node]
        inputs = []
        for variable in self._variables:
            inputs.append(outer.value(variable.enter.output()).tensor)
            self.flat.bind(variable.merge, self._add_arg(variable.merge.name, variable.enter))
        # A gradient's loop tests again the predicates of the branches that it lies in, through several `Enter`s.
        known_sides = outer.known_sides(branch)
        inside: dict[Output, Output] = {}
        for enter in self._invariants:
            tensor = outer.value(enter.output()).tensor
            if tensor not in inside and is_copied_to_users(tensor.node):
                inside[tensor] = self.flat.add("Const", enter.name, self.flat.top, attrs=tensor.node.attrs).output()
            elif tensor not in inside:
                inside[tensor] = self._add_arg(enter.name, enter)
                inputs.append(tensor)
            self.flat.bind(enter, inside[tensor])
        self.flat.given = {(inside[x], sides): side for (x, sides), side in known_sides.items() if x in inside}
        outer.graph.set_inputs(copy, inputs)
        copy.attrs = {"T": tuple(arg.attr("T") for arg in self._args)}

    def finish(self, outer: Flat, made: list[list[Function]]) -> None:
        """Give the `While` its bodies, once the frame has been flattened and its inner loops are finished."""
        flat = self.flat
        if flat.loop is None or not self._variables:
            raise NotStructuredError("a loop has no condition")
        outside, inside = flat.loop.branches
        if any(flat.branch_of_inputs(variable.next_iteration) is not inside for variable in self._variables):
            raise NotStructuredError("a NextIteration does not follow the loop's condition")
        if any(flat.branch_of_inputs(node) is not outside for node in self.frame.exits):
            raise NotStructuredError("an Exit does not follow the loop's condition")
        self._require_dead_as_a_whole(outer)
        attach_bodies(outer.signals[self.node].waits[0], self._split(flat.loop, made), made)

    def _require_dead_as_a_whole(self, outer: Flat) -> None:
        """A `While` is dead if any input is. In a frame, the nodes that read only the other inputs still run."""
        branch = outer.signals[self.node].branch
        entries = {variable.merge: variable.enter for variable in self._variables} | {x: x for x in self._invariants}
        dead_first = [node for node, enter in entries.items() if outer.signals[enter].branch is branch]
        if len(dead_first) == len(entries):
            return
        signals = self.flat.signals

        def dying_with(node: Node) -> list[Node]:
            return [x for x in node.successors() if x in signals and x.op not in MERGES and x.op != "ControlTrigger"]

        dead = reachable(dead_first, dying_with)
        for node, signal in signals.items():
            matters = node.op in SWITCHES or (node.op not in FLOW_OPS and has_effect(node))
            if matters and signal.branch is self.flat.top and node not in dead:
                raise NotStructuredError("a part of a loop may run although the rest is dead")

    def _add_arg(self, name: str, enter: Node) -> Output:
        self._args.append(self.flat.add("_Arg", name, self.flat.top, (), {**enter.attrs, "index": len(self._args)}))
        return self._args[-1].output()

    def _split(self, loop: Choice, made: list[list[Function]]) -> list[Function]:
        """The condition has the nodes that run in every iteration, even the last, and the body has the others."""
        flat, name, args = self.flat, self.frame.name, self._args
        outside, inside = loop.branches
        following = [flat.value(variable.next_iteration.inputs[0]).tensor for variable in self._variables]
        following += [arg.output() for arg in args[len(following) :]]
        verdict = flat.add("_Retval", f"{name}/verdict", flat.top, [loop.checked], {"T": dtypes.bool_, "index": 0})
        results = [flat.add("_Retval", f"{x.name}/next", inside, [y], x.attrs) for x, y in zip(args, following)]
        flat.drop_idle_nodes()
        if any(flat.branch_of[node].lies_in(outside) for node in flat.graph):
            raise NotStructuredError("a node runs after the last iteration but before the Exit")
        in_body = {node for node in flat.graph if flat.branch_of[node].lies_in(inside)}
        header = [node for node in flat.graph if node not in in_body]
        if any(not in_body.isdisjoint(node.predecessors()) for node in header):
            raise NotStructuredError("the condition waits for the body")

        def needs(node: Node) -> list[Node]:
            choices = (flat.branch_of[node].choice, flat.choice_of.get(node))
            selectors = [choice.checked.node for choice in choices if choice is not None and choice is not loop]
            return [*(source.node for source in node.inputs), *selectors]

        # The body computes again what it reads of the condition's nodes.
        needed = reachable([*args, *in_body], needs)
        if any(has_effect(node) for node in header if node in needed):
            raise NotStructuredError("the body reads a stateful node of the condition")
        header = [node for node in header if node.op not in SOURCES or node.op == "_Arg" or _is_read(node, in_body)]
        body = [node for node in flat.graph if node in needed]
        return [
            Assembler(flat, f"{name}/cond", made).assemble(header, args, [verdict]),
            Assembler(flat, f"{name}/body", made).assemble(body, args, results),
        ]


def _variable(enter: Node) -> _Variable:
    uses = enter.uses()
    if len(uses) == 1 and not enter.control_uses:
        merge, position = uses[0]
        if merge.op in MERGES and len(merge.inputs) == 2 and not merge.control_inputs and 1 not in merge.output_uses:
            back = merge.inputs[1 - position].node
            if back.op in BACK_EDGE_SOURCES and len(back.uses()) == 1 and not back.control_uses:
                return _Variable(enter, merge, back)
    raise NotStructuredError("an Enter does not start a loop variable")


def _origin(tensor: Output) -> Output:
    while tensor.node.op in SWITCHES or tensor.node.op in ("Identity", "RefIdentity"):
        tensor = tensor.node.inputs[0]
    return tensor


def _dtype(enter: Node) -> DType:
    return dtypes.resource if enter.op == "RefEnter" else enter.output().dtype


def _is_read(source: Node, ignored: set[Node]) -> bool:
    return any(user not in ignored for user, _ in source.uses())
