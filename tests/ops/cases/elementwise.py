import ml_dtypes
import numpy as np

from tests.ops.cases import BITS, EXACT, ULP, VECTOR_SIZES, bools, case, floats, ints, limits, specials, strings

# Magnitudes from tiny to past every overflow, with the special values.
MAGNITUDES = np.float32([1e-30, 1e-7, 1e-3, 0.1, 0.49, 0.999, 1.001, 1.5, 2.5, 3.5, 9, 21, 80, 1e3, 1e10, 1e30])
WIDE = np.concatenate([MAGNITUDES, -MAGNITUDES, specials(), floats(24)])
HALVES = (np.float16, ml_dtypes.bfloat16)


def every_pair(values):
    return values[:, None], values


def nonzero(values):
    return values[values != 0]


def unary(name, tolerance):
    return [case(name, x, tolerance=tolerance) for x in (WIDE, WIDE.astype(np.float64), floats(9, dtype=np.float16))]


def binary(name, tolerance):
    operands = [(floats(3, 11), floats(11, seed=1)), every_pair(specials())]
    return [case(name, x, y, tolerance=tolerance) for x, y in operands]


EXACT_UNARY = ("Neg", "Abs", "Floor", "Ceil", "Round", "Square")
ROUNDED_UNARY = ("Sqrt", "Rsqrt", "Reciprocal", "Inv", "Exp", "Expm1", "Log", "Log1p", "Tanh", "Sigmoid", "Erfc")
COMPARISONS = ("Equal", "NotEqual", "Less", "LessEqual", "Greater", "GreaterEqual")
DIVISIONS = ("Div", "FloorDiv", "FloorMod", "TruncateDiv", "TruncateMod", "Mod")

