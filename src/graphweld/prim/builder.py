"""The builder that ops are written over.

Its methods broadcast as NumPy does, accept Python numbers and sizes as operands, and reject operands that do not fit
with an `InvalidArgumentError`. Axes are never negative here: ops normalise them.
"""

from collections.abc import Callable, Collection, Sequence

from graphweld.core import dtypes
from graphweld.core.dim import Dim, Shape, product
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import format_shape
from graphweld.prim import primitives as p
from graphweld.prim.emitter import Emitter
from graphweld.prim.ir import NotCompilableError, Operand, Primitive, Program, Tensor

Pairs = Sequence[Sequence[Dim]]


def _unary(op: Primitive) -> Callable[["Builder", Tensor], Tensor]:
    return lambda b, x: b.elementwise(op, x)


def _binary(op: Primitive) -> Callable[["Builder", Operand, Operand], Tensor]:
    return lambda b, x, y: b.elementwise(op, x, y)


def _pairs(padding: Pairs) -> p.Padding:
    return tuple((low, high) for low, high in padding)


class Builder(Emitter):
    neg, abs, not_ = _unary(p.neg), _unary(p.abs_), _unary(p.not_)
    floor, ceil, round = _unary(p.floor), _unary(p.ceil), _unary(p.round_)
    sqrt, exp, expm1, log, log1p = _unary(p.sqrt), _unary(p.exp), _unary(p.expm1), _unary(p.log), _unary(p.log1p)
    tanh, logistic, erf, erfc = _unary(p.tanh), _unary(p.logistic), _unary(p.erf), _unary(p.erfc)
    sin, cos, tan = _unary(p.sin), _unary(p.cos), _unary(p.tan)
    add, sub, mul, div, rem = _binary(p.add), _binary(p.sub), _binary(p.mul), _binary(p.div), _binary(p.rem)
    pow, atan2, max, min = _binary(p.pow_), _binary(p.atan2), _binary(p.max_), _binary(p.min_)
    and_, or_, xor, shl, shr = _binary(p.and_), _binary(p.or_), _binary(p.xor), _binary(p.shl), _binary(p.shr)
    eq, ne, lt, le = _binary(p.eq), _binary(p.ne), _binary(p.lt), _binary(p.le)

    def elementwise(self, op: Primitive, *operands: Operand) -> Tensor:
        return self.emit(op, *self.broadcast_all(*self._tensors(operands)))

    def select(self, condition: Tensor, x: Operand, y: Operand) -> Tensor:
        """At least one of `x` and `y` is a tensor, and gives the dtype."""
        return self.emit(p.select, *self.broadcast_all(condition, *self._tensors((x, y))))

    def convert(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self.emit(p.convert, x, dtype=dtype)

    def bitcast(self, x: Tensor, dtype: DType) -> Tensor:
        return x if x.dtype is dtype else self.emit(p.bitcast, x, dtype=dtype)

    def full(self, shape: Sequence[Dim], value: Operand, dtype: DType) -> Tensor:
        return self.broadcast_to(self._tensor(value, dtype), shape)

    def iota(self, size: Dim, dtype: DType = dtypes.int32) -> Tensor:
        """0, 1, ..., size - 1."""
        return self.emit(p.iota, dtype=dtype, shape=(size,))

    def broadcast_shapes(self, *shapes: Sequence[Dim]) -> Shape:
        rank = max(map(len, shapes))
        result: list[Dim] = [1] * rank
        for shape in shapes:
            for axis, dim in enumerate(shape, rank - len(shape)):
                known = result[axis]
                if dim in (1, known):
                    continue
                if known == 1:
                    result[axis] = dim
                elif self.is_equal(dim, known):
                    result[axis] = dim if isinstance(dim, int) else known
                elif self.is_equal(known, 1):
                    result[axis] = dim
                elif not self.is_equal(dim, 1):
                    raise InvalidArgumentError(f"the shapes {' and '.join(map(format_shape, shapes))} do not broadcast")
        return tuple(result)

    def broadcast_all(self, *tensors: Tensor) -> list[Tensor]:
        shape = self.broadcast_shapes(*(x.shape for x in tensors))
        return [self.broadcast_to(x, shape) for x in tensors]

    def broadcast_to(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        shape = tuple(shape)
        if x.shape == shape:
            return x
        complaint = f"the shape {format_shape(x.shape)} does not broadcast to {format_shape(shape)}"
        if x.rank > len(shape):
            raise InvalidArgumentError(complaint)
        self._require_sizes(shape)
        x = self.reshape(x, (1,) * (len(shape) - x.rank) + x.shape)
        narrow = [1 if dim == 1 or not self.is_equal(dim, want) else want for dim, want in zip(x.shape, shape)]
        x = self.conform(x, narrow, complaint)
        return x if x.shape == shape else self.emit(p.broadcast, x, shape=shape)

    def conform(self, x: Tensor, shape: Sequence[Dim], complaint: str) -> Tensor:
        """`x`, which must have this shape, with its sizes spelled as given: type rules compare spellings."""
        if x.rank != len(shape):
            raise InvalidArgumentError(complaint)
        for dim, want in zip(x.shape, shape):
            self.require_equal(dim, want, complaint)
        return self.slice(x, (0,) * x.rank, shape)

    def reshape(self, x: Tensor, shape: Sequence[Dim]) -> Tensor:
        shape = tuple(shape)
        if x.shape == shape:
            return x
        self._require_sizes(shape)
        if x.size != product(shape):
            self.require_equal(
                x.size, product(shape), f"cannot reshape {format_shape(x.shape)} to {format_shape(shape)}"
            )
        return self.emit(p.reshape, x, shape=shape)

    def transpose(self, x: Tensor, perm: Sequence[int]) -> Tensor:
        if sorted(perm) != list(range(x.rank)):
            raise InvalidArgumentError(f"{list(perm)} is not a permutation of the {x.rank} axes of {x.type}")
        return x if list(perm) == sorted(perm) else self.emit(p.transpose, x, perm=tuple(perm))

    def slice(
        self, x: Tensor, starts: Sequence[Dim], sizes: Sequence[Dim], steps: Sequence[int] | None = None
    ) -> Tensor:
        """`sizes[i]` elements from `starts[i]`, `steps[i]` apart. The caller keeps them in bounds."""
        steps = tuple(steps or (1,) * x.rank)
        if tuple(sizes) == x.shape and all(start == 0 for start in starts) and all(step == 1 for step in steps):
            return x
        return self.emit(p.slice_, x, starts=tuple(starts), sizes=tuple(sizes), steps=steps)

    def slice_axis(self, x: Tensor, axis: int, start: Dim, size: Dim, step: int = 1) -> Tensor:
        ranges = [(start, size, step) if i == axis else (0, dim, 1) for i, dim in enumerate(x.shape)]
        return self.slice(x, [r[0] for r in ranges], [r[1] for r in ranges], [r[2] for r in ranges])

    def pad(self, x: Tensor, padding: Pairs, value: Operand = 0) -> Tensor:
        """`padding` has a pair (before, after) for each axis."""
        if all(amount == 0 for pair in padding for amount in pair):
            return x
        for low, high in padding:
            for amount in (low, high):
                self.require_at_most(0, amount, f"padding must not be negative, and is ({low}, {high})")
        return self.emit(p.pad, x, self._tensor(value, x.dtype), padding=_pairs(padding))

    def concat(self, parts: Sequence[Tensor], axis: int) -> Tensor:
        shape = parts[0].shape
        fitted = [
            self.conform(
                part,
                (*shape[:axis], part.shape[axis], *shape[axis + 1 :]) if part.rank == len(shape) else shape,
                f"cannot join {format_shape(shape)} and {format_shape(part.shape)} along axis {axis}",
            )
            for part in parts
        ]
        filled = [part for part in fitted if part.shape[axis] != 0] or fitted[:1]
        return filled[0] if len(filled) == 1 else self.emit(p.concat, *filled, axis=axis)

    def gather(self, x: Tensor, indices: Tensor, axis: int = 0, batch_dims: int = 0) -> Tensor:
        """As GatherV2, but indices are clamped: `check` them first."""
        complaint = f"{format_shape(x.shape)} and the indices {format_shape(indices.shape)} differ in their batch sizes"
        indices = self.conform(indices, x.shape[:batch_dims] + indices.shape[batch_dims:], complaint)
        if self.is_equal(x.shape[axis], 0):
            shape = p.gather.infer(x, indices, axis=axis, batch_dims=batch_dims).shape
            return self.full(shape, self.const(b"" if x.dtype is dtypes.string else 0, x.dtype), x.dtype)
        return self.emit(p.gather, x, indices, axis=axis, batch_dims=batch_dims)

    def windows(self, x: Tensor, sizes: Sequence[int], strides: Sequence[int], dilations: Sequence[int]) -> Tensor:
        """[batch, *spatial, channels] -> [batch, *positions, *window, channels], without padding."""
        self._require_windows(x, sizes, strides, dilations, [(0, 0)] * len(sizes))
        return self.emit(p.windows, x, sizes=tuple(sizes), strides=tuple(strides), dilations=tuple(dilations))

    def reduce(self, combine: Primitive, x: Tensor, axes: Sequence[int], *, keep_dims: bool = False) -> Tensor:
        if not axes:
            return x
        result = self.emit(p.reduce, x, combine=combine, axes=tuple(sorted(set(axes))))
        if keep_dims:
            return self.reshape(result, [1 if axis in axes else dim for axis, dim in enumerate(x.shape)])
        return result

    def scan(self, combine: Primitive, x: Tensor, axis: int) -> Tensor:
        return self.emit(p.scan, x, combine=combine, axis=axis)

    def dot(self, x: Tensor, y: Tensor) -> Tensor:
        """Matrix product over the last two axes; the others broadcast."""
        complaint = f"cannot multiply matrices of shapes {format_shape(x.shape)} and {format_shape(y.shape)}"
        if x.rank < 2 or y.rank < 2:
            raise InvalidArgumentError(complaint)
        x, y = self._tensors((x, y))
        x = self.conform(x, x.shape[:-1] + y.shape[-2:-1], complaint)
        batch = self.broadcast_shapes(x.shape[:-2], y.shape[:-2])
        if batch and product(y.shape[:-2]) == 1:
            rows = self.reshape(x, (product(x.shape[:-1]), x.shape[-1]))
            return self.reshape(self.dot(rows, self.reshape(y, y.shape[-2:])), (*batch, x.shape[-2], y.shape[-1]))
        return self.emit(p.dot, self.broadcast_to(x, batch + x.shape[-2:]), self.broadcast_to(y, batch + y.shape[-2:]))

    def conv(
        self,
        x: Tensor,
        filters: Tensor,
        strides: Sequence[int],
        padding: Pairs,
        dilations: Sequence[int],
        groups: int = 1,
    ) -> Tensor:
        """[batch, *spatial, channels] x [*window, channels / groups, filters]; the rest cover the spatial axes."""
        x, filters = self._tensors((x, filters))
        complaint = f"the input {format_shape(x.shape)} does not fit the filter {format_shape(filters.shape)}"
        filters = self.conform(filters, [self.static(dim) for dim in filters.shape], complaint)
        if x.rank != filters.rank or filters.shape[-1] % groups != 0:
            raise InvalidArgumentError(complaint)
        x = self.conform(x, (*x.shape[:-1], filters.shape[-2] * groups), complaint)
        self._require_windows(x, filters.shape[:-2], strides, dilations, padding)
        geometry = {"strides": tuple(strides), "padding": _pairs(padding), "dilations": tuple(dilations)}
        return self.emit(p.conv, x, filters, groups=groups, **geometry)

    def pool(
        self, combine: Primitive, x: Tensor, sizes: Sequence[int], strides: Sequence[int], padding: Pairs
    ) -> Tensor:
        """Reduce each window of [batch, *spatial, channels]; padding counts as the reduction's identity."""
        self._require_windows(x, sizes, strides, [1] * len(sizes), padding)
        return self.emit(
            p.pool, x, combine=combine, sizes=tuple(sizes), strides=tuple(strides), padding=_pairs(padding)
        )

    def scatter(self, x: Tensor, indices: Tensor, updates: Tensor, combine: Primitive | None = None) -> Tensor:
        """`x` with the rows at `indices` replaced by, or combined with, `updates`. `check` the indices first."""
        x, updates = self._tensors((x, updates))
        complaint = f"the updates {format_shape(updates.shape)} are not {indices.size} rows of {format_shape(x.shape)}"
        updates = self.conform(updates, indices.shape + x.shape[1:], complaint)
        return self.emit(p.scatter, x, indices, updates, **({"combine": combine} if combine else {}))

    def while_(
        self,
        condition: Callable[[list[Tensor]], Tensor],
        body: Callable[[list[Tensor]], Sequence[Tensor]],
        initial: Sequence[Tensor],
        *,
        invariant: Collection[int] = (),
    ) -> list[Tensor]:
        """The closures may use any outer tensor. The positions in `invariant` are not carried: they stay `initial`."""
        values = list(initial)
        if self.eager:
            while self.value_of(condition(values)):
                values = list(body(values))
            return values
        carried = [position for position in range(len(values)) if position not in invariant]
        params = self.loop_params([values[position].type for position in carried])

        def filled_with(tensors: Sequence[Tensor]) -> list[Tensor]:
            replacements = dict(zip(carried, tensors))
            return [replacements.get(position, value) for position, value in enumerate(values)]

        def step() -> list[Tensor]:
            following = body(filled_with(params))
            return self._fit([following[position] for position in carried], params, "from one iteration to the next")

        programs = {"condition": self.nested(lambda: [condition(filled_with(params))], params)}
        programs["body"] = self.nested(step, params)
        return filled_with(self._control(p.while_, [values[position] for position in carried], programs))

    def if_(
        self, predicate: Tensor, then: Callable[[], Sequence[Tensor]], otherwise: Callable[[], Sequence[Tensor]]
    ) -> list[Tensor]:
        if predicate.value is not None:
            return list(then() if predicate.value else otherwise())
        first = self.nested(then)
        second = self.nested(lambda: self._fit(otherwise(), first.results, "from one branch to the other"))
        return self._control(p.if_, [predicate], {"then": first, "otherwise": second})

    def check(self, ok: Tensor, message: str, *values: Operand) -> None:
        """Fail the call unless all of `ok` is true. Each `{}` shows one of `values` at the first false element."""
        reported = [self._tensor(value, dtypes.int64) for value in values]
        self.emit(p.check, *self.broadcast_all(ok, *reported), message=message)

    def _control(self, op: Primitive, operands: Sequence[Tensor], programs: dict[str, Program]) -> list[Tensor]:
        captures = dict.fromkeys(x for program in programs.values() for x in program.captures)
        node = self.emit(op, *operands, *captures, **programs)
        return [self.emit(p.result, node, index=index) for index in range(len(node.programs[-1].results))]

    def _fit(self, values: Sequence[Tensor], models: Sequence[Tensor], where: str) -> list[Tensor]:
        for x, model in zip(values, models, strict=True):
            if (x.dtype, x.rank) != (model.dtype, model.rank) or not all(map(self.is_equal, x.shape, model.shape)):
                raise NotCompilableError(f"a value changes {where}, from {model.type} to {x.type}")
        return [self.slice(x, (0,) * x.rank, model.shape) for x, model in zip(values, models)]

    def _tensor(self, operand: Operand, dtype: DType) -> Tensor:
        return operand if isinstance(operand, Tensor) else self.const(operand, dtype)

    def _tensors(self, operands: Sequence[Operand]) -> list[Tensor]:
        found = list({x.dtype: None for x in operands if isinstance(x, Tensor)})
        if len(found) > 1:
            raise InvalidArgumentError(f"the operands must have one dtype, and are {found[0]} and {found[1]}")
        return [self._tensor(operand, found[0]) for operand in operands]

    def _require_sizes(self, shape: Shape) -> None:
        for dim in shape:
            if not isinstance(dim, int) or dim < 0:
                self.require_at_most(0, dim, f"the shape {format_shape(shape)} has a negative size")

    def _require_windows(
        self, x: Tensor, sizes: Sequence[Dim], strides: Sequence[int], dilations: Sequence[int], padding: Pairs
    ) -> None:
        if not x.rank - 2 == len(sizes) == len(strides) == len(dilations) == len(padding):
            raise InvalidArgumentError(f"the input {format_shape(x.shape)} needs {len(sizes) + 2} axes")
        for dim, size, stride, dilation, (low, high) in zip(x.shape[1:-1], sizes, strides, dilations, padding):
            for positive in (size, stride, dilation):
                self.require_at_most(1, positive, "window sizes, strides and dilations must be positive")
            for amount in (low, high):
                self.require_at_most(0, amount, "padding must not be negative")
            complaint = f"the window {format_shape(sizes)} is larger than the input {format_shape(x.shape)}"
            self.require_at_most((size - 1) * dilation + 1, low + dim + high + stride, complaint)
