"""The pure scatters. `test_updates.py` has those that write to variables."""

import numpy as np

from tests.ops.cases import SUM, ULP, bools, case, floats, ints, strings

COMBINERS = ("Update", "Add", "Sub", "Min", "Max")
ROWS = [[4], [0], [4], [2]]
POINTS = np.int64([[[1, 2], [0, 0]], [[1, 2], [2, 3]]])
SEGMENTS = ("UnsortedSegmentSum", "UnsortedSegmentProd", "UnsortedSegmentMin", "UnsortedSegmentMax")
WITH_NANS = np.where(bools(7, 16) & bools(7, 16, seed=1), np.float32(np.nan), floats(7, 16, seed=2))


def no_indices(*shape):
    return np.zeros(shape, np.int32)


CASES = [
    *(
        each
        for op in (f"TensorScatter{combine}" for combine in COMBINERS)
        for each in (
            case(op, floats(5, 9), ROWS, floats(4, 9)),
            case(op, ints(3, 4), POINTS, ints(2, 2)),
            case(op, floats(3, 4, 2, dtype=np.float64), POINTS, floats(2, 2, 2, dtype=np.float64)),
            case(op, floats(5), [*ROWS[:3], [5]], floats(4), raises=r"index \[5\] is outside the sizes \[5\]"),
        )
    ),
    *(case(op, [np.nan, 1, 2.0], [[0], [1]], [1, np.nan]) for op in ("TensorScatterMin", "TensorScatterMax")),
    *(case(op, WITH_NANS, [0, 1, 0, 1, 0, 2, 0], 4) for op in SEGMENTS[2:]),
    case("TensorScatterSub", ints(5, dtype=np.uint8), ROWS, ints(4, dtype=np.uint8)),
    case("TensorScatterAdd", floats(5, dtype=np.float16), ROWS, floats(4, dtype=np.float16)),
    case("TensorScatterUpdate", bools(5, 2), ROWS, bools(4, 2)),
    case("TensorScatterUpdate", strings(5), ROWS, strings(4)),
    case("TensorScatterUpdate", floats(5, 2), no_indices(0, 1), floats(0, 2)),
    case("TensorScatterUpdate", floats(3, 4), [[0, 4], [1, 1], [-1, 0]], floats(3), bad_indices_policy="IGNORE"),
    case("TensorScatterUpdate", floats(3, 4), [[0, 4]], floats(1), raises=r"index \[0,4\] is outside"),
    case("TensorScatterUpdate", floats(3, 4), [[-1]], floats(1, 4), raises=r"index \[-1\] is outside"),
    case("TensorScatterUpdate", floats(3, 4), [[1]], floats(1, 1), raises="the updates need the shape"),
    case("TensorScatterUpdate", floats(3), [[1, 1]], floats(1), raises="cannot index"),
    case("TensorScatterUpdate", floats(3), no_indices(1, 0), floats(1, 3), raises="cannot index"),
    case("TensorScatterUpdate", floats(3), [1], floats(1), raises="two axes or more"),
    case("TensorScatterUpdate", floats(0), [[0]], floats(1), raises="is empty"),
    case("ScatterNd", ROWS, floats(4, 3), [5, 3]),
    case("ScatterNd", POINTS, ints(2, 2), np.int64([3, 4])),
    case("ScatterNd", ROWS, bools(4), [6]),
    case("ScatterNd", no_indices(0, 1), floats(0, 3), [2, 3]),
    case("ScatterNd", ROWS, floats(4), [3], bad_indices_policy="IGNORE"),
    case("ScatterNd", ROWS, floats(4), [3], raises=r"index \[4\] is outside"),
    case("ScatterNd", ROWS, floats(4), [-5], raises="negative"),
    case("TensorStridedSliceUpdate", floats(5, 9), [1, 8], [4, 0], [2, -3], floats(2, 3)),
    case(
        "TensorStridedSliceUpdate",
        ints(3, 4, 5),
        [0, -1],
        [0, 0],
        [1, 1],
        ints(3, 4),
        ellipsis_mask=1,
        shrink_axis_mask=2,
    ),
    case(
        "TensorStridedSliceUpdate", floats(5, 2), [0, 2], [0, 0], [1, 1], floats(1, 3, 2), new_axis_mask=1, end_mask=2
    ),
    case("TensorStridedSliceUpdate", floats(5, 4), [0], [3], [1], floats(4), begin_mask=1),
    case("TensorStridedSliceUpdate", floats(5, 4), [1], [3], [1], floats()),
    case("TensorStridedSliceUpdate", floats(5, 4), [1], [3], [1], floats(1, 2, 1)),
    case("TensorStridedSliceUpdate", strings(4), [1], [3], [1], strings(2)),
    case("TensorStridedSliceUpdate", floats(5), [3], [1], [1], floats(0)),
    case("TensorStridedSliceUpdate", floats(5, 4), [1], [3], [1], floats(3, 4), raises="the slice of the tensor"),
    *(
        each
        for op in SEGMENTS
        for each in (
            case(op, floats(6, 9), [3, 0, 3, -1, 3, 1], 5, tolerance=ULP),
            case(op, ints(2, 3, 2), np.int64([[0, 2, 2], [-7, 0, 2]]), np.int64(4)),
            case(op, floats(3, dtype=np.float16), [0, 2, 2], 3, tolerance=ULP),
            case(op, floats(3), 1, 2),
            case(op, floats(0, 2), no_indices(0), 2),
            case(op, floats(3), [0, 2, 1], 2, raises=r"segment 2 is not in \[0, 2\)"),
        )
    ),
    case("UnsortedSegmentSum", floats(200, 33), ints(200, low=0, high=7), 7, tolerance=SUM),
    case("UnsortedSegmentSum", floats(2), [-1, -1], 0),
    case("UnsortedSegmentSum", floats(3, 2), [0, 1], 2, raises="must start with"),
    case("UnsortedSegmentSum", floats(2), [0, 1], -1, raises="must not be negative"),
    *(
        each
        for op in ("DynamicStitch", "ParallelDynamicStitch")
        for each in (
            case(op, [3, [0, 4], [[2], [1]]], [floats(9), floats(2, 9), floats(2, 1, 9)]),
            case(op, [[1], [2, 0]], [strings(1), strings(2)]),
            case(op, [no_indices(0)], [floats(0, 2)]),
            case(op, [[0], [1]], [floats(1, 2), floats(1, 3)], raises="do not make rows"),
        )
    ),
    case("DynamicStitch", [[0, 1, 2, 3], [3, 1, 1]], [ints(4), ints(3)]),
    case("DynamicStitch", [np.arange(99, -1, -1, np.int32), [7]], [floats(100), floats(1)]),
    case("DynamicStitch", [[1, -1]], [floats(2)], raises="negative"),
]
