"""Winograd's minimal filtering for 3x3 convolution: transform tiles, multiply them as matrices, transform back.

A tile of 4x4 results takes 36 multiplications a channel pair in place of 144, and one of 2x2 takes 16 in place of 36.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, NamedTuple, cast

import numpy as np

from graphweld.backends.llvm.expression import Tracer, linear_offset
from graphweld.backends.llvm.kernels.base import Output, Planner, Writer
from graphweld.backends.llvm.kernels.tiles import Span, finish_rows
from graphweld.backends.llvm.nest import Partition, extent
from graphweld.backends.llvm.values import F32, I32, Value
from graphweld.core.dim import Dim, Shape, Symbol, ceildiv, maximum, minimum, product
from graphweld.core.dtypes import float32
from graphweld.prim import Builder, Primitive, Tensor, TensorType
from graphweld.prim import primitives as p

# Interpolation points, with infinity. These have a third of the rounding error of the usual 0, 1, -1, 2, -2.
_POINTS = {2: (0.0, 1.0, -1.0), 4: (0.0, 0.625, -0.625, 1.5, -1.5)}
_MOST_FILTERS = 1024  # a tile of results is kept on the stack
# The cost model, in cycles.
_TRANSFORM_CYCLES_A_VECTOR = 8
_UNCACHED_CYCLES_A_VECTOR = 20  # once the transformed tiles outgrow the last-level cache
_MOST_CACHED_BYTES = 8 << 20
_WEIGHT_BYTES_A_CYCLE = 8


class _Matrices(NamedTuple):
    data: np.ndarray
    filter: np.ndarray
    result: np.ndarray


@cache
def _matrices(tile: int) -> _Matrices:
    """Toom-Cook: evaluate at the points, multiply, interpolate; transposed, to turn a product into a correlation."""
    points = _POINTS[tile]

    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(points, count, increasing=True), np.eye(count)[-1]])

    others = [[q for q in points if q != point] for point in points]
    data = np.array([[*np.poly(roots)[::-1], 0] for roots in others] + [np.poly(points)[::-1]])
    scales = [np.prod([point - q for q in roots]) for point, roots in zip(points, others)]
    return _Matrices(data, powers(3) / np.array([*scales, 1])[:, None], powers(tile).T)


def _tile_counts(image: Shape, padding: p.Padding, tile: int) -> Shape:
    return (image[0], *(ceildiv(size, tile) for size in p.window_counts(image[1:3], (3, 3), (1, 1), (1, 1), padding)))


def _input_type(x: Tensor, zeros: Tensor, *, tile: int, padding: p.Padding) -> TensorType:
    return TensorType(x.dtype, ((tile + 2) ** 2, product(_tile_counts(x.shape, padding, tile)), x.shape[3]))


def _output_type(products: Tensor, x: Tensor, filters: Tensor, *, tile: int, padding: p.Padding) -> TensorType:
    return p.conv.infer(x, filters, strides=(1, 1), padding=padding, dilations=(1, 1), groups=1)


def _input(x: np.ndarray, zeros: np.ndarray, *, tile: int, padding: Any) -> Any:
    padded = np.pad(x, [(0, 0), *((low, high + tile - 1) for low, high in padding), (0, 0)])
    patches = p.windows.evaluate(padded, sizes=(tile + 2,) * 2, strides=(tile,) * 2, dilations=(1, 1))
    data = _matrices(tile).data
    return np.einsum("ai,bj,nhwijc->abnhwc", data, data, patches).reshape((tile + 2) ** 2, -1, x.shape[3])


def _output(products: np.ndarray, x: np.ndarray, filters: np.ndarray, *, tile: int, padding: Any) -> Any:
    return p.conv.evaluate(x, filters, strides=(1, 1), padding=padding, dilations=(1, 1), groups=1)


winograd_input = Primitive("winograd_input", "compute", _input_type, _input)
winograd_output = Primitive("winograd_output", "compute", _output_type, _output)


def winograd_conv(b: Builder, planner: Planner, conv: Tensor) -> Tensor | None:
    """`conv` by Winograd's method, if that applies and is quicker. Changes rounding."""
    (x, filters), params = conv.inputs, conv.params
    if filters.shape[:-2] != (3, 3) or not filters.invariant or x.invariant or x.dtype is not float32:
        return None
    channels, count = cast(tuple[int, int], filters.shape[2:])
    if (params["strides"], params["dilations"], params["groups"]) != ((1, 1), (1, 1), 1) or count > _MOST_FILTERS:
        return None
    lanes, padding = planner.target.lanes(float32), params["padding"]

    def cycles(planes: int, rows: Dim) -> float:
        multiplying = planes * planner.hint(rows) * channels * count / (2 * lanes)
        return multiplying + planes * channels * count * 4 / _WEIGHT_BYTES_A_CYCLE

    def tiled_cycles(tile: int) -> float:
        planes, rows = (tile + 2) ** 2, product(_tile_counts(x.shape, padding, tile))
        vectors = planes * planner.hint(rows) * (-(-channels // lanes) + -(-count // lanes))
        spills = vectors * planner.target.vector_bytes > _MOST_CACHED_BYTES
        return cycles(planes, rows) + vectors * (_UNCACHED_CYCLES_A_VECTOR if spills else _TRANSFORM_CYCLES_A_VECTOR)

    tile = min(_POINTS, key=tiled_cycles)
    if tiled_cycles(tile) > 0.9 * cycles(9, product(conv.shape[:-1])):
        return None
    spread = b.const(np.kron(*[_matrices(tile).filter] * 2), float32)
    weights = b.reshape(b.dot(spread, b.reshape(filters, (9, channels * count))), (spread.shape[0], channels, count))
    tiles = b.emit(winograd_input, x, b.const(np.zeros(channels), float32), tile=tile, padding=padding)
    return b.emit(winograd_output, b.dot(tiles, weights), x, filters, tile=tile, padding=padding)


def _combine(weights: np.ndarray, values: Sequence[Value]) -> Value:
    (weight, total), *rest = sorted(((float(w), v) for w, v in zip(weights, values) if w), key=lambda t: t[0] != 1)
    total = total if weight == 1 else total * weight
    for weight, value in rest:
        total = (
            total + value
            if weight == 1
            else total - value
            if weight == -1
            else total.function.fma(value, weight, total)
        )
    return total


def _transform(matrix: np.ndarray, square: Sequence[Sequence[Value]]) -> list[Value]:
    """matrix @ square @ matrix.T, row by row."""
    columns = list(zip(*([_combine(weights, row) for weights in matrix] for row in square)))
    return [_combine(weights, column) for weights in matrix for column in columns]


@dataclass(frozen=True)
class _Transform:
    partition: Partition  # over images and the rows and columns of tiles
    work: Dim
    lanes: int
    tile: int
    image: Shape
    padding: p.Padding

    def _plane_offset(self, plane: int, place: Sequence[Dim], channel: Dim, channels: Dim) -> Dim:
        return linear_offset((plane, *place, channel), (1, *map(extent, self.partition.counters), channels))

    def _corner(self, place: Sequence[Dim]) -> tuple[Dim, Dim]:
        """The image coordinates at which a tile's input starts."""
        return place[1] * self.tile - self.padding[0][0], place[2] * self.tile - self.padding[1][0]


@dataclass(frozen=True)
class WinogradInput(_Transform):
    """Slot 1 is the image, and slot 2 a pixel of zeros, which stands in for the padding."""

    kind: ClassVar[str] = "winograd input"
    aligned_slots: ClassVar[frozenset[int]] = frozenset()

    def write(self, k: Writer, task: Dim) -> None:
        side, channels = range(self.tile + 2), self.image[3]
        with k.loops(self.partition.counters, self.partition.ranges(task)) as at:
            place = list(at.values())
            top, left = self._corner(place)

            def pixel(row: Dim, column: Dim) -> Value:
                inside = [
                    k.f.compare("ult", k.ix.value(i), k.ix.value(n)) for i, n in zip((row, column), self.image[1:])
                ]
                address = k.ix.address(k.buffers[1], F32, linear_offset((place[0], row, column, 0), self.image))
                return (inside[0] & inside[1]).select(address, k.buffers[2])

            pixels = [[pixel(top + i, left + j) for j in side] for i in side]
            for channel, width in k.vectors(0, channels, channels, self.lanes):
                square = [[k.load(base, float32, channel, width) for base in row] for row in pixels]
                for plane, value in enumerate(_transform(_matrices(self.tile).data, square)):
                    k.store(value, k.buffers[0], self._plane_offset(plane, place, channel, channels))


@dataclass(frozen=True)
class WinogradOutput(_Transform):
    """Slot 1 holds the products. Slots 2 and 3, the image and the filters, serve a tile that is not finite."""

    kind: ClassVar[str] = "winograd output"
    aligned_slots: ClassVar[frozenset[int]] = frozenset()
    index: tuple[Symbol, ...]
    output: Output

    def write(self, k: Writer, task: Dim) -> None:
        image, row, column, channel = self.index
        tile, side, count = self.tile, self.tile + 2, cast(int, extent(channel))
        results = k.f.stack(tile * tile * count * float32.itemsize)
        poison = k.f.stack(self.lanes * float32.itemsize)
        with k.loops(self.partition.counters, self.partition.ranges(task)) as at:
            place = list(at.values())
            k.f.store(k.f.const(F32.times(self.lanes), 0), poison)
            for first, width in k.vectors(0, count, count, self.lanes):
                offsets = [self._plane_offset(plane, place, first, count) for plane in range(side * side)]
                products = [k.load(k.buffers[1], float32, offset, width) for offset in offsets]
                values = _transform(
                    _matrices(tile).result, [products[i : i + side] for i in range(0, side * side, side)]
                )
                for pixel, value in enumerate(values):
                    k.store(value, results, pixel * count + first)
                while len(values) > 1:
                    values = [a + b for a, b in zip(values[::2], values[1::2])]
                # Zero times the sum is NaN if any result is not finite.
                k.f.store(k.f.fma(values[0], 0, k.f.load(F32.times(width), poison)), poison)
            flags = k.f.load(F32.times(self.lanes), poison).is_nan().cast("sext", I32)
            with k.f.when(
                ~k.f.call(flags.type.times(1), f"llvm.vector.reduce.or.{flags.type.suffix}", flags).equals(0)
            ):
                self._write_directly(k, place, results, count)
            top, left = place[1] * tile, place[2] * tile
            columns = Span(column, left, k.ix.opaque(minimum(extent(column) - left, tile)))
            with k.ix.loop(0, minimum(extent(row) - top, tile)) as line:
                base = k.ix.address(results, F32, line.index * tile * count)
                here = {image: place[0], row: top + line.index}
                finish_rows(k, self.output, here, columns, Span(channel, 0, count), float32, base, count, self.lanes)

    def _write_directly(self, k: Writer, place: Sequence[Dim], results: Value, count: int) -> None:
        """The transforms spread an infinity or a NaN over the whole tile, so such a tile is computed by definition."""
        top, left = self._corner(place)
        _, height, width, channels = self.image
        with k.ix.loop(0, self.tile) as i, k.ix.loop(0, self.tile) as j:
            y, x = top + i.index, left + j.index
            for first, lanes in k.vectors(0, count, count, self.lanes):
                zero = k.f.const(F32.times(lanes), 0)
                with k.ix.loop(maximum(-y, 0), minimum(height - y, 3), carried=[zero]) as row:
                    # The taps of one row are one run of memory, in the image and in the filters.
                    start, stop = maximum(-x, 0) * channels, minimum(width - x, 3) * channels
                    with k.ix.loop(start, stop, carried=row.carried) as tap:
                        source = linear_offset((place[0], y + row.index, x, tap.index), self.image)
                        weight = (row.index * 3 * channels + tap.index) * count + first
                        factors = k.load(k.buffers[2], float32, source), k.load(k.buffers[3], float32, weight, lanes)
                        tap.carried = [k.f.fma(*factors, tap.carried[0])]
                    row.carried = tap.carried
                k.store(row.carried[0], results, (i.index * self.tile + j.index) * count + first)


def _geometry(planner: Planner, node: Tensor, image: Shape, planes: Tensor) -> dict[str, Any]:
    counts = _tile_counts(image, node.params["padding"], node.params["tile"])
    lanes = planner.target.lanes(float32)
    work = planes.size * _TRANSFORM_CYCLES_A_VECTOR // lanes
    partition = planner.partition(tuple(Symbol(f"t{axis}", 0, size) for axis, size in enumerate(counts)), work)
    return {"partition": partition, "work": work, "lanes": lanes, "image": image, **node.params}


def plan_winograd_input(planner: Planner, tracer: Tracer, root: Tensor, anchor: Tensor) -> WinogradInput:
    tracer.origins[anchor.origin] = None
    return WinogradInput(**_geometry(planner, anchor, anchor.inputs[0].shape, anchor))


def plan_winograd_output(planner: Planner, tracer: Tracer, root: Tensor, anchor: Tensor) -> WinogradOutput:
    index = tuple(Symbol(name, 0, size) for name, size in zip("nhwc", anchor.shape))
    output = Output.after(tracer, root, anchor, tuple(counter.dim for counter in index))
    return WinogradOutput(
        **_geometry(planner, anchor, anchor.inputs[1].shape, anchor.inputs[0]), index=index, output=output
    )
