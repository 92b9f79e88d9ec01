"""Tensor lists on the host."""

from collections.abc import Iterable

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape, check_allocation, format_shape
from graphweld.graph import Node
from graphweld.ops import elements
from graphweld.ops.context import HostContext
from graphweld.ops.elements import count, full_shape, integer, integers, merge_shapes, require_element_shape
from graphweld.ops.operands import require
from graphweld.ops.registry import host_op
from graphweld.ops.resources import handle_of
from graphweld.ops.sparse_vector import SparseVector
from graphweld.ops.variants import TensorList

Array = np.ndarray


def declared_element_shape(x: Array) -> PartialShape:
    """The meaning of an `element_shape` input: -1 is an unknown size in a vector, and an unknown rank as a scalar."""
    if not x.ndim:
        require(int(x) == -1, f"an element shape that is a scalar must be -1, and is {int(x)}")
        return PartialShape()
    dims = integers(x, "the element shape")
    if min(dims, default=0) < -1:
        raise InvalidArgumentError(f"the element shape {format_shape(dims)} has a size below -1")
    return PartialShape(tuple([None if dim == -1 else dim for dim in dims]))


@host_op("EmptyTensorList")
def empty(context: HostContext, node: Node, shape: Array, capacity: Array, *, element_dtype: DType) -> Array:
    most = integer(capacity, "the greatest number of elements")
    return handle_of(TensorList(element_dtype, declared_element_shape(shape), SparseVector(), most))


@host_op("TensorListReserve")
def reserve(context: HostContext, node: Node, shape: Array, length: Array, *, element_dtype: DType) -> Array:
    size = count(length, "the number of elements")
    return handle_of(TensorList(element_dtype, declared_element_shape(shape), SparseVector(size)))


@host_op("TensorListFromTensor")
def from_tensor(context: HostContext, node: Node, x: Array, shape: Array, *, element_dtype: DType) -> Array:
    declared, rows = declared_element_shape(shape), elements.rows(x)
    require_element_shape(declared, x.shape[1:])
    return handle_of(TensorList(element_dtype, declared, SparseVector.of(rows)))


@host_op("TensorListSplit")
def split(context: HostContext, node: Node, x: Array, shape: Array, lengths: Array, *, element_dtype: DType) -> Array:
    declared, parts = declared_element_shape(shape), elements.split(x, lengths)
    require_element_shape(_row_shape(declared), x.shape[1:])
    return handle_of(TensorList(element_dtype, declared, SparseVector.of(parts)))


@host_op("TensorListScatter", "TensorListScatterV2")
def scatter(
    context: HostContext,
    node: Node,
    x: Array,
    indices: Array,
    shape: Array,
    length: Array | None = None,
    *,
    element_dtype: DType,
) -> Array:
    declared = declared_element_shape(shape)
    size = -1 if length is None else integer(length, "the number of elements")
    require(size >= -1, f"the number of elements must be at least -1, and is {size}")
    items = _scattered(SparseVector(max(size, 0)), indices.reshape(-1).tolist(), x)
    require(size in (-1, items.size), f"the index {items.size - 1} is not in a list of {size} elements")
    require_element_shape(declared, x.shape[1:])
    return handle_of(TensorList(element_dtype, declared, items))


@host_op("TensorListScatterIntoExistingList")
def scatter_into(
    context: HostContext, node: Node, handle: Array, x: Array, indices: Array, *, element_dtype: DType
) -> Array:
    source = _list(handle, element_dtype)
    return handle_of(source.holding(_scattered(source.items, integers(indices, "the indices"), x)))


@host_op("TensorListSetItem")
def set_item(
    context: HostContext,
    node: Node,
    handle: Array,
    index: Array,
    item: Array,
    *,
    element_dtype: DType,
    resize_if_index_out_of_bounds: bool,
) -> Array:
    source, place = _list(handle, element_dtype), integer(index, "the index")
    if place < 0 or not resize_if_index_out_of_bounds:
        _require_index(source, place)
    require_element_shape(source.element_shape, item.shape)
    return handle_of(source.holding(source.items.with_item(place, item)))


