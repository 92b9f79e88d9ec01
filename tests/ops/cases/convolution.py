from itertools import product

import numpy as np

from tests.ops.cases import SUM, case, floats, ints

PADDINGS = ("SAME", "VALID")


def spatial(*values):
    return [1, *values, 1]


def explicit(*amounts):
    return {"padding": "EXPLICIT", "explicit_paddings": [0, 0, *amounts, 0, 0]}


def unruly(*shape):
    """Ordinary values, with an infinity of each sign and a NaN far enough apart to leave some results finite."""
    x = floats(*shape)
    x.flat[[0, x.size // 2, x.size - 1]] = np.inf, np.nan, -np.inf
    return x


def conv(x, filters, strides=None, padding="SAME", op="Conv2D", **attrs):
    """`x` and `filters` are arrays or shapes."""
    x, filters = (floats(*v, seed=i) if isinstance(v, tuple) else v for i, v in enumerate((x, filters)))
    strides = strides or [1] * x.ndim
    return case(op, x, filters, strides=strides, padding=padding, tolerance=SUM, **attrs)


def depthwise(*operands, **attrs):
    return conv(*operands, op="DepthwiseConv2dNative", **attrs)


CASES = [
    *(
        conv((2, 9, 8, 3), (*window, 3, 5), spatial(*strides), padding)
        for window, strides, padding in product(((1, 1), (3, 3), (2, 4)), ((1, 1), (2, 2), (3, 1)), PADDINGS)
    ),
    conv((1, 13, 14, 3), (7, 7, 3, 17), spatial(2, 2)),
    conv((1, 11, 12, 2), (3, 3, 2, 3), spatial(5, 4)),
    conv((1, 7, 7, 33), (3, 3, 33, 35)),
    conv((3, 1, 21, 1), (1, 5, 1, 1)),
    conv((2, 3, 4, 5), (3, 4, 5, 6), padding="VALID"),
    conv((1, 2, 2, 2), (5, 5, 2, 3)),
    *(
        conv((1, 11, 10, 2), (3, 2, 2, 4), spatial(*strides), padding, dilations=spatial(2, 3))
        for strides, padding in product(((1, 1), (2, 3)), PADDINGS)
    ),
    *(conv((1, 5, 6, 2), (3, 2, 2, 3), spatial(s, s), **explicit(0, 3, 4, 1)) for s in (1, 2)),
    *(conv((2, 5, 5, 6), (3, 3, depth, 12), spatial(2, 1)) for depth in (1, 2, 3)),
    conv(unruly(1, 9, 9, 2), (3, 3, 2, 9)),
    conv(unruly(1, 9, 9, 2), (1, 1, 2, 9), spatial(2, 2)),
    conv((1, 6, 6, 2), unruly(3, 3, 2, 9), padding="VALID"),
    *(conv(floats(1, 5, 5, 2, dtype=t), floats(3, 3, 2, 3, dtype=t)) for t in (np.float16, np.float64)),
    conv(ints(1, 5, 5, 2), ints(3, 3, 2, 3)),
    *(conv(shape, (3, 3, 2, 4)) for shape in ((0, 4, 4, 2), (1, 0, 4, 2))),
    conv((1, 4, 4, 2), (3, 3, 2, 0)),
    *(conv((1, h, 4, 1), (4, 1, 1, 2), spatial(s, 1), "VALID") for h, s in ((3, 1), (2, 2), (1, 2))),
    conv((1, 2, 4, 1), (4, 1, 1, 2), padding="VALID", raises="larger than the input"),
    conv((1, 1, 4, 1), (5, 1, 1, 2), spatial(2, 1), "VALID", raises="larger than the input"),
    conv((1, 4, 4, 3), (1, 1, 2, 2), raises="does not fit 3 channels"),
    conv((1, 4, 4, 4), (1, 1, 2, 3), raises="does not fit 4 channels"),
    conv((1, 4, 4, 0), (1, 1, 0, 3), raises="is empty"),
    conv((4, 4, 2), (1, 1, 2, 3), spatial(1, 1), raises="input must have rank 4"),
    conv((1, 4, 4, 2), (1, 2, 3), raises="filter must have rank 4"),
    conv((2, 4, 4, 2), (1, 1, 2, 3), [2, 1, 1, 1], raises="must be 1 for the batch"),
    conv((1, 4, 4, 2), (1, 1, 2, 3), [1, 1], raises="strides must have 4 entries"),
    conv((1, 4, 4, 2), (1, 1, 2, 3), spatial(0, 1), raises="must be positive"),
    conv((1, 4, 4, 2), (1, 1, 2, 3), **explicit(-1, 0, 0, 0), raises="must not be negative"),
    conv((1, 4, 4, 2), (1, 1, 2, 3), explicit_paddings=[0] * 8, raises="must be empty"),
    *(
        depthwise((2, 9, 8, channels), (3, 3, channels, multiplier), spatial(s, s), padding)
        for (channels, multiplier), s, padding in product(((1, 3), (9, 1), (3, 2)), (1, 2), PADDINGS)
    ),
    depthwise((1, 7, 7, 33), (5, 2, 33, 1), spatial(2, 2), **explicit(0, 1, 2, 1)),
    depthwise(unruly(1, 9, 9, 2), (3, 3, 2, 1)),
    depthwise((0, 4, 4, 2), (3, 3, 2, 2)),
    depthwise((1, 4, 4, 4), (3, 3, 2, 2), raises="does not fit"),
    *(
        conv((2, 5, 6, 7, 2), (2, 3, 3, 2, 9), spatial(*strides), padding, "Conv3D")
        for strides, padding in product(((1, 1, 1), (2, 1, 3)), PADDINGS)
    ),
    conv((0, 3, 3, 3, 2), (2, 2, 2, 2, 3), op="Conv3D"),
    conv((1, 3, 3, 3, 3), (2, 2, 2, 2, 3), op="Conv3D", raises="does not fit 3 channels"),
    *(
        case("ExtractImagePatches", x, ksizes=spatial(3, 2), strides=spatial(s, 2), rates=spatial(r, 1), padding=pad)
        for (x, s, r), pad in product(((unruly(2, 7, 6, 3), 1, 1), (ints(1, 8, 5, 1), 2, 3)), PADDINGS)
    ),
]
