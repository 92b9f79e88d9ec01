"""Random numbers. A seeded node gives TensorFlow's stream, call after call."""

import math
from collections.abc import Callable

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.shapes import check_allocation, format_shape
from graphweld.graph import Node
from graphweld.graph.attrs import aligned_empty
from graphweld.ops.context import HostContext
from graphweld.ops.operands import require
from graphweld.ops.philox import BLOCKS_PER_OUTPUT, Generator, Stream
from graphweld.ops.registry import host_op

_MANTISSA_BITS = {dtypes.bfloat16: 7, dtypes.float16: 10, dtypes.float32: 23, dtypes.float64: 52}
_LEAST_RADIUS_DRAW = 1e-7  # keeps the logarithm finite
_TRUNCATION = 2  # standard deviations
_MOST_AXES = 64  # NumPy's limit


@host_op("RandomUniform")
def uniform(context: HostContext, node: Node, shape: np.ndarray, *, dtype: DType) -> np.ndarray:
    _require_float(dtype)
    return _fill(context, node, shape, dtype, lambda source, count: _unit(_words(source, count, dtype), dtype))


@host_op("RandomStandardNormal")
def normal(context: HostContext, node: Node, shape: np.ndarray, *, dtype: DType) -> np.ndarray:
    _require_float(dtype)
    return _fill(context, node, shape, dtype, lambda source, count: _box_muller(_words(source, count, dtype), dtype))


@host_op("TruncatedNormal")
def truncated_normal(context: HostContext, node: Node, shape: np.ndarray, *, dtype: DType) -> np.ndarray:
    _require_float(dtype)
    return _fill(context, node, shape, dtype, lambda source, count: _truncated(source, count, dtype))


@host_op("RandomUniformInt")
def uniform_int(
    context: HostContext, node: Node, shape: np.ndarray, low: np.ndarray, high: np.ndarray, *, Tout: DType
) -> np.ndarray:
    require(Tout in (dtypes.int32, dtypes.int64), f"cannot make {Tout}")
    require(low.ndim == high.ndim == 0, "minval and maxval must be scalars")

    def draw(source: Generator, count: int) -> np.ndarray:
        require(int(low) < int(high), f"minval must be less than maxval, and they are {low} and {high}")
        bits = _words(source, count, Tout).view(f"u{Tout.itemsize}")
        return (bits % (int(high) - int(low))).view(Tout.numpy) + low

    return _fill(context, node, shape, Tout, draw)


@host_op("Multinomial")
def multinomial(context: HostContext, node: Node, logits: np.ndarray, num_samples: np.ndarray) -> np.ndarray:
    """The stream is that of TensorFlow on one thread. With more, it splits a large batch and its samples change."""
    require(node.input_dtypes()[0] in dtypes.REALS, f"does not take {node.input_dtypes()[0]}")
    require(logits.ndim == 2, f"the logits must be a matrix, and have the shape {format_shape(logits.shape)}")
    require(num_samples.ndim == 0, f"num_samples must be a scalar, and has the shape {format_shape(num_samples.shape)}")
    (batch, classes), count = logits.shape, int(num_samples)
    require(count >= 0, f"num_samples must not be negative, and is {count}")
    require(classes > 0, "the logits must have at least one class")
    check_allocation(dtypes.int64, (batch, count))
    source = _stream(context, node).reserve(batch * 2 * 4 * -(-count // 4))
    draws = _unit(source.words(2 * batch * count), dtypes.float64)[: batch * count].reshape(batch, count)
    # A class whose logit is not finite is never drawn.
    wide = logits.astype(np.float64)
    wide[~np.isfinite(wide)] = -np.inf
    with np.errstate(all="ignore"):
        totals = np.exp(wide - wide.max(axis=1, keepdims=True, initial=np.finfo(np.float64).min)).cumsum(axis=1)
    samples = np.empty((batch, count), np.int64)
    for row, (bounds, targets) in enumerate(zip(totals, draws * totals[:, -1:])):
        samples[row] = bounds.searchsorted(targets, side="right")
    return samples


def _require_float(dtype: DType) -> None:
    require(dtype.is_float, f"cannot make {dtype}")


def _stream(context: HostContext, node: Node) -> Stream:
    return context.state(node, lambda: Stream(node.attr("seed"), node.attr("seed2")))


def _fill(
    context: HostContext, node: Node, sizes: np.ndarray, dtype: DType, draw: Callable[[Generator, int], np.ndarray]
) -> np.ndarray:
    """A tensor from `draw`, which may give more numbers than it is asked for."""
    require(sizes.dtype.kind == "i", f"the shape must hold integers, and holds {node.input_dtypes()[0]}")
    require(sizes.ndim == 1, f"the shape must be a vector, and has the shape {format_shape(sizes.shape)}")
    require(sizes.size <= _MOST_AXES, f"the shape has {sizes.size} axes, which is more than {_MOST_AXES}")
    shape = sizes.tolist()
    require(min(shape, default=0) >= 0, f"the shape {format_shape(shape)} has a negative size")
    check_allocation(dtype, shape)
    count = math.prod(shape)
    if count == 0:
        return aligned_empty(dtype, shape)
    return draw(_stream(context, node).reserve(count), count)[:count].reshape(shape)


def _words(source: Generator, count: int, dtype: DType) -> np.ndarray:
    return source.words(count * _words_per_number(dtype))


def _words_per_number(dtype: DType) -> int:
    return 2 if dtype.itemsize == 8 else 1


def _unit(words: np.ndarray, dtype: DType) -> np.ndarray:
    """Numbers in [0, 1) whose mantissas are the low bits of the words: float64, or else float32."""
    bits = _MANTISSA_BITS[dtype]
    if dtype is dtypes.float64:
        return ((words[::2].astype(np.uint64) << 32 | words[1::2]) & 2**bits - 1) * 2.0**-bits
    return (words & 2**bits - 1).astype(np.float32) * 2.0**-bits


def _box_muller(words: np.ndarray, dtype: DType) -> np.ndarray:
    """A pair of normal numbers from each pair of uniform ones: float64, or else float32."""
    draws = _unit(words, dtype if dtype is dtypes.float64 else dtypes.float32)

    def rounded(wide: np.ndarray) -> np.ndarray:
        return wide.astype(draws.dtype, copy=False)

    # NumPy's float32 functions are less exact than the C library's, so each is computed wide and rounded.
    radius = np.sqrt(-2 * rounded(np.log(np.maximum(draws[::2], _LEAST_RADIUS_DRAW), dtype=np.float64)))
    angle = rounded(2 * np.pi * draws[1::2].astype(np.float64)).astype(np.float64)
    return (rounded(np.stack([np.sin(angle), np.cos(angle)], axis=1)) * radius[:, None]).reshape(-1)


def _truncated(source: Generator, count: int, dtype: DType) -> np.ndarray:
    """Each group of outputs has its own stretch of the stream, and takes the first numbers there that are in range."""
    width = 4 // _words_per_number(dtype)
    groups = -(-count // width)
    result = np.empty((groups, width), dtype.numpy)
    pending, filled = np.arange(groups), np.zeros(groups, np.int64)
    attempt = 0
    while pending.size:
        words = source.blocks(pending * (width * BLOCKS_PER_OUTPUT // 4) + attempt).reshape(-1)
        for candidates in _box_muller(words, dtype).reshape(-1, width).T:
            taken = (np.abs(candidates) < _TRUNCATION) & (filled < width)
            result[pending[taken], filled[taken]] = candidates[taken]
            filled += taken
        pending, filled = pending[filled < width], filled[filled < width]
        attempt += 1
    return result.reshape(-1)
