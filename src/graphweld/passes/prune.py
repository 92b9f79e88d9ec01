"""Cutting a graph down to what its fetches and targets need."""

from collections.abc import Callable, Iterable, Sequence

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.core.text import quoted
from graphweld.graph import AttrValue, Function, Graph, Node, Output
from graphweld.passes.traits import PLACEHOLDERS

# Set on the copy of a variable that some node of the whole graph can give another shape than the declared one.
RESHAPABLE = "_reshapable"


def extract(graph: Graph, feeds: Sequence[Output], fetches: Sequence[Output], targets: Sequence[Node]) -> Function:
    """A copy of the nodes that are needed, as a function from the feeds to the fetches."""
    fed: set[Output] = set()
    for feed in feeds:
        if feed in fed:
            raise InvalidArgumentError(f"the tensor {quoted(feed.name)} is fed twice")
        fed.add(feed)
    satisfied = {feed.node for feed in feeds if _is_placeholder(feed.node)}

    def needs(node: Node) -> list[Node]:
        producers = [source.node for source in node.inputs if source not in fed]
        return producers + [before for before in node.control_inputs if before not in satisfied]

    targets = [target for target in dict.fromkeys(targets) if target not in satisfied]
    needed = reachable([*(fetch.node for fetch in fetches if fetch not in fed), *targets], needs)

    body = Graph(graph.library, graph.producer)
    copies = {node: _copy_node(body, node) for node in sorted(needed, key=lambda node: node.id)}
    args = {feed: _add_arg(body, feed, index) for index, feed in enumerate(feeds)}

    def copy_of(tensor: Output) -> Output:
        return args[tensor].output() if tensor in fed else Output(copies[tensor.node], tensor.index)

    for node, copy in copies.items():
        for source in node.inputs:
            body.add_input(copy, copy_of(source))
        for before in node.control_inputs:
            if before not in satisfied:
                body.add_control_edge(copies[before], copy)
    results = []
    for index, fetch in enumerate(fetches):
        source = copy_of(fetch)
        # A custom op never runs, so any type will do for its output.
        attrs: dict[str, AttrValue] = {"T": source.dtype if source.node.is_known else dtypes.variant, "index": index}
        results.append(body.add("_Retval", f"{fetch.node.name}_{fetch.index}_retval", [source], attrs))
    return Function("main", body, list(args.values()), results, [copies[target] for target in targets])


def prune(function: Function) -> None:
    """Remove the nodes that no result and no control output needs. Arguments stay."""
    needed = reachable([*function.args, *function.results, *function.control_outputs])
    if len(needed) < len(function.body):
        function.body.remove(*(node for node in function.body if node not in needed))


def reachable(roots: Iterable[Node], neighbours: Callable[[Node], Iterable[Node]] = Node.predecessors) -> set[Node]:
    found = set(roots)
    pending = list(found)
    while pending:
        for node in neighbours(pending.pop()):
            if node not in found:
                found.add(node)
                pending.append(node)
    return found


def _is_placeholder(node: Node) -> bool:
    return node.op in PLACEHOLDERS or node.op in ("PlaceholderWithDefault", "_Arg")


def _copy_node(body: Graph, node: Node) -> Node:
    """A graph that was once a function has `_Arg`s and `_Retval`s of its own, which become ordinary nodes."""
    op, attrs = node.op, node.attrs
    if op == "_Retval":
        op, attrs = "Identity", {"T": node.attr("T")}
    elif op == "_Arg" and node.attr("T") is dtypes.resource:
        op = "VarHandleOp"
        attrs = {"dtype": _variable_dtype(node), "shape": _variable_shape(node), "shared_name": node.name}
    elif op == "_Arg":
        op, attrs = "Placeholder", {"dtype": node.attr("T")}
    elif op in ("Variable", "VariableV2") and _is_reshapable(node):
        attrs = {**attrs, RESHAPABLE: True}
    return body.add(op, node.name, attrs=attrs, device=node.device)


def _is_reshapable(variable: Node) -> bool:
    def users_by_reference(node: Node) -> list[Node]:
        return [user for user, position in node.uses() if position == 0 and _takes_reference(user)]

    holders = reachable([variable], users_by_reference)
    return any(node.op == "Assign" and not node.attr("validate_shape") for node in holders)


def _takes_reference(node: Node) -> bool:
    schema = node.schema
    return schema is not None and any(argument.is_ref for argument in schema.inputs[:1])


def _variable_dtype(handle: Node) -> DType:
    recorded = handle.attrs.get("_handle_dtypes")
    found = [*(recorded if isinstance(recorded, tuple) else ())]
    found += [user.attrs[name] for name in ("dtype", "T") for user, _ in handle.uses() if name in user.attrs]
    return next((item for item in found if isinstance(item, DType) and item is not dtypes.resource), dtypes.float32)


def _variable_shape(handle: Node) -> PartialShape:
    match handle.attrs.get("_handle_shapes"):
        case (PartialShape() as shape,):
            return shape
    return PartialShape()


def _add_arg(body: Graph, feed: Output, index: int) -> Node:
    node = feed.node
    declared = node.op in PLACEHOLDERS or node.op == "PlaceholderWithDefault"
    shape = node.typed_attr("shape", "shape") if declared else PartialShape()
    name = node.name if feed.index == 0 else f"{node.name}_{feed.index}"
    return body.add("_Arg", name, attrs={"T": _feed_dtype(feed), "index": index, "shape": shape})


def _feed_dtype(feed: Output) -> DType:
    if feed.node.is_known:
        return feed.dtype
    for user, position in feed.uses():
        if user.is_known and position < len(expected := user.input_dtypes()):
            return expected[position]
    raise InvalidArgumentError(
        f"cannot feed {quoted(feed.name)}: its type is unknown, because only custom ops make and read it"
    )
