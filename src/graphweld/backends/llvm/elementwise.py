"""The instructions of each elementwise primitive. Their meanings are in `graphweld.prim.primitives`."""

from collections.abc import Callable, Sequence

from graphweld.backends.llvm import half, vector_math
from graphweld.backends.llvm.values import I32, I64, Value, register_type
from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.prim import Primitive
from graphweld.prim import primitives as p

_INLINE_FLOAT32: dict[Primitive, Callable[[Value], Value]] = {
    p.exp: vector_math.exp,
    p.expm1: vector_math.expm1,
    p.log: vector_math.log,
    p.log1p: vector_math.log1p,
    p.tanh: vector_math.tanh,
    p.logistic: vector_math.logistic,
    p.erf: vector_math.erf,
    p.erfc: vector_math.erfc,
}
# Called a lane at a time from the C library, as is every transcendental function of a float64.
_LIBRARY = (p.sin, p.cos, p.tan, p.pow_, p.atan2)
_FLOAT_INTRINSICS = {p.abs_: "fabs", p.floor: "floor", p.ceil: "ceil", p.round_: "rint", p.sqrt: "sqrt"}
_OPERATORS: dict[Primitive, Callable[..., Value]] = {
    p.neg: Value.__neg__,
    p.not_: Value.__invert__,
    p.add: Value.__add__,
    p.sub: Value.__sub__,
    p.mul: Value.__mul__,
    p.and_: Value.__and__,
    p.or_: Value.__or__,
    p.xor: Value.__xor__,
    p.eq: Value.equals,
    p.ne: lambda x, y: ~x.equals(y),
    p.select: Value.select,
}


def cost(op: Primitive) -> int:
    """Roughly, the instructions for one vector."""
    return 200 if op in _LIBRARY else 25 if op in _INLINE_FLOAT32 else 5 if op in (p.div, p.rem, p.sqrt) else 1


def apply(op: Primitive, operands: Sequence[Value], source: DType, result: DType) -> Value:
    """`source` is the dtype of the last operand."""
    if source in dtypes.HALVES and op not in (p.select, p.convert, p.bitcast):
        wide = apply(op, [half.widen(x, source) for x in operands], dtypes.float32, result)
        return half.narrow(wide, result) if result is source else wide
    if op in _OPERATORS:
        return _OPERATORS[op](*operands)
    if op is p.convert:
        return convert(operands[0], source, result)
    if op is p.bitcast:
        return operands[0].cast("bitcast", register_type(result))
    if source.is_float:
        return _apply_to_floats(op, operands, source)
    return _apply_to_integers(op, operands, source)


def convert(x: Value, source: DType, result: DType) -> Value:
    if source in dtypes.HALVES:
        return convert(half.widen(x, source), dtypes.float32, result)
    if result in dtypes.HALVES:
        return half.narrow(convert(x, source, dtypes.float32), result)
    to = register_type(result)
    if result is dtypes.bool_:
        return ~x.equals(0)
    if source.is_float and result.is_float:
        return x.cast("fpext" if to.bits > x.type.bits else "fptrunc", to)
    if result.is_float:
        return x.cast("sitofp" if source.kind == "int" else "uitofp", to)
    if not source.is_float:
        return x.cast("trunc" if to.bits < x.type.bits else "sext" if source.kind == "int" else "zext", to)
    via = I32 if result.highest < 2**31 else I64
    limit = 2 ** (via.bits - 1)
    whole = (x.function.intrinsic("fabs", x) < limit).select(x.cast("fptosi", via), -limit).cast("trunc", to)
    if result is dtypes.uint64:
        return ((x >= limit) & (x < 2 * limit)).select(x.cast("fptoui", to), whole)
    return whole


def _apply_to_floats(op: Primitive, operands: Sequence[Value], dtype: DType) -> Value:
    x, y = operands[0], operands[-1]
    if op in _FLOAT_INTRINSICS:
        return x.function.intrinsic(_FLOAT_INTRINSICS[op], x)
    if op in (p.lt, p.le):
        return x < y if op is p.lt else x <= y
    if op is p.div:
        return x / y
    if op in (p.max_, p.min_):
        x, y = (y, x) if x.constant is not None else (x, y)
        # One instruction, which keeps a NaN in x. Only a y that can be NaN needs more.
        best = (x < y if op is p.max_ else x > y).select(y, x)
        return best if y.constant is not None and y.constant == y.constant else y.is_nan().select(y, best)
    if op in _INLINE_FLOAT32 and dtype is dtypes.float32:
        return _INLINE_FLOAT32[op](x)
    if op is p.logistic:
        return 1 / (1 + _call_library("exp", [-x]))
    return _call_library("fmod" if op is p.rem else op.name, operands)


def _call_library(name: str, operands: Sequence[Value]) -> Value:
    f = operands[0].function
    operands = f.unify(*operands)
    type_ = operands[0].type
    name += "f" if type_.bits == 32 else ""
    lanes = [[f.extract(x, lane) for x in operands] for lane in range(type_.lanes)]
    return f.assemble([f.call(type_.times(1), name, *scalars) for scalars in lanes])


def _apply_to_integers(op: Primitive, operands: Sequence[Value], dtype: DType) -> Value:
    x, y = operands[0], operands[-1]
    f = x.function
    signed = dtype.kind == "int"
    sign = "s" if signed else "u"
    if op is p.abs_:
        return (x < 0).select(-x, x) if signed else x
    if op in (p.lt, p.le):
        return f.compare(sign + op.name, x, y)
    if op in (p.max_, p.min_):
        return f.intrinsic(sign + op.name, x, y)
    if op in (p.shl, p.shr):
        return f.binary("shl" if op is p.shl else "ashr" if signed else "lshr", x, y & (x.type.bits - 1))
    # The CPU traps on a zero divisor, and on the most negative number over minus one.
    negates = y.equals(-1) if signed else f.const(register_type(dtypes.bool_), 0)
    result = f.binary(sign + op.name, x, (y.equals(0) | negates).select(1, y))
    return negates.select(-x, result) if op is p.div else result
