"""Random expressions over sizes and loop counters, each with a meaning in plain integers."""

import operator
import os
from dataclasses import dataclass

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from graphweld.core import dim as dims
from graphweld.core.dim import Symbol

ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul, "//": operator.floordiv, "%": operator.mod}
SYMBOLIC = {**ARITHMETIC, "min": dims.minimum, "max": dims.maximum}
PLAIN = {**ARITHMETIC, "min": min, "max": max}


def seeded(examples):
    """Run a property with that many `random.Random`s. GRAPHWELD_TEST_EFFORT multiplies the count, for a longer hunt."""
    configure = settings(
        max_examples=examples * int(os.environ.get("GRAPHWELD_TEST_EFFORT", "1")),
        derandomize=True,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    return lambda test: configure(given(rng=st.randoms(use_true_random=True))(test))


def symbolic(tree):
    """The `Dim` of a tree, which is an integer, a symbol or (operator, left, right)."""
    if isinstance(tree, tuple):
        return SYMBOLIC[tree[0]](symbolic(tree[1]), symbolic(tree[2]))
    return tree.dim if isinstance(tree, Symbol) else tree


def plain(tree, values):
    if isinstance(tree, tuple):
        return PLAIN[tree[0]](plain(tree[1], values), plain(tree[2], values))
    return values[tree] if isinstance(tree, Symbol) else tree


@dataclass
class World:
    """Some sizes, and counters with the trees of their extents."""

    rng: object
    sizes: list
    counters: dict

    @classmethod
    def random(cls, rng, counters=3):
        n, m, k = Symbol("n"), Symbol("m"), Symbol("k", low=0)
        extents = [1, 2, 3, 4, 6, 8, 16, n, n, m, k, ("*", n, m), ("*", 4, n), ("+", n, 2), ("-", m, 1)]
        extents += [("//", ("+", n, 1), 2), ("min", n, 4), ("max", k, m)]
        world = cls(rng, [n, m, k], {})
        for name in "ijl"[:counters]:
            extent = rng.choice(extents + [("+", outer, 1) for outer in world.counters])
            world.counters[Symbol(name, 0, symbolic(extent))] = extent
        return world

    def assignments(self, count):
        """Admissible values of every symbol, often at the ends of their ranges."""
        rng, found = self.rng, []
        while len(found) < count:
            values = {s: s.bounds[0] + rng.choice([0, 0, 1, 2, 3, rng.randrange(70)]) for s in self.sizes}
            for counter, tree in self.counters.items():
                if (extent := plain(tree, values)) <= 0:
                    break
                values[counter] = rng.choice([0, extent - 1, rng.randrange(extent)])
            else:
                found.append(values)
        return found

    def tree(self, depth):
        rng = self.rng
        if depth == 0 or rng.random() < 0.1:
            return rng.choice([*self.sizes, *self.counters, *self.counters, *rng.sample(range(-4, 9), 3)])
        if self.counters and rng.random() < 0.2:
            # The offsets of loop nests, for which division has its special cases.
            counter, extent = rng.choice(list(self.counters.items()))
            scale = rng.choice([extent, extent, ("+", extent, rng.choice([-1, 1])), rng.choice([2, 4, 8])])
            place = rng.choice([counter, counter, ("-", ("-", extent, rng.choice([0, 1, 2])), counter)])
            return ("+", ("*", self.tree(depth - 1), scale), place)
        name = rng.choice(["+", "+", "-", "-", "*", "//", "//", "//", "%", "min", "max"])
        return (name, self.tree(depth - 1), self.divisor(depth - 1) if name in ("//", "%") else self.tree(depth - 1))

    def divisor(self, depth):
        """An integer other than zero, or a tree that is positive wherever the counters exist."""
        rng = self.rng
        n, m, k = self.sizes
        size = rng.choice([n, m, ("+", k, 1), *self.counters.values(), *self.counters.values()])
        constant = rng.choice([1, 2, 2, 3, 4, 4, 6, 8, 12, 16, 32])
        if rng.random() < 0.5:
            return rng.choice([constant] * 5 + [-constant])
        shifted = ("+", rng.choice([n, *self.counters]), 1)
        return rng.choice([size, size, ("*", size, constant), ("*", size, m), shifted, ("max", self.tree(depth), 1)])