CASES = [
    *(each for name in EXACT_UNARY for each in unary(name, BITS)),
    *(each for name in ("Sign", "IsNan", "IsInf", "IsFinite") for each in unary(name, EXACT)),
    *(each for name in (*ROUNDED_UNARY, "Sin", "Cos", "Tan") for each in unary(name, ULP)),
    *(case(name, limits()) for name in ("Neg", "Abs", "Square", "Sign", "Invert")),
    case("Rint", WIDE, tolerance=BITS),
    case("Round", ints(9), differs="TensorFlow's kernel gives zero for every integer; tf.round never calls it"),
    *(case("Erf", x, tolerance=ULP) for x in (WIDE, WIDE[~np.isinf(WIDE)].astype(float), floats(9, dtype=np.float16))),
    case("Erf", np.float64([np.inf, -np.inf]), differs="TensorFlow gives NaN for an infinite float64, not the limit"),
    *(case("Exp", floats(*shape), tolerance=ULP) for shape in ((), (0, 3), *zip(VECTOR_SIZES))),
    *(each for name in ("Add", "AddV2", "Sub", "Mul") for each in binary(name, BITS)),
    *(each for name in ("Maximum", "Minimum", "FloorDiv", "TruncateDiv", *COMPARISONS) for each in binary(name, EXACT)),
    *(each for name in ("FloorMod", "TruncateMod", "Mod") for each in binary(name, EXACT)),
    *(each for name in ("RealDiv", "Div", "SquaredDifference", "Atan2") for each in binary(name, ULP)),
    *(each for name in ("DivNoNan", "MulNoNan", "Xdivy", "Xlogy", "Xlog1py", "Pow") for each in binary(name, ULP)),
    *(
        case(name, *every_pair(limits()))
        for name in ("AddV2", "Sub", "Mul", "SquaredDifference", "Maximum", "Minimum", *COMPARISONS)
    ),
    *(case(name, *every_pair(limits(np.uint8))) for name in ("AddV2", "Mul", "Maximum", "Less")),
    *(case(name, *every_pair(limits(np.uint64))) for name in ("Sub", "Minimum", "GreaterEqual")),
    *(case("AddV2", floats(2, size), floats(size, seed=1)) for size in VECTOR_SIZES),
    case("AddV2", floats(), floats(seed=1)),
    case("AddV2", floats(2, 1, 3, 1), floats(4, 1, 5)),
    case("AddV2", floats(0, 3), floats(1, 3)),
    case("AddV2", floats(2, 3), floats(2), raises="do not broadcast"),
    case("Add", strings(2, 3), strings(3)),
    case("Add", strings(), strings()),
    *(case("Mul", floats(9, dtype=dtype), floats(9, dtype=dtype, seed=1)) for dtype in (*HALVES, np.float64)),
    case("Sigmoid", floats(9, dtype=ml_dtypes.bfloat16), tolerance=ULP),
    case("AddN", [floats(3, 11)]),
    case("AddN", [floats(3, 11, low=0, seed=seed) for seed in range(11)], tolerance=ULP),
    case("AddN", [limits(), limits(), limits()]),
    case("AddN", [floats(3), floats(1)], raises="must be equal"),
    *(
        case(name, limits(dtype)[:, None], nonzero(limits(dtype)))
        for name in DIVISIONS
        for dtype in (np.int32, np.int64)
    ),
    *(case(name, ints(33), nonzero(ints(9))[:, None]) for name in DIVISIONS),
    *(
        case(name, limits(dtype)[:, None], nonzero(limits(dtype)))
        for name in ("Div", "FloorDiv", "FloorMod")
        for dtype in (np.int8, np.uint8, np.uint64)
    ),
    *(case(name, [4, 5], [2, 0], raises="division by zero") for name in DIVISIONS),
    case("FloorDiv", ints(0), 0),
    case("Pow", floats(33, low=0, high=9), floats(33, seed=1), tolerance=ULP),
    case("Pow", floats(33), np.float32([[-3], [-1], [0], [2], [3]]), tolerance=ULP),
    case("Pow", floats(9, low=0, dtype=np.float64), floats(9, dtype=np.float64), tolerance=ULP),
    case("Pow", ints(9, 1), ints(8, low=0, high=40)),
    case("Pow", limits(np.int64)[:, None], np.int64([0, 1, 2, 63, 2**40 + 1])),
    case("Pow", [2, 3], [1, -4], raises="negative power -4"),
    case("Equal", strings(2, 3), strings(3)),
    case("Equal", *every_pair(bools(4))),
    case("NotEqual", strings(), strings(3)),
    *(case(name, ints(2), ints(3), incompatible_shape_error=False) for name in ("Equal", "NotEqual")),
    case("Equal", ints(2, 1), ints(3), incompatible_shape_error=False),
    case("Equal", ints(2), ints(3), raises="do not broadcast"),
    case("ApproximateEqual", np.float32([1, 1, 0, np.nan, np.inf]), np.float32([1.000001, 1.1, 1e-5, np.nan, np.inf])),
    case("ApproximateEqual", floats(2), floats(), raises="must be equal"),
    *(case(name, bools(3, 1), bools(33)) for name in ("LogicalAnd", "LogicalOr")),
    case("LogicalNot", bools(33)),
    *(case(name, *every_pair(limits())) for name in ("BitwiseAnd", "BitwiseOr", "BitwiseXor")),
    *(
        case(name, *every_pair(limits(dtype)))
        for name in ("LeftShift", "RightShift")
        for dtype in (np.int8, np.int32, np.uint32, np.int64)
    ),
    *(case("PopulationCount", limits(dtype)) for dtype in (np.int8, np.uint16, np.int32, np.int64)),
    case("Select", bools(3, 11), floats(3, 11), floats(3, 11, seed=1)),
    case("Select", True, ints(2, 3), ints(2, 3, seed=1)),
    case("Select", [True, False, True], floats(3, 3), floats(3, 3, seed=1)),
    case("Select", [True, False], strings(2), strings(2)[::-1]),
    case("Select", bools(0), floats(0, 2), floats(0, 2)),
    case("Select", bools(3), floats(2, 3), floats(2, 3), raises="cannot pick"),
    case("Select", bools(3), floats(3), floats(), raises="must be equal"),
    case("SelectV2", bools(2, 1, 9), floats(3, 1), specials(), tolerance=BITS),
    case("SelectV2", False, 1, 2),
    case("SelectV2", bools(4), strings(), strings(2, 4)),
    case("SelectV2", bools(2), floats(2, 3), floats(), raises="do not broadcast"),
    case("ClipByValue", WIDE, -1.0, 2.0),
    case("ClipByValue", floats(33), floats(33, seed=1), floats(33, seed=2)),
    case("ClipByValue", floats(9), specials(), specials()[::-1]),
    case("ClipByValue", limits(), -3, ints(9, low=0)),
    case("ClipByValue", floats(2, 3), floats(3), 1.0, raises="must be equal"),
]
