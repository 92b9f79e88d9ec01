import numpy as np

from tests.ops.cases import VECTOR_SIZES, bools, case, floats, ints, strings
from tests.ops.cases.shape import HOST_ONLY, NOTHING

X = floats(4, 5, 9)


def indices(*shape, below=4, dtype=np.int32):
    return ints(*shape, low=0, high=below, dtype=dtype)


CASES = [
    *(case("Gather", X, chosen) for chosen in (2, indices(2, 3), indices(7, dtype=np.int64), NOTHING)),
    case("Gather", X, [0, 4], raises=r"index 4 is not in \[0, 4\)"),
    case("Gather", floats(), 0, raises="cannot gather"),
    *(case("GatherV2", X, indices(2, 3), axis) for axis in (0, 1, -1)),
    *(case("GatherV2", floats(4, size), indices(size), 0) for size in VECTOR_SIZES),
    *(case("GatherV2", x, [2, 0], 1) for x in (*HOST_ONLY, bools(2, 3))),
    case("GatherV2", strings(3), 1, 0),
    case("GatherV2", ints(300, dtype=np.int8), np.int16([299, 0]), np.int64(0)),
    case("GatherV2", X, indices(4, 3), 1, batch_dims=1),
    case("GatherV2", X, indices(4, 3), 2, batch_dims=1),
    case("GatherV2", X, indices(4), 1, batch_dims=1),
    case("GatherV2", X, indices(4, 5, 2), -1, batch_dims=-1),
    case("GatherV2", floats(0, 3), NOTHING, 0),
    case("GatherV2", floats(3, 0), [7], 0),
    case("GatherV2", floats(0, 3), [0], 0, raises="index 0 is not in"),
    case("GatherV2", X, [1, -1], 1, raises=r"index -1 is not in \[0, 5\)"),
    case("GatherV2", X, np.int64([2**32]), 0, raises="index 4294967296"),
    case("GatherV2", X, [[0], [1], [5], [2]], 1, batch_dims=1, raises="index 5"),
    case("GatherV2", X, indices(3, 2), 1, batch_dims=1, raises="batch sizes"),
    case("GatherV2", X, indices(4, 5, 2), 1, batch_dims=2, raises="cannot gather"),
    case("GatherV2", X, [0], 3, raises="axis 3"),
    *(case("GatherNd", X, indices(*shape)) for shape in ((3,), (9, 3), (2, 3, 2), (7, 1), (2, 0), (0, 2))),
    *(case("GatherNd", x, np.int64([[1, 2], [0, 0]])) for x in HOST_ONLY),
    case("GatherNd", X, [[0, 0], [1, 5]], raises=r"index \[1,5\] is outside the sizes \[4,5\]"),
    case("GatherNd", X, [[1, -1]], raises=r"index \[1,-1\]"),
    case("GatherNd", X, [[0, 1], [1, 5], [-1, 0]], bad_indices_policy="IGNORE"),
    case("GatherNd", X, indices(4), raises="cannot index"),
    case("GatherNd", floats(2, 0), [[0]], raises="empty"),
    case("ReverseSequence", X, np.int64([0, 5, 2, 3]), seq_dim=1),
    case("ReverseSequence", X, ints(9, low=0, high=5), seq_dim=0, batch_dim=2),
    case("ReverseSequence", X, ints(5, low=0, high=10), seq_dim=2, batch_dim=1),
    case("ReverseSequence", strings(2, 3), [3, 2], seq_dim=1),
    case("ReverseSequence", floats(2, 0), [0, 0], seq_dim=1),
    *(case("ReverseSequence", X, [0, n, 2, 3], seq_dim=1, raises=f"the length {n} is not in") for n in (-1, 6)),
    case("ReverseSequence", X, [1, 2], seq_dim=1, raises="does not match the lengths"),
    case("ReverseSequence", X, [1, 2, 3, 4], seq_dim=0, raises="different axes"),
]
