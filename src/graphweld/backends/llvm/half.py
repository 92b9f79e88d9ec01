"""Conversions between float32 and the 16-bit floats, which registers and memory hold as plain bits.

LLVM's own conversions call helpers that may be missing, so they are used only where they are one instruction.
"""

from graphweld.backends.llvm.values import F32, I16, I32, Type, Value
from graphweld.core import dtypes
from graphweld.core.dtypes import DType

_HALF = Type("half")
_REBIAS = (127 - 15) << 23
_INFINITY = 0x7F800000
_LEAST_NORMAL_HALF = 0x38800000  # as a float32
_OVERFLOWS_HALF = 0x477FF000  # the least float32 that rounds to infinity


def widen(x: Value, dtype: DType) -> Value:
    if dtype is dtypes.bfloat16:
        return (x.cast("zext", I32) << 16).cast("bitcast", F32)
    if x.function.module.target.converts_halves:
        return x.cast("bitcast", _HALF).cast("fpext", F32)
    bits = x.cast("zext", I32)
    size = bits & 0x7FFF
    normal = (size << 13) + (size >= 0x7C00).select(x.function.const(I32, 2 * _REBIAS), _REBIAS)
    tiny = (size.cast("sitofp", F32) * 2.0**-24).cast("bitcast", I32)
    return ((size < 0x400).select(tiny, normal) | (bits & 0x8000) << 16).cast("bitcast", F32)


def narrow(x: Value, dtype: DType) -> Value:
    """Rounds to the nearest, and a tie to even."""
    if dtype is dtypes.float16 and x.function.module.target.converts_halves:
        return x.cast("fptrunc", _HALF).cast("bitcast", I16)
    bits = x.cast("bitcast", I32)
    if dtype is dtypes.bfloat16:
        return x.is_nan().select((bits >> 16) | 0x40, (bits + 0x7FFF + (bits >> 16 & 1)) >> 16).cast("trunc", I16)
    size = bits & 0x7FFFFFFF
    normal = (size - _REBIAS + 0xFFF + (size >> 13 & 1)) >> 13
    # Next to a half, the floats are 2**-24 apart, as the subnormal halves are, so the addition does the rounding.
    tiny = (size.cast("bitcast", F32) + 0.5).cast("bitcast", I32) & 0x7FF
    finite = (size < _OVERFLOWS_HALF).select((size < _LEAST_NORMAL_HALF).select(tiny, normal), 0x7C00)
    return ((size > _INFINITY).select(0x7E00, finite) | (bits >> 16 & 0x8000)).cast("trunc", I16)
