"""The NumPy meaning of each primitive, against examples worked by hand."""

import math

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.prim import Builder
from graphweld.prim import primitives as p
from graphweld.prim.interpreter import interpret
from graphweld.prim.parser import parse_program
from graphweld.prim.printer import format_program

f32, i32, u8, i8, yes = np.float32, np.int32, np.uint8, np.int8, np.bool_
NAN, INF, LOWEST = np.nan, np.inf, -(2**31)
GRID = i32([[1, 2, 3], [4, 5, 6]])


def row(values, dtype=i32):
    """One image of one row, with one channel."""
    return dtype(values).reshape(1, -1, 1)


def case(op, *arrays, **params):
    return pytest.param(op, arrays[:-1], params, arrays[-1], id=op.name)


def conv(*arrays, strides=(1,), padding=((0, 0),), dilations=(1,), groups=1):
    return case(p.conv, *arrays, strides=strides, padding=padding, dilations=dilations, groups=groups)


# The operands, then the result.
CASES = [
    case(p.iota, f32([0, 1, 2]), dtype=dtypes.float32, shape=(3,)),
    case(p.neg, f32([0.0, -2]), f32([-0.0, 2])),
    case(p.abs_, i32([-3, LOWEST]), i32([3, LOWEST])),
    case(p.not_, yes([1, 0]), yes([0, 1])),
    case(p.not_, u8([5]), u8([250])),
    case(p.floor, f32([-1.5, 1.5, -0.0]), f32([-2, 1, -0.0])),
    case(p.ceil, f32([-0.5, 1.5]), f32([-0.0, 2])),
    case(p.round_, f32([0.5, 1.5, 2.5, -0.5, 2.6]), f32([0, 2, 2, -0.0, 3])),
    case(p.sqrt, f32([9, -1, -0.0]), f32([3, NAN, -0.0])),
    case(p.exp, f32([1, -INF, 100]), f32([math.e, 0, INF])),
    case(p.expm1, f32([1e-20, 1]), f32([1e-20, math.e - 1])),
    case(p.log, f32([2, 0, -1]), f32([0.69314718056, -INF, NAN])),
    case(p.log1p, f32([1e-20, 1, -1]), f32([1e-20, 0.69314718056, -INF])),
    case(p.tanh, f32([1, -INF]), f32([0.76159415596, -1])),
    case(p.logistic, f32([0, 1, -1000, 1000]), f32([0.5, 0.73105857863, 0, 1])),
    case(p.erf, f32([1, -INF]), f32([0.84270079295, -1])),
    case(p.erfc, f32([1, 5, -INF]), f32([0.15729920705, 1.5374597944e-12, 2])),
    case(p.sin, f32([1, INF]), f32([0.84147098481, NAN])),
    case(p.cos, f32([1, 0]), f32([0.54030230587, 1])),
    case(p.tan, f32([1]), f32([1.55740772465])),
    case(p.add, i8([127, 1]), i8([1, 2]), i8([-128, 3])),
    case(p.add, np.array([b"a"], object), np.array([b"b"], object), np.array([b"ab"], object)),
    case(p.sub, u8([0, 5]), u8([1, 2]), u8([255, 3])),
    case(p.mul, f32([INF, -3]), f32([0, 0]), f32([NAN, -0.0])),
    case(p.div, f32([1, -1, 0]), f32([4, 0, 0]), f32([0.25, -INF, NAN])),
    case(p.div, i32([7, -7, 7, 7, LOWEST]), i32([2, 2, -2, 0, -1]), i32([3, -3, -3, 7, LOWEST])),
    case(p.rem, i32([7, -7, 7, 7, LOWEST]), i32([2, 2, -2, 0, -1]), i32([1, -1, 1, 0, 0])),
    case(p.rem, f32([-5.5, 1, 1]), f32([2, 0, INF]), f32([-1.5, NAN, 1])),
    case(p.pow_, f32([2, -2, -2, NAN]), f32([10, 3, 0.5, 0]), f32([1024, -8, NAN, 1])),
    case(p.pow_, f32(-INF), f32(0.5), f32(INF)),
    case(p.pow_, np.complex64([1j]), np.complex64([2]), np.complex64([-1])),
    case(p.atan2, f32([1, -0.0]), f32([0, -1]), f32([math.pi / 2, -math.pi])),
    case(p.max_, f32([1, NAN, 1]), f32([2, 1, NAN]), f32([2, NAN, NAN])),
    case(p.min_, f32([1, NAN, 1]), f32([2, 1, NAN]), f32([1, NAN, NAN])),
    case(p.and_, u8([12]), u8([10]), u8([8])),
    case(p.or_, u8([12]), u8([10]), u8([14])),
    case(p.xor, yes([1, 1, 0]), yes([1, 0, 0]), yes([0, 1, 0])),
    case(p.shl, i32([1, 1, 1]), i32([3, 33, -1]), i32([8, 2, LOWEST])),
    case(p.shr, i8([-8, 8]), i8([1, 10]), i8([-4, 2])),
    case(p.shr, u8([248]), u8([1]), u8([124])),
    case(p.eq, f32([0.0, NAN]), f32([-0.0, NAN]), yes([1, 0])),
    case(p.ne, f32([0.0, NAN]), f32([-0.0, NAN]), yes([0, 1])),
    case(p.lt, f32([1, 2, NAN]), f32([2, 2, 2]), yes([1, 0, 0])),
    case(p.le, f32([3, 2, NAN]), f32([2, 2, 2]), yes([0, 1, 0])),
    case(p.select, yes([1, 0]), f32([1, NAN]), f32([NAN, 4]), f32([1, 4])),
    case(p.convert, f32([1.9, -1.9, NAN, 3e9]), i32([1, -1, LOWEST, LOWEST]), dtype=dtypes.int32),
    case(p.convert, f32([1.5 * 2**63, 3]), np.uint64([3 * 2**62, 3]), dtype=dtypes.uint64),
    case(p.convert, i32([257, -1]), u8([1, 255]), dtype=dtypes.uint8),
    case(p.convert, f32([0.5, -0.0, NAN]), yes([1, 0, 1]), dtype=dtypes.bool_),
    case(p.convert, np.complex64([1 + 2j]), f32([1]), dtype=dtypes.float32),
    case(p.bitcast, f32([1, -0.0]), i32([0x3F800000, LOWEST]), dtype=dtypes.int32),
    case(p.broadcast, i32([[1], [2]]), i32([[1, 1], [2, 2]]), shape=(2, 2)),
    case(p.reshape, GRID, i32([[1, 2], [3, 4], [5, 6]]), shape=(3, 2)),
    case(p.transpose, GRID[None], i32([[[1, 4]], [[2, 5]], [[3, 6]]]), perm=(2, 0, 1)),
    case(p.slice_, GRID, i32([[6, 4]]), starts=(1, 2), sizes=(1, 2), steps=(1, -2)),
    case(p.pad, i32([[1, 2]]), i32(9), i32([[9, 9, 9], [1, 2, 9]]), padding=((1, 0), (0, 1))),
    case(p.concat, GRID, i32([[7], [8]]), i32([[1, 2, 3, 7], [4, 5, 6, 8]]), axis=1),
    case(p.gather, GRID, i32([1, -1, 7]), i32([[2, 1, 3], [5, 4, 6]]), axis=1, batch_dims=0),
    case(p.gather, GRID, i32(1), i32([4, 5, 6]), axis=0, batch_dims=0),
    case(p.gather, GRID, i32([[2, 0], [1, 1]]), i32([[3, 1], [5, 5]]), axis=1, batch_dims=1),
    case(p.windows, row(range(6)), i32([[[[0], [2]], [[3], [5]]]]), sizes=(2,), strides=(3,), dilations=(2,)),
    case(p.reduce, GRID, i32([5, 7, 9]), combine=p.add, axes=(0,)),
    case(p.reduce, GRID, i32(720), combine=p.mul, axes=(0, 1)),
    case(p.reduce, i8([100, 100]), i8(-56), combine=p.add, axes=(0,)),
    case(p.reduce, f32([2**24, 1, 1]), f32(2**24 + 2), combine=p.add, axes=(0,)),
    case(p.reduce, f32([[-3, -2], [NAN, 1]]), f32([-2, NAN]), combine=p.max_, axes=(1,)),
    case(p.reduce, u8([[]]), u8([255]), combine=p.min_, axes=(1,)),
    case(p.reduce, yes([[1, 0], [1, 1]]), yes([0, 1]), combine=p.and_, axes=(1,)),
    case(p.reduce, yes([[1, 0], [0, 0]]), yes([1, 0]), combine=p.or_, axes=(1,)),
    case(p.reduce, u8([14, 7]), u8(6), combine=p.and_, axes=(0,)),
    case(p.reduce, i8([-2, -3]), i8(-4), combine=p.and_, axes=(0,)),
    case(p.scan, GRID, i32([[1, 3, 6], [4, 9, 15]]), combine=p.add, axis=1),
    case(p.dot, GRID, GRID.T, i32([[14, 32], [32, 77]])),
    case(p.dot, f32([[[1, 2]], [[3, 4]]]), f32([[[1], [10]], [[100], [1000]]]), f32([[[21]], [[4300]]])),
    conv(row([1, 2, 3, 4]), i32([[[10]], [[1]]]), row([1, 23, 40]), strides=(2,), padding=((1, 1),)),
    conv(row([1, 2, 3, 4]), i32([[[10]], [[1]]]), row([13, 24]), dilations=(2,)),
    conv(f32([[[1, 2]]]), f32([[[1, 10, 100, 1000]]]), f32([[[1, 10, 200, 2000]]]), groups=2),
    conv(f32([[[1, 2, 3, 4]]]), f32([[[1, 100], [10, 1000]]]), f32([[[21, 4300]]]), groups=2),
    case(p.scatter, i32([1, 2, 3]), i32([2, -1, 2, 3]), i32([10, 20, 30, 40]), i32([1, 2, 30])),
    case(p.scatter, GRID, i32([1, 1]), GRID, i32([[1, 2, 3], [9, 12, 15]]), combine=p.add),
    case(p.pool, row([-1, -2, -3]), row([-1, -2]), combine=p.max_, sizes=(2,), strides=(2,), padding=((1, 0),)),
    case(p.pool, row([1, 2, 3]), row([3, 5, 3]), combine=p.add, sizes=(2,), strides=(1,), padding=((0, 1),)),
]


