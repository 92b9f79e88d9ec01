"""When a cluster is compiled, and for which sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphweld.core.dim import Dim, Symbol
from graphweld.core.guards import Assumptions, Guard
from graphweld.prim import Program, primitives

# Each executable holds its own packed copy of the weights, so few are kept. Under "auto" this is also the number of
# compilations after which a cluster's further shapes are interpreted.
MOST_EXECUTABLES = 8
MOST_RUNNERS = 256

# A first compilation costs about 0.4 s with LLVM's import, and interpreting a node of small tensors some 50 us. A
# cluster within both limits is interpreted until that has cost about as much as compiling would.
_MOST_TRIVIAL_NODES = 16
_MOST_TRIVIAL_ELEMENTS = 4096
NODES_INTERPRETED_BEFORE_COMPILING = 5000


def is_trivial(node_count: int, program: Program, assumptions: Assumptions) -> bool:
    """Whether the cluster has no loop, few nodes and few elements. Weights and both sides of a branch count."""
    elements, pending = 0, [program]
    while pending and node_count <= _MOST_TRIVIAL_NODES and elements <= _MOST_TRIVIAL_ELEMENTS:
        current = pending.pop()
        values = current.nodes()
        if any(value.op is primitives.while_ for value in values):
            return False
        if current is not program:
            node_count += sum(bool(value.inputs) for value in values)  # a branch counts as one node of the cluster
        elements += sum(assumptions.hint(value.size) for value in values)
        pending += [nested for value in values for nested in value.programs]
    return node_count <= _MOST_TRIVIAL_NODES and elements <= _MOST_TRIVIAL_ELEMENTS


@dataclass(frozen=True)
class Pattern:
    """The sizes that code is compiled for: at each position a fixed number or a symbol."""

    entries: tuple[int | Symbol, ...]

    @property
    def dims(self) -> list[Dim]:
        return [entry.dim if isinstance(entry, Symbol) else entry for entry in self.entries]

    def match(self, sizes: Sequence[int], guards: Sequence[Guard] = ()) -> dict[Symbol, int] | None:
        """The symbols' values, in order of first appearance, if the sizes fit and the guards hold."""
        values: dict[Symbol, int] = {}
        for entry, size in zip(self.entries, sizes):
            if isinstance(entry, Symbol):
                if size < 1 or values.setdefault(entry, size) != size:
                    return None
            elif entry != size:
                return None
        return values if all(guard.holds(values) for guard in guards) else None


@dataclass(frozen=True)
class History:
    """What the calls so far have shown about each size. The sizes of a call are laid end to end."""

    fixed: tuple[int | None, ...]  # None where the size has changed
    groups: tuple[int, ...]  # equal where the sizes have been equal in every call

    @classmethod
    def after(cls, earlier: "History | None", sizes: Sequence[int]) -> "History":
        earlier = earlier or cls(tuple(sizes), (0,) * len(sizes))
        numbers: dict[tuple[int, int], int] = {}
        return cls(
            tuple(size if size == first else None for first, size in zip(earlier.fixed, sizes)),
            tuple(numbers.setdefault(pair, len(numbers)) for pair in zip(earlier.groups, sizes)),
        )

    def pattern(self, sizes: Sequence[int]) -> Pattern:
        """A symbol for each size that has changed. Symbols are at least 1, so any smaller size stays a number."""
        return Pattern(
            tuple(
                Symbol(f"s{group}") if fixed is None and size >= 1 else size
                for fixed, group, size in zip(self.fixed, self.groups, sizes)
            )
        )
