from itertools import product

import ml_dtypes
import numpy as np

from tests.ops.cases import SUM, case, floats, ints
from tests.ops.cases.convolution import PADDINGS, explicit, spatial, unruly
from tests.ops.cases.filter_gradients import window_counts
from tests.ops.cases.pooling import GEOMETRIES, PAIRS


def gradient(op, x, window, strides, padding="VALID", y=None, dy=None, raises=None, **attrs):
    shape = (len(x), *window_counts(x.shape[1:-1], window, strides, padding, **attrs), x.shape[-1])
    # Only the three-dimensional gradient reads the pool's result.
    y = ints(*shape, dtype=x.dtype, low=0, high=3, seed=2) if y is None else y
    dy = floats(*shape, dtype=x.dtype, seed=1) if dy is None else dy
    inputs = (x.shape, dy) if op.startswith("Avg") else (x, y, dy)
    geometry = {"ksize": spatial(*window), "strides": spatial(*strides)}
    if op.endswith("V2"):
        inputs, geometry = (*inputs, *geometry.values()), {}
    return case(op, *inputs, padding=padding, tolerance=SUM, raises=raises, **geometry, **attrs)


def ties(*shape, dtype=np.float32):
    return ints(*shape, dtype=dtype, low=0, high=3)


CASES = [
    *(
        each
        for op in ("MaxPoolGrad", "AvgPoolGrad")
        for each in (
            *(gradient(op, ties(2, 7, 8, 9), *shape, padding) for shape, padding in product(GEOMETRIES, PADDINGS)),
            *(
                gradient(op, ties(1, 5, 5, 3, dtype=t), (3, 3), (2, 2), "SAME")
                for t in (np.float16, ml_dtypes.bfloat16, np.float64)
            ),
            gradient(op, floats(1, 2, 2, 33, high=-1), (5, 5), (1, 1), "SAME"),
            gradient(op, floats(1, 9, 9, 2), (3, 3), (2, 2), dy=unruly(1, 4, 4, 2)),
            gradient(op, floats(0, 4, 4, 2), (2, 2), (2, 2)),
        )
    ),
    gradient("MaxPoolGrad", floats(1, 4, 4, 2), (2, 2), (2, 2), dy=floats(1, 3, 2, 2), raises="must have the shape"),
    gradient("MaxPoolGrad", PAIRS, (1, 2), (1, 1)),
    gradient("MaxPoolGrad", PAIRS, (3, 3), (1, 1), "SAME"),
    gradient("MaxPoolGrad", np.full((1, 4, 4, 2), -np.inf, np.float32), (3, 3), (1, 1), "SAME"),
    gradient("MaxPoolGrad", ties(1, 5, 5, 3, dtype=np.int32), (3, 3), (2, 2), "SAME"),
    gradient("MaxPoolGrad", ties(1, 5, 6, 3), (3, 3), (2, 1), **explicit(2, 0, 1, 2)),
    gradient("MaxPoolGrad", floats(1, 4, 4, 2), (2, 2), (2, 2), y=floats(1, 2, 2, 1), raises="orig_output must"),
    *(gradient("MaxPoolGradV2", ties(2, 7, 8, 3), (3, 2), (2, 3), padding) for padding in PADDINGS),
    *(
        gradient(op, ties(2, 5, 6, 7, 3), (2, 3, 3), strides, padding)
        for op, strides, padding in product(("MaxPool3DGrad", "AvgPool3DGrad"), ((1, 1, 1), (2, 2, 3)), PADDINGS)
    ),
    gradient("MaxPool3DGrad", ties(1, 2, 2, 4, 3) + floats(1, 2, 2, 4, 3) * 1e-5, (2, 2, 2), (2, 2, 2)),
]
