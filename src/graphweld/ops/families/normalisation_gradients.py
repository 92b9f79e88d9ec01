"""Gradients of batch and local response normalisation."""

from graphweld.core import dtypes
from graphweld.core.dim import product
from graphweld.core.dtypes import FLOATS
from graphweld.ops.families.normalisation import batch_norm_layout, per_channel, sum_of_neighbours
from graphweld.ops.operands import require_rank, same_shape, widen
from graphweld.ops.registry import op
from graphweld.ops.spatial import known_equal
from graphweld.prim import Builder, Tensor
from graphweld.prim import primitives as p


@op("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3", dtypes=FLOATS)
def fused_batch_norm_grad(
    b: Builder,
    dy: Tensor,
    x: Tensor,
    scale: Tensor,
    mean: Tensor,
    variance: Tensor,
    scratch: Tensor | None = None,
    *,
    epsilon: float,
    data_format: str,
    is_training: bool,
) -> list[Tensor]:
    """The gradients of the input, the scale and the offset. `mean` and `variance` are those that the result used."""
    layout, dtype = batch_norm_layout(x, data_format), x.dtype
    x, dy = same_shape(b, [x, dy])
    scale, mean, variance = per_channel(b, x, layout, scale=scale, mean=mean, variance=variance)
    x, dy = (b.convert(layout.enter(b, each), scale.dtype) for each in (x, dy))
    pixels, inverse_deviation = range(x.rank - 1), 1 / b.sqrt(variance + epsilon)
    offset_grad = b.reduce(p.add, dy, pixels)
    scale_grad = b.reduce(p.add, dy * (x - mean), pixels) * inverse_deviation
    if is_training:  # the statistics depend on the input too
        count = product(x.shape[:-1])
        dy = dy - offset_grad / count - (x - mean) * (scale_grad * inverse_deviation / count)
    x_grad = layout.leave(b, b.convert(dy * (scale * inverse_deviation), dtype))
    if known_equal(b, x.size, 0):
        scale_grad = offset_grad  # zeros, although the statistics of nothing are NaNs
    unused = b.full((0,), 0, scale.dtype)
    return [x_grad, scale_grad, offset_grad, unused, unused]


@op("LRNGrad", dtypes=FLOATS - {dtypes.float64})
def local_response_norm_grad(
    b: Builder, dy: Tensor, x: Tensor, y: Tensor, *, depth_radius: int, bias: float, alpha: float, beta: float
) -> Tensor:
    require_rank(x, "the input", 4)
    dtype = x.dtype
    dy, x, y = (widen(b, each) for each in same_shape(b, [dy, x, y]))
    norm = sum_of_neighbours(b, x * x, depth_radius) * alpha + bias
    through_norms = x * sum_of_neighbours(b, dy * y / norm, depth_radius) * (2 * alpha * beta)
    return b.convert(dy * b.exp(b.log(norm) * -beta) - through_norms, dtype)
