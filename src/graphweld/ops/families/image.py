"""Resizing images. Source positions are computed in float32, step by step as TensorFlow does, to pick its pixels."""

from graphweld.core import dtypes
from graphweld.core.dim import Dim, maximum
from graphweld.core.dtypes import REALS
from graphweld.core.shapes import format_shape
from graphweld.ops.operands import along_axis, require, require_rank, size_list
from graphweld.ops.registry import op
from graphweld.ops.spatial import known_equal
from graphweld.prim import Builder, Tensor

# Factors whose inverse is exact, so that resizing by them only repeats pixels.
_EXACT_FACTORS = (2, 4, 8, 16, 32)


@op("ResizeBilinear", dtypes=REALS, sizes=("size",))
def resize_bilinear(b: Builder, x: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    height, width = _new_size(b, x, size, align_corners, half_pixel_centers)
    x = b.convert(x, dtypes.float32)
    if known_equal(b, x.shape[1], height) and known_equal(b, x.shape[2], width):
        return x
    for axis, new in ((2, width), (1, height)):
        old = x.shape[axis]
        position = _positions(b, old, new, align_corners, half_pixel_centers)
        if half_pixel_centers:
            position = position - 0.5
        whole = b.floor(position)
        before, after = (b.gather(x, _indices(b, near, old), axis) for near in (whole, b.ceil(position)))
        x = before + (after - before) * along_axis(b, position - whole, axis, 4)
    return x


@op("ResizeNearestNeighbor", dtypes=REALS, sizes=("size",))
def resize_nearest(b: Builder, x: Tensor, size: Tensor, *, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    height, width = _new_size(b, x, size, align_corners, half_pixel_centers)
    for axis, new in ((1, height), (2, width)):
        old = x.shape[axis]
        if new == old:
            continue
        factors = [factor for factor in _EXACT_FACTORS if new == factor * old]
        if factors and not align_corners:
            x = _repeat(b, x, axis, factors[0])
            continue
        position = _positions(b, old, new, align_corners, half_pixel_centers)
        nearest = b.floor(position)
        if align_corners:  # halves round up
            nearest = b.select(position >= nearest + 0.5, nearest + 1, nearest)
        x = b.gather(x, _indices(b, nearest, old), axis)
    return x


def _new_size(b: Builder, x: Tensor, size: Tensor, align_corners: bool, half_pixel_centers: bool) -> list[Dim]:
    require(not (align_corners and half_pixel_centers), "align_corners and half_pixel_centers exclude each other")
    require_rank(x, "the images", 4)
    sizes = size_list(b, size, "size")
    require(len(sizes) == 2, f"size must hold a height and a width, and has {len(sizes)} entries")
    for dim in sizes:
        b.require_at_most(1, dim, f"the new size must be positive, and is {format_shape(sizes)}")
    for dim in x.shape[1:]:
        b.require_at_most(1, dim, f"the images must not be empty, and have the shape {format_shape(x.shape)}")
    return sizes


def _positions(b: Builder, old: Dim, new: Dim, align_corners: bool, half_pixel_centers: bool) -> Tensor:
    """Where each new pixel lies among the old ones."""
    # A single new pixel lies at zero whatever the scale.
    length, steps = (old - 1, maximum(new - 1, 1)) if align_corners else (old, new)
    pixels = b.convert(b.iota(new), dtypes.float32)
    return (pixels + 0.5 if half_pixel_centers else pixels) * (b.const(length, dtypes.float32) / steps)


def _indices(b: Builder, whole: Tensor, size: Dim) -> Tensor:
    return b.max(b.min(b.convert(whole, dtypes.int32), size - 1), 0)


def _repeat(b: Builder, x: Tensor, axis: int, times: int) -> Tensor:
    before, size, after = x.shape[:axis], x.shape[axis], x.shape[axis + 1 :]
    repeated = b.broadcast_to(b.reshape(x, (*before, size, 1, *after)), (*before, size, times, *after))
    return b.reshape(repeated, (*before, size * times, *after))
