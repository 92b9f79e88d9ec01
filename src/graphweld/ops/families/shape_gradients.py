"""The arithmetic on shapes and axes that gradients and layout changes need. On known sizes it folds away."""

from itertools import accumulate

from graphweld.core.dim import Dim
from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted
from graphweld.ops.operands import normal_axis, require, require_rank, size_list, static_int
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor


@op("BroadcastGradientArgs", sizes=("first", "second"))
def broadcast_gradient_args(b: Builder, first: Tensor, second: Tensor) -> list[Tensor]:
    """For each of two shapes, the axes of their broadcast over which its gradient is summed."""
    shapes = [size_list(b, x, "a shape") for x in (first, second)]
    rank = len(b.broadcast_shapes(*shapes))
    equal = len(shapes[0]) == len(shapes[1]) and all(map(b.is_equal, *shapes))
    padded = [[] if equal else [1] * (rank - len(shape)) + shape for shape in shapes]
    return [b.const([i for i, size in enumerate(shape) if b.is_equal(size, 1)], first.dtype) for shape in padded]


@op("ConcatOffset", static=("axis",), sizes=("shapes",))
def concat_offset(b: Builder, axis: Tensor, shapes: list[Tensor]) -> list[Tensor]:
    require_rank(axis, "the axis", 0)
    parts = [size_list(b, shape, "a shape") for shape in shapes]
    rank = len(parts[0])
    along = normal_axis(static_int(b, axis, "the axis"), rank)
    for part in parts:
        complaint = f"cannot join {format_shape(parts[0])} and {format_shape(part)} along axis {along}"
        require(len(part) == rank, complaint)
        for i in set(range(rank)) - {along}:
            b.require_equal(parts[0][i], part[i], complaint)
    lengths: list[Dim] = [0, *(part[along] for part in parts[:-1])]
    return [
        b.const([start if i == along else 0 for i in range(rank)], shapes[0].dtype) for start in accumulate(lengths)
    ]


@op("DataFormatDimMap")
def data_format_dim_map(b: Builder, axes: Tensor, *, src_format: str, dst_format: str) -> Tensor:
    _require_formats(src_format, dst_format)
    rank = len(src_format)
    b.check((axes >= -rank) & (axes < rank), f"the axis {{}} is not in [{-rank}, {rank})", axes)
    return b.gather(b.const([*map(dst_format.index, src_format)] * 2, axes.dtype), axes + rank)


@op("DataFormatVecPermute")
def data_format_vec_permute(b: Builder, x: Tensor, *, src_format: str, dst_format: str) -> Tensor:
    _require_formats(src_format, dst_format)
    require_rank(x, "the input", 1, 2)
    complaint = f"the shape {format_shape(x.shape)} does not hold a value or a pair for each axis of the format"
    if x.rank == 2:
        b.require_equal(x.shape[1], 2, complaint)
    count = b.static(x.shape[0])
    if count == len(src_format) - 2:  # the spatial axes alone
        spatial = "HW" if count == 2 else "DHW"
        src_format, dst_format = ("".join(filter(spatial.__contains__, each)) for each in (src_format, dst_format))
    require(count == len(src_format), complaint)
    return b.gather(x, b.const([*map(src_format.index, dst_format)], x.dtype))


def _require_formats(source: str, destination: str) -> None:
    require(
        len(set(source)) == len(source) in (4, 5) and sorted(source) == sorted(destination),
        f"the formats {quoted(source)} and {quoted(destination)} must order the same four or five axes",
    )
