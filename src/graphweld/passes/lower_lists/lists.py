"""The dense form of each op on a tensor list."""

from collections.abc import Callable, Iterator

import numpy as np

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import Node, Output
from graphweld.ops.families.lists import declared_element_shape
from graphweld.passes.lower_lists.dense import Dense, Layout, common_dtype, common_shape, row_shape, spelled
from graphweld.passes.lower_lists.webs import NotLowerableError, Program, Roles, Web

# The position of the `element_shape` input, in the ops that make a list and in those that read one.
_BLANK_MAKERS = {"EmptyTensorList": 0, "TensorListReserve": 0}
_MAKERS = _BLANK_MAKERS | {"TensorListFromTensor": 1, "TensorListScatter": 2, "TensorListScatterV2": 2}
_SHAPE_INPUT = _MAKERS | {
    "TensorListGetItem": 2,
    "TensorListGather": 2,
    "TensorListStack": 1,
    "TensorListPopBack": 1,
    "TensorListConcatV2": 1,
}
# The position of the input that is one new element, or a stack of them.
_ITEM_INPUT = {"TensorListSetItem": 2, "TensorListPushBack": 1}
_ROWS_INPUT = {
    "TensorListFromTensor": 0,
    "TensorListScatter": 0,
    "TensorListScatterV2": 0,
    "TensorListScatterIntoExistingList": 1,
}
_RESIZERS = ("TensorListPushBack", "TensorListPopBack", "TensorListResize", "TensorListScatterIntoExistingList")
_READERS = ("GetItem", "Gather", "Stack", "ConcatV2", "Length", "ElementShape")

ROLES: Roles = {
    **dict.fromkeys(_MAKERS, ((), (0,))),
    **dict.fromkeys((*_RESIZERS, "TensorListSetItem", "ZerosLike"), ((0,), (0,))),
    **{f"TensorList{name}": ((0,), ()) for name in _READERS},
    "AddN": (None, (0,)),
}


def is_list_op(op: str) -> bool:
    return op.startswith("TensorList") or op == "EmptyTensorList"


def prepare(program: Program, web: Web) -> Callable[[], None]:
    """The edit that lowers the web. Raises NotLowerableError."""
    declared = {node: _declared(program, node) for node in web.ops if node.op in _SHAPE_INPUT}
    dtype = common_dtype(node.attr("element_dtype") for node in web.ops if "element_dtype" in node.attrs)
    shape = common_shape([*filter(None, declared.values()), *_written_shapes(program, web)])
    is_late = any(declared[node] is None or not shape.is_static for node in web.ops if node.op in _BLANK_MAKERS)
    layout = Layout(dtype, shape, is_late)
    # What `TensorListElementShape` gives: the shape that the list was made with, whatever it has learnt since.
    as_made = {declared[node] for node in web.ops if node.op in _MAKERS}
    for node in web.ops:
        if node.op == "TensorListElementShape" and (len(as_made) != 1 or None in as_made):
            raise NotLowerableError(f"{node!r} asks for an element shape that is not a constant")
        if node.op == "TensorListConcatV2" and program.shape(node.inputs[2]).dims != (0,):
            raise NotLowerableError(f"{node!r} gives each element a length of its own")
    whole_shape = _fixed_shape(program, web, layout)

    def edit() -> None:
        program.retype(web, {dtypes.variant: (dtype, whole_shape)})
        for node in web.ops:
            dense, types = Dense(node, layout), [dtype if x is dtypes.variant else x for x in node.output_dtypes()]
            known = next(iter(as_made)) if node.op == "TensorListElementShape" else declared.get(node)
            dense.replace(_lowered(dense, node, known), types)

    return edit


def _declared(program: Program, node: Node) -> PartialShape | None:
    """The node's `element_shape`, if that is a constant."""
    value = program.constant(node.inputs[_SHAPE_INPUT[node.op]])
    try:
        return None if value is None else declared_element_shape(value)
    except InvalidArgumentError as error:
        raise NotLowerableError(f"{node!r}: {error}") from None


def _written_shapes(program: Program, web: Web) -> Iterator[PartialShape]:
    for node in web.ops:
        if node.op in _ITEM_INPUT:
            yield program.shape(node.inputs[_ITEM_INPUT[node.op]])
        elif node.op in _ROWS_INPUT:
            yield row_shape(program.shape(node.inputs[_ROWS_INPUT[node.op]]))


def _fixed_shape(program: Program, web: Web, layout: Layout) -> PartialShape:
    """The shape of the dense tensor, if it is the same everywhere in the web."""
    found = set()
    for node in web.ops:
        if node.op == "TensorListFromTensor":
            found.add(program.shape(node.inputs[0]))
        elif node.op == "TensorListReserve" and not layout.is_sized_late:
            length = program.constant(node.inputs[1])
            size = None if length is None or length.ndim or length < 0 else int(length)
            found.add(PartialShape((size, *spelled(layout.element_shape))))
        elif node.op in _MAKERS or node.op in _RESIZERS or node.attr("resize_if_index_out_of_bounds", False):
            return PartialShape()
    return found.pop() if len(found) == 1 else PartialShape()


def _lowered(dense: Dense, node: Node, declared: PartialShape | None) -> list[Output]:
    inputs, dtype, common = node.inputs, dense.layout.dtype, dense.layout.element_shape
    shape = inputs[_SHAPE_INPUT[node.op]] if declared is None and node.op in _SHAPE_INPUT else spelled(common)
    match node.op.removeprefix("TensorList"):
        case "EmptyTensorList":
            return [dense.reserve(0, shape)]
        case "Reserve":
            return [dense.reserve(inputs[1], shape)]
        case "FromTensor":
            return [_ensured(dense, inputs[0], None, declared)]
        case "Scatter" | "ScatterV2":
            return [dense.from_scatter(inputs[1], inputs[0], inputs[3] if len(inputs) > 3 else -1)]
        case "ScatterIntoExistingList":
            return [dense.scatter(inputs[0], inputs[2], inputs[1], may_grow=True)]
        case "SetItem":
            return [dense.write(*inputs, may_grow=node.attr("resize_if_index_out_of_bounds"))]
        case "PushBack":
            return [dense.push(*inputs)]
        case "PopBack":
            return dense.pop(inputs[0], shape)
        case "Resize":
            return [dense.resize(*inputs)]
        case "GetItem" | "Gather":
            return [dense.read(inputs[0], inputs[1], shape)]
        case "Stack":
            length = node.attr("num_elements")
            return [_ensured(dense, dense.sized(inputs[0], shape), None if length == -1 else length, declared)]
        case "ConcatV2":
            if declared is not None and common.dims and common.dims[0] is None:
                shape = [0, *spelled(common)[1:]]  # a list without elements still has a concatenation
            return dense.concatenate(inputs[0], shape)
        case "Length":
            return [dense.length(inputs[0])]
        case "ElementShape":
            assert declared is not None
            value = np.array(-1 if declared.dims is None else spelled(declared), np.int64)
            return [dense.const(value, node.attr("shape_type"))]
        case "AddN":
            return [dense.sum(inputs)]
    return [dense.add("ZerosLike", inputs[0], T=dtype)]


def _ensured(dense: Dense, x: Output, length: int | None, element_shape: PartialShape | None) -> Output:
    if element_shape is None or element_shape.dims is None:
        return x
    return dense.add("EnsureShape", x, T=dense.layout.dtype, shape=PartialShape((length, *element_shape.dims)))
