"""Sending a tile of accumulators through a kernel's epilogue."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphweld.backends.llvm.kernels.base import Lanes, Output, Place, Writer
from graphweld.backends.llvm.values import Value
from graphweld.core.dim import Dim, Symbol
from graphweld.core.dtypes import DType


@dataclass(frozen=True)
class Span:
    """The values that a tile covers of one counter."""

    counter: Symbol
    start: Dim
    count: Dim


def finish_tile(
    k: Writer, output: Output, at: Place, rows: Span, columns: Span, dtype: DType, tile: Sequence[Sequence[Value]]
) -> None:
    """`tile[row]` holds vectors along the columns. A span whose count is not constant covers only part of it."""
    lanes = tile[0][0].type.lanes
    if output.is_cheap and isinstance(rows.count, int) and isinstance(columns.count, int):
        for row, vectors in enumerate(tile):
            for number, vector in enumerate(vectors):
                width = min(lanes, columns.count - number * lanes)
                place = {**at, rows.counter: rows.start + row, columns.counter: columns.start + number * lanes}
                vector = vector if width == vector.type.lanes else k.f.shuffle(vector, range(width))
                k.output(output, place, Lanes(columns.counter, width), vector)
        return
    pitch = len(tile[0]) * lanes
    spill = k.f.stack(len(tile) * pitch * dtype.itemsize)
    for row, vectors in enumerate(tile):
        for number, vector in enumerate(vectors):
            k.store(vector, spill, row * pitch + number * lanes)
    finish_rows(k, output, at, rows, columns, dtype, spill, pitch, lanes)


def finish_rows(
    k: Writer, output: Output, at: Place, rows: Span, columns: Span, dtype: DType, base: Value, pitch: int, lanes: int
) -> None:
    """As `finish_tile`, for a tile in memory."""
    with k.ix.loop(0, rows.count) as row:
        for column, width in k.vectors(0, columns.count, columns.count, lanes):
            vector = k.load(base, dtype, row.index * pitch + column, width, unchanging=False)
            place = {**at, rows.counter: rows.start + row.index, columns.counter: columns.start + column}
            k.output(output, place, Lanes(columns.counter, width), vector)
