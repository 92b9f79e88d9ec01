"""Gradients of slicing and mirroring: the elements go back to where they came from."""

from graphweld.core.dim import Dim, maximum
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
    # Slicing a stand-in for the input shows which elements the masks and limits select.
    probe = Builder(b.assumptions)
    y = strided_slice(
        probe,
        probe.param(dy.dtype, sizes),
        begin,
        end,
        strides,
        begin_mask=begin_mask,
        end_mask=end_mask,
        ellipsis_mask=ellipsis_mask,
        new_axis_mask=new_axis_mask,
        shrink_axis_mask=shrink_axis_mask,
    )
    complaint = f"the gradient must have the slice's shape {format_shape(y.shape)}, and has {format_shape(dy.shape)}"
    taken = y.inputs[0] if y.op is p.reshape else y
    dx = b.reshape(b.conform(dy, y.shape, complaint), taken.shape)
    if taken.op is not p.slice_:
        return dx
    padding: list[tuple[Dim, Dim]] = []
    for axis, (start, count, step) in enumerate(zip(taken.params["starts"], taken.shape, taken.params["steps"])):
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
