from itertools import product

import ml_dtypes
import numpy as np

from tests.ops.cases import SUM, ULP, case, floats, ints, specials

MASKS = ("ReluGrad", "Relu6Grad", "LeakyReluGrad")
FORMULAS = ("EluGrad", "SeluGrad", "SoftplusGrad", "SoftsignGrad", "TanhGrad", "SigmoidGrad", "SqrtGrad", "RsqrtGrad")
RECIPROCALS = ("ReciprocalGrad", "InvGrad")
EDGES = np.append(specials(), np.float32([6, 7]))
PAIRS = np.repeat(EDGES, EDGES.size), np.tile(EDGES, EDGES.size)

CASES = [
    *(
        each
        for op in (*MASKS, *FORMULAS, *RECIPROCALS)
        for each in (
            *(
                case(op, floats(3, 11, dtype=t), floats(3, 11, dtype=t, seed=1), tolerance=SUM)
                for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)
            ),
            case(op, *PAIRS, tolerance=ULP),
            case(op, floats(0, 2), floats(0, 2)),
            case(op, floats(2, 3), floats(3), raises="must be equal"),
        )
    ),
    *(case(op, ints(9), ints(9, seed=1)) for op in ("ReluGrad", "Relu6Grad")),
    case("LeakyReluGrad", floats(9), floats(9, seed=1), alpha=3.0),
    *(
        case("BiasAddGrad", floats(*shape), data_format=layout, tolerance=SUM)
        for shape, layout in product(((5, 9), (2, 3, 33), (2, 3, 4, 5), (2, 3, 2, 2, 4), (0, 3, 2)), ("NHWC", "NCHW"))
    ),
    # A sum in float16 would stop growing.
    case("BiasAddGrad", floats(5000, 3, dtype=np.float16, low=0), tolerance=SUM),
    case("BiasAddGrad", ints(4, 3)),
    case("BiasAddGrad", floats(4), raises="at least two axes"),
]
