import numpy as np

from tests.ops.cases import BITS, bools, case, floats, ints, limits, specials, strings
from tests.reference import tf

TIED = ints(3, 33, low=0, high=4)

CASES = [
    *(case("TopKV2", x, k) for x in (TIED, TIED.astype(np.float32), floats(2, 2, 33)) for k in (0, 1, 5, 33)),
    *(case("TopKV2", limits(dtype), 9) for dtype in (np.int8, np.int64, np.uint8)),
    case("TopKV2", specials()[1:], 8, tolerance=BITS),
    case("TopKV2", floats(0, 4), 2),
    case("TopKV2", floats(2, 4, dtype=np.float16), np.int64(2), index_type=tf.int64),
    case("TopKV2", floats(2, 4), 2, sorted=False, differs="TensorFlow leaves the results in the order of its heap"),
    case("TopKV2", floats(2, 4), 5, raises="top 5"),
    case("TopKV2", floats(2, 4), -1, raises="must not be negative"),
    case("TopKV2", floats(2, 4), [1], raises="must be a scalar"),
    case("TopKV2", floats(), 1, raises="at least one axis"),
    *(case("Unique", x) for x in (TIED[0], ints(0), bools(9), strings(4)[TIED[1]])),
    case("Unique", np.tile(specials()[::-1], 3), tolerance=BITS),
    case("Unique", ints(33, dtype=np.int64), out_idx=tf.int64),
    case("Unique", TIED, raises="must be a vector"),
    case("ListDiff", ints(33), ints(9, seed=1)),
    case("ListDiff", specials(), np.float32([np.nan, 0, 1]), out_idx=tf.int64, tolerance=BITS),
    case("ListDiff", strings(4), strings(2)),
    *(case("ListDiff", ints(first), ints(second)) for first, second in ((0, 3), (3, 0), (3, 3))),
    case("ListDiff", ints(2, 2), ints(2), raises="two vectors"),
]
