from itertools import product

import ml_dtypes
import numpy as np

from tests.ops.cases import SUM, case, floats

VERSIONS = ("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")


def batch_norm(x, is_training, op=VERSIONS[-1], channels=3, dy=None, **attrs):
    dy = floats(*x.shape, dtype=x.dtype, seed=1) if dy is None else dy
    vectors = floats(channels, seed=2), floats(channels, seed=3), floats(channels, low=0.1, seed=4)
    scratch = [floats()] if op.endswith("V3") else []
    return case(op, dy, x, *vectors, *scratch, is_training=is_training, tolerance=SUM, **attrs)


CASES = [
    *(batch_norm(floats(2, 4, 5, 3), training, op) for op, training in product(VERSIONS, (False, True))),
    *(
        each
        for training in (False, True)
        for each in (
            batch_norm(floats(2, 3, 3, 33, low=5, high=9), training, channels=33, epsilon=0.5),
            batch_norm(floats(2, 2, 4, 5, 3), training, data_format="NDHWC"),
            *(batch_norm(floats(2, 4, 5, 3, dtype=t), training) for t in (np.float16, ml_dtypes.bfloat16)),
            batch_norm(floats(1, 1, 1, 3), training),
            batch_norm(floats(0, 4, 5, 3), training),
            batch_norm(floats(2, 4, 5, 4), training, raises="the scale .* does not match axis 3"),
            batch_norm(floats(2, 4, 5, 3), training, dy=floats(2, 5, 4, 3), raises="must be equal"),
        )
    ),
    batch_norm(floats(2, 3, 4, 5), True, data_format="NCHW"),
    batch_norm(floats(2, 3, 4, 5, 2), True, data_format="NCDHW"),
    *(
        case(
            "LRNGrad",
            *(floats(2, 3, 2, channels, seed=seed) for seed in range(3)),
            depth_radius=radius,
            bias=2.0,
            alpha=0.3,
            beta=beta,
            tolerance=SUM,
        )
        for channels, radius, beta in ((9, 2, 0.75), (33, 5, 0.5), (3, 40, 1.0), (4, 0, 2.0))
    ),
    case("LRNGrad", floats(1, 2, 2, 3), floats(1, 2, 2, 4), floats(1, 2, 2, 3), raises="must be equal"),
]
