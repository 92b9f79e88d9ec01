"""Decisions about symbolic sizes, and the guards that record them."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from graphweld.core.dim import Dim, Symbol, evaluate, never_negative, symbols


class UndecidableError(Exception):
    """A size or value is needed that only a feed would tell. Shape inference answers it with an unknown shape."""


@dataclass(frozen=True)
class Guard:
    """A condition on the symbols, `dim <relation> 0`, that compiled code is valid under."""

    dim: Dim
    relation: Literal["==", "!=", ">="]

    def holds(self, values: Mapping[Symbol, int]) -> bool:
        try:
            value = evaluate(self.dim, values)
        except ZeroDivisionError:
            return False
        return value == 0 if self.relation == "==" else value != 0 if self.relation == "!=" else value >= 0

    def __str__(self) -> str:
        return f"{self.dim} {self.relation} 0"


@dataclass
class Assumptions:
    """Answers questions about sizes by proof, or else by the sizes of the call at hand, which costs a guard."""

    hints: Mapping[Symbol, int] = field(default_factory=dict)
    guards: dict[Guard, None] = field(default_factory=dict)

    def hint(self, dim: Dim) -> int:
        """The size in the call at hand. It adds no guard, so it may steer speed but never a result."""
        if not symbols(dim) <= self.hints.keys():
            raise UndecidableError(f"the size {dim} is unknown")
        return evaluate(dim, self.hints)

    def is_equal(self, a: Dim, b: Dim) -> bool:
        difference = a - b
        if isinstance(difference, int):
            return difference == 0
        if never_negative(difference - 1) or never_negative(-difference - 1):
            return False
        equal = self.hint(difference) == 0
        self.guards[Guard(difference, "==" if equal else "!=")] = None
        return equal

    def is_less(self, a: Dim, b: Dim) -> bool:
        if never_negative(b - a - 1):
            return True
        if never_negative(a - b):
            return False
        less = self.hint(a - b) < 0
        self.guards[Guard(b - a - 1 if less else a - b, ">=")] = None
        return less

    def static(self, dim: Dim) -> int:
        """`dim` as an integer; the code is then valid for that size alone."""
        value = self.hint(dim)
        self.is_equal(dim, value)
        return value
