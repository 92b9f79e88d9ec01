from itertools import product

import numpy as np

from tests.ops.cases import SUM, case, floats
from tests.ops.cases.convolution import PADDINGS, explicit, spatial, unruly


def transposed(shape, filter_shape, strides, padding="SAME", op="Conv2DBackpropInput", make=floats, **attrs):
    """The transpose of the convolution of an input of this shape."""
    amounts = attrs.get("explicit_paddings", [0] * 10)[2:]
    dilations = attrs.get("dilations", [1] * 5)[1:]
    counts = [
        -(-size // stride) if padding == "SAME" else (size + low + high - (taps - 1) * dilation - 1) // stride + 1
        for size, taps, stride, dilation, low, high in zip(
            shape[1:], filter_shape, strides, dilations, amounts[::2], amounts[1::2]
        )
    ]
    channels = filter_shape[-1] * (filter_shape[-2] if op.startswith("Depthwise") else 1)
    x = make(shape[0], *counts, channels)
    filters = floats(*filter_shape, dtype=x.dtype, seed=1)
    return case(op, list(shape), filters, x, strides=spatial(*strides), padding=padding, tolerance=SUM, **attrs)


def given(sizes, filters, x, **attrs):
    return case("Conv2DBackpropInput", sizes, filters, x, strides=spatial(2, 2), padding="SAME", **attrs)


CASES = [
    *(
        transposed((2, 9, 8, 3), (*window, 3, 5), strides, padding)
        for window, strides, padding in product(((1, 1), (3, 3), (2, 4)), ((1, 1), (2, 2), (3, 2)), PADDINGS)
    ),
    transposed((1, 12, 12, 1), (9, 9, 1, 17), (2, 2)),
    transposed((1, 11, 13, 17), (2, 7, 17, 2), (5, 3)),
    transposed((1, 1, 2, 2), (5, 6, 2, 2), (3, 1)),
    *(transposed((1, 5, 6, 2), (3, 2, 2, 3), (s, s), **explicit(0, 3, 5, 1)) for s in (1, 2, 3)),
    *(transposed((1, 12, 11, 2), (k, k, 2, 3), (2, 2), make=unruly) for k in (1, 3, 4)),
    transposed((1, 6, 6, 2), (3, 3, 2, 3), (2, 2), make=lambda *shape: floats(*shape, dtype=np.float64)),
    transposed((0, 4, 4, 2), (3, 3, 2, 3), (2, 2)),
    transposed((1, 2, 4, 2), (3, 3, 2, 3), (2, 2), "VALID"),
    given([7, 8], floats(3, 3, 2, 5), floats(2, 4, 4, 5), tolerance=SUM),
    given([1, 9, 8, 2], floats(3, 3, 2, 5), floats(1, 4, 4, 5), raises="out_backprop must have the shape"),
    given([2, 8, 8, 2], floats(3, 3, 2, 5), floats(1, 4, 4, 5), raises="out_backprop must have the shape"),
    given([1, 8, 8, 3], floats(3, 3, 2, 5), floats(1, 4, 4, 5), raises="does not fit 3 channels"),
    given([1, -8, 8, 2], floats(3, 3, 2, 5), floats(1, 4, 4, 5), raises="must not be negative"),
    given([8, 8, 2], floats(3, 3, 2, 5), floats(1, 4, 4, 5), raises="must have 4 entries"),
    *(
        transposed((2, 5, 6, 7, 2), (2, 3, 4, 2, 3), strides, padding, "Conv3DBackpropInputV2")
        for strides, padding in product(((1, 1, 1), (2, 2, 3)), PADDINGS)
    ),
    *(
        transposed((2, 7, 8, 3), (3, 2, 3, multiplier), (s, s), padding, "DepthwiseConv2dNativeBackpropInput")
        for multiplier, s, padding in product((1, 2), (1, 2), PADDINGS)
    ),
]
