import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.dim import Symbol
from graphweld.core.errors import InvalidArgumentError, ResourceExhaustedError
from graphweld.core.guards import Assumptions, UndecidableError
from graphweld.prim import Builder
from graphweld.prim import primitives as p
from graphweld.prim.interpreter import interpret

N, M = Symbol("n"), Symbol("m")
n, m = N.dim, M.dim


def fed(b, *shape):
    return b.param(dtypes.float32, shape)


def admitted(b, *pairs):
    """Those pairs of values for n and m that the builder's guards let through."""
    return [pair for pair in pairs if all(guard.holds(dict(zip((N, M), pair))) for guard in b.assumptions.guards)]


MISTAKES = {
    r"shapes \[2,3\] and \[2\] do not broadcast": lambda b: fed(b, 2, 3) + fed(b, 2),
    r"shapes \[n\] and \[m\] do not broadcast": lambda b: fed(b, n) + fed(b, m),
    "one dtype, and are float32 and int32": lambda b: fed(b) + b.param(dtypes.int32, []),
    r"\[2\] does not broadcast to \[1\]": lambda b: b.broadcast_to(fed(b, 2), [1]),
    r"\[1,2\] does not broadcast to \[2\]": lambda b: b.broadcast_to(fed(b, 1, 2), [2]),
    r"cannot reshape \[n\] to \[4\]": lambda b: b.reshape(fed(b, n), [4]),
    "has a negative size": lambda b: b.reshape(fed(b, 6), [-2, -3]),
    "not a permutation": lambda b: b.transpose(fed(b, 2, 2), [0, 0]),
    r"padding must not be negative, and is \(0, n-3\)": lambda b: b.pad(fed(b, 2), [(0, n - 3)]),
    r"cannot join \[2,3\] and \[2,4\] along axis 0": lambda b: b.concat([fed(b, 2, 3), fed(b, 2, 4)], 0),
    r"cannot join \[2,3\] and \[2\] along axis 1": lambda b: b.concat([fed(b, 2, 3), fed(b, 2)], 1),
    "differ in their batch sizes": lambda b: b.gather(fed(b, 2, 3), b.param(dtypes.int32, [3]), 1, 1),
    r"cannot multiply matrices of shapes \[2,3\] and \[2,3\]": lambda b: b.dot(fed(b, 2, 3), fed(b, 2, 3)),
    r"cannot multiply matrices of shapes \[3\]": lambda b: b.dot(fed(b, 3), fed(b, 3, 3)),
    "does not fit the filter": lambda b: b.conv(fed(b, 1, 5, 3), fed(b, 1, 2, 4), [1], [(0, 0)], [1]),
    "larger than the input": lambda b: b.pool(p.max_, fed(b, 1, n, 1), [4], [1], [(0, 0)]),
    "must be positive": lambda b: b.windows(fed(b, 1, 5, 1), [2], [0], [1]),
    "needs 3 axes": lambda b: b.windows(fed(b, 5, 1), [2], [1], [1]),
    "7 is too large": lambda b: b.check(b.const(7, dtypes.int32) < 5, "{} is too large", 7),
}


@pytest.mark.parametrize("complaint", MISTAKES)
def test_operands_that_do_not_fit_are_rejected(complaint):
    with pytest.raises(InvalidArgumentError, match=complaint):
        MISTAKES[complaint](Builder(Assumptions({N: 2, M: 3})))


def test_an_absurd_result_is_refused_before_it_is_allocated():
    with pytest.raises(ResourceExhaustedError):
        Builder(eager=True).iota(2**60)


def test_sizes_that_fit_by_their_spelling_cost_no_guard():
    b = Builder(Assumptions({N: 1, M: 1}))
    x = fed(b, n, 1, 4) + fed(b, m, 4)
    assert b.dot(b.reshape(x, [m * n, 4]), fed(b, 4, 2)).shape == (n * m, 2)
    assert not b.assumptions.guards


@pytest.mark.parametrize(
    ("hints", "serves"), [((3, 3), [(1, 1), (5, 5)]), ((1, 3), [(1, 5)]), ((3, 1), [(5, 1)])], ids=str
)
def test_broadcasting_two_symbols_is_guarded_by_the_way_they_met(hints, serves):
    b = Builder(Assumptions(dict(zip((N, M), hints))))
    program = b.program([fed(b, n) - fed(b, m)])
    assert admitted(b, (1, 1), (1, 5), (5, 1), (5, 5), (5, 6)) == serves
    for pair in serves:
        x, y = (np.arange(size, dtype=np.float32) ** power for power, size in enumerate(pair, 1))
        np.testing.assert_array_equal(interpret(program, [x, y], dict(zip((N, M), pair)))[0], x - y, strict=True)


def test_a_reshape_is_guarded_by_divisibility():
    b = Builder(Assumptions({N: 6, M: 1}))
    b.reshape(fed(b, n), [n // 3, 3])
    assert admitted(b, (3, 1), (7, 1), (9, 1)) == [(3, 1), (9, 1)]


def test_a_window_is_guarded_by_the_least_input_that_gives_a_size():
    b = Builder(Assumptions({N: 9, M: 1}))
    assert b.pool(p.max_, fed(b, 1, n, 1), [4], [1], [(0, 0)]).shape == (1, n - 3, 1)
    assert admitted(b, (2, 1), (3, 1), (50, 1)) == [(3, 1), (50, 1)]


def test_without_hints_unknown_sizes_are_taken_to_agree_but_never_chosen_between():
    b = Builder()
    assert b.dot(fed(b, 2, n), fed(b, m, 3)).shape == (2, 3)
    with pytest.raises(UndecidableError):
        fed(b, n) + fed(b, m)


def test_arithmetic_on_sizes_folds_without_a_guard_until_numbers_are_needed():
    b = Builder(Assumptions({N: 5, M: 2}))
    sizes = b.const([n, m], dtypes.int32)
    halves = (sizes + 1) / 2
    assert b.dims_of(halves) == [(n + 1) // 2, (m + 1) // 2]
    assert b.dims_of(b.reduce(p.mul, sizes, [0])) == [n * m]
    assert not b.assumptions.guards
    assert b.value_of(halves).tolist() == [3, 1]
    assert admitted(b, (5, 2), (6, 1), (7, 2), (5, 3)) == [(5, 2), (6, 1)]


def test_dividing_a_size_that_may_be_negative_truncates():
    b = Builder()
    program = b.program([b.const(n - 4, dtypes.int32) / 2])
    assert interpret(program, [], {N: 1}) == [-1]


def test_a_value_that_depends_on_a_feed_is_undecidable():
    b = Builder()
    with pytest.raises(UndecidableError):
        b.value_of(fed(b, 2) + 1)


def test_equal_work_is_shared_but_the_two_zeros_are_not():
    b = Builder()
    x = fed(b, 2)
    assert x + 0.0 is x + 0.0
    assert x + 0.0 is not x + -0.0


def test_a_check_that_always_holds_disappears():
    b = Builder()
    b.check(b.const(n, dtypes.int32) > 0, "empty")
    assert not b.program([]).checks
