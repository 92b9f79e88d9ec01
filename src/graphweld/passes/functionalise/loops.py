"""Replacing each loop frame by a `While`, innermost first, and then converting what is outside every loop."""

import heapq
from typing import NamedTuple

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.graph import Function, Node, Output
from graphweld.passes.bodies import set_bodies
from graphweld.passes.frames import Frames, LoopFrame, forward_predecessors
from graphweld.passes.functionalise.assembly import PENDING, Assembler, attach_bodies, has_effect, is_sink
from graphweld.passes.functionalise.branching import DEEPEST, Choice, NotStructuredError
from graphweld.passes.functionalise.flattening import Flat
from graphweld.passes.prune import reachable
from graphweld.passes.traits import BACK_EDGE_SOURCES, EXITS, MERGES, SOURCES


class _Variable(NamedTuple):
    enter: Node
    merge: Node
    next_iteration: Node


def structured(function: Function) -> Function:
    """An equivalent function without flow ops. Raises NotStructuredError, with nothing changed, if none is found."""
    return _Converter(function.copy()).run()


class _Converter:
    def __init__(self, function: Function) -> None:
        self._function = function
        self._body = function.body
        order = self._body.topological_order()
        self._frames = Frames(order)
        self._members: dict[LoopFrame, list[Node]] = {frame: [] for frame in (self._frames.root, *self._frames.loops)}
        for node in order:
            self._members[self._frames.of[node]].append(node)
        self._made: list[list[Function]] = []
        # The inputs of each new `While` that decide whether it is dead. A dead loop must have all of them dead.
        self._deciding: dict[Node, int] = {}

    def run(self) -> Function:
        for frame in reversed(self._frames.loops):
            self._convert_loop(frame)
        flat = Flat(self._body)
        self._flatten(flat, self._in_order(self._frames.root))
        if any(flat.signals[node].branch is not flat.top for node in self._function.results):
            raise NotStructuredError("a result may be dead")
        if flat.loop is not None:
            raise NotStructuredError("a LoopCond is outside every loop")
        flat.drop_idle_nodes()
        args = [flat.value(node.output()).tensor.node for node in self._function.args]
        results = [flat.signals[node].waits[0] for node in self._function.results]
        result = Assembler(flat, self._function.name, self._made).assemble(list(flat.graph), args, results)
        result.control_outputs = [node for node in result.control_outputs if is_sink(node)]
        self._register_bodies(result)
        return result

    def _in_order(self, frame: LoopFrame) -> list[Node]:
        """The frame's nodes in topological order, which may be another now that each inner loop is one node."""
        nodes = dict.fromkeys(node for node in self._members[frame] if node in self._body)
        missing = {node: sum(before in nodes for before in forward_predecessors(node)) for node in nodes}
        ready = sorted((node.id, node) for node in nodes if not missing[node])
        order = []
        while ready:
            node = heapq.heappop(ready)[1]
            order.append(node)
            for after in node.successors():
                if after in nodes and not (after.op in MERGES and node.op in BACK_EDGE_SOURCES):
                    missing[after] -= 1
                    if not missing[after]:
                        heapq.heappush(ready, (after.id, after))
        if len(order) < len(nodes):
            raise NotStructuredError("a loop needs one of its own results")
        return order

    def _flatten(self, flat: Flat, nodes: list[Node]) -> None:
        for node in nodes:
            flat.visit(node)
            deciding = node.inputs[: self._deciding.get(node, 0)]
            if any(flat.value(source).branch is not flat.signals[node].branch for source in deciding):
                raise NotStructuredError("a loop may be entered with only some of its values")

    def _convert_loop(self, frame: LoopFrame) -> None:
        if frame.depth > DEEPEST:
            raise NotStructuredError(f"loops nest more than {DEEPEST} deep")
        variables = [_variable(enter) for enter in frame.enters if not enter.attr("is_constant")]
        invariants = [enter for enter in frame.enters if enter.attr("is_constant")]
        enters = [*(variable.enter for variable in variables), *invariants]
        bringers = [*(variable.merge for variable in variables), *invariants]
        flat = Flat(self._body)
        args = [flat.add_argument(node, i, _dtype(enter)) for i, (node, enter) in enumerate(zip(bringers, enters))]

        ends = {node for variable in variables for node in variable} | set(frame.exits)
        nodes = [node for node in self._in_order(frame) if node not in ends]
        if any(node.op in BACK_EDGE_SOURCES or node.op in EXITS for node in nodes):
            raise NotStructuredError("a NextIteration belongs to no loop variable")
        self._flatten(flat, nodes)
        if flat.loop is None or not variables:
            raise NotStructuredError("a loop has no condition")
        outside, inside = flat.loop.branches
        if any(flat.branch_of_inputs(variable.next_iteration) is not inside for variable in variables):
            raise NotStructuredError("a NextIteration does not follow the loop's condition")
        positions = {arg.output(): index for index, arg in enumerate(args)}
        outputs: dict[Node, int] = {}
        for node in frame.exits:
            tensor = flat.value(node.inputs[0]).tensor
            if flat.branch_of_inputs(node) is not outside or tensor not in positions:
                raise NotStructuredError("an Exit does not give a loop variable's last value")
            outputs[node] = positions[tensor]

        following = [flat.value(variable.next_iteration.inputs[0]).tensor for variable in variables]
        following += [arg.output() for arg in args[len(variables) :]]
        condition, body = self._split(flat, flat.loop, frame.name, args, following)
        loop = self._replace_frame(frame, enters, outputs)
        attach_bodies(loop, [condition, body], self._made)
        # What reads invariants alone runs even if the variables are dead.
        varying = reachable(args[: len(variables)], Node.successors)
        has_early_effect = any(has_effect(x) and x not in varying and flat.branch_of[x] is flat.top for x in flat.graph)
        self._deciding[loop] = len(enters if has_early_effect else variables)

    def _split(
        self, flat: Flat, loop: Choice, name: str, args: list[Node], following: list[Output]
    ) -> tuple[Function, Function]:
        """The condition has the nodes that run in every iteration, even the last, and the body has the others."""
        outside, inside = loop.branches
        verdict = flat.add("_Retval", f"{name}/verdict", flat.top, [loop.checked], {"T": dtypes.bool_, "index": 0})
        results = [
            flat.add("_Retval", f"{arg.name}/next", inside, [tensor], {"T": arg.attr("T"), "index": index})
            for index, (arg, tensor) in enumerate(zip(args, following))
        ]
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
        return (
            Assembler(flat, f"{name}/cond", self._made).assemble(header, args, [verdict]),
            Assembler(flat, f"{name}/body", self._made).assemble(body, args, results),
        )

    def _replace_frame(self, frame: LoopFrame, enters: list[Node], outputs: dict[Node, int]) -> Node:
        assert frame.parent is not None
        graph, members = self._body, self._members[frame.parent]
        inside = [node for node in self._members[frame] if node in graph]
        # An `Enter` becomes an `Identity`, so that its control inputs still count for it alone.
        for enter in enters:
            enter.op, enter.attrs = "Identity", {"T": _dtype(enter)}
        loop = graph.add("While", frame.name, [x.output() for x in enters], {"T": tuple(x.attr("T") for x in enters)})
        members.append(loop)
        for node, index in outputs.items():
            graph.replace_all_uses(node.output(), loop.output(index))
            graph.replace_control_uses(node, loop)
        graph.remove(*inside)
        return loop

    def _register_bodies(self, function: Function) -> None:
        pending, seen = [function], set()
        while pending:
            for node in pending.pop().body:
                if PENDING in node.attrs:
                    bodies = self._made[node.attrs.pop(PENDING)]  # type: ignore[index]
                    set_bodies(node, bodies)
                    pending += [body for body in bodies if body not in seen]
                    seen.update(bodies)


def _variable(enter: Node) -> _Variable:
    uses = enter.uses()
    if len(uses) == 1 and not enter.control_uses:
        merge, position = uses[0]
        if merge.op in MERGES and len(merge.inputs) == 2 and not merge.control_inputs and 1 not in merge.output_uses:
            back = merge.inputs[1 - position].node
            if back.op in BACK_EDGE_SOURCES and len(back.uses()) == 1 and not back.control_uses:
                return _Variable(enter, merge, back)
    raise NotStructuredError("an Enter does not start a loop variable")


def _dtype(enter: Node) -> DType:
    return dtypes.resource if enter.op == "RefEnter" else enter.output().dtype


def _is_read(source: Node, ignored: set[Node]) -> bool:
    return any(user not in ignored for user, _ in source.uses())
