import numpy as np

from tests.ops.cases import case, ints

SHAPES = (
    ([2, 3, 4], [4]),
    ([2, 1, 4], [3, 1]),
    ([2, 1, 4], [2, 1, 4]),
    ([1, 1, 4], [5, 1, 4]),
    ([1, 4], [4]),
    ([1], []),
    ([], []),
    ([], [2, 3]),
    ([0, 3], [1, 3]),
)
TO_CHANNELS_LAST = {"src_format": "NCDHW", "dst_format": "NDHWC"}

CASES = [
    *(case("BroadcastGradientArgs", np.int32(first), np.int32(second)) for first, second in SHAPES),
    case("BroadcastGradientArgs", np.int64([5, 1]), np.int64([6])),
    case("BroadcastGradientArgs", [2, 3], [4], raises="do not broadcast"),
    case("BroadcastGradientArgs", [[2]], [2], raises="rank 1"),
    *(case("ConcatOffset", axis, [[2, 3, 5], [2, 0, 5], [2, 7, 5], [2, 1, 5]]) for axis in (1, -2)),
    case("ConcatOffset", 0, [np.int64([2]), np.int64([3])]),
    case("ConcatOffset", 0, [[2, 3], [2, 4]], raises="cannot join"),
    case("ConcatOffset", 0, [[2, 3], [2]], raises="cannot join"),
    case("ConcatOffset", 2, [[2, 3], [2, 3]], raises="the axis 2"),
    case("DataFormatDimMap", [[-4, -3, -2, -1], [0, 1, 2, 3]]),
    case("DataFormatDimMap", np.arange(-5, 5), **TO_CHANNELS_LAST),
    case("DataFormatDimMap", 1, src_format="NHWC", dst_format="NHWW", raises="the same four or five axes"),
    *(case("DataFormatVecPermute", ints(*shape)) for shape in ((4,), (4, 2), (2,), (2, 2))),
    *(case("DataFormatVecPermute", ints(count, dtype=np.int64), **TO_CHANNELS_LAST) for count in (3, 5)),
    case("DataFormatVecPermute", [3, 4], dst_format="NCWH"),
    *(case("DataFormatVecPermute", ints(*shape), raises="a value or a pair") for shape in ((3,), (4, 3))),
]
