"""Reading elements by index, with every index checked."""

from functools import reduce

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dim import Dim, product
from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted
from graphweld.ops.operands import normal_axis, require, require_rank, static_int, zero
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor


def _wide_indices(b: Builder, indices: Tensor) -> Tensor:
    """Indices in a type that also holds the sizes that they are compared with."""
    require(indices.dtype.is_integer, f"the indices must be integers, and are {indices.dtype}")
    return indices if indices.dtype in (dtypes.int32, dtypes.int64) else b.convert(indices, dtypes.int64)


def _within(indices: Tensor, size: Dim) -> Tensor:
    return (indices >= 0) & (indices < size)


def _take_known(b: Builder, x: Tensor, indices: np.ndarray, axis: int) -> Tensor | None:
    """Check constant indices now. Evenly spaced ones are a slice, which is cheaper than a gather."""
    size = x.shape[axis]
    least, most = int(indices.min()), int(indices.max())
    require(least >= 0, f"the index {least} is not in [0, {size})")
    b.require_at_most(most + 1, size, f"the index {most} is not in [0, {size})")
    steps = np.diff(indices.reshape(-1).astype(np.int64))
    step = int(steps[0]) if steps.size else 1
    if step == 0 or (steps != step).any():
        return None
    return b.slice_axis(x, axis, int(indices.flat[0]), indices.size, step)


def checked_gather(b: Builder, x: Tensor, indices: Tensor, axis: int, batch_dims: int = 0) -> Tensor:
    """GatherV2, for an axis and a count of batch axes that are not negative."""
    require(
        batch_dims <= min(axis, indices.rank) and axis < x.rank,
        f"cannot gather along axis {axis} of {x.type} with {batch_dims} batch axes and the indices {indices.type}",
    )
    shape = x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1 :]
    known = None if indices.holds_dims or batch_dims else indices.value
    indices = _wide_indices(b, indices)
    if 0 in shape:
        pass  # no index is read
    elif known is None:
        b.check(_within(indices, x.shape[axis]), "the index {} is not in [0, {})", indices, x.shape[axis])
    elif (sliced := _take_known(b, x, known, axis)) is not None:
        return b.reshape(sliced, shape)
    return b.gather(x, indices, axis, batch_dims)


@op("Gather")
def gather(b: Builder, x: Tensor, indices: Tensor) -> Tensor:
    return checked_gather(b, x, indices, 0)


@op("GatherV2", static=("axis",))
def gather_v2(b: Builder, x: Tensor, indices: Tensor, axis: Tensor, *, batch_dims: int) -> Tensor:
    require_rank(axis, "the axis", 0)
    along = normal_axis(static_int(b, axis, "the axis"), x.rank)
    return checked_gather(b, x, indices, along, normal_axis(batch_dims, indices.rank) if batch_dims < 0 else batch_dims)


@op("ReverseSequence")
def reverse_sequence(b: Builder, x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Tensor:
    axes = {batch_dim, seq_dim}
    complaint = f"batch_dim {batch_dim} and seq_dim {seq_dim} must be different axes of {x.type}"
    require(len(axes) == 2 and axes <= set(range(x.rank)), complaint)
    batch, steps = x.shape[batch_dim], x.shape[seq_dim]
    complaint = f"axis {batch_dim} of {x.type} does not match the lengths {format_shape(lengths.shape)}"
    lengths = b.reshape(b.conform(_wide_indices(b, lengths), [batch], complaint), (batch, 1))
    b.check((lengths >= 0) & (lengths <= steps), "the length {} is not in [0, {}]", lengths, steps)
    times = b.iota(steps, lengths.dtype)
    order = [batch_dim, seq_dim, *(axis for axis in range(x.rank) if axis not in axes)]
    result = b.gather(b.transpose(x, order), b.select(times < lengths, lengths - 1 - times, times), 1, 1)
    return b.transpose(result, sorted(range(x.rank), key=order.__getitem__))


@op("GatherNd")
def gather_nd(b: Builder, x: Tensor, indices: Tensor, *, bad_indices_policy: str) -> Tensor:
    require(
        bad_indices_policy in ("", "DEFAULT", "ERROR", "IGNORE"),
        f"{quoted(bad_indices_policy)} is not a policy for bad indices",
    )
    complaint = f"the indices {indices.type} cannot index {x.type}"
    require(x.rank > 0 and indices.rank > 0, complaint)
    depth, lookups = b.static(indices.shape[-1]), indices.shape[:-1]
    require(depth <= x.rank, complaint)
    indexed, rest = x.shape[:depth], x.shape[depth:]
    require(0 in lookups or 0 not in x.shape, f"{complaint}, which is empty")
    if depth == 0:
        return b.broadcast_to(x, lookups + rest)
    indices = _wide_indices(b, indices)
    coordinates = [b.reshape(b.slice_axis(indices, len(lookups), i, 1), lookups) for i in range(depth)]
    inside = reduce(b.and_, map(_within, coordinates, indexed))
    row = coordinates[0]
    for coordinate, size in zip(coordinates[1:], indexed[1:]):
        row = row * size + coordinate
    result = b.gather(b.reshape(x, (product(indexed), *rest)), row)
    if bad_indices_policy == "IGNORE":
        return b.select(b.reshape(inside, lookups + (1,) * len(rest)), result, zero(b, x.dtype))
    fields = format_shape(["{}"] * depth)
    b.check(inside, f"the index {fields} is outside the sizes {fields}", *coordinates, *indexed)
    return result
