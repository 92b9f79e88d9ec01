"""The inputs whose values, and not only types, an op needs when it is compiled."""

from collections.abc import Sequence

from graphweld.cluster.clustering import Role
from graphweld.core import dtypes
from graphweld.graph import Node, Output
from graphweld.ops import find_op

# Arithmetic on symbolic sizes never wraps round, so narrower integers cannot be such.
SIZE_DTYPES = frozenset({dtypes.int32, dtypes.int64})


def needed_inputs(node: Node) -> list[tuple[Output, Role]]:
    definition = find_op(node.op)
    if definition is None or not (definition.sizes or definition.static):
        return []
    sizes = [(node.inputs[position], Role.SIZES) for position in definition.size_inputs(node)]
    return sizes + [(node.inputs[position], Role.STATIC) for position in definition.static_inputs(node)]


def value_sources(node: Node) -> Sequence[Output]:
    """The inputs whose values go into any of a node's outputs."""
    definition = find_op(node.op)
    return () if definition is not None and definition.reads_only_shapes else node.inputs


def needed_values(members: Sequence[Node]) -> dict[Output, Role]:
    """The tensors, inside a cluster or entering it, whose values compiling it needs."""
    inside = set(members)
    roles: dict[Output, Role] = {}
    pending = [need for node in members for need in needed_inputs(node)]
    while pending:
        tensor, role = pending.pop()
        if roles.get(tensor) not in (role, Role.STATIC):
            roles[tensor] = role
            if tensor.node in inside:
                node = tensor.node
                sources = [node.inputs[tensor.index]] if node.op == "IdentityN" else value_sources(node)
                pending += [(source, role) for source in sources]
    return roles
