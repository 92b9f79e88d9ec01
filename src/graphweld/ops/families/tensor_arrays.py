"""TensorArrays on the host. Nothing but its handle keeps one alive, so it ends with the call that made it."""

from dataclasses import dataclass, field

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape, format_shape
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.ops import elements
from graphweld.ops.context import HostContext
from graphweld.ops.elements import full_shape, integer, integers, require_element_shape
from graphweld.ops.operands import require
from graphweld.ops.registry import host_op
from graphweld.ops.resources import handle_of

Array = np.ndarray


@dataclass(slots=True)
class _Cell:
    """An element that was written. In a gradient, one that has only a shape stands for zeros."""

    shape: tuple[int, ...]
    value: Array | None = None
    was_read: bool = False


@dataclass(eq=False)
class TensorArray:
    name: str
    dtype: DType
    size: int
    element_shape: PartialShape
    has_identical_shapes: bool
    can_grow: bool = False
    clears_after_read: bool = True
    is_gradient: bool = False  # writes to one index add up, and reads may go past the end
    split_size: int | None = None  # how many parts a split made: the gradient concatenates as many
    is_closed: bool = False
    has_summed: bool = False
    cells: dict[int, _Cell] = field(default_factory=dict)
    gradients: dict[str, "TensorArray"] = field(default_factory=dict)  # one for each computation of gradients

    def __str__(self) -> str:
        return f"the TensorArray {quoted(self.name)}"

    def write(self, index: int, value: Array) -> None:
        if index < 0 or (index >= self.size and not self.can_grow):
            raise InvalidArgumentError(f"cannot write to index {index} of {self}, whose size is {self.size}")
        require_element_shape(self.element_shape, value.shape)
        if self.has_identical_shapes:
            self.element_shape = PartialShape(value.shape)
        self.size = max(self.size, index + 1)
        cell = self.cells.get(index)
        if cell is None:
            self.cells[index] = _Cell(value.shape, value)
        elif cell.was_read or not self.is_gradient:
            done = "read" if cell.was_read else "written"
            raise InvalidArgumentError(f"cannot write to index {index} of {self}: it has been {done} already")
        elif cell.value is None or not cell.value.size:
            require_element_shape(PartialShape(cell.shape), value.shape)
            cell.value = value
        else:
            cell.value = elements.add(self.dtype, cell.value, value)
            self.has_summed = True

    def read(self, index: int) -> Array:
        if index < 0 or (index >= self.size and not self.is_gradient):
            raise InvalidArgumentError(f"cannot read index {index} of {self}, whose size is {self.size}")
        cell = self.cells.get(index)
        if cell is None:
            shape = full_shape(self.element_shape, f"index {index} of {self} was never written")
            cell = self.cells[index] = _Cell(shape)
            self.size = max(self.size, index + 1)
        if cell.was_read and self.clears_after_read:
            raise InvalidArgumentError(f"cannot read index {index} of {self} twice, since it has clear_after_read")
        value = elements.zeros(self.dtype, cell.shape) if cell.value is None else cell.value
        cell.value, cell.was_read = None if self.clears_after_read else value, True
        return value

    def gradient(self, source: str, batch: tuple[int, ...]) -> "TensorArray":
        """The array that collects this one's gradients. Each of its elements has the axes `batch` in front."""
        require(not self.has_summed, f"{self} has added up several writes, so it has no gradient")
        self.can_grow = False
        if source not in self.gradients:
            dims = self.element_shape.dims
            self.gradients[source] = TensorArray(
                f"{self.name}@{source}",
                self.dtype,
                self.size,
                PartialShape(None if dims is None else batch + dims),
                self.has_identical_shapes,
                is_gradient=True,
                split_size=self.split_size,
                cells={index: _Cell(batch + cell.shape) for index, cell in self.cells.items()},
            )
        return self.gradients[source]


class _Name(bytes):
    """The second of the two strings that are the handle in the V2 ops."""

    array: TensorArray


def _results_for(node: Node, array: TensorArray) -> list[Array]:
    """The handle, and the flow if the op has one."""
    if node.output_dtypes()[0] is dtypes.resource:
        return [handle_of(array), np.zeros((), np.float32)]
    handle = np.empty(2, object)
    handle[0], handle[1] = b"_tensor_arrays", _Name(array.name.encode("utf-8", "surrogateescape"))
    handle[1].array = array
    return [handle]


def _find(handle: Array) -> TensorArray:
    if handle.shape == (2,) and isinstance(handle[1], _Name):
        return handle[1].array
    return elements.held(handle, TensorArray, "TensorArray")


