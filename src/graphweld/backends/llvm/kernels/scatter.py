"""Writing or combining rows in place. Threads share out the columns, so rows that coincide stay in order."""

from dataclasses import dataclass
from typing import ClassVar

from graphweld.backends.llvm import elementwise
from graphweld.backends.llvm.expression import Expression, Tracer, linear_offset
from graphweld.backends.llvm.kernels.base import Planner, Writer
from graphweld.backends.llvm.nest import Partition, counters_for, extent, simplify_nest
from graphweld.core import dtypes
from graphweld.core.dim import Dim, Symbol, product, substitute
from graphweld.core.dtypes import DType
from graphweld.prim import Primitive, Tensor

_GRANULE_VECTORS = 8


@dataclass(frozen=True)
class Scatter:
    kind: ClassVar[str] = "scatter"
    aligned_slots: ClassVar[frozenset[int]] = frozenset()
    partition: Partition  # over the elements of a row
    work: Dim
    lanes: int
    turn: Symbol
    rows: Dim
    row_size: Dim
    offset: Dim  # within a row
    combine: Primitive | None
    dtype: DType
    index_dtype: DType
    index: Expression
    update: Expression

    def write(self, k: Writer, task: Dim) -> None:
        with k.ix.loop(0, extent(self.turn)) as loop:
            (index,) = k.evaluate(self.index, {self.turn: loop.index})
            index = elementwise.convert(index, self.index_dtype, dtypes.int64)
            with k.f.when(k.f.compare("ult", index, k.ix.value(self.rows))):
                start = k.ix.name(index) * self.row_size
                for at, lanes in k.nest(self.partition, task, self.lanes):
                    (value,) = k.evaluate(self.update, {**at, self.turn: loop.index}, lanes)
                    value = value.storable()
                    offset = start + substitute(self.offset, at)
                    if self.combine is not None:
                        old = k.load(k.buffers[0], self.dtype, offset, lanes.count, unchanging=False)
                        value = elementwise.apply(self.combine, [old, value], self.dtype, self.dtype)
                    k.store(k.f.splat(value, lanes.count), k.buffers[0], offset)


def plan_scatter(planner: Planner, tracer: Tracer, node: Tensor) -> Scatter:
    _, indices, updates = node.inputs
    rows, *row = node.shape
    turn = Symbol("u", 0, indices.shape[0])
    counters, column = counters_for(tuple(row), "i")
    offset = linear_offset(column, tuple(row))
    index, update = tracer.trace([indices], (turn.dim,)), tracer.trace([updates], (turn.dim, *column))
    (counters,), respell = simplify_nest([counters], [offset, *update.dims])
    lanes = planner.target.lanes(node.dtype)
    work = updates.size * (update.cost + 3) // lanes
    return Scatter(
        partition=planner.partition(counters, work, lanes * _GRANULE_VECTORS),
        work=work,
        lanes=lanes,
        turn=turn,
        rows=rows,
        row_size=product(row),
        offset=respell(offset),
        combine=node.params.get("combine"),
        dtype=node.dtype,
        index_dtype=indices.dtype,
        index=index,
        update=update.map_dims(respell),
    )
