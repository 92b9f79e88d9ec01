"""TensorArrays in compiled code. The state is behind the handle, as on the host; the flow only orders the nodes."""

from dataclasses import dataclass, replace

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.shapes import PartialShape
from graphweld.graph import Node
from graphweld.ops.operands import require, require_rank, size_list
from graphweld.ops.tracing import traced
from graphweld.ops.tracing_items import (
    Items,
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
from graphweld.prim import Builder, NotCompilableError, Primitive, Tensor
from graphweld.prim import primitives as p

# What a write and a read add to an item's status.
_WRITE, _READ = 1, 4


@dataclass(eq=False)
class TracedArray:
    """A handle. Whoever traces a loop or a branch passes its `items` through."""

    items: Items
    clears_after_read: bool


def _grows(node: Node) -> str | None:
    return "the TensorArray may grow" if node.attr("dynamic_size") else None


@traced("TensorArrayV3", sizes=("size",), unsupported=_grows)
def create(
    b: Builder,
    size: Tensor,
    *,
    dtype: DType,
    element_shape: PartialShape,
    clear_after_read: bool,
    identical_element_shapes: bool,
) -> list[TracedArray | Tensor]:
    (rows,) = size_list(b, size, "the size", 0)
    b.require_at_most(0, rows, f"the size must not be negative, and is {rows}")
    items = Items(dtype, element_shape.dims, rows, status=b.full((rows,), 0, dtypes.int32))
    if (element := complete(items.declared)) is not None:
        items = with_element(b, items, element)
    elif identical_element_shapes:
        items = replace(items, is_shaped=b.const(False))
    return [TracedArray(items, clear_after_read), b.const(0, dtypes.float32)]


@traced("TensorArraySizeV3", reads_only_shapes=True)
def size_of(b: Builder, array: TracedArray, flow: Tensor) -> Tensor:
    return b.const(array.items.rows, dtypes.int32)


@traced("TensorArrayWriteV3")
def write(b: Builder, array: TracedArray, index: Tensor, value: Tensor, flow: Tensor) -> Tensor:
    return scatter(b, array, scalar_index(b, index), b.reshape(value, (1, *value.shape)), flow)


@traced("TensorArrayScatterV3")
def scatter(b: Builder, array: TracedArray, indices: Tensor, values: Tensor, flow: Tensor) -> Tensor:
    require_rank(indices, "the indices", 1)
    complaint = f"{values.type} does not have a row for each of {indices.size} indices"
    values = b.conform(values, indices.shape + values.shape[1:], complaint)
    if b.is_equal(indices.size, 0) and values.dtype is array.items.dtype:
        return flow
    check_indices(b, array.items, indices)
    items, status = _noted(b, array.items, indices, _WRITE, p.add)
    b.check(status < _READ, "cannot write to index {}: it has already been read", indices)
    b.check(b.eq(status, _WRITE), "cannot write to index {}: it has already been written to", indices)
    array.items = written(b, items, indices, values)
    return flow


@traced("TensorArrayReadV3")
def read(b: Builder, array: TracedArray, index: Tensor, flow: Tensor, *, dtype: DType) -> Tensor:
    row = _read_rows(b, array, scalar_index(b, index), dtype)
    return b.reshape(row, row.shape[1:])


@traced("TensorArrayGatherV3")
def gather(
    b: Builder, array: TracedArray, indices: Tensor, flow: Tensor, *, dtype: DType, element_shape: PartialShape
) -> Tensor:
    require_rank(indices, "the indices", 1)
    array.items = replace(array.items, declared=merged(b, array.items.declared, element_shape.dims))
    merged(b, array.items.element, element_shape.dims)
    if b.is_equal(indices.size, 0) and not element_shape.is_static:
        raise NotCompilableError("nothing is gathered, and the element shape is incomplete")
    return _read_rows(b, array, indices, dtype)


def _read_rows(b: Builder, array: TracedArray, indices: Tensor, dtype: DType) -> Tensor:
    items = array.items
    require(dtype is items.dtype, f"cannot read {dtype} from items of {items.dtype}")
    if (element := complete(items.declared)) is not None:
        items = with_element(b, items, element)
    if items.buffer is None or items.status is None:
        raise NotCompilableError("the shape of the items is unknown where they are read")
    check_indices(b, items, indices)
    if not is_complete(items.declared):
        has_shape = rows_at(b, items.status, indices) > 0 if items.is_shaped is None else items.is_shaped
        complaint = f"it was never written, and the element shape {spelled(items.declared)} is incomplete"
        b.check(has_shape, f"cannot read index {{}}: {complaint}", indices)
    array.items, status = _noted(b, items, indices, _READ, p.add if array.clears_after_read else p.max_)
    if array.clears_after_read:
        b.check(status < 2 * _READ, "cannot read index {} twice: it was cleared after the first read", indices)
    return rows_at(b, items.buffer, indices)


def _noted(b: Builder, items: Items, indices: Tensor, event: int, combine: Primitive) -> tuple[Items, Tensor]:
    """The items after the event, and the new status at each index."""
    assert items.status is not None
    if is_every_row(indices, items.rows):
        status = b.elementwise(combine, items.status, event)
    else:
        status = b.scatter(items.status, indices, b.full(indices.shape, event, dtypes.int32), combine)
    return replace(items, status=status), rows_at(b, status, indices)
