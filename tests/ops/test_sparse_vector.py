from hypothesis import given, settings
from hypothesis import strategies as st

from graphweld.ops.sparse_vector import SparseVector

PLACES = st.one_of(st.integers(0, 70), st.sampled_from([31, 32, 1023, 1024, 1025]))
STEPS = st.lists(st.tuples(st.sampled_from(["set", "resize", "merge", "map"]), PLACES, st.integers(0, 99)), max_size=12)


def padded(items, size):
    return items + [None] * (size - len(items))


@settings(derandomize=True, deadline=None)
@given(PLACES, STEPS)
def test_every_version_behaves_as_its_own_list(size, steps):
    versions = [(SparseVector.of(list(range(size))), list(range(size))), (SparseVector(size), [None] * size)]
    for action, place, number in steps:
        vector, items = versions[number % len(versions)]
        if action == "set":
            items = padded(items, place + 1)
            items[place] = number
            versions.append((vector.with_item(place, number), items))
        elif action == "resize":
            versions.append((vector.resized(place), padded(items, place)[:place]))
        elif action == "map":
            versions.append((vector.mapped(lambda x: -x), [x and -x for x in items]))
        else:
            other, theirs = versions[-1]
            pairs = zip(padded(items, len(theirs)), padded(theirs, len(items)))
            merged = [y if x is None else x if y is None else x - y for x, y in pairs]
            versions.append((vector.merged(other, lambda x, y: x - y), merged))
    for vector, items in versions:
        assert [vector.get(index) for index in range(vector.size)] == items
        assert list(vector.present()) == [(index, x) for index, x in enumerate(items) if x is not None]