@host_op("TensorListPushBack")
def push_back(context: HostContext, node: Node, handle: Array, item: Array, *, element_dtype: DType) -> Array:
    source = _list(handle, element_dtype)
    if 0 <= source.capacity <= source.items.size:
        raise InvalidArgumentError(f"the list is full: it may hold {source.capacity} elements")
    return handle_of(_pushed(source, item))


@host_op("TensorListPushBackBatch")
def push_back_batch(context: HostContext, node: Node, handles: Array, x: Array, *, element_dtype: DType) -> Array:
    require(handles.ndim == 1, f"needs a vector of lists, and was given the shape {format_shape(handles.shape)}")
    require(elements.leading_size(x) == len(handles), f"has {len(x)} rows for {len(handles)} lists")
    result = np.empty(handles.shape, object)
    for index, row in enumerate(elements.rows(x)):
        result[index] = _pushed(_list(handles[index, ...], element_dtype), row)
    return result


@host_op("TensorListPopBack")
def pop_back(
    context: HostContext, node: Node, handle: Array, shape: Array, *, element_dtype: DType
) -> tuple[Array, Array]:
    source = _list(handle, element_dtype)
    last = source.items.size - 1
    require(last >= 0, "the list is empty")
    item = source.items.get(last)
    if item is None:
        item = elements.zeros(element_dtype, full_shape(_known_shape(source, shape), "the last element was never set"))
    return handle_of(source.holding(source.items.resized(last))), item


@host_op("TensorListResize")
def resize(context: HostContext, node: Node, handle: Array, size: Array) -> Array:
    source = _list(handle)
    return handle_of(source.holding(source.items.resized(count(size, "the size"))))


@host_op("TensorListConcatLists")
def concat_lists(context: HostContext, node: Node, heads: Array, tails: Array, *, element_dtype: DType) -> Array:
    shapes = f"{format_shape(heads.shape)} and {format_shape(tails.shape)}"
    require(heads.shape == tails.shape, f"the tensors of lists have the shapes {shapes}, which must be equal")
    result = np.empty(heads.shape, object)
    for place in np.ndindex(heads.shape):
        head, tail = (_list(handle_of(lists[place]), element_dtype) for lists in (heads, tails))
        shapes = f"{head.element_shape} and {tail.element_shape}"
        require(head.element_shape == tail.element_shape, f"the element shapes {shapes} must be the same")
        items = head.items.resized(head.items.size + tail.items.size)
        for index, item in tail.items.present():
            items = items.with_item(head.items.size + index, item)
        result[place] = head.holding(items)
    return result


@host_op("TensorListLength")
def length_of(context: HostContext, node: Node, handle: Array) -> int:
    size = _list(handle).items.size
    require(size <= dtypes.int32.highest, f"the length {size} does not fit in int32")
    return size


@host_op("TensorListElementShape")
def element_shape_of(context: HostContext, node: Node, handle: Array) -> Array:
    dims = _list(handle).element_shape.dims
    return np.array(-1 if dims is None else [-1 if dim is None else dim for dim in dims], np.int64)


@host_op("TensorListGetItem")
def get_item(
    context: HostContext, node: Node, handle: Array, index: Array, shape: Array, *, element_dtype: DType
) -> Array:
    source, place = _list(handle, element_dtype), integer(index, "the index")
    _require_index(source, place)
    item = source.items.get(place)
    if item is not None:
        return item
    known = _known_shape(source, shape)
    if not known.is_static:
        for _, other in source.items.present():
            known = merge_shapes(known, PartialShape(other.shape))
    return elements.zeros(element_dtype, full_shape(known, "no element of the list is set"))


@host_op("TensorListStack")
def stack(
    context: HostContext, node: Node, handle: Array, shape: Array, *, element_dtype: DType, num_elements: int
) -> Array:
    source = _list(handle, element_dtype)
    size = source.items.size
    require(num_elements in (-1, size), f"needs a list of {num_elements} elements, and this one has {size}")
    known = _like_first(_known_shape(source, shape), source.items.present())
    dims = full_shape(known, "no element of the list is set")
    return elements.stack(element_dtype, size, dims, source.items.present())


