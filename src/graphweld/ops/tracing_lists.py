"""Tensor lists in compiled code."""

from dataclasses import replace

from graphweld.core import dtypes
from graphweld.core.dim import Dim
from graphweld.core.dtypes import DType
from graphweld.core.shapes import format_shape
from graphweld.graph import Node
from graphweld.ops.operands import require, require_rank, size_list
from graphweld.ops.tracing import traced
from graphweld.ops.tracing_items import (
    Declared,
    Items,
    admits,
    check_indices,
    complete,
    is_complete,
    is_every_row,
    merged,
    rows_at,
    scalar_index,
    spelled,
    with_element,
    written,
)
from graphweld.prim import Builder, NotCompilableError, Tensor
from graphweld.prim import primitives as p


def _declared(b: Builder, element_shape: Tensor) -> Declared:
    sizes = size_list(b, element_shape, "the element shape", 0, 1)
    if element_shape.rank == 0:
        require(b.is_equal(sizes[0], -1), f"an element shape that is a scalar must be -1, and is {sizes[0]}")
        return None
    for size in sizes:
        b.require_at_most(-1, size, f"{format_shape(sizes)} is not an element shape")
    return tuple(None if b.is_less(size, 0) else size for size in sizes)


def _require_list(items: object, dtype: DType | None = None) -> None:
    if not isinstance(items, Items) or dtype not in (None, items.dtype):
        raise NotCompilableError("its input is not a list of the type that it declares")


def _buffer_to_read(b: Builder, items: Items, element_shape: Tensor) -> Tensor:
    """Items that were never written are zeros, if anything gives their shape."""
    declared = merged(b, items.declared, _declared(b, element_shape))
    if (element := complete(declared)) is not None:
        items = with_element(b, items, element)
    elif items.is_shaped is not None and items.buffer is not None:
        b.check(items.is_shaped, f"no item has been written, and the element shape {spelled(declared)} is incomplete")
    if items.buffer is None or not admits(b, declared, items.element):
        raise NotCompilableError("the shape of the items is unknown where they are read")
    return items.buffer


@traced("TensorListReserve", sizes=("element_shape", "length"))
def reserve(b: Builder, element_shape: Tensor, length: Tensor, *, element_dtype: DType) -> Items:
    (rows,) = size_list(b, length, "the length", 0)
    b.require_at_most(0, rows, f"the length must not be negative, and is {rows}")
    items = Items(element_dtype, _declared(b, element_shape), rows)
    element = complete(items.declared)
    return replace(items, is_shaped=b.const(False)) if element is None else with_element(b, items, element)


@traced("EmptyTensorList", sizes=("element_shape", "most"))
def empty(b: Builder, element_shape: Tensor, most: Tensor, *, element_dtype: DType) -> Items:
    (limit,) = size_list(b, most, "the maximum size", 0)
    if b.is_less(limit, -1):
        raise NotCompilableError("the maximum size is negative")
    return Items(element_dtype, _declared(b, element_shape), 0, most=None if b.is_less(limit, 0) else limit)


@traced("TensorListFromTensor", sizes=("element_shape",))
def from_tensor(b: Builder, x: Tensor, element_shape: Tensor) -> Items:
    require(x.rank > 0, "cannot make a list from a scalar")
    declared = _declared(b, element_shape)
    require(admits(b, declared, x.shape[1:]), f"the rows of {x.type} do not have the shape {spelled(declared)}")
    return Items(x.dtype, declared, x.shape[0], x)


@traced("TensorListLength", reads_only_shapes=True)
def length(b: Builder, items: Items) -> Tensor:
    _require_list(items)
    return b.const(items.rows, dtypes.int32) if items.count is None else items.count


@traced("TensorListElementShape", reads_only_shapes=True)
def element_shape_of(b: Builder, items: Items, *, shape_type: DType) -> Tensor:
    _require_list(items)
    declared = items.declared
    return b.const(-1 if declared is None else [-1 if dim is None else dim for dim in declared], shape_type)


@traced("TensorListGetItem", sizes=("element_shape",))
def get_item(b: Builder, items: Items, index: Tensor, element_shape: Tensor, *, element_dtype: DType) -> Tensor:
    _require_list(items, element_dtype)
    require_rank(index, "the index", 0)
    check_indices(b, items, index)
    return b.gather(_buffer_to_read(b, items, element_shape), index)


def _resizes(node: Node) -> str | None:
    return "it may make its list grow" if node.attr("resize_if_index_out_of_bounds") else None


@traced("TensorListSetItem", unsupported=_resizes)
def set_item(b: Builder, items: Items, index: Tensor, item: Tensor) -> Items:
    _require_list(items)
    indices = scalar_index(b, index)
    check_indices(b, items, index)
    return written(b, items, indices, b.reshape(item, (1, *item.shape)))


