import numpy as np

from tests.ops.cases import SUM, VECTOR_SIZES, bools, case, floats, ints, limits, specials
from tests.ops.cases.shape import NOTHING
from tests.reference import tf

X = floats(3, 5, 9)
NUMERIC = ("Sum", "Prod", "Mean", "Max", "Min")
ARG = ("ArgMax", "ArgMin")
# Each special value at each position of a row of ordinary ones.
ODD_ROWS = np.concatenate([np.where(np.eye(9), odd, floats(9)) for odd in specials()[:3]]).astype(np.float32)

CASES = [
    *(case(name, X, axes, tolerance=SUM) for name in NUMERIC for axes in (-1, [0, 1], [2, 0, 1])),
    *(case(name, X, np.int64([1]), keep_dims=True, tolerance=SUM) for name in NUMERIC),
    *(case(name, floats(2, size), 1, tolerance=SUM) for name in ("Sum", "Max") for size in VECTOR_SIZES),
    *(case(name, x, 0) for name in NUMERIC for x in (floats(0, 3), ints(0, 3))),
    *(case(name, ODD_ROWS, 1, tolerance=SUM) for name in NUMERIC),
    *(case(name, ODD_ROWS[:4], 0, tolerance=SUM) for name in ("Max", "Min")),
    *(case(name, np.stack([limits(), limits(), ints(9)]), 0) for name in NUMERIC),
    *(case(name, limits(dtype), 0) for name in ("Sum", "Mean", "Max") for dtype in (np.int8, np.uint8, np.int64)),
    *(case(name, floats(2, 9, dtype=dtype), 1, tolerance=SUM) for name in NUMERIC for dtype in (np.float16, float)),
    case("Mean", np.full(300, 1000, np.float16), 0, tolerance=SUM),
    case("Mean", floats(2, 7, 7, 33), [1, 2], tolerance=SUM),
    case("Sum", floats(100003, low=0), 0, tolerance=SUM),
    case("Sum", X, [0, 2], tolerance=SUM),
    case("Sum", floats(3, 0), 0),
    *(case(name, x, NOTHING) for name in ("Sum", "Mean") for x in (X, floats())),
    case("Sum", X, 3, raises="axis 3"),
    case("Sum", floats(), 0, raises="axis 0"),
    case("Mean", X, [1, -2], raises="twice"),
    *(case(name, bools(9, 3), axes) for name in ("All", "Any") for axes in (0, -1, [0, 1])),
    *(case(name, x, 1, keep_dims=True) for name in ("All", "Any") for x in (bools(2, 0), np.eye(33, dtype=bool))),
    *(case("L2Loss", x, tolerance=SUM) for x in (X, floats(), floats(0), floats(9, dtype=np.float64))),
    *(case(name, X, axis) for name in ARG for axis in (0, 1, -1)),
    *(case("ArgMax", ints(3, size, high=-6), 1, output_type=tf.int32) for size in VECTOR_SIZES),
    *(case(name, x, np.int64(-1)) for name in ARG for x in (ODD_ROWS, limits(), bools(5, 3), floats(0, 2))),
    *(case(name, np.repeat(specials()[:, None], 3, 1), 1) for name in ARG),
    *(case(name, np.float32([[np.nan, -np.inf], [np.nan, np.inf]]), 1) for name in ARG),
    case("ArgMax", floats(2, 9, dtype=np.float16), 1),
    case("ArgMin", limits(np.uint8)[::-1], 0),
    case("ArgMax", floats(2, 0), 1, raises="is empty"),
    case("ArgMax", X, 3, raises="axis 3"),
    case("ArgMin", X, [0], raises="rank 0"),
    *(
        case(name, X, axis, exclusive=exclusive, reverse=reverse, tolerance=SUM)
        for name in ("Cumsum", "Cumprod")
        for axis, exclusive, reverse in ((0, False, False), (-1, True, False), (1, False, True), (2, True, True))
    ),
    *(case(name, x, 0, exclusive=True) for name in ("Cumsum", "Cumprod") for x in (limits(), floats(0, 2), floats(1))),
    case("Cumsum", ODD_ROWS, np.int64(1), tolerance=SUM),
    case("Cumsum", floats(), 0, raises="axis 0"),
]
