"""Seeded random programs, compiled and interpreted, to catch faults in fusion, indexing, ordering and the arena.

GRAPHWELD_RANDOM_PROGRAMS sets how many. Values are small whole numbers, so that every comparison is exact.
"""

import math
import os
import random

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.dim import product
from graphweld.prim import primitives as p
from tests.backends.programs import Compiled, Weight

SYMBOLIC = 11
SIZES = (1, 2, 3, 4, 6, 8, 9, SYMBOLIC, 16, 33)


class Generator:
    def __init__(self, b, seed):
        self.b, self.random = b, random.Random(seed)

    def grow(self, values, count, depth=0):
        values = list(values)
        steps = [getattr(self, name) for name in dir(self) if name.startswith("make_")]
        for _ in range(count):
            x = self.random.choice(values[-3:] if self.random.random() < 0.7 else values)
            if depth < 2 and self.random.random() < 0.08:
                values += self.control(x, values, depth)
            elif (made := self.random.choice(steps)(x, values)) is not None and self.hint(made.size) < 400_000:
                values.append(made)
        return values

    def hint(self, dim):
        return self.b.assumptions.hint(dim)

    def bounded(self, x):
        return self.b.min(self.b.max(x, -9), 9) if self.random.random() < 0.5 else x - self.b.floor(x / 8) * 8

    def like(self, x, values):
        """Something to combine with `x`."""
        fitting = [
            y for y in values if y.rank <= x.rank and all(a in (1, c) for a, c in zip(y.shape[::-1], x.shape[::-1]))
        ]
        return self.random.choice(fitting or [x])

    def weights(self, *shape):
        return self.b.const(whole_numbers(self.random.randrange(99), shape, 2))

    def indices(self, shape, limit):
        counted = self.b.reshape(self.b.iota(product(shape)), shape)
        return self.b.rem(counted * 7 + 3, self.b.const(limit, dtypes.int32))

    def control(self, x, values, depth):
        b = self.b
        carried = [x, *self.random.sample(values, min(2, len(values)))]
        seed = self.random.random()

        def body(current, salt):
            inner = Generator(b, (seed, salt).__repr__())
            made = inner.grow([*values, *current], 5, depth + 1)
            return [inner.random.choice([y for y in made if y.shape == z.shape][-4:]) for z in current]

        if self.random.random() < 0.5:
            return b.if_(b.reduce(p.add, x, range(x.rank)) > 0, lambda: body(carried, 0), lambda: body(carried, 1))
        rounds, start = self.random.randrange(4), b.const(0, dtypes.int32)
        return b.while_(lambda v: v[0] < rounds, lambda v: [v[0] + 1, *body(v[1:], 0)], [start, *carried])[1:]

    def make_arithmetic(self, x, values):
        return self.bounded(self.b.elementwise(self.random.choice([p.add, p.sub, p.mul]), x, self.like(x, values)))

    def make_choice(self, x, values):
        return self.b.select(x > self.like(x, values), self.like(x, values), -x)

    def make_transpose(self, x, values):
        return self.b.transpose(x, self.random.sample(range(x.rank), x.rank))

    def make_reshape(self, x, values):
        factors = []
        for size in x.shape:
            small = next((d for d in (4, 3, 2) if isinstance(size, int) and size and size % d == 0), None)
            factors += [size // small, small] if small else [size]
        if self.random.random() < 0.3:
            self.random.shuffle(factors)
        cuts = sorted(self.random.choices(range(len(factors) + 1), k=self.random.randrange(4)))
        return self.b.reshape(x, [product(factors[i:j]) for i, j in zip([0, *cuts], [*cuts, len(factors)])])

    def make_broadcast(self, x, values):
        return self.b.broadcast_to(x, [2, *(5 if size == 1 else size for size in x.shape)][x.rank > 3 :])

    def make_slice(self, x, values):
        if not x.rank:
            return None
        axis, step = self.random.randrange(x.rank), self.random.choice([1, 1, 2, 3, -1, -2])
        size = x.shape[axis]
        skip = self.random.randrange(2) if isinstance(size, int) and size > 1 else 0
        return self.b.slice_axis(
            x, axis, skip if step > 0 else size - 1 - skip, (size - skip - 1) // abs(step) + 1, step
        )

    def make_pad(self, x, values):
        return self.b.pad(x, [self.random.choices([0, 0, 1, 2], k=2) for _ in x.shape], self.random.choice([0, 5]))

    def make_concat(self, x, values):
        other = self.b.broadcast_to(self.like(x, values), x.shape)
        return (
            self.b.concat([x, other, -x][: self.random.choice([2, 3])], self.random.randrange(x.rank))
            if x.rank
            else None
        )

    def make_gather(self, x, values):
        if not x.rank:
            return None
        axis = self.random.randrange(x.rank)
        batch = self.random.randrange(axis + 1)
        extra = self.random.choice([(), (5,), (2, 9)][: 2 if x.rank > 3 else 3])
        return self.b.gather(x, self.indices(x.shape[:batch] + extra, x.shape[axis]), axis, batch)

    def make_scatter(self, x, values):
        if not x.rank:
            return None
        rows = self.b.gather(self.b.broadcast_to(self.like(x, values), x.shape), self.indices((3,), x.shape[0]))
        return self.b.scatter(x, self.indices((3,), x.shape[0]), -rows, self.random.choice([None, p.max_]))

    def make_reduce(self, x, values):
        axes = [axis for axis in range(x.rank) if self.random.random() < 0.5]
        combine = self.random.choice([p.add, p.max_, p.min_])
        return self.bounded(self.b.reduce(combine, x, axes, keep_dims=self.random.random() < 0.6))

    def make_scan(self, x, values):
        return self.bounded(self.b.scan(p.add, x, self.random.randrange(x.rank))) if x.rank else None

    def make_dot(self, x, values):
        if x.rank < 2 or self.hint(x.size * x.shape[-2]) > 5_000_000:
            return None
        if isinstance(x.shape[-1], int) and self.random.random() < 0.6:
            columns = self.random.choice([1, 5, 16, 50])
            return self.bounded((self.b.dot(x, self.weights(x.shape[-1], columns)) + self.weights(columns)) * 2)
        return self.bounded(self.b.dot(x, self.b.transpose(x, [*range(x.rank - 2), x.rank - 1, x.rank - 2])))

    def make_window(self, x, values):
        if x.rank not in (3, 4) or not isinstance(channels := x.shape[-1], int) or channels > 64:
            return None
        sizes = self.random.choices([1, 2, 4], k=x.rank - 2)
        strides, dilations = (self.random.choices([1, 2], k=x.rank - 2) for _ in range(2))
        if self.random.random() < 0.3:
            return self.bounded(self.b.pool(p.add, x, sizes, strides, [(size // 2, (size - 1) // 2) for size in sizes]))
        groups = self.random.choice([1, channels, math.gcd(channels, 2)])
        filters = self.weights(*sizes, channels // groups, groups * self.random.choice([1, 1, 3]))
        padding = [(self.random.randrange(3), (size - 1) * dilation) for size, dilation in zip(sizes, dilations)]
        return self.bounded(self.b.conv(x, filters, strides, padding, dilations, groups))


def whole_numbers(seed, shape, limit=9):
    return np.asarray(np.random.default_rng(seed).integers(-limit, limit + 1, shape), np.float32)


@pytest.mark.parametrize("seed", range(int(os.environ.get("GRAPHWELD_RANDOM_PROGRAMS", 60))))
def test_random_program(seed, monkeypatch):
    choices = random.Random(seed)
    shape = choices.choices(SIZES, k=choices.choice([1, 2, 3, 4, 4]))
    symbolic = [SYMBOLIC] if choices.random() < 0.5 else []
    # Every kernel is shared out among threads, however small.
    monkeypatch.setattr("graphweld.backends.llvm.kernels.base.LEAST_PARALLEL_WORK", choices.choice([0, 10**9]))
    monkeypatch.setattr("graphweld.backends.llvm.kernels.base._LEAST_TASK_WORK", 1)

    def inputs(size):
        sized = [size if n == SYMBOLIC else n for n in shape]
        return whole_numbers(seed, sized), whole_numbers(seed + 1, sized), Weight(whole_numbers(seed, [1]))

    def program(b, *params):
        values = Generator(b, seed).grow(params[::-1], 14)
        replacements = [x for x in values if x.shape == params[0].shape]
        return [replacements[-1], choices.choice(replacements), *values[-2:], choices.choice(values)]

    updates = choices.choice([{}, {0: 0}, {0: 1, 1: 0}])
    compiled = Compiled(program, *inputs(SYMBOLIC), symbolic=symbolic, threads=choices.choice([2, 3]), updates=updates)
    for size in (SYMBOLIC, 1, 2, 24) if symbolic else (SYMBOLIC,):
        if all(guard.holds(dict.fromkeys(compiled.hints, size)) for guard in compiled.guards):
            compiled.check(*inputs(size), sizes=[size] if symbolic else None, tolerance=0)
