"""What the kernels of lists, TensorArrays, stacks and maps share: checks, and moves between elements and tensors."""

import itertools
from collections.abc import Iterable, Sequence
from typing import TypeVar

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape, check_allocation, format_shape
from graphweld.graph.attrs import aligned_empty

T = TypeVar("T")


def held(tensor: np.ndarray, kind: type[T], name: str) -> T:
    """The object in a scalar variant or handle."""
    if tensor.ndim:
        raise InvalidArgumentError(f"needs one {name}, and was given a tensor of shape {format_shape(tensor.shape)}")
    value = tensor.item()
    if not isinstance(value, kind):
        raise InvalidArgumentError(f"its input is no {name}")
    return value


def integer(x: np.ndarray, name: str) -> int:
    if x.ndim:
        raise InvalidArgumentError(f"{name} must be a scalar, and has the shape {format_shape(x.shape)}")
    return int(x)


def count(x: np.ndarray, name: str) -> int:
    value = integer(x, name)
    if value < 0:
        raise InvalidArgumentError(f"{name} must not be negative, and is {value}")
    return value


def integers(x: np.ndarray, name: str) -> list[int]:
    if x.ndim != 1:
        raise InvalidArgumentError(f"{name} must be a vector, and has the shape {format_shape(x.shape)}")
    return x.tolist()


def require_dtype(holder: str, holds: DType, wanted: DType) -> None:
    if holds is not wanted:
        raise InvalidArgumentError(f"works on {wanted}, but {holder} holds {holds}")


def require_element_shape(declared: PartialShape, shape: Sequence[int]) -> None:
    if not declared.admits(shape):
        raise InvalidArgumentError(f"the elements have the shape {declared}, but one has {format_shape(shape)}")


def merge_shapes(one: PartialShape, other: PartialShape) -> PartialShape:
    """All that the two say about the shape of an element."""
    if one.dims is None or other.dims is None or one == other:
        return other if one.dims is None else one
    pairs = list(zip(one.dims, other.dims))
    if len(one.dims) != len(other.dims) or any(x != y and None not in (x, y) for x, y in pairs):
        raise InvalidArgumentError(f"the element shapes {one} and {other} do not agree")
    return PartialShape(tuple([y if x is None else x for x, y in pairs]))


def full_shape(shape: PartialShape, problem: str) -> tuple[int, ...]:
    if shape.dims is None or None in shape.dims:
        raise InvalidArgumentError(f"{problem}, and the element shape {shape} is not fully known")
    return tuple([dim for dim in shape.dims if dim is not None])


def zeros(dtype: DType, shape: Sequence[int]) -> np.ndarray:
    result = aligned_empty(dtype, shape)
    result[...] = b"" if dtype is dtypes.string else None if dtype.numpy.hasobject else 0
    return result


def stack(dtype: DType, length: int, shape: tuple[int, ...], items: Iterable[tuple[int, np.ndarray]]) -> np.ndarray:
    """`length` rows of this shape: `items` at their indices, and zeros elsewhere."""
    result = zeros(dtype, (length, *shape))
    for index, item in items:
        if item.shape != shape:
            require_element_shape(PartialShape(shape), item.shape)
        result[index, ...] = item
    return result


def concatenate(
    dtype: DType, lengths: Sequence[int], row_shape: tuple[int, ...], items: Iterable[tuple[int, np.ndarray]]
) -> np.ndarray:
    """Runs of rows, one after another: `items` at their indices, and zeros elsewhere."""
    ends = list(itertools.accumulate(lengths))
    result = zeros(dtype, (sum(lengths), *row_shape))
    for index, item in items:
        require_element_shape(PartialShape((lengths[index], *row_shape)), item.shape)
        result[ends[index] - lengths[index] : ends[index]] = item
    return result


def leading_size(x: np.ndarray) -> int:
    if not x.ndim:
        raise InvalidArgumentError("needs a tensor that has rows, and was given a scalar")
    return len(x)


def rows(x: np.ndarray, expected: int | None = None) -> list[np.ndarray]:
    """The rows of `x`, as views. `expected` is the number of indices that go with them."""
    length = leading_size(x)
    if expected not in (None, length):
        raise InvalidArgumentError(f"has {expected} indices for {length} rows")
    check_allocation(dtypes.variant, (length,))  # a tensor without elements can have any number of rows
    return [x[index, ...] for index in range(length)]


def split(x: np.ndarray, lengths: np.ndarray) -> list[np.ndarray]:
    sizes = integers(lengths, "the lengths")
    if min(sizes, default=0) < 0:
        raise InvalidArgumentError(f"a length must not be negative, and one is {min(sizes)}")
    if sum(sizes) != leading_size(x):
        raise InvalidArgumentError(f"the lengths add up to {sum(sizes)}, but the tensor has {len(x)} rows")
    return [x[end - size : end] for size, end in zip(sizes, itertools.accumulate(sizes))]


def add(dtype: DType, one: np.ndarray, other: np.ndarray) -> np.ndarray:
    if dtype.kind not in ("int", "uint", "float", "complex"):
        raise InvalidArgumentError(f"cannot add elements of {dtype}")
    if one.shape != other.shape:
        raise InvalidArgumentError(
            f"cannot add elements of the shapes {format_shape(one.shape)} and {format_shape(other.shape)}"
        )
    with np.errstate(all="ignore"):
        return np.asarray(one + other)