def _open(handle: Array, dtype: DType | None = None) -> TensorArray:
    array = _find(handle)
    if array.is_closed:
        raise InvalidArgumentError(f"{array} has been closed")
    if dtype not in (None, array.dtype):
        raise InvalidArgumentError(f"works on {dtype}, but {array} holds {array.dtype}")
    return array


@host_op("TensorArrayV2", "TensorArrayV3")
def create(
    context: HostContext,
    node: Node,
    size: Array,
    *,
    dtype: DType,
    element_shape: PartialShape,
    dynamic_size: bool,
    clear_after_read: bool,
    tensor_array_name: str,
    identical_element_shapes: bool = False,
) -> list[Array]:
    name, length = tensor_array_name or node.name, elements.count(size, "the size")
    array = TensorArray(name, dtype, length, element_shape, identical_element_shapes, dynamic_size, clear_after_read)
    return _results_for(node, array)


@host_op("TensorArrayGradV2", "TensorArrayGradV3", "TensorArrayGradWithShape")
def gradient(
    context: HostContext, node: Node, handle: Array, flow: Array, batch: Array | None = None, *, source: str
) -> list[Array]:
    dims = () if batch is None else tuple(integers(batch, "the shape to prepend"))
    require(min(dims, default=0) >= 0, f"the shape to prepend, {format_shape(dims)}, has a negative size")
    return _results_for(node, _open(handle).gradient(source, dims))


@host_op("TensorArrayWriteV2", "TensorArrayWriteV3")
def write(context: HostContext, node: Node, handle: Array, index: Array, value: Array, flow: Array) -> Array:
    _open(handle, node.attr("T")).write(integer(index, "the index"), value)
    return flow


@host_op("TensorArrayReadV2", "TensorArrayReadV3")
def read(context: HostContext, node: Node, handle: Array, index: Array, flow: Array, *, dtype: DType) -> Array:
    return _open(handle, dtype).read(integer(index, "the index"))


@host_op("TensorArrayScatterV2", "TensorArrayScatterV3")
def scatter(context: HostContext, node: Node, handle: Array, indices: Array, value: Array, flow: Array) -> Array:
    array, places = _open(handle, node.attr("T")), integers(indices, "the indices")
    for index, row in zip(places, elements.rows(value, len(places))):
        array.write(index, row)
    return flow


@host_op("TensorArrayGatherV2", "TensorArrayGatherV3")
def gather(
    context: HostContext,
    node: Node,
    handle: Array,
    indices: Array,
    flow: Array,
    *,
    dtype: DType,
    element_shape: PartialShape,
) -> Array:
    array = _open(handle, dtype)
    array.element_shape = elements.merge_shapes(array.element_shape, element_shape)
    values = [array.read(index) for index in integers(indices, "the indices")]
    shape = values[0].shape if values else full_shape(element_shape, "gathers nothing")
    require_element_shape(element_shape, shape)
    return elements.stack(dtype, len(values), shape, enumerate(values))


@host_op("TensorArraySplitV2", "TensorArraySplitV3")
def split(context: HostContext, node: Node, handle: Array, value: Array, lengths: Array, flow: Array) -> Array:
    array, parts = _open(handle, node.attr("T")), elements.split(value, lengths)
    fits = len(parts) >= array.size if array.can_grow else len(parts) == array.size
    require(fits, f"has {len(parts)} lengths, but the size of {array} is {array.size}")
    if not array.is_gradient:
        array.split_size = len(parts)
    for index, part in enumerate(parts):
        array.write(index, part)
    return flow


@host_op("TensorArrayConcatV2", "TensorArrayConcatV3")
def concat(
    context: HostContext, node: Node, handle: Array, flow: Array, *, dtype: DType, element_shape_except0: PartialShape
) -> tuple[Array, Array]:
    array = _open(handle, dtype)
    size = array.split_size if array.is_gradient and array.split_size is not None else array.size
    values = [array.read(index) for index in range(size)]
    lengths = [elements.leading_size(value) for value in values]
    row_shape = values[0].shape[1:] if values else full_shape(element_shape_except0, f"{array} is empty")
    require_element_shape(element_shape_except0, row_shape)
    return elements.concatenate(dtype, lengths, row_shape, enumerate(values)), np.array(lengths, np.int64)


@host_op("TensorArraySizeV2", "TensorArraySizeV3")
def size_of(context: HostContext, node: Node, handle: Array, flow: Array) -> int:
    size = _open(handle).size
    require(size <= dtypes.int32.highest, f"the size {size} does not fit in int32")
    return size


@host_op("TensorArrayCloseV2", "TensorArrayCloseV3")
def close(context: HostContext, node: Node, handle: Array) -> None:
    array = _find(handle)
    array.is_closed = True
    array.cells.clear()