@host_op("TensorListGather")
def gather(
    context: HostContext, node: Node, handle: Array, indices: Array, shape: Array, *, element_dtype: DType
) -> Array:
    source = _list(handle, element_dtype)
    chosen = []
    for row, place in enumerate(indices.reshape(-1).tolist()):
        _require_index(source, place)
        if (item := source.items.get(place)) is not None:
            chosen.append((row, item))
    dims = full_shape(_like_first(_known_shape(source, shape), chosen), "none of the gathered elements is set")
    return elements.stack(element_dtype, indices.size, dims, chosen)


@host_op("TensorListConcat")
def concat(
    context: HostContext, node: Node, handle: Array, *, element_dtype: DType, element_shape: PartialShape
) -> tuple[Array, Array]:
    return _concatenated(_list(handle, element_dtype), None, _row_shape(element_shape), [])


@host_op("TensorListConcatV2")
def concat_v2(
    context: HostContext, node: Node, handle: Array, shape: Array, leading_dims: Array, *, element_dtype: DType
) -> tuple[Array, Array]:
    source = _list(handle, element_dtype)
    known = _known_shape(source, shape)
    usual_length = known.dims[0] if known.dims else None
    return _concatenated(source, usual_length, _row_shape(known), leading_dims.reshape(-1).tolist())


def _concatenated(
    source: TensorList, usual_length: int | None, row_shape: PartialShape, given_lengths: list[int]
) -> tuple[Array, Array]:
    """An element that was never set has its given length, else the one that all others have."""
    items = dict(source.items.present())
    found = {elements.leading_size(item) for item in items.values()}
    if not source.element_shape.is_static:
        for item in items.values():
            row_shape = merge_shapes(row_shape, PartialShape(item.shape[1:]))
            require_element_shape(PartialShape((usual_length, *item.shape[1:])), item.shape)
        if len(found) == 1:
            (usual_length,) = found
    dims = full_shape(row_shape, "cannot tell the shape of a row")
    check_allocation(dtypes.int64, (source.items.size,))
    lengths = []
    for index in range(source.items.size):
        given = given_lengths[index] if index < len(given_lengths) else usual_length
        length = len(items[index]) if index in items else given
        if length is None or length < 0:
            raise InvalidArgumentError(f"element {index} was never set, and its length is not known")
        lengths.append(length)
    return elements.concatenate(source.dtype, lengths, dims, items.items()), np.array(lengths, np.int64)


def _list(handle: Array, dtype: DType | None = None) -> TensorList:
    source = elements.held(handle, TensorList, "tensor list")
    elements.require_dtype("the list", source.dtype, dtype or source.dtype)
    return source


def _require_index(source: TensorList, index: int) -> None:
    if not 0 <= index < source.items.size:
        raise InvalidArgumentError(f"the index {index} is not in a list of {source.items.size} elements")


def _known_shape(source: TensorList, shape: Array) -> PartialShape:
    return merge_shapes(declared_element_shape(shape), source.element_shape)


def _like_first(shape: PartialShape, items: Iterable[tuple[int, Array]]) -> PartialShape:
    for _, item in items:
        return shape if shape.is_static else merge_shapes(shape, PartialShape(item.shape))
    return shape


def _row_shape(shape: PartialShape) -> PartialShape:
    require(shape.dims != (), "needs elements that have rows, and these are scalars")
    return shape if shape.dims is None else PartialShape(shape.dims[1:])


def _pushed(source: TensorList, item: Array) -> TensorList:
    require_element_shape(source.element_shape, item.shape)
    return source.holding(source.items.with_item(source.items.size, item))


def _scattered(items: SparseVector[Array], indices: list[int], x: Array) -> SparseVector[Array]:
    for index, row in zip(indices, elements.rows(x, len(indices))):
        if index < 0:
            raise InvalidArgumentError(f"an index must not be negative, and one is {index}")
        items = items.with_item(index, row)
    return items
