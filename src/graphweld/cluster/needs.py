"""The inputs whose values, and not only types, an op needs when it is compiled."""

from collections.abc import Container, Sequence
from typing import NamedTuple

from graphweld.cluster.clustering import Role
from graphweld.cluster.slices import SLICES, needed_bounds
from graphweld.core import dtypes
from graphweld.graph import Node, Output
from graphweld.ops import OpDefinition, find_op
from graphweld.ops.tracing import find_traced
from graphweld.passes.bodies import FUNCTIONAL_OPS
from graphweld.passes.forwarding import Forwarding
from graphweld.passes.traits import is_pure

# Arithmetic on symbolic sizes never wraps round, so narrower integers cannot be such.
SIZE_DTYPES = frozenset({dtypes.int32, dtypes.int64})


class Need(NamedTuple):
    role: Role
    user: Node


def definition_of(node: Node) -> OpDefinition | None:
    """The definition that a cluster would use."""
    return find_traced(node) or find_op(node.op)


class Needs:
    """Answers for the candidates of one function."""

    def __init__(self, forwarding: Forwarding, *, is_body: bool) -> None:
        self.passed_on = forwarding.passed_on
        self._is_body = is_body
        self._of_bodies: dict[Node, list[tuple[Output, Role]]] = {}

    def declare(self, node: Node, needs: list[tuple[Output, Role]]) -> None:
        """The inputs of a loop or branch that its bodies need."""
        self._of_bodies[node] = needs

    def inputs(self, node: Node, inside: Container[Node]) -> list[tuple[Output, Role]]:
        """Where only some elements of an input are needed, these may be the inputs of a node that is `inside`."""
        definition = definition_of(node)
        if definition is None or not (definition.sizes or definition.static):
            return self._of_bodies.get(node, [])
        if node.op in SLICES:
            sizes = needed_bounds(node, inside, is_in_body=self._is_body)
        else:
            sizes = [node.inputs[position] for position in definition.size_inputs(node)]
        static = [(node.inputs[position], Role.STATIC) for position in definition.static_inputs(node)]
        return [(tensor, Role.SIZES) for tensor in sizes] + static

    def value_sources(self, tensor: Output) -> Sequence[Output]:
        """The inputs whose values go into an output."""
        if (source := self.passed_on(tensor)) is not None:
            return [source]
        return () if self._is_shape(tensor) else tensor.node.inputs

    def is_opaque(self, tensor: Output) -> bool:
        """Whether a compiler cannot work the value out, even from the values of the node's inputs."""
        node = tensor.node
        if self.passed_on(tensor) is not None or self._is_shape(tensor):
            return False
        return node.op in FUNCTIONAL_OPS or not is_pure(node) or find_traced(node) is not None

    def values(self, members: Sequence[Node]) -> dict[Output, Need]:
        """The tensors, among these nodes or entering them, whose values compiling them needs."""
        inside = set(members)
        found: dict[Output, Need] = {}
        pending = [(tensor, Need(role, node)) for node in members for tensor, role in self.inputs(node, inside)]
        while pending:
            tensor, need = pending.pop()
            if tensor not in found or found[tensor].role not in (need.role, Role.STATIC):
                found[tensor] = need
                if tensor.node in inside:
                    pending += [(source, need) for source in self.value_sources(tensor)]
        return found

    def _is_shape(self, tensor: Output) -> bool:
        node = tensor.node
        if node.op == "TensorListPopBack":
            # The gradient of a loop pops the shapes that the loop pushed. Tracing finds out whether they are all one.
            return self._is_body and tensor.index == 1 and tensor.dtype in SIZE_DTYPES
        definition = definition_of(node)
        return definition is not None and definition.reads_only_shapes
