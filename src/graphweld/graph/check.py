"""Two checks: that a node from a file fits its schema, and that our own edits have kept a graph sound."""

from graphweld.core.dtypes import DType, resource
from graphweld.core.text import quoted
from graphweld.graph.function import Function
from graphweld.graph.graph import Graph
from graphweld.graph.node import Node


def check_node(node: Node) -> None:
    """Raise ModelFormatError unless the node's attributes and inputs fit its op. A custom op passes."""
    if not node.is_known:
        return
    if schema := node.schema:
        for name, kind in schema.attr_kinds.items():
            node.typed_attr(name, kind)
    node.output_dtypes()  # rejects an impossible number of outputs
    expected = node.input_dtypes()
    if len(expected) != len(node.inputs):
        raise node.error(f"needs {len(expected)} inputs, but has {len(node.inputs)}")
    for position, (source, dtype) in enumerate(zip(node.inputs, expected)):
        if source.node.is_known and source.dtype is not dtype and not _passes_handle(node, position, dtype):
            raise node.error(f"needs input {position} to be {dtype}, but {quoted(source.name)} is {source.dtype}")


def _passes_handle(node: Node, position: int, expected: DType) -> bool:
    """A reference is declared with its variable's type, but it carries a handle, and enters a body as a resource."""
    source = node.inputs[position]
    if expected is resource:
        return source.is_ref
    return source.dtype is resource and any(node.input_refs()[position : position + 1])


def verify(subject: Graph | Function) -> None:
    """Raise AssertionError if an invariant is broken, and ModelFormatError if there is a cycle."""
    graph = subject.body if isinstance(subject, Function) else subject
    nodes = list(graph)
    _require(len(nodes) == len(graph), "a node is filed under another name than its own")
    _require(len({node.id for node in nodes}) == len(nodes), "two nodes have one id")
    for node in nodes:
        _verify_edges(graph, node)
    graph.topological_order()
    if isinstance(subject, Function):
        _verify_interface(subject)


def _verify_edges(graph: Graph, node: Node) -> None:
    _require(node.graph is graph, "belongs to another graph", node)
    for position, (source, index) in enumerate(node.inputs):
        _require(source in graph, "reads a node that is not in the graph", node)
        _require((node, position) in source.output_uses.get(index, ()), "is missing from a use list", node)
    for index, uses in node.output_uses.items():
        _require(bool(uses), "keeps an empty use list", node)
        for user, position in uses:
            is_current = user in graph and user.inputs[position : position + 1] == [(node, index)]
            _require(is_current, "has a stale use", node)
    for before in node.control_inputs:
        _require(before in graph and node in before.control_uses, "has a stale control input", node)
    for after in node.control_uses:
        _require(after in graph and node in after.control_inputs, "has a stale control use", node)
    if node.shapes is not None and node.is_known:
        _require(len(node.shapes) == len(node.output_dtypes()), "does not have one shape for each output", node)


def _verify_interface(function: Function) -> None:
    for op, listed in (("_Arg", function.args), ("_Retval", function.results)):
        present = {node for node in function.body if node.op == op}
        _require(present == set(listed), f"does not list exactly its {op} nodes", function)
        for index, node in enumerate(listed):
            _require(node.attrs.get("index") == index and "T" in node.attrs, "has a wrong index or no type", node)
    for node in function.control_outputs:
        _require(node in function.body, "is a control output, but is not in the body", node)


def _require(holds: bool, problem: str, subject: Node | Function | None = None) -> None:
    if not holds:
        raise AssertionError(problem if subject is None else f"{subject!r} {problem}")
