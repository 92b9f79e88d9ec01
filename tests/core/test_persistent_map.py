"""The persistent map against `dict`, and against the worked examples of Go's `abt` package."""

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from graphweld.core.persistent_map import PersistentMap

KEYS = st.integers(-40, 40)
EDITS = st.lists(st.tuples(KEYS, st.none() | st.integers(0, 5)), max_size=80)
COMBINERS = {
    "ours": lambda ours, theirs: ours,
    "theirs": lambda ours, theirs: theirs,
    "nothing": lambda ours, theirs: None,
    "lopsided": lambda ours, theirs: 10 * ours + theirs,
    "if equal": lambda ours, theirs: ours if ours == theirs else None,
    "if different": lambda ours, theirs: ours if ours != theirs else None,
}
SAFE_TO_SKIP = {
    "union": {"ours", "theirs", "if equal"},
    "intersection": {"ours", "theirs", "if equal"},
    "difference": {"nothing", "if different"},
}


def edited(tree, model, edits):
    for key, value in edits:
        tree = tree.delete(key) if value is None else tree.set(key, value)
        model = {k: v for k, v in {**model, key: value}.items() if v is not None}
    return tree, model


def balanced_height(node):
    if node is None:
        return 0
    left, right = balanced_height(node.left), balanced_height(node.right)
    assert abs(left - right) <= 1
    return 1 + max(left, right)


def assert_same(tree, model):
    assert list(tree.entries()) == list(tree.items()) == sorted(model.items())
    assert len(tree) == len(model)
    assert tree == PersistentMap(model)
    assert tree == model
    balanced_height(tree._root)


@seed(22)
@settings(max_examples=100, deadline=None, database=None)
@given(EDITS, EDITS, KEYS)
def test_edits_and_queries_match_dict_and_leave_old_versions_alone(first, second, key):
    old, old_model = edited(PersistentMap(), {}, first)
    tree, model = edited(old, old_model, second)
    assert_same(old, old_model)
    assert_same(tree, model)
    assert (tree == old) == (model == old_model)
    assert (tree.get(key), key in tree) == (model.get(key), key in model)
    items = model.items()
    assert (tree.min(), tree.max()) == (min(items, default=None), max(items, default=None))
    assert tree.below(key) == max((e for e in items if e[0] < key), default=None)
    assert tree.above(key) == min((e for e in items if e[0] > key), default=None)
    assert tree.below(key, inclusive=True) == max((e for e in items if e[0] <= key), default=None)
    assert tree.above(key, inclusive=True) == min((e for e in items if e[0] >= key), default=None)


@seed(22)
@settings(max_examples=100, deadline=None, database=None)
@given(EDITS, EDITS, EDITS)
def test_set_operations_match_dict(common, our_edits, their_edits):
    base = edited(PersistentMap(), {}, common)
    (ours, a), (theirs, b) = edited(*base, our_edits), edited(*base, their_edits)
    for name, combine in COMBINERS.items():
        both = {key: combine(a[key], b[key]) for key in a.keys() & b.keys()}
        wanted = {"union": a | b | both, "intersection": both, "difference": a | both}
        for operation, model in wanted.items():
            for skip in {False, name in SAFE_TO_SKIP[operation]}:
                found = getattr(ours, operation)(theirs, combine, skip_shared=skip)
                assert_same(found, {k: v for k, v in model.items() if v is not None})
    assert_same(ours.union(theirs), b | a if len(a) >= len(b) else a | b)
    smaller = a if len(a) <= len(b) else b
    assert_same(ours.intersection(theirs), {key: smaller[key] for key in a.keys() & b.keys()})
    assert_same(ours.difference(theirs), {key: a[key] for key in a.keys() - b.keys()})


def test_worked_examples():
    a = PersistentMap({key: key for key in (1, 2, 3, 4)})
    b = PersistentMap({key: key for key in (3, 4, 5, 6, 7)})
    assert list(a.intersection(b)) == [3, 4]
    assert list(a.union(b)) == [1, 2, 3, 4, 5, 6, 7]
    assert list(a.union(b, COMBINERS["nothing"])) == [1, 2, 5, 6, 7]
    assert list(a.difference(b, COMBINERS["nothing"])) == [1, 2]
    assert list(b.difference(a)) == [5, 6, 7]
    shifted = PersistentMap({key: key + 1 for key in a})
    assert a.difference(shifted, min) == shifted.difference(a, min) == a


def test_shared_subtrees_are_skipped_only_on_request():
    base = PersistentMap((key, 1) for key in range(0, 4000, 2))
    ours, theirs = base.set(501, 2).set(10, 3), base.delete(3000).set(4001, 2)
    calls = []

    def larger(x, y):
        calls.append((x, y))
        return max(x, y)

    skipping = ours.union(theirs, larger, skip_shared=True)
    assert len(calls) < 100
    calls.clear()
    assert ours.union(theirs, larger) == skipping
    assert len(calls) == 1999


def test_none_means_absent():
    with pytest.raises(ValueError, match="absent"):
        PersistentMap().set(1, None)
    with pytest.raises(KeyError):
        PersistentMap({1: 0})[2]
