"""The first call of each op. `test_random_streams.py` follows the calls after it."""

import numpy as np

from tests.ops.cases import EXACT, ULP, case, floats
from tests.ops.cases.activation import UNRULY_ROWS
from tests.reference import tf

SEEDS = {"seed": 87654321, "seed2": 7}
FLOAT_TYPES = (tf.float32, tf.float64, tf.float16, tf.bfloat16)

CASES = [
    *(
        each
        for op, tolerance in (("RandomUniform", EXACT), ("RandomStandardNormal", ULP), ("TruncatedNormal", ULP))
        for each in (
            *(case(op, [7, 143], dtype=dtype, tolerance=tolerance, **SEEDS) for dtype in FLOAT_TYPES),
            *(
                case(op, np.int64(shape), dtype=tf.float32, tolerance=tolerance, **SEEDS)
                for shape in ([], [0, 3], [70001])
            ),
            *(
                case(op, [5], dtype=tf.float32, tolerance=tolerance, seed=seed, seed2=seed2)
                for seed, seed2 in ((0, 1), (1, 0), (-5, -(2**40)), (2**62, 2**33))
            ),
            case(op, [2, -1], dtype=tf.float32, raises="negative size"),
            case(op, [[2]], dtype=tf.float32, raises="must be a vector"),
        )
    ),
    *(
        case("RandomUniformInt", [3, 11], dtype(low), dtype(high), **SEEDS)
        for dtype in (np.int32, np.int64)
        for low, high in ((-3, 10), (5, 6), (np.iinfo(dtype).min, np.iinfo(dtype).max))
    ),
    case("RandomUniformInt", [0], 3, 3),
    case("RandomUniformInt", [2], 3, 3, raises="less than maxval"),
    case("RandomUniformInt", [2], [1], 3, raises="must be scalars"),
    *(case("Multinomial", floats(3, 5), count, **SEEDS) for count in (0, 1, 7)),
    *(case("Multinomial", floats(2, 9, dtype=dtype), 5, **SEEDS) for dtype in (np.float16, np.float64)),
    case("Multinomial", floats(1, 33), 500, output_dtype=tf.int32, **SEEDS),
    case("Multinomial", UNRULY_ROWS, 6, **SEEDS),
    case("Multinomial", floats(0, 3), 2, **SEEDS),
    case("Multinomial", floats(3), 2, raises="must be a matrix"),
    case("Multinomial", floats(3, 0), 2, raises="at least one class"),
    case("Multinomial", floats(3, 2), -1, raises="must not be negative"),
    case("Multinomial", floats(3, 2), [1], raises="must be a scalar"),
]
