"""The NumPy meanings of the primitives that take more than a line. Plain and accurate before fast."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError


def _is_narrow_float(dtype: np.dtype) -> bool:
    return dtype.name in ("float32", "float16", "bfloat16")


def widened(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function` computed in float64, so that the result is rounded once."""

    def compute(x: np.ndarray, *others: np.ndarray) -> Any:
        if not _is_narrow_float(x.dtype):
            return function(x, *others)
        return np.asarray(function(*(operand.astype(np.float64) for operand in (x, *others)))).astype(x.dtype)

    return compute


def logistic(x: np.ndarray) -> Any:
    return 1 / (1 + np.exp(-x))


def _safe_divisor(y: np.ndarray) -> np.ndarray:
    return np.where(y == 0, np.ones((), y.dtype), y)


def divide(x: np.ndarray, y: np.ndarray) -> Any:
    return (x - remainder(x, y)) // _safe_divisor(y) if x.dtype.kind in "iu" else np.divide(x, y)


def remainder(x: np.ndarray, y: np.ndarray) -> Any:
    return np.fmod(x, _safe_divisor(y) if x.dtype.kind in "iu" else y)


def convert(x: np.ndarray, *, dtype: DType) -> Any:
    """A C cast. C leaves a float outside the integer's range undefined; this gives what x86-64 does, everywhere."""
    if x.dtype.kind == "c" and dtype.kind not in ("complex", "bool"):
        x = x.real
    if not (dtype.is_integer and (x.dtype == np.float64 or _is_narrow_float(x.dtype))):
        return x.astype(dtype.numpy)
    wide = x.astype(np.float64)
    via = np.dtype(np.int32 if dtype.highest < 2**31 else np.int64)
    limit = 2.0 ** (8 * via.itemsize - 1)
    result = np.where(np.abs(wide) < limit, wide, -limit).astype(via).astype(dtype.numpy)
    if dtype.name == "uint64":
        return np.where((wide >= limit) & (wide < 2 * limit), wide.astype(np.uint64), result)
    return result


def _view(x: np.ndarray, ranges: Iterable[slice]) -> np.ndarray:
    index: Any = (*ranges, ...)  # the ellipsis keeps a scalar an array
    return x[index]


def strided_slice(x: np.ndarray, *, starts: Sequence[int], sizes: Sequence[int], steps: Sequence[int]) -> np.ndarray:
    return _view(_view(x, (slice(start, None, step) for start, step in zip(starts, steps))), map(slice, sizes))


def pad(x: np.ndarray, value: np.ndarray, *, padding: Sequence[tuple[int, int]]) -> np.ndarray:
    result = np.empty([low + dim + high for dim, (low, high) in zip(x.shape, padding)], x.dtype)
    result[...] = value
    _view(result, (slice(low, low + dim) for dim, (low, _) in zip(x.shape, padding)))[...] = x
    return result


def gather(x: np.ndarray, indices: np.ndarray, *, axis: int, batch_dims: int) -> np.ndarray:
    shape = x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1 :]
    if x.size == 0 or indices.size == 0:
        return np.zeros(shape, x.dtype)
    batches = math.prod(x.shape[:batch_dims])
    table = x.reshape(batches, math.prod(x.shape[batch_dims:axis]), x.shape[axis], -1)
    picks = np.clip(indices.astype(np.int64), 0, x.shape[axis] - 1).reshape(batches, -1)
    return table[np.arange(batches)[:, None], :, picks].transpose(0, 2, 1, 3).reshape(shape)


def windows(x: np.ndarray, *, sizes: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> np.ndarray:
    counts = [(dim - (k - 1) * d - 1) // s + 1 for dim, k, s, d in zip(x.shape[1:-1], sizes, strides, dilations)]
    batch, *spatial, channel = x.strides
    steps = [step * factor for factors in (strides, dilations) for step, factor in zip(spatial, factors)]
    shape = (x.shape[0], *counts, *sizes, x.shape[-1])
    # Viewed as plain bytes, since `as_strided` knows only NumPy's own types.
    raw = np.lib.stride_tricks.as_strided(x.view(f"V{x.itemsize}"), shape, (batch, *steps, channel), writeable=False)
    return raw.view(x.dtype)


def _accumulator(dtype: np.dtype) -> np.dtype:
    return np.dtype(np.float32) if _is_narrow_float(dtype) else dtype


def dot(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    wide = _accumulator(x.dtype)
    return np.matmul(x.astype(wide, copy=False), y.astype(wide, copy=False)).astype(x.dtype, copy=False)


def conv(
    x: np.ndarray,
    filters: np.ndarray,
    *,
    strides: Sequence[int],
    padding: Sequence[tuple[int, int]],
    dilations: Sequence[int],
    groups: int,
) -> np.ndarray:
    wide = _accumulator(x.dtype)
    *window, depth, count = filters.shape
    padded = pad(x.astype(wide, copy=False), np.zeros((), wide), padding=((0, 0), *padding, (0, 0)))
    patches = windows(padded, sizes=window, strides=strides, dilations=dilations)
    positions = patches.shape[: x.ndim - 1]
    rows = math.prod(positions)
    total = np.zeros((rows, groups, count // groups), wide)
    for tap in np.ndindex(*window):
        pixels = patches[(..., *tap, slice(None))].reshape(rows, groups, depth)
        weights = filters[tap].astype(wide, copy=False).reshape(depth, groups, count // groups)
        if depth == 1:
            total += pixels * weights
        else:
            total += np.matmul(pixels.transpose(1, 0, 2), weights.transpose(1, 0, 2)).transpose(1, 0, 2)
    return total.reshape(*positions, count).astype(x.dtype, copy=False)


def failure_message(message: str, values: Iterable[object]) -> str:
    """Fill a check's `{}` fields. Not `str.format`: a message may quote a model's strings."""
    first, *rest = message.split("{}")
    shown = [str(value) for value in values]
    return first + "".join((shown[i] if i < len(shown) else "{}") + text for i, text in enumerate(rest))


def check(ok: np.ndarray, *values: np.ndarray, message: str) -> bool:
    if not ok.all():
        first = int(np.argmin(ok))
        raise InvalidArgumentError(failure_message(message, (value.flat[first] for value in values)))
    return True
