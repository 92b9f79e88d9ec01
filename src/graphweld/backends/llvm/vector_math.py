"""Inline float32 transcendental functions, within a few ULP. They work on any number of lanes and have no branches."""

import math
from collections.abc import Sequence

from graphweld.backends.llvm.values import F32, I32, Operand, Value

# From tools/fit_polynomials.py, which says what each approximates.
_EXP = (0.500000001, 0.166666665, 0.0416664652, 0.00833336075, 0.00139336302, 0.000198578114)
_ERF_NEAR_ZERO = (1.12837917, -0.376126258, 0.112835851, -0.0268538119, 0.00518832767, -0.000801019352, 7.853861e-05)
_LOG_ERFC = (
    -1.84960551,
    -2.63896762,
    -0.843105063,
    -0.0415753728,
    0.0100778208,
    -0.00205459397,
    0.00032044796,
    -3.30197471e-05,
    1.64322075e-06,
)
_SCALED_ERFC = (
    1.02158271,
    -1.37432184,
    1.11788623,
    -0.291487701,
    -0.344051907,
    0.205932669,
    0.194849487,
    -0.0929293398,
    -0.135953903,
    -0.0245666735,
)

# Adding this to a small float rounds it to an integer, which is left in the low bits.
_ROUNDER = 1.5 * 2**23
# The first part has so few bits that its product with an exponent is exact.
_LN2_HIGH = 355 / 512
_LN2_LOW = math.log(2) - _LN2_HIGH
_SQRT_HALF_BITS = 0x3F3504F3


def exp(x: Value) -> Value:
    return _scaled_exp(_clamp(x, -104, 89))


def expm1(x: Value) -> Value:
    fraction, power = _split_exp(_clamp(x, -20, 89))
    half = _power_of_two(power - 1)  # 2**128 is not a float
    return power.equals(0).select(fraction, x.function.fma(fraction, half, half - 0.5) * 2)


def logistic(x: Value) -> Value:
    return 1 / (1 + exp(-x))


def tanh(x: Value) -> Value:
    f = x.function
    fraction, power = _split_exp(_at_most(f.intrinsic("fabs", x), 10) * 2)
    scale = _power_of_two(power)
    grown = f.fma(fraction, scale, scale - 1)
    return f.intrinsic("copysign", grown / (grown + 2), x)


def log(x: Value) -> Value:
    f = x.function
    # x = 2**power * (1 + d), with 1 + d between the roots of a half and of two.
    shifted = x.cast("bitcast", I32) - _SQRT_HALF_BITS
    power = (shifted >> 23).cast("sitofp", F32)
    d = ((shifted & 0x7FFFFF) + _SQRT_HALF_BITS).cast("bitcast", F32) - 1
    # log(1 + d) = 2 * atanh(s), arranged so that the leading term, d, is exact.
    s = d / (d + 2)
    square = s * s
    near = f.fma(s, f.fma(square, _polynomial(square, (2 / 3, 2 / 5, 2 / 7, 2 / 9)), -d), d)
    result = f.fma(power, _LN2_HIGH, f.fma(power, _LN2_LOW, near))
    result = (x < math.inf).select(result, x)
    return (x < 0).select(math.nan, x.equals(0).select(-math.inf, result))


def log1p(x: Value) -> Value:
    rounded = x + 1
    # The ratio undoes the rounding of the sum.
    return (rounded.equals(1) | rounded.equals(math.inf)).select(x, log(rounded) * (x / (rounded - 1)))


def erf(x: Value) -> Value:
    f = x.function
    size = _at_most(f.intrinsic("fabs", x), 4)
    fraction, power = _split_exp(_polynomial(size - 1, _LOG_ERFC))
    scale = _power_of_two(power)
    far = f.intrinsic("copysign", 1 - f.fma(fraction, scale, scale), x)
    return (size > 1).select(far, x * _polynomial(x * x, _ERF_NEAR_ZERO))


def erfc(x: Value) -> Value:
    f = x.function
    size = _at_most(f.intrinsic("fabs", x), 10)
    # exp magnifies the rounding of size**2, so the square is kept as an exact part and a remainder.
    coarse = (size.cast("bitcast", I32) & -0x1000).cast("bitcast", F32)
    gaussian = _scaled_exp(-coarse * coarse, (coarse - size) * (coarse + size))
    inverse = 1 / (size + 2)
    tail = gaussian * (_polynomial(f.fma(size, inverse, -0.5), _SCALED_ERFC) * inverse)
    return (x < 0).select(2 - tail, tail)


def _at_most(x: Value, limit: float) -> Value:
    return (x > limit).select(limit, x)  # keeps a NaN


def _clamp(x: Value, low: float, high: float) -> Value:
    return _at_most((x < low).select(low, x), high)


def _polynomial(x: Value, coefficients: Sequence[float]) -> Value:
    *lower, highest = coefficients
    total: Operand = highest
    for coefficient in reversed(lower):
        total = x.function.fma(total, x, coefficient)
    return x.function.unify(x, total)[1]


def _split_exp(x: Value, correction: Value | None = None) -> tuple[Value, Value]:
    """A float and an integer such that exp(x + correction) = (1 + fraction) * 2**power."""
    f = x.function
    rounded = f.fma(x if correction is None else x + correction, 1 / math.log(2), _ROUNDER)
    whole = rounded - _ROUNDER
    rest = f.fma(whole, -_LN2_HIGH, x)
    rest = f.fma(whole, -_LN2_LOW, rest if correction is None else rest + correction)
    power = rounded.cast("bitcast", I32) - f.const(F32, _ROUNDER).cast("bitcast", I32)
    return f.fma(rest * rest, _polynomial(rest, _EXP), rest), power


def _power_of_two(power: Value) -> Value:
    return ((power + 127) << 23).cast("bitcast", F32)


def _scaled_exp(x: Value, correction: Value | None = None) -> Value:
    fraction, power = _split_exp(x, correction)
    # Two factors reach both overflow and underflow, which one power of two cannot.
    first = _power_of_two(power >> 1)
    return x.function.fma(fraction, first, first) * _power_of_two(power - (power >> 1))
