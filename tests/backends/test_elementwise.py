import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.prim import primitives as p
from graphweld.prim.interpreter import interpret
from tests.backends.programs import Compiled, check

pytestmark = pytest.mark.usefixtures("instruction_set")
TINY = np.finfo(np.float32).tiny


def float32_sweep():
    """One in every few thousand floats that are not subnormal, a dense run of usual ones, and the special values."""
    spread = np.arange(0, 2**32, 4099).astype(np.uint32).view(np.float32)
    special = np.array([0, -0.0, np.inf, -np.inf, np.nan, 1, -1, TINY, -TINY, 88.72, 88.73, -87.33], np.float32)
    return np.concatenate([spread[~(np.abs(spread) < TINY)], np.linspace(-11, 11, 100_001, dtype=np.float32), special])


@pytest.mark.parametrize("op", [p.exp, p.expm1, p.log, p.log1p, p.tanh, p.logistic, p.erf, p.erfc], ids=repr)
def test_inline_functions_are_within_four_ulp(op):
    x = float32_sweep()
    (got,) = Compiled(lambda b, x: b.elementwise(op, x), x).run()
    with np.errstate(all="ignore"):
        want = op.evaluate(x.astype(np.float64))
        rounded = want.astype(np.float32)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    normal = finite & (np.abs(want) >= 2 * TINY)
    assert np.max(np.abs(got[normal] - want[normal]) / np.spacing(np.abs(rounded[normal]) / 2) / 2) <= 4
    assert np.all(np.abs(got[finite & ~normal]) <= 2.01 * TINY)


@pytest.mark.parametrize("dtype", [dtypes.float16, dtypes.bfloat16], ids=repr)
def test_16_bit_conversions_are_exact(dtype):
    narrow = np.arange(2**16).astype(np.uint16).view(dtype.numpy)
    with np.errstate(all="ignore"):
        exact = narrow.astype(np.float32)
        wide = np.concatenate([float32_sweep(), exact[:-1] / 2 + exact[1:] / 2])  # with every tie
        wide = wide[~(np.abs(wide) < TINY) | (wide == 0)]
        rounded = wide.astype(dtype.numpy).astype(np.float32)
    up, down = Compiled(lambda b, x, y: [b.convert(x, dtypes.float32), b.convert(y, dtype)], narrow, wide).run()
    np.testing.assert_array_equal(up, exact)
    np.testing.assert_array_equal(down.astype(np.float32), rounded)


def test_16_bit_arithmetic_rounds_after_each_step():
    x = np.array([2048, 60000, 1, -3], np.float16)
    (got,) = Compiled(lambda b, x: b.select(x > 0, (x + 1 + x) - x, x), x).run()
    np.testing.assert_array_equal(got, np.array([2048, np.inf, 2, -3], np.float16))


def test_16_bit_sums_accumulate_in_float32():
    (got,) = Compiled(lambda b, x: b.reduce(p.add, x, [0]), np.ones(5000, np.float16)).run()
    assert got == 5000


@pytest.mark.parametrize("dtype", sorted(dtypes.INTEGERS, key=repr), ids=repr)
def test_integer_limits(dtype):
    values = np.array([dtype.lowest, dtype.highest, 0, 1, 3, 70], dtype.numpy)
    values = np.concatenate([values, ~values])
    ops = (p.add, p.mul, p.div, p.rem, p.max_, p.shl, p.shr, p.lt, p.le)
    check(lambda b, x, y: [b.abs(x), *(b.elementwise(op, x, y) for op in ops)], values[:, None], values)


def test_floats_beyond_an_integer_type():
    x = np.array([np.nan, np.inf, -np.inf, -1.9, 255.5, 300, 2**31, -(2**31), 2**32, 2**63, 2**64, 1e30], np.float32)
    check(lambda b, x: [b.convert(x, dtype) for dtype in dtypes.INTEGERS | {dtypes.bool_}], x)


def test_subnormals_are_flushed_on_every_thread_and_the_callers_mode_is_kept():
    x = np.full(1 << 20, 1e-30, np.float32)
    compiled = Compiled(lambda b, x: x * 1e-10, x)
    for _ in range(20):
        assert not compiled.run()[0].any()
    assert interpret(compiled.program, [x])[0].all()
