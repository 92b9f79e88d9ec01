"""Padding, and the ops that trade space for channels or batch."""

from collections.abc import Sequence

from graphweld.core.dim import Dim, product
from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.ops.operands import flip, require, require_rank, size_pairs, static_ints, zero
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor


@op("Pad", sizes=("paddings",))
def pad(b: Builder, x: Tensor, paddings: Tensor) -> Tensor:
    return pad_v2(b, x, paddings, zero(b, x.dtype))


@op("PadV2", sizes=("paddings",))
def pad_v2(b: Builder, x: Tensor, paddings: Tensor, value: Tensor) -> Tensor:
    require_rank(value, "the padding value", 0)
    return b.pad(x, size_pairs(b, paddings, "the paddings", x.rank), value)


@op("MirrorPad", sizes=("paddings",))
def mirror_pad(b: Builder, x: Tensor, paddings: Tensor, *, mode: str) -> Tensor:
    for axis, (before, after) in enumerate(size_pairs(b, paddings, "the paddings", x.rank)):
        dim = x.shape[axis]
        skipped = mirrored_edge(b, mode, dim, before, after)
        head = flip(b, b.slice_axis(x, axis, skipped, before), axis)
        tail = flip(b, b.slice_axis(x, axis, dim - skipped - after, after), axis)
        x = b.concat([head, x, tail], axis)
    return x


def mirrored_edge(b: Builder, mode: str, dim: Dim, before: Dim, after: Dim) -> int:
    """How many elements at the edge are not mirrored, once the amounts are known to fit."""
    require(mode in ("REFLECT", "SYMMETRIC"), f"the mode must be REFLECT or SYMMETRIC, and is {quoted(mode)}")
    skipped = int(mode == "REFLECT")
    for amount in (before, after):
        for low, high in ((0, amount), (amount + skipped, dim)):
            b.require_at_most(low, high, f"cannot mirror {amount} elements of an axis of size {dim} in {mode} mode")
    return skipped


def _unsupported_layout(node: Node) -> str | None:
    layout = node.attr("data_format")
    return None if layout in ("NHWC", "NCHW") else f"the data format {quoted(layout)}"


def _channels_last(b: Builder, x: Tensor, block_size: int, data_format: str) -> Tensor:
    require_rank(x, "the input", 4)
    require(block_size > 1, f"the block size must be at least 2, and is {block_size}")
    return b.transpose(x, (0, 2, 3, 1)) if data_format == "NCHW" else x


def _divided(b: Builder, dim: Dim, divisor: int, name: str) -> Dim:
    b.require_equal(dim % divisor, 0, f"{name} must be a multiple of {divisor}, and is {dim}")
    return dim // divisor


@op("DepthToSpace", unsupported=_unsupported_layout)
def depth_to_space(b: Builder, x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    x = _channels_last(b, x, block_size, data_format)
    batch, height, width, channels = x.shape
    depth = _divided(b, channels, block_size**2, "the depth")
    rows = b.transpose(b.reshape(x, (batch, height, width, block_size, block_size * depth)), (0, 1, 3, 2, 4))
    result = b.reshape(rows, (batch, height * block_size, width * block_size, depth))
    return b.transpose(result, (0, 3, 1, 2)) if data_format == "NCHW" else result


@op("SpaceToDepth", unsupported=_unsupported_layout)
def space_to_depth(b: Builder, x: Tensor, *, block_size: int, data_format: str) -> Tensor:
    x = _channels_last(b, x, block_size, data_format)
    batch, channels = x.shape[0], x.shape[3]
    height, width = _divided(b, x.shape[1], block_size, "the height"), _divided(b, x.shape[2], block_size, "the width")
    blocks = b.transpose(b.reshape(x, (batch, height, block_size, width, block_size * channels)), (0, 1, 3, 2, 4))
    result = b.reshape(blocks, (batch, height, width, block_size**2 * channels))
    return b.transpose(result, (0, 3, 1, 2)) if data_format == "NCHW" else result


def _block_sizes(b: Builder, x: Tensor, block_shape: Tensor) -> list[int]:
    require_rank(block_shape, "the block shape", 1)
    blocks = static_ints(b, block_shape, "the block shape")
    require(all(block > 0 for block in blocks), f"the block shape {format_shape(blocks)} must be positive")
    require(x.rank > len(blocks), f"the block shape {format_shape(blocks)} has too many axes for {x.type}")
    return blocks


def _square_block(x: Tensor, block_size: int) -> list[int]:
    require_rank(x, "the input", 4)
    require(block_size > 1, f"the block size must be at least 2, and is {block_size}")
    return [block_size, block_size]


def _space_to_batch(b: Builder, x: Tensor, blocks: Sequence[int], paddings: Tensor) -> Tensor:
    count = len(blocks)
    batch, rest = x.shape[0], x.shape[1 + count :]
    x = b.pad(x, [(0, 0), *size_pairs(b, paddings, "the paddings", count), *[(0, 0)] * len(rest)], zero(b, x.dtype))
    coarse = [_divided(b, dim, block, "a padded size") for dim, block in zip(x.shape[1:], blocks)]
    x = b.reshape(x, (batch, *(dim for pair in zip(coarse, blocks) for dim in pair), product(rest)))
    x = b.transpose(x, (*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count + 2, 2)))
    return b.reshape(x, (product(blocks) * batch, *coarse, *rest))


def _batch_to_space(b: Builder, x: Tensor, blocks: Sequence[int], crops: Tensor) -> Tensor:
    count = len(blocks)
    coarse, rest = x.shape[1 : 1 + count], x.shape[1 + count :]
    batch = _divided(b, x.shape[0], b.static(product(blocks)), "the batch size")
    x = b.reshape(x, (*blocks, batch, *coarse, product(rest)))
    x = b.transpose(x, (count, *(axis for i in range(count) for axis in (count + 1 + i, i)), 2 * count + 1))
    x = b.reshape(x, (batch, *(dim * block for dim, block in zip(coarse, blocks)), *rest))
    for axis, (before, after) in enumerate(size_pairs(b, crops, "the crops", count), 1):
        kept = x.shape[axis] - before - after
        for amount in (before, after, kept):
            b.require_at_most(0, amount, f"cannot crop ({before}, {after}) from an axis of size {x.shape[axis]}")
        x = b.slice_axis(x, axis, before, kept)
    return x


@op("SpaceToBatchND", static=("block_shape",), sizes=("paddings",))
def space_to_batch_nd(b: Builder, x: Tensor, block_shape: Tensor, paddings: Tensor) -> Tensor:
    return _space_to_batch(b, x, _block_sizes(b, x, block_shape), paddings)


@op("SpaceToBatch", sizes=("paddings",))
def space_to_batch(b: Builder, x: Tensor, paddings: Tensor, *, block_size: int) -> Tensor:
    return _space_to_batch(b, x, _square_block(x, block_size), paddings)


@op("BatchToSpaceND", static=("block_shape",), sizes=("crops",))
def batch_to_space_nd(b: Builder, x: Tensor, block_shape: Tensor, crops: Tensor) -> Tensor:
    return _batch_to_space(b, x, _block_sizes(b, x, block_shape), crops)


@op("BatchToSpace", sizes=("crops",))
def batch_to_space(b: Builder, x: Tensor, crops: Tensor, *, block_size: int) -> Tensor:
    return _batch_to_space(b, x, _square_block(x, block_size), crops)
