"""The dense form of each op on a TensorArray."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import Graph, Node, Output
from graphweld.passes.lower_lists.dense import Dense, Layout, common_dtype, common_shape, row_shape, spelled
from graphweld.passes.lower_lists.webs import NotLowerableError, Program, Roles, Web
from graphweld.passes.traits import IDENTITIES, make_no_op

# Both the handle and the flow belong to the web.
ROLES: Roles = {
    "TensorArrayV3": ((), (0, 1)),
    "TensorArrayWriteV3": ((0, 3), (0,)),
    "TensorArrayScatterV3": ((0, 3), (0,)),
    "TensorArrayReadV3": ((0, 2), ()),
    "TensorArrayGatherV3": ((0, 2), ()),
    "TensorArrayConcatV3": ((0, 1), ()),
    "TensorArraySizeV3": ((0, 1), ()),
    "TensorArrayCloseV3": ((0,), ()),
}
_WRITES = ("TensorArrayWriteV3", "TensorArrayScatterV3")


def is_array_op(op: str) -> bool:
    return op.startswith("TensorArray")


def prepare(program: Program, web: Web) -> Callable[[], None]:
    """The edit that lowers the web. Raises NotLowerableError."""
    makers = [node for node in web.ops if node.op == "TensorArrayV3"]
    if len(makers) != 1:
        raise NotLowerableError("its handle or flow may be that of another TensorArray")
    dtype = common_dtype(node.attr(name) for node in web.ops for name in ("dtype", "T") if name in node.attrs)
    shape = common_shape(_element_shapes(program, web))
    _require_current_flows(program, web, makers[0])
    layout, may_grow = Layout(dtype, shape, not shape.is_static), makers[0].attr("dynamic_size")

    def edit() -> None:
        program.retype(web, {dtypes.resource: (dtypes.int32, PartialShape()), dtypes.float32: (dtype, PartialShape())})
        for node in web.ops:
            _lower(Dense(node, layout), node, may_grow)

    return edit


def _lower(dense: Dense, node: Node, may_grow: bool) -> None:
    inputs, dtype, shape = node.inputs, dense.layout.dtype, spelled(dense.layout.element_shape)
    match node.op.removeprefix("TensorArray").removesuffix("V3"):
        case "":
            dense.replace([inputs[0], dense.reserve(inputs[0], shape)], [dtypes.int32, dtype])
        case "Write":
            dense.replace([dense.write(inputs[3], inputs[1], inputs[2], may_grow=may_grow)], [dtype])
        case "Scatter":
            dense.replace([dense.scatter(inputs[3], inputs[1], inputs[2], may_grow=may_grow)], [dtype])
        case "Read" | "Gather":
            dense.replace([dense.read(inputs[2], inputs[1], shape)], [dtype])
        case "Concat":
            rows = node.attr("element_shape_except0")
            if rows.is_static and not dense.layout.element_shape.is_static:
                shape = [0, *spelled(rows)]  # an array without elements still has a concatenation
            dense.replace(dense.concatenate(inputs[1], shape), [dtype, dtypes.int64])
        case "Size":
            dense.replace([dense.length(inputs[1])], [dtypes.int32])
        case "Close":
            make_no_op(node)


def _element_shapes(program: Program, web: Web) -> Iterator[PartialShape]:
    for node in web.ops:
        if node.op in _WRITES:
            written = program.shape(node.inputs[2])
            yield written if node.op == "TensorArrayWriteV3" else row_shape(written)
        elif node.op in ("TensorArrayV3", "TensorArrayGatherV3"):
            yield node.attr("element_shape")


def _require_current_flows(program: Program, web: Web, maker: Node) -> None:
    """A TensorArray changes in place, so a node that runs after a write sees it even through an older flow."""
    writes = [node for node in web.ops if node.op in _WRITES]
    writers = {*writes, *program.enclosing(node.graph for node in writes)}
    members: dict[Graph, set[Node]] = defaultdict(set)
    for node in (*web.ops, *(port.node for port in web.passages)):
        members[node.graph].add(node)
    for graph, nodes in members.items():
        _check_graph(program, web, graph, nodes, writers, is_home=graph is maker.graph)


def _check_graph(
    program: Program, web: Web, graph: Graph, nodes: set[Node], writers: set[Node], *, is_home: bool
) -> None:
    ranks = program.ranks(graph, _WRITES)
    versions: dict[Node, int] = {}  # how many writers the flows that a node gives have passed
    chain: list[Node] = []  # the writer of each version
    uses: list[tuple[Node, int]] = []
    for node in sorted(nodes, key=ranks.__getitem__):
        taken = [versions[x.node] for x in node.inputs if x in web.tensors and _is_flow(x)]
        versions[node] = min(taken, default=0)
        if node in writers:
            if versions[node] != len(chain) or not taken:
                raise NotLowerableError(f"{node!r} writes without the flow of an earlier write")
            chain.append(node)
            versions[node] += 1
        elif taken and node.op not in IDENTITIES:
            uses.append((node, versions[node]))
    for node, version in uses:
        depth = math.inf if node.op == "_Retval" else ranks[node][0]
        if version < len(chain) and depth >= ranks[chain[version]][0]:
            raise NotLowerableError(f"{node!r} may run after {chain[version]!r}, but does not take its flow")
    if chain and not is_home and not any(node.op == "_Retval" for node, _ in uses):
        raise NotLowerableError(f"the flow of {chain[-1]!r} does not leave its function")


def _is_flow(tensor: Output) -> bool:
    return tensor.dtype is dtypes.float32
