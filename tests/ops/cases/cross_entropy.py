import ml_dtypes
import numpy as np

from tests.ops.cases import SUM, case, floats, ints

EXTREMES = np.float32([[1e4, -1e4, 0], [-np.inf, 0, 1], [np.inf, 0, 1], [np.nan, 0, 1], [-90, 0, 90]])


def dense(logits, labels, **options):
    return case("SoftmaxCrossEntropyWithLogits", logits, labels, tolerance=SUM, **options)


def sparse(logits, labels, **options):
    return case("SparseSoftmaxCrossEntropyWithLogits", logits, labels, tolerance=SUM, **options)


CASES = [
    *(
        each
        for t in (np.float16, ml_dtypes.bfloat16, np.float32, np.float64)
        for each in (
            dense(floats(4, 9, dtype=t), floats(4, 9, dtype=t, low=0, high=0.3, seed=1)),
            sparse(floats(4, 9, dtype=t), ints(4, low=0, high=9)),
        )
    ),
    dense(floats(4, 33), floats(1, 33, low=0)),
    dense(floats(5), floats(3, 5, low=0)),
    dense(EXTREMES, np.float32([[0, 1, 0]] * 5)),
    dense(floats(0, 3), floats(0, 3)),
    dense(floats(2, 3), floats(2, 4), raises="do not broadcast"),
    dense(floats(3), floats(3), raises="rank 2"),
    sparse(floats(5, 1001), ints(5, dtype=np.int64, low=0, high=1001)),
    *(sparse(EXTREMES, [label] * 5) for label in (0, 1)),
    sparse(floats(0, 3), ints(0)),
    *(sparse(floats(2, 3), [0, label], raises=rf"the label {label} is not in \[0, 3\)") for label in (-1, 3)),
    sparse(floats(2, 3), np.int64([0, 2**32]), raises="the label 4294967296"),
    sparse(floats(2, 3), [0, 1, 2], raises="one label a row"),
    sparse(floats(0, 0), ints(0), raises="no classes"),
    sparse(floats(3), [0], raises="rank 2"),
]
