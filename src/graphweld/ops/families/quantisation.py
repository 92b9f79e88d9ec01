"""Fake quantisation: floats rounded to the levels that a few bits can hold."""

from graphweld.core import dtypes
from graphweld.core.shapes import format_shape
from graphweld.ops.operands import require, require_rank
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor


@op("FakeQuantWithMinMaxArgs")
def fake_quant_args(b: Builder, x: Tensor, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Tensor:
    require(min < max, f"min must be less than max, and they are {min} and {max}")
    return _quantise(b, x, b.const(min, dtypes.float32), b.const(max, dtypes.float32), num_bits, narrow_range)


@op("FakeQuantWithMinMaxVars")
def fake_quant_vars(b: Builder, x: Tensor, low: Tensor, high: Tensor, *, num_bits: int, narrow_range: bool) -> Tensor:
    require_rank(low, "min", 0)
    require_rank(high, "max", 0)
    return _zero_without_range(b, _quantise(b, x, low, high, num_bits, narrow_range, divide=True), low, high)


@op("FakeQuantWithMinMaxVarsPerChannel")
def fake_quant_per_channel(
    b: Builder, x: Tensor, low: Tensor, high: Tensor, *, num_bits: int, narrow_range: bool
) -> Tensor:
    require(x.rank >= 1, "the input must have at least one axis")
    complaint = f"min and max must have one entry for each channel of the input {format_shape(x.shape)}"
    low, high = (b.conform(limit, x.shape[-1:], complaint) for limit in (low, high))
    return _zero_without_range(b, _quantise(b, x, low, high, num_bits, narrow_range), low, high)


def _quantise(
    b: Builder, x: Tensor, low: Tensor, high: Tensor, bits: int, narrow_range: bool, *, divide: bool = False
) -> Tensor:
    """`divide` picks between a quotient and a product with the inverse, which round to different levels at a tie."""
    require(2 <= bits <= 16, f"num_bits must be between 2 and 16, and is {bits}")
    first, last = int(narrow_range), 2**bits - 1
    step, inverse = (high - low) / (last - first), (last - first) / (high - low)
    # The range is moved so that zero falls on a level.
    zero_level = b.min(b.max(first - low / step, first), last)
    below = b.floor(zero_level)
    zero_level = b.select(zero_level >= below + 0.5, below + 1, below)
    low, high = (first - zero_level) * step, (last - zero_level) * step
    above_low = b.max(b.min(x, high), low) - low
    levels = above_low / step if divide else above_low * inverse
    return b.floor(levels - b.floor(0.5 - low * inverse) + 0.5) * step


def _zero_without_range(b: Builder, y: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return b.select(b.eq(low, 0) & b.eq(high, 0), 0, y)