@pytest.mark.parametrize(("op", "operands", "params", "expected"), CASES)
def test_a_primitive_means_what_the_example_says(op, operands, params, expected):
    arrays = [np.asarray(operand) for operand in operands]
    b = Builder()
    result = b.emit(op, *(b.param(dtypes.from_numpy(array.dtype), array.shape) for array in arrays), **params)
    assert result.type == (dtypes.from_numpy(expected.dtype), expected.shape)
    (found,) = interpret(parse_program(format_program(b.program([result]))), arrays)
    assert found.dtype == expected.dtype
    assert str(found.tolist()) == str(expected.tolist())  # as text, NaNs are equal and the two zeros are not


def test_a_check_reports_the_first_false_element():
    b = Builder()
    x = b.param(dtypes.int32, [2, 3])
    b.check(x < 5, "{} is not below {} in {name} {}", x, 5)
    assert interpret(b.program([]), [GRID - 2]) == []
    with pytest.raises(InvalidArgumentError, match=r"^5 is not below 5 in \{name\} \{\}$"):
        interpret(b.program([]), [GRID])


def test_every_primitive_has_an_example():
    computing = {op for op in p.BY_NAME.values() if op.category not in ("effect", "control")} - {p.param, p.const}
    assert {example.values[0] for example in CASES} == computing
