"""Resolving `Switch` and `Merge` where the side that is taken is known."""

import numpy as np

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph import Function, Node, Output, TensorAttr
from graphweld.passes.infer import Inference
from graphweld.passes.traits import BACK_EDGE_SOURCES, FLOW_OPS, MERGES, is_free


class Branches:
    """Follows deadness through the nodes, which are visited in topological order.

    Dead nodes are left for pruning, since a `Merge` that cannot be resolved may still read them.
    """

    def __init__(self, function: Function, inference: Inference) -> None:
        self._function = function
        self._body = function.body
        self._inference = inference
        self._dead: dict[Node, None] = {}
        self._undecided: set[Node] = set()  # dead in some calls, or inside a loop
        self._must_run: list[Node] = []

    def visit(self, node: Node) -> bool:
        """Resolve the node if that is possible, and say whether it is left for folding."""
        if node.op not in FLOW_OPS and not self._dead and not self._undecided:
            return True
        if node.op in MERGES or node.op == "ControlTrigger":
            for before in [before for before in node.control_inputs if before in self._dead]:
                self._body.remove_control_edge(before, node)
        if node.op in MERGES:
            return self._merge(node)
        predecessors = node.predecessors()
        if any(before in self._dead for before in predecessors):
            if node.op == "_Retval":
                name = quoted(node.inputs[0].name)
                raise InvalidArgumentError(f"the tensor {name} has no value: it is on a branch that is not taken")
            self._dead[node] = None
            return False
        if not self._undecided.isdisjoint(predecessors):
            self._undecided.add(node)
        elif node.op == "ControlTrigger":
            node.op = "NoOp"
        if node.op == "Switch" and self._switch(node):
            return False
        if node.op in FLOW_OPS:
            self._undecided.add(node)
        return True

    def finish(self) -> None:
        """What only dead nodes read still runs, as it does in TensorFlow."""
        feeders = [before for node in self._dead for before in node.predecessors()]
        roots = dict.fromkeys([*self._function.control_outputs, *self._must_run, *feeders])
        self._function.control_outputs[:] = [node for node in roots if node not in self._dead]

    def _switch(self, node: Node) -> bool:
        data, predicate = node.inputs
        value = self._inference.constant(predicate)
        if value is None or value.ndim:
            return False
        waits = [before for before in (predicate.node, *node.control_inputs) if not is_free(before)]
        taken = self._body.add("Identity", f"{node.name}/taken", [data], {"T": node.attr("T")}, control_inputs=waits)
        self._body.replace_all_uses(node.output(int(value)), taken.output())
        self._body.replace_control_uses(node, taken)
        self._inference.visit(taken)
        if node in self._undecided:
            self._undecided.add(taken)
        self._dead[node] = None  # only the other side still reads it
        return True

    def _merge(self, node: Node) -> bool:
        alive = [(index, source) for index, source in enumerate(node.inputs) if source.node not in self._dead]
        forward = [source for _, source in alive if source.node.op not in BACK_EDGE_SOURCES]
        if not forward:
            self._dead[node] = None
            return False
        is_undecided = any(source.node in self._undecided for source in forward)
        is_open = len(forward) < len(alive) or (len(alive) > 1 and is_undecided)
        if is_open or node.op == "RefMerge" or not self._undecided.isdisjoint(node.control_inputs):
            self._undecided.add(node)
            return True
        # Of several inputs that are always live, TensorFlow forwards whichever comes first.
        index, chosen = alive[0]
        self._must_run += [source.node for source in node.inputs]
        if is_undecided:
            self._undecided.add(node)
        self._forward(node, index, chosen)
        return True

    def _forward(self, merge: Node, index: int, chosen: Output) -> None:
        self._body.set_inputs(merge, [chosen])
        merge.op, merge.attrs = "Identity", {"T": merge.attr("T")}
        if 1 in merge.output_uses:
            value = TensorAttr.of(np.array(index, np.int32))
            name, waits = f"{merge.name}/value_index", [merge]
            constant = self._body.add("Const", name, (), {"dtype": dtypes.int32, "value": value}, control_inputs=waits)
            self._body.replace_all_uses(merge.output(1), constant.output())
            self._inference.visit(constant)
            if merge in self._undecided:
                self._undecided.add(constant)
