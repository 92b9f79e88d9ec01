"""Every primitive, with its type rule and its NumPy meaning (kept in `reference` where it takes more than a line)."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dim import Dim, Shape
from graphweld.core.dtypes import DType
from graphweld.prim import reference
from graphweld.prim.ir import Category, Primitive, Program, Tensor, TensorType, expect

BY_NAME: dict[str, Primitive] = {}
Padding = tuple[tuple[Dim, Dim], ...]


def _define(name: str, category: Category, infer: Callable[..., TensorType], evaluate: Callable[..., Any]) -> Primitive:
    BY_NAME[name] = Primitive(name, category, infer, evaluate)
    return BY_NAME[name]


# Leaves


def _given_type(*, dtype: DType, shape: Shape, **_: object) -> TensorType:
    return TensorType(dtype, shape)


def _never_evaluated(*_: object, **__: object) -> None:
    raise TypeError("this primitive takes its value from the program")


param = _define("param", "leaf", _given_type, _never_evaluated)
const = _define("const", "leaf", _given_type, _never_evaluated)
iota = _define("iota", "leaf", _given_type, lambda *, dtype, shape: np.arange(shape[0]).astype(dtype.numpy))


# Elementwise

_INEXACT = ("float", "complex")
_INTEGER = ("int", "uint")
_REAL = ("float", *_INTEGER)
_NUMBER = (*_INEXACT, *_INTEGER)
_BITS = ("bool", *_INTEGER)


def _elementwise(
    name: str, kinds: Sequence[str] | None, evaluate: Callable[..., Any], result: DType | None = None
) -> Primitive:
    def infer(x: Tensor, *others: Tensor) -> TensorType:
        expect(kinds is None or x.dtype.kind in kinds, f"{name} does not take {x.dtype}")
        expect(all(other.type == x.type for other in others), f"the operands of {name} differ in type")
        return TensorType(result or x.dtype, x.shape)

    return _define(name, "elementwise", infer, evaluate)


neg = _elementwise("neg", _NUMBER, np.negative)
abs_ = _elementwise("abs", _REAL, np.abs)
not_ = _elementwise("not", _BITS, np.invert)
floor = _elementwise("floor", ["float"], np.floor)
ceil = _elementwise("ceil", ["float"], np.ceil)
round_ = _elementwise("round", ["float"], np.rint)  # half to even
sqrt = _elementwise("sqrt", _INEXACT, np.sqrt)
exp = _elementwise("exp", _INEXACT, reference.widened(np.exp))
expm1 = _elementwise("expm1", _INEXACT, reference.widened(np.expm1))
log = _elementwise("log", _INEXACT, reference.widened(np.log))
log1p = _elementwise("log1p", _INEXACT, reference.widened(np.log1p))
tanh = _elementwise("tanh", _INEXACT, reference.widened(np.tanh))
logistic = _elementwise("logistic", _INEXACT, reference.widened(reference.logistic))
erf = _elementwise("erf", ["float"], reference.widened(np.vectorize(math.erf, [float])))
erfc = _elementwise("erfc", ["float"], reference.widened(np.vectorize(math.erfc, [float])))
sin = _elementwise("sin", _INEXACT, reference.widened(np.sin))
cos = _elementwise("cos", _INEXACT, reference.widened(np.cos))
tan = _elementwise("tan", _INEXACT, reference.widened(np.tan))

# Integer arithmetic wraps. `div` and `rem` truncate towards zero, and take a zero divisor as one: ops check for it.
add = _elementwise("add", (*_NUMBER, "string"), np.add)
sub = _elementwise("sub", _NUMBER, np.subtract)
mul = _elementwise("mul", _NUMBER, np.multiply)
div = _elementwise("div", _NUMBER, reference.divide)
rem = _elementwise("rem", _REAL, reference.remainder)
# `np.power` takes a square root for a uniform exponent of one half, which differs at minus zero and minus infinity.
pow_ = _elementwise("pow", _INEXACT, reference.widened(np.float_power))
atan2 = _elementwise("atan2", ["float"], reference.widened(np.arctan2))
max_ = _elementwise("max", _REAL, np.maximum)  # NaN if either operand is
min_ = _elementwise("min", _REAL, np.minimum)
and_ = _elementwise("and", _BITS, np.bitwise_and)
or_ = _elementwise("or", _BITS, np.bitwise_or)
xor = _elementwise("xor", _BITS, np.bitwise_xor)
# The count is taken modulo the width; `shr` keeps the sign of a signed type.
shl = _elementwise("shl", _INTEGER, lambda x, count: np.left_shift(x, count & (8 * x.itemsize - 1)))
shr = _elementwise("shr", _INTEGER, lambda x, count: np.right_shift(x, count & (8 * x.itemsize - 1)))
eq = _elementwise("eq", None, np.equal, dtypes.bool_)
ne = _elementwise("ne", None, np.not_equal, dtypes.bool_)
lt = _elementwise("lt", _REAL, np.less, dtypes.bool_)
le = _elementwise("le", _REAL, np.less_equal, dtypes.bool_)


def _select_type(condition: Tensor, x: Tensor, y: Tensor) -> TensorType:
    expect(condition.type == (dtypes.bool_, x.shape) and x.type == y.type, "the operands of select differ in type")
    return x.type


def _bitcast_type(x: Tensor, *, dtype: DType) -> TensorType:
    expect(x.dtype.itemsize == dtype.itemsize and {x.dtype, dtype} <= dtypes.REALS, "bitcast joins reals of one width")
    return TensorType(dtype, x.shape)


select = _define("select", "elementwise", _select_type, np.where)
convert = _define("convert", "elementwise", lambda x, *, dtype: TensorType(dtype, x.shape), reference.convert)
bitcast = _define("bitcast", "elementwise", _bitcast_type, lambda x, *, dtype: x.view(dtype.numpy))


# Movement


def _broadcast_type(x: Tensor, *, shape: Shape) -> TensorType:
    expect(x.rank == len(shape) and all(a in (1, b) for a, b in zip(x.shape, shape)), "only sizes of one broadcast")
    return TensorType(x.dtype, shape)


def _reshape_type(x: Tensor, *, shape: Shape) -> TensorType:
    # Symbolic sizes may be equal only under a guard, which a type rule cannot see.
    if all(isinstance(dim, int) for dim in x.shape + shape):
        expect(x.size == math.prod(shape), "reshape keeps the number of elements")
    return TensorType(x.dtype, shape)


def _transpose_type(x: Tensor, *, perm: tuple[int, ...]) -> TensorType:
    expect(sorted(perm) == list(range(x.rank)), "transpose takes a permutation")
    return TensorType(x.dtype, tuple(x.shape[axis] for axis in perm))


def _slice_type(x: Tensor, *, starts: Shape, sizes: Shape, steps: tuple[int, ...]) -> TensorType:
    expect(x.rank == len(starts) == len(sizes) == len(steps), "slice covers every axis")
    for dim, start, size, step in zip(x.shape, starts, sizes, steps):
        if isinstance(dim, int) and isinstance(start, int) and isinstance(size, int) and size:
            expect(size > 0 and 0 <= start < dim and 0 <= start + (size - 1) * step < dim, "slice stays in bounds")
    return TensorType(x.dtype, sizes)


def _pad_type(x: Tensor, value: Tensor, *, padding: Padding) -> TensorType:
    expect(value.type == (x.dtype, ()) and len(padding) == x.rank, "pad takes a scalar and covers every axis")
    expect(not any(isinstance(n, int) and n < 0 for pair in padding for n in pair), "padding is not negative")
    return TensorType(x.dtype, tuple(low + dim + high for dim, (low, high) in zip(x.shape, padding)))


def _concat_type(*parts: Tensor, axis: int) -> TensorType:
    others = {(part.dtype, part.rank, part.shape[:axis], part.shape[axis + 1 :]) for part in parts}
    expect(len(others) == 1, "the operands of concat differ off its axis")
    dtype, _, before, after = others.pop()
    return TensorType(dtype, (*before, sum(part.shape[axis] for part in parts), *after))


def _gather_type(x: Tensor, indices: Tensor, *, axis: int, batch_dims: int) -> TensorType:
    expect(indices.dtype.is_integer and batch_dims <= axis < x.rank, "gather takes integers and an axis")
    expect(x.shape[:batch_dims] == indices.shape[:batch_dims], "the operands of gather share their batch axes")
    return TensorType(x.dtype, x.shape[:axis] + indices.shape[batch_dims:] + x.shape[axis + 1 :])


def window_counts(
    spatial: Shape,
    sizes: Sequence[Dim],
    strides: Sequence[int],
    dilations: Sequence[int],
    padding: Padding | None = None,
) -> Shape:
    """How many whole windows fit along each spatial axis."""
    padding = padding or ((0, 0),) * len(spatial)
    expect(len(spatial) == len(sizes) == len(strides) == len(dilations) == len(padding), "windows cover every axis")
    counts = tuple(
        (low + dim + high - (size - 1) * dilation - 1) // stride + 1
        for dim, size, stride, dilation, (low, high) in zip(spatial, sizes, strides, dilations, padding)
    )
    expect(not any(isinstance(count, int) and count < 0 for count in counts), "the window is too large")
    return counts


def _windows_type(x: Tensor, *, sizes: Shape, strides: tuple[int, ...], dilations: tuple[int, ...]) -> TensorType:
    counts = window_counts(x.shape[1:-1], sizes, strides, dilations)
    return TensorType(x.dtype, (x.shape[0], *counts, *sizes, x.shape[-1]))


broadcast = _define("broadcast", "movement", _broadcast_type, lambda x, *, shape: np.broadcast_to(x, shape))
reshape = _define("reshape", "movement", _reshape_type, lambda x, *, shape: x.reshape(shape))
transpose = _define("transpose", "movement", _transpose_type, lambda x, *, perm: x.transpose(perm))
slice_ = _define("slice", "movement", _slice_type, reference.strided_slice)
pad = _define("pad", "movement", _pad_type, reference.pad)
concat = _define("concat", "movement", _concat_type, lambda *parts, axis: np.concatenate(parts, axis))
# An index out of range is clamped, so that no buffer is overrun; ops check their indices first.
gather = _define("gather", "movement", _gather_type, reference.gather)
# [batch, *spatial, channels] -> [batch, *positions, *window, channels]
windows = _define("windows", "movement", _windows_type, reference.windows)


# Reductions and contractions. `combine` is one of add, mul, max, min, and, or.


def identity_of(combine: Primitive, dtype: DType) -> float | int:
    """What a reduction over nothing gives."""
    if combine in (max_, min_):
        return dtype.lowest if combine is max_ else dtype.highest
    if combine is and_:
        return -1 if dtype.kind == "int" else dtype.highest
    return int(combine is mul)


def _reduce_type(x: Tensor, *, combine: Primitive, axes: tuple[int, ...]) -> TensorType:
    combine.infer(x, x)
    expect(list(axes) == [axis for axis in range(x.rank) if axis in axes], "reduce takes ascending axes")
    return TensorType(x.dtype, tuple(dim for axis, dim in enumerate(x.shape) if axis not in axes))


def _reduce(x: np.ndarray, *, combine: Primitive, axes: tuple[int, ...]) -> Any:
    initial = identity_of(combine, dtypes.from_numpy(x.dtype))
    return reference.widened(lambda wide: combine.evaluate.reduce(wide, axes, wide.dtype, initial=initial))(x)  # type: ignore[attr-defined]


def _scan_type(x: Tensor, *, combine: Primitive, axis: int) -> TensorType:
    expect(0 <= axis < x.rank, "scan takes an axis")
    return combine.infer(x, x)


def _dot_type(x: Tensor, y: Tensor) -> TensorType:
    expect(x.dtype is y.dtype and x.rank == y.rank >= 2, "dot takes stacks of matrices of one type")
    expect(x.shape[:-2] == y.shape[:-2] and x.shape[-1] == y.shape[-2], "the sizes of dot do not match")
    return TensorType(x.dtype, (*x.shape[:-1], y.shape[-1]))


def _conv_type(
    x: Tensor, filters: Tensor, *, strides: tuple[int, ...], padding: Padding, dilations: tuple[int, ...], groups: int
) -> TensorType:
    expect(x.dtype is filters.dtype and x.rank == filters.rank >= 3, "conv takes operands of one type and rank")
    expect(x.shape[-1] == filters.shape[-2] * groups and filters.shape[-1] % groups == 0, "conv's channels mismatch")
    counts = window_counts(x.shape[1:-1], filters.shape[:-2], strides, dilations, padding)
    return TensorType(x.dtype, (x.shape[0], *counts, filters.shape[-1]))


def _pool_type(
    x: Tensor, *, combine: Primitive, sizes: Shape, strides: tuple[int, ...], padding: Padding
) -> TensorType:
    counts = window_counts(x.shape[1:-1], sizes, strides, (1,) * len(sizes), padding)
    return TensorType(combine.infer(x, x).dtype, (x.shape[0], *counts, x.shape[-1]))


def _pool(x: np.ndarray, *, combine: Primitive, sizes: Any, strides: tuple[int, ...], padding: Any) -> Any:
    blank = np.array(identity_of(combine, dtypes.from_numpy(x.dtype)), x.dtype)
    padded = reference.pad(x, blank, padding=((0, 0), *padding, (0, 0)))
    patches = reference.windows(padded, sizes=sizes, strides=strides, dilations=(1,) * len(sizes))
    return _reduce(patches, combine=combine, axes=tuple(range(x.ndim - 1, patches.ndim - 1)))


reduce = _define("reduce", "compute", _reduce_type, _reduce)
# Inclusive prefix reduction.
scan = _define("scan", "compute", _scan_type, lambda x, *, combine, axis: combine.evaluate.accumulate(x, axis, x.dtype))
# [*batch, m, k] x [*batch, k, n]
dot = _define("dot", "compute", _dot_type, reference.dot)
# [batch, *spatial, channels] x [*window, channels / groups, filters]. Depthwise convolution has a group a channel.
conv = _define("conv", "compute", _conv_type, reference.conv)
# Channels last; the padding holds the reduction's identity.
pool = _define("pool", "compute", _pool_type, _pool)


def _scatter_type(x: Tensor, indices: Tensor, updates: Tensor, *, combine: Primitive | None = None) -> TensorType:
    expect(x.rank >= 1 and indices.rank == 1 and indices.dtype.is_integer, "scatter takes rows and a vector of indices")
    expect(updates.type == (x.dtype, indices.shape + x.shape[1:]), "scatter takes one row for each index")
    return x.type


def _scatter(x: np.ndarray, indices: np.ndarray, updates: np.ndarray, *, combine: Any = None) -> np.ndarray:
    scattered, inside = x.copy(), (indices >= 0) & (indices < len(x))
    rows, updates = indices[inside].astype(np.intp), updates[inside]
    if combine is not None:
        combine.evaluate.at(scattered, rows, updates)
    else:
        # NumPy does not say which of several writes to one row stays.
        rows, last = np.unique(rows[::-1], return_index=True)
        scattered[rows] = updates[::-1][last]
    return scattered


# Replaces rows of its first operand, or combines them, in order. An index out of range is skipped.
scatter = _define("scatter", "compute", _scatter_type, _scatter)


# Control flow. A loop or branch has no value of its own: `result` picks each of those that it makes.


def _while_type(*inputs: Tensor, condition: Program, body: Program) -> TensorType:
    carried = [x.type for x in body.params]
    expect(condition.params == body.params, "a loop's condition and body share their parameters")
    expect(
        [x.type for x in inputs[: len(carried)]] == carried, "a loop starts with values of the types that it carries"
    )
    expect([x.type for x in body.results] == carried, "a loop's body keeps the types of its values")
    expect([x.type for x in condition.results] == [(dtypes.bool_, ())], "a loop's condition is one boolean")
    return TensorType(dtypes.bool_, ())


def _if_type(predicate: Tensor, *captures: Tensor, then: Program, otherwise: Program) -> TensorType:
    expect(predicate.type == (dtypes.bool_, ()), "a branch's predicate is one boolean")
    expect([x.type for x in then.results] == [x.type for x in otherwise.results], "two branches give the same types")
    return predicate.type


# Operands: the initial values, then the captures.
while_ = _define("while", "control", _while_type, _never_evaluated)
# Operands: the predicate, then the captures.
if_ = _define("if", "control", _if_type, _never_evaluated)
result = _define("result", "control", lambda x, *, index: x.programs[-1].results[index].type, _never_evaluated)


# Effects


def _check_type(ok: Tensor, *values: Tensor, message: str) -> TensorType:
    expect(ok.dtype is dtypes.bool_ and all(v.shape == ok.shape for v in values), "check takes booleans and their data")
    return TensorType(dtypes.bool_, ())


# Fails at the first false element, and reports the same element of each value through the message's `{}` fields.
check = _define("check", "effect", _check_type, reference.check)