@traced("TensorListStack", sizes=("element_shape",))
def stack(b: Builder, items: Items, element_shape: Tensor, *, element_dtype: DType, num_elements: int) -> Tensor:
    _require_list(items, element_dtype)
    rows: Dim = items.rows if num_elements == -1 else num_elements
    if items.count is None:
        b.require_equal(rows, items.rows, f"expects a list of {rows} items, and found {items.rows}")
    elif num_elements < 0 or b.is_less(items.rows, rows):
        raise NotCompilableError("the length of the list depends on data")
    else:
        b.check(b.eq(items.count, rows), f"expects a list of {rows} items, and found {{}}", items.count)
    if b.is_equal(rows, 0):
        declared = merged(b, items.declared, _declared(b, element_shape))
        require(is_complete(declared), f"the list is empty, and the element shape {spelled(declared)} is incomplete")
    return b.slice_axis(_buffer_to_read(b, items, element_shape), 0, 0, rows)


@traced("TensorListGather", sizes=("element_shape",))
def gather(b: Builder, items: Items, indices: Tensor, element_shape: Tensor, *, element_dtype: DType) -> Tensor:
    _require_list(items, element_dtype)
    indices = b.reshape(indices, (indices.size,))
    # Only the items that are gathered can complete the element shape.
    sees_an_item = items.is_shaped is None or is_every_row(indices, items.length)
    is_declared = is_complete(merged(b, items.declared, _declared(b, element_shape)))
    if not is_declared and (not sees_an_item or b.is_equal(indices.size, 0)):
        raise NotCompilableError("the shape of the items that are gathered depends on data")
    check_indices(b, items, indices)
    return rows_at(b, _buffer_to_read(b, items, element_shape), indices)


@traced("TensorListPushBack")
def push_back(b: Builder, items: Items, item: Tensor) -> Items:
    _require_list(items)
    is_uniform = item.value is not None and (items.is_empty or items.uniform is item)
    return replace(_pushed(b, items, item), uniform=item if is_uniform else None)


def _pushed(b: Builder, items: Items, item: Tensor) -> Items:
    row = b.reshape(item, (1, *item.shape))
    if items.count is not None:
        if items.most is None:
            raise NotCompilableError("a list grows, and has no maximum size")
        b.check(items.count < items.most, "the list is full: its maximum size is {}", items.most)
        return replace(written(b, items, b.reshape(items.count, (1,)), row), count=items.count + 1)
    if items.most is not None:
        b.require_at_most(items.rows + 1, items.most, f"the list is full: its maximum size is {items.most}")
    last = written(b, replace(items, rows=1, buffer=None), b.const([0], dtypes.int32), row)
    before = with_element(b, items, item.shape).buffer
    assert before is not None
    return replace(last, rows=items.rows + 1, buffer=b.concat([before, row], 0))


@traced("TensorListPopBack", sizes=("element_shape",))
def pop_back(b: Builder, items: Items, element_shape: Tensor, *, element_dtype: DType) -> list[Items | Tensor]:
    _require_list(items, element_dtype)
    if items.is_shaped is not None:
        raise NotCompilableError("the item that gives the others their shape may be removed")
    if items.count is not None:
        b.check(items.count > 0, "cannot pop from an empty list")
        last = items.count - 1
        item = b.gather(_buffer_to_read(b, items, element_shape), last)
        return [replace(items, count=last), item if items.uniform is None else items.uniform]
    b.require_at_most(1, items.rows, "cannot pop from an empty list")
    buffer, rows = _buffer_to_read(b, items, element_shape), items.rows - 1
    item = b.reshape(b.slice_axis(buffer, 0, rows, 1), buffer.shape[1:])
    return [replace(items, rows=rows, buffer=b.slice_axis(buffer, 0, 0, rows)), item]


@traced("TensorListZerosLike")
def zeros_like(b: Builder, items: Items) -> Items:
    _require_list(items)
    buffer = None if items.buffer is None else b.full(items.buffer.shape, 0, items.dtype)
    return replace(items, buffer=buffer, most=None, uniform=None)


@traced("TensorListAddN")
def add_n(b: Builder, terms: list[Items]) -> Items:
    total = terms[0]
    for term in terms[1:]:
        _require_list(total)
        _require_list(term, total.dtype)
        if total.count is not None or term.count is not None or total.dtype.kind == "bool":
            raise NotCompilableError("lists of unknown length, or of booleans, are added")
        b.require_equal(total.rows, term.rows, f"cannot add lists of {total.rows} and {term.rows} items")
        declared = merged(b, total.declared, term.declared)
        # An item that was never written is zeros, and takes the shape of its partner.
        flags = total.is_shaped, term.is_shaped
        is_shaped = None if flags[0] is None or flags[1] is None else flags[0] | flags[1]
        buffer = term.buffer if total.buffer is None else total.buffer
        if total.buffer is not None and term.buffer is not None:
            with_element(b, total, term.buffer.shape[1:])
            buffer = _sum(b, total.buffer, term.buffer)
        total = Items(total.dtype, declared, total.rows, buffer, is_shaped)
    return total


def _sum(b: Builder, first: Tensor, second: Tensor) -> Tensor:
    """The gradient of a read is a list of one item, and a loop adds one such in each iteration."""
    for dense, sparse in ((first, second), (second, first)):
        if sparse.op is p.scatter and sparse.inputs[1].size == 1 and _is_zeros(sparse.inputs[0]):
            return b.scatter(dense, sparse.inputs[1], sparse.inputs[2], p.add)
    return first + second


def _is_zeros(x: Tensor) -> bool:
    while x.op in (p.broadcast, p.reshape):
        x = x.inputs[0]
    return x.value is not None and not x.holds_dims and not x.value.any()
