"""Maxima and means over sliding windows."""

import math
from collections.abc import Sequence

from graphweld.core import dtypes
from graphweld.core.dim import Dim
from graphweld.core.dtypes import FLOATS, REALS
from graphweld.ops.operands import require, static_ints, widen
from graphweld.ops.registry import op
from graphweld.ops.spatial import Layout, Padding
from graphweld.prim import Builder, Tensor
from graphweld.prim import primitives as p

Ints = Sequence[int]

_LARGEST_FINITE = {
    dtypes.float16: 65504.0,
    dtypes.bfloat16: float.fromhex("0x1.fep127"),
    dtypes.float32: float.fromhex("0x1.fffffep127"),
    dtypes.float64: float.fromhex("0x1.fffffffffffffp1023"),
}


@op("MaxPool", dtypes=REALS)
def max_pool(
    b: Builder, x: Tensor, *, ksize: Ints, strides: Ints, padding: str, data_format: str, explicit_paddings: Ints
) -> Tensor:
    layout = Layout.of(data_format, 4)
    x = layout.enter(b, x)
    if layout.ordered(ksize, "ksize")[-1] != 1:
        return layout.leave(
            b, _max_over_channels(b, x, layout.ordered(ksize, "ksize"), layout.ordered(strides, "strides"))
        )
    # TensorFlow keeps the greater of each element and the lowest finite number, which passes over NaNs.
    start = -_LARGEST_FINITE[x.dtype] if x.dtype.is_float else None
    return layout.leave(b, _max_over_space(b, layout, x, start, ksize, strides, padding, explicit_paddings))


@op("MaxPoolV2", dtypes=REALS, static=("ksize", "strides"))
def max_pool_v2(b: Builder, x: Tensor, ksize: Tensor, strides: Tensor, *, padding: str, data_format: str) -> Tensor:
    window, steps = static_ints(b, ksize, "ksize"), static_ints(b, strides, "strides")
    return max_pool(b, x, ksize=window, strides=steps, padding=padding, data_format=data_format, explicit_paddings=())


@op("MaxPool3D", dtypes=FLOATS)
def max_pool3d(b: Builder, x: Tensor, *, ksize: Ints, strides: Ints, padding: str, data_format: str) -> Tensor:
    layout = Layout.of(data_format, 5)
    return layout.leave(b, _max_over_space(b, layout, layout.enter(b, x), -math.inf, ksize, strides, padding))


@op("AvgPool", dtypes=FLOATS)
def avg_pool(b: Builder, x: Tensor, *, ksize: Ints, strides: Ints, padding: str, data_format: str) -> Tensor:
    return _mean_over_space(b, Layout.of(data_format, 4), x, ksize, strides, padding)


@op("AvgPool3D", dtypes=FLOATS)
def avg_pool3d(b: Builder, x: Tensor, *, ksize: Ints, strides: Ints, padding: str, data_format: str) -> Tensor:
    return _mean_over_space(b, Layout.of(data_format, 5), x, ksize, strides, padding)


def pool_padding(
    b: Builder, layout: Layout, kind: str, sizes: Sequence[Dim], window: Ints, strides: Ints, explicit: Ints
) -> Padding:
    amounts = layout.padding(b, kind, sizes, window, strides, explicit)
    if kind == "EXPLICIT":
        for pair, size in zip(layout.explicit_padding(explicit), window):
            for amount in pair:
                b.require_at_most(amount, size - 1, f"the padding {amount} must be smaller than the window {size}")
    return amounts


def window_population(
    b: Builder, sizes: Sequence[Dim], window: Ints, strides: Ints, padding: Padding, dtype: dtypes.DType
) -> Tensor:
    """How many elements of each window are not padding."""
    if all(pair == (0, 0) for pair in padding):
        return b.const(math.prod(window), dtype)
    return b.pool(p.add, b.full((1, *sizes, 1), 1, dtype), window, strides, padding)


def _max_over_space(
    b: Builder,
    layout: Layout,
    x: Tensor,
    start: float | None,
    ksize: Ints,
    strides: Ints,
    padding: str,
    explicit_paddings: Ints = (),
) -> Tensor:
    window, strides = layout.spatial(ksize, "ksize"), layout.spatial(strides, "strides")
    amounts = pool_padding(b, layout, padding, x.shape[1:-1], window, strides, explicit_paddings)
    if start is not None:
        x = b.select(x > start, x, start)
    return b.pool(p.max_, x, window, strides, amounts)


def _max_over_channels(b: Builder, x: Tensor, window: list[int], strides: list[int]) -> Tensor:
    *others, size = window
    require(size > 0, f"ksize must be positive, and is {window}")
    require(others == [1, 1, 1], "the window must cover either channels or space, not both")
    require(strides == window, "the strides must equal a window that covers channels")
    b.require_equal(x.shape[-1] % size, 0, f"the window {size} must divide the {x.shape[-1]} channels")
    return b.reduce(p.max_, b.reshape(x, (*x.shape[:-1], x.shape[-1] // size, size)), [x.rank])


def _mean_over_space(b: Builder, layout: Layout, x: Tensor, ksize: Ints, strides: Ints, padding: str) -> Tensor:
    wide = widen(b, layout.enter(b, x))
    window, strides = layout.spatial(ksize, "ksize"), layout.spatial(strides, "strides")
    amounts = layout.padding(b, padding, wide.shape[1:-1], window, strides)
    sums = b.pool(p.add, wide, window, strides, amounts)
    means = sums / window_population(b, wide.shape[1:-1], window, strides, amounts, wide.dtype)
    return layout.leave(b, b.convert(means, x.dtype))
