"""Reductions, with the work before and after them fused in. Pooling is one, over windows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from graphweld.backends.llvm import elementwise
from graphweld.backends.llvm.expression import Expression, Tracer
from graphweld.backends.llvm.kernels.base import Lanes, Output, Place, Planner, Writer
from graphweld.backends.llvm.nest import Counters, Partition, counters_for, extent, simplify_nest, stride_of
from graphweld.backends.llvm.values import Value, register_type
from graphweld.core.dim import Dim, Symbol, minimum
from graphweld.core.dtypes import DType
from graphweld.prim import Primitive, Tensor
from graphweld.prim import primitives as p

# Independent accumulators that hide an addition's latency.
_ACCUMULATORS = 4
# A float sum is made in runs of this many terms, which are then summed, so that its error stays small.
_LONGEST_RUN = 512


@dataclass(frozen=True)
class Reduce:
    kind: ClassVar[str] = "reduce"
    partition: Partition
    work: Dim
    reduced: Counters
    # Whether vectors run along the last reduced counter; otherwise they run across results.
    along: bool
    lanes: int
    unroll: int
    combine: Primitive
    dtype: DType
    source: Expression
    output: Output

    @property
    def aligned_slots(self) -> frozenset[int]:
        return self.output.aligned_slots - self.source.slots

    def write(self, k: Writer, task: Dim) -> None:
        if self.along:
            with k.loops(self.partition.counters, self.partition.ranges(task)) as at:
                total = self._over(k, self.reduced[:-1], at, self.lanes, lambda place: self._along_row(k, place))
                k.output(self.output, at, incoming=self._narrow(k, total, 1))
            return
        for place, lanes in k.nest(self.partition, task, self.lanes * self.unroll):
            k.output(self.output, place, lanes, self._across(k, place, lanes))

    def _across(self, k: Writer, at: Place, lanes: Lanes) -> Value:
        return self._over(k, self.reduced, at, lanes.count, lambda place: self._element(k, place, lanes))

    def _along_row(self, k: Writer, at: Place) -> Value:
        """One vector that combines the whole of the last reduced counter."""
        counter = self.reduced[-1]
        size = extent(counter)

        def part(start: Dim, stop: Dim, width: int) -> Value:
            lanes = Lanes(counter, width)
            total = self._fold(k, start, stop, width, width, lambda i: self._element(k, {**at, counter: i}, lanes))
            return self._narrow(k, total, self.lanes) if width >= self.lanes else self._widen(k, total)

        widths = dict.fromkeys(
            [self.lanes * self.unroll, self.lanes, size % self.lanes if isinstance(size, int) else 1]
        )
        parts = []
        start: Dim = 0
        for width in filter(None, widths):
            stop = size // width * width if width >= self.lanes else size
            if stop != start:
                parts.append(part(start, stop, width))
            start = stop
        total = parts.pop()
        for other in parts:
            total = self._join(other, total)
        return total

    def _over(self, k: Writer, counters: Counters, at: Place, width: int, body: Callable[[Place], Value]) -> Value:
        if not counters:
            return body(at)
        first = counters[0]
        return self._fold(
            k, 0, extent(first), 1, width, lambda i: self._over(k, counters[1:], {**at, first: i}, width, body)
        )

    def _fold(self, k: Writer, start: Dim, stop: Dim, step: int, width: int, body: Callable[[Dim], Value]) -> Value:
        def run(first: Dim, end: Dim, stride: int, term: Callable[[Dim], Value]) -> Value:
            with k.ix.loop(first, end, stride, [self._identity(k, width)]) as loop:
                loop.carried = [self._join(loop.carried[0], term(loop.index))]
            return loop.carried[0]

        span, longest = stop - start, step * _LONGEST_RUN
        if self.combine is p.add and self.dtype.is_float and not (isinstance(span, int) and span <= longest):
            return run(start, stop, longest, lambda first: run(first, minimum(first + longest, stop), step, body))
        return run(start, stop, step, body)

    def _element(self, k: Writer, at: Place, lanes: Lanes) -> Value:
        return k.f.splat(k.evaluate(self.source, at, lanes)[0], lanes.count)

    def _identity(self, k: Writer, width: int) -> Value:
        return k.f.const(register_type(self.dtype).times(width), p.identity_of(self.combine, self.dtype))

    def _join(self, x: Value, y: Value) -> Value:
        return elementwise.apply(self.combine, [x, y], self.dtype, self.dtype)

    def _narrow(self, k: Writer, x: Value, lanes: int) -> Value:
        while x.type.lanes > lanes:
            half = x.type.lanes // 2
            x = self._join(k.f.shuffle(x, range(half)), k.f.shuffle(x, range(half, 2 * half)))
        return x

    def _widen(self, k: Writer, x: Value) -> Value:
        width = x.type.lanes
        if width == 1:
            return k.f.assemble([x, *[self._identity(k, 1)] * (self.lanes - 1)])
        return k.f.shuffle(x, [min(lane, width) for lane in range(self.lanes)], self._identity(k, width))


def plan_reduce(planner: Planner, tracer: Tracer, root: Tensor, anchor: Tensor) -> Reduce:
    (x,), axes = anchor.inputs, anchor.params["axes"]
    kept, kept_index = counters_for(anchor.shape, "i")
    reduced, reduced_index = counters_for(tuple(x.shape[axis] for axis in axes), "r")
    kept_places, reduced_places = iter(kept_index), iter(reduced_index)
    source = tracer.trace([x], tuple(next(reduced_places if axis in axes else kept_places) for axis in range(x.rank)))
    output = Output.after(tracer, root, anchor, kept_index)
    (kept, reduced), respell = simplify_nest([kept, reduced], source.dims + output.dims)
    source, output = source.map_dims(respell), output.map_dims(respell)

    lanes = planner.target.lanes(anchor.dtype)

    def slowness(counter: Symbol) -> float:
        """The cost of an element with vectors along `counter`: a scattered load takes a lane at a time."""
        used = min(lanes, max(1, planner.hint(extent(counter))))
        scattered = sum(stride_of(dim, counter) not in (0, 1) for dim in source.dims)
        return (source.cost + 1) / used + scattered

    terms = max(1, planner.hint(x.size) // max(1, planner.hint(anchor.size)))
    # Along a row, each result also pays for combining the lanes and for a scalar epilogue.
    along = bool(reduced) and (not kept or slowness(reduced[-1]) + 8 / terms < slowness(kept[-1]))
    contiguous = along or (bool(kept) and all(stride_of(dim, kept[-1]) in (0, 1) for dim in source.dims))
    unroll = _ACCUMULATORS if contiguous and source.cost + output.expression.cost < 20 else 1
    work = x.size * (source.cost + 2) // lanes
    partition = planner.partition(kept, work, 1 if along else lanes * unroll)
    return Reduce(
        partition, work, reduced, along, lanes, unroll, anchor.params["combine"], anchor.dtype, source, output
    )
