"""Gradients of slicing and mirroring: the elements go back to where they came from."""

from collections.abc import Sequence
from functools import partial

from graphweld.core import dtypes
from graphweld.core.dim import Dim, maximum, product
from graphweld.core.shapes import format_shape
from graphweld.ops.families.padding import mirrored_edge
from graphweld.ops.families.slicing import strided_slice
from graphweld.ops.operands import flip, size_list, size_pairs, spread, zero
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor
from graphweld.prim import primitives as p


@op("StridedSliceGrad", sizes=("shape", "begin", "end"), static=("strides",))
def strided_slice_grad(
    b: Builder,
    shape: Tensor,
    begin: Tensor,
    end: Tensor,
    strides: Tensor,
    dy: Tensor,
    *,
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> Tensor:
    sizes = size_list(b, shape, "the shape")
    for size in sizes:
        b.require_at_most(0, size, f"the shape {format_shape(sizes)} has a negative size")
    take = partial(
        strided_slice,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    if begin.value is not None and end.value is not None:
        # Slicing a stand-in for the input shows which box the masks and limits select.
        probe = Builder(b.assumptions)
        x, (first, last) = probe.param(dy.dtype, sizes), (probe.const(each.value, each.dtype) for each in (begin, end))
        y = take(probe, x, first, last, probe.const(b.value_of(strides)))
        box = y.inputs[0] if y.op is p.reshape else y
        if box is x or (box.op is p.slice_ and box.inputs[0] is x):
            dx = b.reshape(_like_slice(b, dy, y), box.shape)
            return dx if box is x else _unslice(b, dx, sizes, box.params["starts"], box.params["steps"])
    # The slice moves, as with a loop's counter, so it is taken of the elements' positions.
    count = product(sizes)
    places = take(b, b.reshape(b.iota(count, dtypes.int64), sizes), begin, end, strides)
    places, values = (b.reshape(each, [places.size]) for each in (places, _like_slice(b, dy, places)))
    return b.reshape(b.scatter(b.broadcast_to(zero(b, dy.dtype), [count]), places, values), sizes)


def _like_slice(b: Builder, dy: Tensor, y: Tensor) -> Tensor:
    complaint = f"the gradient must have the slice's shape {format_shape(y.shape)}, and has {format_shape(dy.shape)}"
    return b.conform(dy, y.shape, complaint)


def _unslice(b: Builder, dx: Tensor, sizes: Sequence[Dim], starts: Sequence[Dim], steps: Sequence[int]) -> Tensor:
    padding: list[tuple[Dim, Dim]] = []
    for axis, (start, count, step) in enumerate(zip(starts, dx.shape, steps)):
        reach = count if abs(step) == 1 else maximum((count - 1) * abs(step) + 1, 0)
        if step < 0:
            dx, start = flip(b, dx, axis), start + 1 - reach
        if abs(step) > 1:
            dx = b.slice_axis(spread(b, dx, axis, abs(step)), axis, 0, reach)
        padding.append((start, sizes[axis] - start - reach))
    return b.pad(dx, padding, zero(b, dx.dtype))


@op("MirrorPadGrad", sizes=("paddings",))
def mirror_pad_grad(b: Builder, dy: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    for axis, (before, after) in enumerate(size_pairs(b, paddings, "the paddings", dy.rank)):
        size = dy.shape[axis] - before - after
        skipped = mirrored_edge(b, mode, size, before, after)
        dx = b.slice_axis(dy, axis, before, size)
        for source, count, start in ((0, before, skipped), (before + size, after, size - skipped - after)):
            if count != 0:
                place = [(start, size - start - count) if i == axis else (0, 0) for i in range(dy.rank)]
                dx = dx + b.pad(flip(b, b.slice_axis(dy, axis, source, count), axis), place)
        dy = dx
    return dy
