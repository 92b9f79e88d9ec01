"""Where each resource handle comes from, through identities, loops, branches and calls."""

from collections.abc import Hashable, Sequence

from graphweld.core import dtypes
from graphweld.graph.annotations import OUTPUT_DTYPES, dtypes_of
from graphweld.graph.attrs import FunctionRef
from graphweld.graph.function import Function
from graphweld.graph.module import callees
from graphweld.graph.node import Node, Output

_FORWARDERS = frozenset({"Identity", "IdentityN", "StopGradient", "Snapshot"})
_LOOPS = frozenset({"While", "StatelessWhile"})
_BRANCHES = frozenset({"If", "StatelessIf", "Case", "StatelessCase"})
_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})


class Origins:
    """An origin is an argument, or a node without inputs, of the handle's function. None if it depends on the run."""

    def __init__(self, functions: Sequence[Function]) -> None:
        """`functions` lists callees before their callers."""
        self._origins: dict[Output, Output | None] = {}
        for function in functions:
            for node in function.body.topological_order():
                if node.is_known or OUTPUT_DTYPES in node.attrs:
                    for index, dtype in enumerate(dtypes_of(node)):
                        if dtype is dtypes.resource:
                            self._origins[node.output(index)] = self._trace(node, index)

    def of(self, handle: Output) -> Output | None:
        return self._origins.get(handle)

    def resource(self, handle: Output) -> Hashable | None:
        """Equal for handles of one resource. As in TensorFlow, two arguments are two resources unless they say not."""
        if (origin := self.of(handle)) is None:
            return None
        node = origin.node
        if node.op == "_Arg" and "_resource_arg_unique_id" in node.attrs:
            return str(node.attrs["_resource_arg_unique_id"])
        return ("shared", name) if (name := node.attr("shared_name", "")) else origin

    def _trace(self, node: Node, index: int) -> Output | None:
        if node.op in _FORWARDERS:
            return self.of(node.inputs[index])
        if node.op in _LOOPS:
            body: FunctionRef = node.typed_attr("body", "func")
            is_kept = self._returned_arg(node.graph.library.instantiate(body), index) == index < len(node.inputs)
            return self.of(node.inputs[index]) if is_kept else None
        if node.op in _BRANCHES or node.op in _CALLS or node.is_call:
            passed = dict(enumerate(node.inputs[node.op in _BRANCHES :]))
            sources = [passed.get(self._returned_arg(body, index)) for body in callees(node)]
            choices = {source and self.of(source) for source in sources}
            return choices.pop() if len(choices) == 1 else None
        return None if node.inputs or not node.is_known else node.output(index)

    def _returned_arg(self, function: Function, index: int) -> int:
        """The index of the argument that is this result, or -1."""
        origin = self.of(function.results[index].inputs[0]) if index < len(function.results) else None
        return origin.node.attr("index") if origin and origin.node.op == "_Arg" else -1
