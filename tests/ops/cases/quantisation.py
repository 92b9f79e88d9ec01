import numpy as np

from tests.ops.cases import ULP, case, floats, specials

X = floats(11, 3, low=-8, high=8)
RANGES = ((-6.0, 6.0), (0.0, 1.0), (0.1, 3.3), (-5.0, -0.5), (-0.125, 63.625))

CASES = [
    *(case("FakeQuantWithMinMaxArgs", X, min=low, max=high, tolerance=ULP) for low, high in RANGES),
    *(case("FakeQuantWithMinMaxArgs", x, tolerance=ULP) for x in (specials(), floats(0), floats())),
    case("FakeQuantWithMinMaxArgs", np.arange(-2, 5, 0.125, np.float32), min=0.0, max=3.75, num_bits=4),
    case("FakeQuantWithMinMaxArgs", X, num_bits=2, narrow_range=True, tolerance=ULP),
    case("FakeQuantWithMinMaxArgs", X, min=1.0, max=1.0, raises="less than max"),
    case("FakeQuantWithMinMaxArgs", X, num_bits=17, raises="between 2 and 16"),
    *(case("FakeQuantWithMinMaxVars", X, *limits, tolerance=ULP) for limits in (*RANGES, (1.0, -1.0), (1.0, 1.0))),
    case("FakeQuantWithMinMaxVars", specials(), 0.0, 0.0),
    case("FakeQuantWithMinMaxVars", specials(), -1.0, 2.0, num_bits=16, narrow_range=True, tolerance=ULP),
    case("FakeQuantWithMinMaxVars", X, [0.0, 1.0], 2.0, raises="rank 0"),
    *(
        case("FakeQuantWithMinMaxVarsPerChannel", x, [-1.0, 0.0, 0.5], [3.0, 0.0, 4.0], num_bits=5, tolerance=ULP)
        for x in (X, floats(3), floats(2, 2, 4, 3))
    ),
    case("FakeQuantWithMinMaxVarsPerChannel", X, [-1.0], [1.0], raises="each channel"),
]
