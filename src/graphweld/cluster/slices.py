"""The bounds that decide a slice's shape. The others only say where it lies, and may be unknown until run time."""

from collections.abc import Container

import numpy as np

from graphweld.graph import Node, Output
from graphweld.ops.linear_forms import Opened, expanded

SLICES = frozenset({"Slice", "StridedSlice", "StridedSliceGrad"})
_ARITHMETIC = {"Add": "add", "AddV2": "add", "Sub": "sub", "Mul": "mul", "Identity": "same"}

Entries = list[Output | int]


def needed_bounds(node: Node, inside: Container[Node], *, is_in_body: bool) -> list[Output]:
    whole = node.inputs[:1] if node.op == "StridedSliceGrad" else []  # the shape of the tensor that was sliced
    return whole + _bounds(node, inside, is_in_body)


def _bounds(node: Node, inside: Container[Node], is_in_body: bool) -> list[Output]:
    first, second = (_entries(tensor, inside) for tensor in node.inputs[1:3])
    if node.op == "Slice":
        begin, size = node.inputs[1:3]
        if second is None:
            return [begin, size]
        to_the_end = [axis for axis, count in enumerate(second) if _opened(count) == -1]
        return [size, *_chosen(begin, first, to_the_end)]
    steps = _entries(node.inputs[3], ())
    if steps is None:
        return node.inputs[1:3]
    no_range = node.attr("ellipsis_mask") | node.attr("new_axis_mask") | node.attr("shrink_axis_mask")
    begins, ends = (
        [entry for entry in range(len(steps)) if not (no_range | node.attr(mask)) >> entry & 1]
        for mask in ("begin_mask", "end_mask")
    )
    lengths: list[Output] = []
    if is_in_body and first is not None and second is not None and len(first) == len(second) == len(steps):
        # A window that moves with a loop's counter. It is cut short at the end of its axis, so lowering must prove
        # that it never gets there.
        for entry in [entry for entry in begins if entry in ends and steps[entry] == 1]:
            start, stop = expanded(first[entry], _opened), expanded(second[entry], _opened)
            length = stop.plus(start, -1)
            if not start.factors.keys() <= length.factors.keys():
                lengths += [tensor for tensor in length.factors if isinstance(tensor, Output)]
                begins.remove(entry)
                ends.remove(entry)
    return [*_chosen(node.inputs[1], first, begins), *_chosen(node.inputs[2], second, ends), *lengths]


def _entries(vector: Output, inside: Container[Node]) -> Entries | None:
    node = vector.node
    if node.op == "Pack" and node in inside:
        return list(node.inputs)
    value = _constant(node, 1)
    return None if value is None else value.tolist()


def _chosen(vector: Output, entries: Entries | None, positions: list[int]) -> list[Output]:
    if entries is None:
        return [vector] if positions else []
    return [x for position in positions for x in entries[position : position + 1] if isinstance(x, Output)]


def _opened(entry: Output | int) -> Opened[Output | int]:
    if isinstance(entry, int):
        return entry
    node = entry.node
    value = _constant(node, 0)
    return (_ARITHMETIC.get(node.op, ""), tuple(node.inputs)) if value is None else value.item()


def _constant(node: Node, rank: int) -> np.ndarray | None:
    value = node.attr("value") if node.op == "Const" else None
    return value.array() if value is not None and len(value.shape) == rank and value.dtype.is_integer else None
