"""The functions that a node runs."""

from graphweld.core.errors import ModelFormatError
from graphweld.graph import AttrValue, Function, FunctionRef, Node

DEEPEST_CALL = 50
PARTITIONED_CALLS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
IFS = frozenset({"If", "StatelessIf"})
CASES = frozenset({"Case", "StatelessCase"})
WHILES = frozenset({"While", "StatelessWhile"})
_FUNCTION_ATTRS = {
    **dict.fromkeys(PARTITIONED_CALLS, ("f",)),
    **dict.fromkeys(IFS, ("then_branch", "else_branch")),
    **dict.fromkeys(WHILES, ("cond", "body")),
}


def references(node: Node) -> list[FunctionRef]:
    """Of a call, a branch or a loop. Other ops have none."""
    if node.op in _FUNCTION_ATTRS:
        return [node.typed_attr(name, "func") for name in _FUNCTION_ATTRS[node.op]]
    if node.op in CASES:
        return list(node.typed_attr("branches", "list(func)"))
    return [FunctionRef(node.op, node.attrs)] if node.is_call else []


def instantiate(node: Node, reference: FunctionRef) -> Function | None:
    try:
        return node.graph.library.instantiate(reference)
    except ModelFormatError:
        return None


def may_call(node: Node) -> bool:
    return FunctionRef in map(type, node.attrs.values()) or node.is_call


def callee_attr(node: Node, name: str) -> AttrValue | None:
    """An attribute of the function that the node calls by name. TensorFlow looks at no other callee's."""
    callee = instantiate(node, FunctionRef(node.op, node.attrs)) if node.is_call else None
    return callee.attrs.get(name) if callee else None
