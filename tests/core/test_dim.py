import itertools

import pytest

from graphweld.core.dim import (
    Symbol,
    bounds,
    ceildiv,
    evaluate,
    maximum,
    minimum,
    never_negative,
    substitute,
    symbols,
)
from tests.core.trees import World, plain, seeded, symbolic

n, m, k = Symbol("n").dim, Symbol("m").dim, Symbol("k", low=0).dim
TREES = 8  # for each example


def samples(rng):
    """Trees, each with its `Dim` and its true values under a dozen assignments."""
    world = World.random(rng)
    assignments = world.assignments(12)
    for _ in range(TREES):
        tree = world.tree(rng.randint(1, 4))
        yield tree, symbolic(tree), [(values, plain(tree, values)) for values in assignments]


@seeded(150)
def test_a_size_evaluates_as_integer_arithmetic_does(rng):
    for tree, dim, cases in samples(rng):
        for values, expected in cases:
            assert evaluate(dim, values) == expected, (tree, dim, values)


@seeded(300)
def test_a_linear_offset_divides_by_a_constant_exactly_in_every_iteration(rng):
    counters = [Symbol(name, 0, rng.randint(1, 5)) for name in "ijl"]
    tree = rng.choice([0, 0, rng.randint(-9, 9)])
    for counter in counters:
        tree = ("+", tree, ("*", counter, rng.choice([0, 1, 1, -1, 2, 3, 4, -4, 6, 8, 12])))
    tree = ("//", tree, rng.choice([2, 4, 6, 8, 12, 16, 24]))
    dim = symbolic(tree)
    for place in itertools.product(*(range(counter.extent) for counter in counters)):
        values = dict(zip(counters, place))
        assert evaluate(dim, values) == plain(tree, values), (tree, dim, values)


@seeded(150)
def test_bounds_hold_every_value(rng):
    for tree, dim, cases in samples(rng):
        low, high = bounds(dim)
        assert all(low <= value <= high for _, value in cases), (tree, dim, low, high)


@seeded(150)
def test_never_negative_is_never_wrongly_true(rng):
    for tree, dim, cases in samples(rng):
        # Shifted so that a value seen is exactly minus one: the closest that a false proof can come.
        seen = [value for _, value in cases]
        assert not never_negative(dim - min(seen) - 1), (tree, dim)
        assert not never_negative(max(seen) - 1 - dim), (tree, dim)


@seeded(60)
def test_substituting_for_counters_commutes_with_evaluation(rng):
    world = World.random(rng)
    counter, extent = list(world.counters.items())[-1]
    for _ in range(TREES):
        tree, replacement = world.tree(3), ("%", world.tree(2), extent)
        replaced = substitute(symbolic(tree), {counter: symbolic(replacement)})
        for values in world.assignments(8):
            expected = plain(tree, {**values, counter: plain(replacement, values)})
            assert evaluate(replaced, values) == expected, (tree, replacement, values)


@seeded(60)
def test_substituting_for_sizes_is_simultaneous(rng):
    world = World.random(rng, counters=0)
    for _ in range(TREES):
        tree = world.tree(3)
        replacements = {size: ("max", world.tree(1), size.bounds[0]) for size in rng.sample(world.sizes, 2)}
        replaced = substitute(symbolic(tree), {size: symbolic(new) for size, new in replacements.items()})
        for values in world.assignments(8):
            expected = plain(tree, values | {size: plain(new, values) for size, new in replacements.items()})
            assert evaluate(replaced, values) == expected, (tree, replacements, values)


@seeded(60)
def test_symbols_may_get_their_values_in_two_steps(rng):
    for tree, dim, cases in samples(rng):
        for values, expected in cases[:4]:
            first = dict(rng.sample(list(values.items()), 3))
            partial = substitute(dim, first)
            assert symbols(partial).isdisjoint(first)
            assert evaluate(partial, values) == expected, (tree, first, values)


def test_equal_polynomials_have_one_spelling():
    assert (n + 1) * (n - 1) == n * n - 1
    assert hash(n * m + 2) == hash(2 + m * n)
    assert n - n == 0
    assert minimum(n, m) == minimum(m, n)
    assert ceildiv(ceildiv(n, 2), 2) == ceildiv(n, 4)


def test_divisions_that_loop_nests_need_disappear():
    row, column, lane = Symbol("r", 0, m).dim, Symbol("c", 0, n).dim, Symbol("l", 0, 32).dim
    assert (row * n + column) // n == row
    assert (row * n + column) % n == column
    assert (row * 32 + lane) // 64 == row // 2
    assert (n * m + n) // (m + 1) == n
    assert minimum(column, n - 1) == column
    assert maximum(n - 1 - column, 0) == n - 1 - column


def test_a_size_that_may_be_zero_is_not_taken_as_positive():
    assert never_negative(n - 1)
    assert not never_negative(k - 1)
    assert evaluate(maximum(k, 1), {Symbol("k", low=0): 0}) == 1


@pytest.mark.parametrize("widen", [lambda dim: dim + 3, lambda dim: dim * n, lambda dim: dim + n])
def test_a_counters_extent_is_not_confused_with_the_terms_after_it(widen):
    narrow, wide = Symbol("i", 0, m), Symbol("i", 0, widen(m))
    assert widen(narrow.dim) // 4 != wide.dim // 4


def test_a_symbolic_size_has_no_truth_value_and_no_order():
    with pytest.raises(TypeError, match="no truth value"):
        bool(n)
    with pytest.raises(TypeError):
        _ = n < 2


def test_evaluation_names_what_is_missing():
    with pytest.raises(KeyError, match="m"):
        evaluate(n + m, {Symbol("n"): 0})
    with pytest.raises(ZeroDivisionError):
        _ = n // 0
