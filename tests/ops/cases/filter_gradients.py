from itertools import product

import ml_dtypes
import numpy as np

from tests.ops.cases import SUM, case, floats
from tests.ops.cases.convolution import PADDINGS, explicit, spatial, unruly

DEPTHWISE = "DepthwiseConv2dNativeBackpropFilter"


def window_counts(sizes, window, strides, padding, explicit_paddings=None):
    if padding == "SAME":
        return [-(-size // stride) for size, stride in zip(sizes, strides)]
    added = np.reshape(explicit_paddings, (-1, 2)).sum(1)[1:-1] if explicit_paddings else 0
    return ((np.array(sizes) + added - window) // strides + 1).tolist()


def gradient(x, sizes, strides, padding="SAME", op="Conv2DBackpropFilter", dy=None, raises=None, **attrs):
    x = floats(*x) if isinstance(x, tuple) else x
    counts = window_counts(x.shape[1:-1], sizes[:-2], strides, padding, **attrs)
    channels = sizes[-1] * (sizes[-2] if op == DEPTHWISE else 1)
    dy = floats(*(dy or (len(x), *counts, channels)), dtype=x.dtype, seed=1)
    return case(op, x, sizes, dy, strides=spatial(*strides), padding=padding, tolerance=SUM, raises=raises, **attrs)


CASES = [
    *(
        gradient((2, 9, 8, 3), (*window, 3, 5), strides, padding)
        for window, strides, padding in product(((1, 1), (3, 3), (2, 4)), ((1, 1), (2, 2), (3, 1)), PADDINGS)
    ),
    gradient((1, 13, 14, 3), (7, 7, 3, 17), (2, 2)),
    gradient((2, 7, 7, 33), (3, 3, 33, 35), (1, 1)),
    gradient((3, 1, 21, 1), (1, 5, 1, 1), (1, 1)),
    gradient((1, 2, 2, 2), (5, 5, 2, 3), (1, 1)),
    *(gradient((1, 5, 6, 2), (3, 2, 2, 3), (s, s), **explicit(0, 3, 4, 1)) for s in (1, 2)),
    gradient(unruly(1, 9, 9, 5), (3, 3, 5, 9), (1, 1)),
    *(
        gradient(floats(1, 4, 4, 2, dtype=t), (3, 3, 2, 3), (1, 1), op=op)
        for t, op in product((np.float16, ml_dtypes.bfloat16, np.float64), ("Conv2DBackpropFilter", DEPTHWISE))
    ),
    gradient((0, 4, 4, 2), (3, 3, 2, 4), (1, 1)),
    gradient((1, 4, 4, 2), (3, 3, 2, 4), (1, 1), dy=(1, 4, 3, 4), raises="out_backprop must have the shape"),
    gradient((1, 4, 4, 2), (3, 3, 3, 4), (1, 1), raises="does not fit 2 channels"),
    gradient((1, 4, 4, 2), (3, -3, 2, 4), (1, 1), raises="negative size"),
    *(
        gradient((2, 7, 8, channels), (3, 2, channels, multiplier), (s, s), padding, DEPTHWISE)
        for (channels, multiplier), s, padding in product(((9, 1), (3, 2), (1, 4)), (1, 2), PADDINGS)
    ),
    gradient((1, 5, 6, 2), (3, 2, 2, 3), (1, 1), op=DEPTHWISE, **explicit(0, 2, 1, 1)),
    gradient((1, 4, 4, 2), (3, 3, 3, 1), (1, 1), op=DEPTHWISE, raises="does not fit .* channels"),
    *(
        gradient((2, 5, 6, 4, 2), (2, 3, 2, 2, 3), strides, padding, "Conv3DBackpropFilterV2")
        for strides, padding in product(((1, 1, 1), (2, 3, 1)), PADDINGS)
    ),
]
