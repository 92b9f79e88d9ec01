import itertools
import math

import numpy as np

from graphweld.backends.llvm.expression import linear_offset, reshape_index, unravel
from graphweld.backends.llvm.nest import Partition, counters_for, extent, simplify_nest, stride_of
from graphweld.core.dim import Symbol, evaluate, maximum, minimum, product
from tests.core.trees import seeded

N, M = Symbol("n"), Symbol("m")
n, m = N.dim, M.dim
FACTORS = [1, 2, 2, 2, 3, 3, 4, 5, n, n, m, n + 1, (m + 1) // 2]


def draw_factors(rng, most_elements=100):
    """Factors of a small number of elements, and the values of the sizes in them."""
    while True:
        sizes = {N: rng.randint(1, 4), M: rng.randint(1, 5)}
        factors = rng.choices(FACTORS, k=rng.randint(0, 5))
        if evaluate(product(factors), sizes) <= most_elements:
            return factors, sizes


def draw_shape(rng, factors):
    """The factors, perhaps reordered, grouped into axes."""
    factors = rng.sample(factors, len(factors)) if rng.random() < 0.5 else factors
    cuts = sorted(rng.choices(range(len(factors) + 1), k=rng.randint(0, 3)))
    return tuple(product(factors[start:stop]) for start, stop in itertools.pairwise([0, *cuts, len(factors)]))


def concrete(dims, values):
    return tuple(evaluate(dim, values) for dim in dims)


def iterations(counters, sizes):
    """The values of all symbols in each iteration of a nest, in order."""
    places = np.ndindex(*concrete(map(extent, counters), sizes))
    return [sizes | dict(zip(counters, place)) for place in places]


@seeded(60)
def test_linear_offset_and_unravel_agree_with_numpy(rng):
    factors, sizes = draw_factors(rng)
    shape = draw_shape(rng, factors)
    counters, index = counters_for(shape, "i")
    offset = linear_offset(index, shape)
    flat = Symbol("f", 0, product(shape))
    apart = unravel(flat.dim, shape)
    assert linear_offset(apart, shape) == flat.dim
    for number, values in enumerate(iterations(counters, sizes)):
        assert evaluate(offset, values) == np.ravel_multi_index(concrete(index, values), concrete(shape, sizes))
        assert concrete(apart, sizes | {flat: number}) == np.unravel_index(number, concrete(shape, sizes))


@seeded(150)
def test_reshape_index_agrees_with_numpy(rng):
    factors, sizes = draw_factors(rng)
    shape, new_shape = draw_shape(rng, factors), draw_shape(rng, factors)
    if rng.random() < 0.25:
        # The two shapes hold equally many elements only under a guard.
        new_shape = concrete(new_shape, sizes)
        shape, new_shape = rng.sample([shape, new_shape], 2)
    counters, index = counters_for(shape, "i")
    mapped = reshape_index(index, shape, new_shape)
    found = [concrete(mapped, values) for values in iterations(counters, sizes)]
    assert found == list(np.ndindex(*concrete(new_shape, sizes))), (shape, new_shape, sizes)


def draw_offset(rng, index, shape, factors):
    """Where a chain of reshapes, transposes, reversals, paddings and broadcasts reads."""
    for _ in range(rng.randint(0, 2)):
        new_shape = draw_shape(rng, factors)
        axes = list(zip(reshape_index(index, shape, new_shape), new_shape))
        index, shape = zip(*(rng.sample(axes, len(axes)) if rng.random() < 0.6 else axes))
    moved = [
        rng.choice([i] * 6 + [0, size - 1 - i, minimum(maximum(i - 1, 0), size - 1), i // 2])
        for i, size in zip(index, shape)
    ]
    return linear_offset(moved, shape)


@seeded(150)
def test_a_simplified_nest_reads_the_same_offsets_in_the_same_order(rng):
    factors, sizes = draw_factors(rng)
    shape = draw_shape(rng, factors)
    counters, index = counters_for(shape, "i")
    offsets = [draw_offset(rng, index, shape, factors) for _ in range(rng.randint(1, 3))]
    cut = rng.randint(0, len(counters))
    groups, respell = simplify_nest([counters[:cut], counters[cut:]], offsets)
    before = [concrete(offsets, values) for values in iterations(counters, sizes)]
    after = [concrete(map(respell, offsets), values) for values in iterations(groups[0] + groups[1], sizes)]
    assert after == before, (shape, offsets, sizes)
    assert len(iterations(groups[0], sizes)) == len(iterations(counters[:cut], sizes))


@seeded(60)
def test_a_stride_is_the_step_between_neighbouring_iterations(rng):
    factors, sizes = draw_factors(rng, 40)
    shape = draw_shape(rng, factors)
    counters, index = counters_for(shape, "i")
    offset = draw_offset(rng, index, shape, factors)
    for counter, values in itertools.product(counters, iterations(counters, sizes)):
        if (stride := stride_of(offset, counter)) is not None and values[counter] > 0:
            previous = values | {counter: values[counter] - 1}
            assert evaluate(offset, values) - evaluate(offset, previous) == evaluate(stride, values)


def test_contiguous_axes_merge_into_one_loop():
    shape = (n, 4, m)
    counters, index = counters_for(shape, "i")
    offset = linear_offset(index, shape)
    [(counter,)], respell = simplify_nest([counters], [offset])
    assert (extent(counter), respell(offset)) == (4 * n * m, counter.dim)


def test_a_counter_is_split_where_that_removes_a_division():
    flat = Symbol("f", 0, 12)
    transposed = linear_offset(unravel(flat.dim, (3, 4))[::-1], (4, 3))
    [counters], respell = simplify_nest([(flat,)], [transposed])
    assert [(extent(c), stride_of(respell(transposed), c)) for c in counters] == [(3, 1), (4, 3)]


@seeded(200)
def test_a_partition_visits_every_iteration_exactly_once(rng):
    shape = rng.choices([2, 3, 5, 8, 17, 40, n, m, 2 * n + 1, n - 1, (m + 1) // 2], k=rng.randint(0, 3))
    counters, _ = counters_for(shape, "i")
    # Code is compiled for one call's sizes, and serves others.
    hints, sizes = ({N: rng.randint(1, 20), M: rng.randint(1, 20)} for _ in range(2))
    granule = rng.choice([1, 1, 4, 16])
    partition = Partition.of(counters, rng.choice([1, 2, 3, 8, 32]), lambda dim: evaluate(dim, hints), granule)
    task = Symbol("task", 0, partition.tasks)
    ranges = partition.ranges(task.dim)
    visits = np.zeros(concrete(shape, sizes), int)
    total = 0
    for number in range(evaluate(partition.tasks, sizes)):
        spans = [concrete(ranges[counter], sizes | {task: number}) for counter in counters]
        assert all(0 <= start <= stop <= size for (start, stop), size in zip(spans, visits.shape)), partition
        assert not spans or spans[-1][0] % granule == 0
        visits[tuple(slice(*span) for span in spans)] += 1
        total += math.prod(stop - start for start, stop in spans)
    assert (visits == 1).all() and total == visits.size, (partition, sizes)
