import numpy as np

from tests.ops.cases import SUM, case, floats, ints
from tests.ops.cases.slicing import INDICES, X, indexed


def gradient(index, dy=None, **options):
    forward = indexed(X, index)
    dy = X[index] if dy is None else dy
    return case("StridedSliceGrad", X.shape, *forward.inputs[1:], dy, **forward.attrs, **options)


CASES = [
    *map(gradient, INDICES),
    gradient(np.s_[1:3, ::-2], ints(2, 3, 9, dtype=np.int64)),
    gradient(np.s_[1:3], floats(2, 5, 8), raises="the slice's shape"),
    gradient(np.s_[4], floats(5, 9), raises="outside axis 0"),
    case("MirrorPadGrad", floats(6, 20), [[2, 1], [8, 3]], mode="REFLECT", tolerance=SUM),
    case("MirrorPadGrad", floats(6, 19), np.int64([[3, 0], [1, 9]]), mode="SYMMETRIC", tolerance=SUM),
    case("MirrorPadGrad", ints(1, 6, 6, 8), [[0, 0], [1, 1], [1, 1], [0, 0]], mode="REFLECT"),
    case("MirrorPadGrad", floats(6), [[3, 0]], mode="REFLECT", raises="cannot mirror"),
    case("MirrorPadGrad", floats(6), [[-1, 0]], mode="SYMMETRIC", raises="cannot mirror"),
]
