from itertools import product

import numpy as np

from tests.ops.cases import EXACT, SUM, case, floats, ints
from tests.ops.cases.convolution import unruly

MODES = ({}, {"align_corners": True}, {"half_pixel_centers": True})
SIZES = ([10, 24], [15, 7], [3, 4], [1, 1], [5, 6], [5, 11], [9, 41])

CASES = [
    each
    for op, tolerance in (("ResizeBilinear", SUM), ("ResizeNearestNeighbor", EXACT))
    for each in (
        *(case(op, floats(2, 5, 6, 3), size, tolerance=tolerance, **mode) for size, mode in product(SIZES, MODES)),
        # Long axes, where float32 rounding decides which pixel is the nearest.
        *(case(op, floats(1, 2, 14, 1), [82, 46], tolerance=tolerance, **mode) for mode in MODES),
        *(case(op, floats(1, 1, 1, 9), [3, 2], tolerance=tolerance, **mode) for mode in MODES),
        *(case(op, unruly(1, 5, 6, 1), size, tolerance=tolerance) for size in ([5, 6], [5, 12], [10, 3])),
        case(op, ints(1, 3, 4, 3, dtype=np.uint8), [5, 7], tolerance=tolerance),
        case(op, floats(1, 3, 4, 2, dtype=np.float64), [5, 7], tolerance=tolerance),
        case(op, floats(0, 3, 4, 2), [5, 8]),
        case(op, floats(1, 3, 4, 2), [5, 7], align_corners=True, half_pixel_centers=True, raises="exclude"),
        case(op, floats(1, 3, 4, 2), [0, 7], raises="must be positive"),
        case(op, floats(1, 3, 4, 2), [5, 7, 2], raises="a height and a width"),
        case(op, floats(1, 0, 4, 2), [5, 7], raises="must not be empty"),
        case(op, floats(3, 4, 2), [5, 7], raises="rank 4"),
    )
]
