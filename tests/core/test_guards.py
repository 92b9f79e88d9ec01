import operator

import pytest

from graphweld.core.dim import Symbol
from graphweld.core.guards import Assumptions, Guard, UndecidableError
from tests.core.trees import World, plain, seeded, symbolic

N, K = Symbol("n"), Symbol("k", low=0)
n, k = N.dim, K.dim

QUESTIONS = [
    (Assumptions.is_equal, operator.eq),
    (Assumptions.is_less, operator.lt),
    (lambda assumptions, a, _: assumptions.static(a), lambda a, _: a),
]


@seeded(100)
def test_guards_hold_exactly_when_the_decision_would_be_the_same(rng):
    world = World.random(rng, counters=0)
    assignments = world.assignments(12)
    for ask, answer in QUESTIONS * 3:
        a, b, hints = world.tree(rng.randint(0, 3)), world.tree(rng.randint(0, 2)), rng.choice(assignments)
        assumptions = Assumptions(hints)
        decision = ask(assumptions, symbolic(a), symbolic(b))
        for values in assignments:
            same = decision == answer(plain(a, values), plain(b, values))
            assert all(guard.holds(values) for guard in assumptions.guards) == same, (a, b, hints, values)
        assert decision == answer(plain(a, hints), plain(b, hints))


def test_what_can_be_proved_costs_no_guard_and_needs_no_hint():
    assumptions = Assumptions()
    assert assumptions.is_equal(2 * n, n + n)
    assert not assumptions.is_equal(n, 0)
    assert assumptions.is_less(k, k + n)
    assert not assumptions.is_less(k, 0)
    assert assumptions.static(7) == 7
    assert not assumptions.guards


def test_a_hint_costs_no_guard():
    assumptions = Assumptions({N: 5})
    assert assumptions.hint(2 * n) == 10
    assert not assumptions.guards


def test_a_question_about_an_unknown_size_is_undecidable():
    with pytest.raises(UndecidableError):
        Assumptions({N: 5}).is_equal(k, 0)


def test_a_guard_that_divides_by_zero_does_not_hold():
    guard = Guard(n // k - 2, ">=")
    assert guard.holds({N: 6, K: 3})
    assert not guard.holds({N: 6, K: 0})
