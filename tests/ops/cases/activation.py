import numpy as np

from tests.ops.cases import SUM, ULP, VECTOR_SIZES, case, floats, ints, limits, specials

WIDE = np.float32([-200, -80, -20, -14, -13.9, -5, -1, 3, 5.999, 6, 6.001, 13.9, 14, 20, 89, 200])
UNRULY_ROWS = np.float32([[np.nan, 1], [1, np.nan], [np.inf, 1], [-np.inf, 1], [-np.inf, -np.inf], [1000, 999]])
OPERANDS = (*(floats(size, low=-8, high=8) for size in (0, *VECTOR_SIZES)), floats(), specials(), WIDE)
DOUBLES = floats(3, 5, dtype=np.float64, low=-40, high=40)

CASES = [
    *(case(name, x) for name in ("Relu", "Relu6") for x in (*OPERANDS, DOUBLES, limits(), limits(np.uint8))),
    *(case(name, floats(9, dtype=np.float16)) for name in ("Relu", "Relu6", "LeakyRelu")),
    *(case("LeakyRelu", x) for x in (*OPERANDS, DOUBLES)),
    *(case("LeakyRelu", specials(), alpha=alpha) for alpha in (0.0, 2.5, -1.0)),
    # Near zero, exp(x) - 1 is only as exact as a number near one.
    *(case(name, x, tolerance=SUM) for name in ("Elu", "Selu") for x in (floats(33), floats(0), floats())),
    *(case(name, x, tolerance=ULP) for name in ("Elu", "Selu") for x in (specials(), WIDE, DOUBLES)),
    *(case(name, np.float32([-1e-9, 1e-9] * 8), tolerance=ULP) for name in ("Elu", "Selu")),
    *(case(name, x, tolerance=ULP) for name in ("Softplus", "Softsign") for x in (*OPERANDS, DOUBLES)),
    *(case(name, floats(9, dtype=np.float16), tolerance=SUM) for name in ("Elu", "Selu", "Softplus", "Softsign")),
    *(
        case(name, x, tolerance=SUM)
        for name in ("Softmax", "LogSoftmax")
        for x in (
            *(floats(3, size, low=-9, high=9) for size in (0, 1, *VECTOR_SIZES)),
            floats(0, 4),
            floats(5),
            floats(2, 3, 2, 17),
            floats(2, 9, dtype=np.float16),
            DOUBLES,
            UNRULY_ROWS,
        )
    ),
    *(case(name, 1.0, raises="at least one axis") for name in ("Softmax", "LogSoftmax")),
    *(case("BiasAdd", floats(*shape), floats(shape[-1])) for shape in ((3, 9), (0, 4), (2, 0), (2, 3, 1, 2, 33))),
    *(
        case("BiasAdd", floats(*shape), floats(3), data_format="NCHW")
        for shape in ((2, 3), (2, 3, 9), (2, 3, 4, 3), (1, 3, 2, 2, 5))
    ),
    case("BiasAdd", ints(2, 3), ints(3)),
    case("BiasAdd", np.tile(specials(), (9, 1)).T, specials()),
    case("BiasAdd", floats(3), floats(3), raises="at least two axes"),
    case("BiasAdd", floats(2, 3), floats(1), raises="does not match axis 1"),
    case("BiasAdd", floats(2, 3), floats(1, 3), raises="does not match axis 1"),
    case("BiasAddV1", floats(2, 4, 3), floats(3)),
]
