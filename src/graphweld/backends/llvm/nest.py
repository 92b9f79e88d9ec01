"""Loop nests: choosing the counters so that offsets are linear in them, and dividing the iterations into tasks."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

from graphweld.backends.llvm.expression import Index, unravel
from graphweld.core.dim import (
    Binary,
    Dim,
    Shape,
    Symbol,
    ceildiv,
    from_terms,
    minimum,
    product,
    substitute,
    terms,
)

Counters = tuple[Symbol, ...]
_MOST_SPLITS = 16


def extent(counter: Symbol) -> Dim:
    assert counter.extent is not None
    return counter.extent


def counters_for(shape: Shape, prefix: str) -> tuple[Counters, Index]:
    """A counter for each axis that is longer than one, and the index that they make."""
    made = [None if size == 1 else Symbol(f"{prefix}{axis}", 0, size) for axis, size in enumerate(shape)]
    return tuple(c for c in made if c is not None), tuple(0 if c is None else c.dim for c in made)


@lru_cache(maxsize=4096)
def stride_of(offset: Dim, counter: Symbol) -> Dim | None:
    """How far `offset` moves for each step of `counter`, or None if that varies."""
    stride = {}
    for monomial, coefficient in terms(offset).items():
        users = [atom for atom in monomial if counter in atom.symbols]
        if users == [counter]:
            stride[tuple(atom for atom in monomial if atom != counter)] = coefficient
        elif users:
            return None
    return from_terms(stride)


def simplify_nest(groups: Sequence[Counters], dims: Sequence[Dim]) -> tuple[list[Counters], Callable[[Dim], Dim]]:
    """Split counters that `dims` divide, then merge neighbours that `dims` do not tell apart, within each group.

    Gives the new groups, and a function that respells any of `dims` over them.
    """
    nests = [list(group) for group in groups]
    spelled = {dim: dim for dim in dims}
    for _ in range(_MOST_SPLITS):
        splits = (split for dim in spelled.values() for split in _splits(dim))
        found = next(((nest, *split) for split in splits for nest in nests if split[0] in nest), None)
        if found is None:
            break
        nest, counter, factor = found
        outer, inner = Symbol(counter.name + "o", 0, extent(counter) // factor), Symbol(counter.name + "i", 0, factor)
        nest[nest.index(counter) : nest.index(counter) + 1] = [outer, inner]
        spelled = {old: substitute(dim, {counter: outer.dim * factor + inner.dim}) for old, dim in spelled.items()}
    for nest in nests:
        for place in reversed(range(len(nest) - 1)):
            outer, inner = nest[place : place + 2]
            both = Symbol(outer.name + "m", 0, extent(outer) * extent(inner))
            merged = {old: substitute(dim, {outer: 0, inner: both.dim}) for old, dim in spelled.items()}
            apart = {both: outer.dim * extent(inner) + inner.dim}
            if all(substitute(merged[old], apart) == dim for old, dim in spelled.items()):
                nest[place : place + 2], spelled = [both], merged
    return [tuple(nest) for nest in nests], spelled.__getitem__


def _splits(dim: Dim) -> Iterator[tuple[Symbol, Dim]]:
    """Counters, each with a factor of its extent at which a division in `dim` would disappear."""
    pending = [dim]
    while pending:
        for atom in (atom for monomial in terms(pending.pop()) for atom in monomial if isinstance(atom, Binary)):
            pending += [atom.left, atom.right]
            if atom.function != "floordiv":
                continue
            for counter in sorted(symbol for symbol in atom.symbols if symbol.extent is not None):
                stride = stride_of(atom.left, counter)
                if stride is None or stride == 0 or min(terms(stride).values()) < 0:
                    continue
                factor, size = atom.right // stride, extent(counter)
                if factor not in (0, 1, size) and factor * stride == atom.right and size // factor * factor == size:
                    yield counter, factor


@dataclass(frozen=True)
class Partition:
    """A task has one value of each of the first `fixed` counters, and a chunk of the next."""

    counters: Counters
    fixed: int = 0
    chunks: int = 1
    granule: int = 1  # a chunk of the last counter starts at a multiple of this

    @classmethod
    def of(cls, counters: Counters, tasks: int, hint: Callable[[Dim], int], granule: int = 1) -> "Partition":
        """About `tasks` tasks of equal size."""
        fixed = 0
        while fixed < len(counters) - 1 and 0 < 2 * hint(extent(counters[fixed])) <= tasks:
            tasks = -(-tasks // hint(extent(counters[fixed])))
            fixed += 1
        if not counters:
            return cls(counters)
        granule = granule if fixed == len(counters) - 1 else 1
        granules = ceildiv(extent(counters[fixed]), granule)
        return cls(counters, fixed, max(1, min(tasks, granules)) if isinstance(granules, int) else tasks, granule)

    @property
    def tasks(self) -> Dim:
        return product(map(extent, self.counters[: self.fixed])) * self.chunks

    def ranges(self, task: Dim) -> Mapping[Symbol, tuple[Dim, Dim]]:
        """The start and stop of each counter in one task."""
        ranges: dict[Symbol, tuple[Dim, Dim]] = {counter: (0, extent(counter)) for counter in self.counters}
        *places, chunk = unravel(task, (*map(extent, self.counters[: self.fixed]), self.chunks))
        ranges.update({counter: (place, place + 1) for counter, place in zip(self.counters, places)})
        if self.chunks > 1:
            counter = self.counters[self.fixed]
            granules = ceildiv(extent(counter), self.granule)
            start, stop = (end * granules // self.chunks * self.granule for end in (chunk, chunk + 1))
            ranges[counter] = (start, stop if self.granule == 1 else minimum(stop, extent(counter)))
        return ranges
