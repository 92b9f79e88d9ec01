from itertools import product

import numpy as np

from tests.ops.cases import EXACT, SUM, case, floats, ints
from tests.ops.cases.convolution import PADDINGS, explicit, spatial, unruly

GEOMETRIES = (((2, 2), (2, 2)), ((3, 3), (2, 2)), ((3, 2), (1, 1)), ((1, 3), (3, 4)), ((7, 8), (1, 1)))
# Every pair of an ordinary number, a NaN and the infinities, in enough channels to fill TensorFlow's vectors.
PAIRS = np.float32([*product((1, np.nan, np.inf, -np.inf), repeat=2)]).reshape(1, 16, 2, 1).repeat(16, axis=3)
NAN_DEPENDS_ON_CHANNELS = "TensorFlow skips a NaN in channels that fill a vector, and may keep it in the others"


def pool(op, x, window, strides, padding="VALID", **attrs):
    tolerance = SUM if op.startswith("Avg") else EXACT
    return case(op, x, ksize=spatial(*window), strides=spatial(*strides), padding=padding, tolerance=tolerance, **attrs)


def across_channels(x, size, stride, **attrs):
    return case("MaxPool", x, ksize=[1, 1, 1, size], strides=[1, 1, 1, stride], padding="VALID", **attrs)


CASES = [
    *(
        each
        for op in ("MaxPool", "AvgPool")
        for each in (
            *(pool(op, floats(2, 7, 8, 9), *geometry, padding) for geometry, padding in product(GEOMETRIES, PADDINGS)),
            *(pool(op, floats(1, 5, 5, 3, dtype=t), (2, 2), (2, 2), "SAME") for t in (np.float16, np.float64)),
            pool(op, floats(1, 2, 2, 33, high=-1), (5, 5), (1, 1), "SAME"),
            pool(op, unruly(1, 8, 8, 1), (3, 3), (2, 2), "SAME"),
            pool(op, PAIRS, (1, 2), (1, 1)),
            pool(op, floats(0, 4, 4, 2), (2, 2), (2, 2)),
            pool(op, floats(1, 1, 4, 2), (4, 2), (2, 2)),
            pool(op, floats(1, 1, 4, 2), (4, 2), (1, 1), raises="larger than the input"),
            pool(op, floats(4, 4, 2), (2, 2), (1, 1), raises="rank 4"),
            pool(op, floats(1, 4, 4, 2), (0, 2), (1, 1), raises="must be positive"),
            case(op, floats(2, 4, 4, 2), ksize=[2, 1, 1, 1], strides=[1] * 4, padding="VALID", raises="for the batch"),
        )
    ),
    *(pool("MaxPool", ints(1, 5, 5, 9, dtype=t, high=0), (3, 3), (2, 2), "SAME") for t in (np.int32, np.uint8)),
    pool("MaxPool", floats(1, 5, 6, 3), (3, 3), (2, 1), **explicit(2, 0, 1, 2)),
    pool("MaxPool", floats(1, 5, 6, 3), (3, 3), (2, 1), **explicit(3, 0, 0, 0), raises="smaller than the window"),
    across_channels(floats(2, 3, 3, 6), 3, 3),
    across_channels(floats(2, 3, 3, 7), 3, 3, raises="must divide"),
    across_channels(floats(2, 3, 3, 6), 3, 1, raises="strides must equal"),
    *(case("MaxPoolV2", floats(2, 7, 8, 3), spatial(3, 2), spatial(2, 3), padding=padding) for padding in PADDINGS),
    case("MaxPoolV2", floats(2, 7, 8, 3), [3, 2], spatial(2, 3), padding="SAME", raises="4 entries"),
    *(
        pool(op, floats(2, 5, 6, 7, 3), (2, 3, 3), strides, padding)
        for op, strides, padding in product(("MaxPool3D", "AvgPool3D"), ((1, 1, 1), (2, 2, 3)), PADDINGS)
    ),
    pool("MaxPool3D", PAIRS[None], (1, 1, 2), (1, 1, 1)),
    pool("MaxPool3D", PAIRS[None, ..., :1], (1, 1, 2), (1, 1, 1), differs=NAN_DEPENDS_ON_CHANNELS),
    pool("AvgPool3D", PAIRS[None], (1, 1, 2), (1, 1, 1), differs=NAN_DEPENDS_ON_CHANNELS),
    pool("AvgPool3D", PAIRS[None, ..., :1], (1, 1, 2), (1, 1, 1)),
    *(pool(op, floats(0, 2, 2, 2, 3), (2, 2, 2), (1, 1, 1)) for op in ("MaxPool3D", "AvgPool3D")),
]
