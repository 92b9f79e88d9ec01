"""Sizes that may be symbolic.

A `Dim` is an integer or a polynomial over atoms: symbols, floor divisions, minima and maxima. Polynomials are kept in
one canonical form, so `==` is structural. The back end writes its index arithmetic in the same algebra, with a symbol
for each loop counter.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from typing import NoReturn, TypeAlias

Monomial: TypeAlias = "tuple[Atom, ...]"
Bounds: TypeAlias = tuple[float, float]


class Atom:
    """A factor that the polynomial algebra does not look into."""

    __slots__ = ("bounds", "key", "symbols")
    key: str
    bounds: Bounds
    symbols: frozenset[Symbol]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Atom) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def __lt__(self, other: Atom) -> bool:
        return self.key < other.key

    @property
    def dim(self) -> SymDim:
        return SymDim({(self,): 1})


class Symbol(Atom):
    """An unknown of at least `low`. A loop counter also has an `extent`, which it stays below."""

    __slots__ = ("extent", "name")

    def __init__(self, name: str, low: int = 1, extent: Dim | None = None) -> None:
        self.name = name
        self.extent = extent
        # Bracketed, or the extent would run on into the terms that follow the symbol in an enclosing key.
        self.key = f"{name}:{low}[{_key(extent) if extent is not None else ''}]"
        self.bounds = (low, math.inf if extent is None else max(low, bounds(extent)[1] - 1))
        self.symbols = frozenset([self])

    def __repr__(self) -> str:
        return self.name


class Binary(Atom):
    """`floordiv`, `min` or `max` of two sizes. A divisor is always positive."""

    __slots__ = ("function", "left", "right")

    def __init__(self, function: str, left: Dim, right: Dim) -> None:
        self.function, self.left, self.right = function, left, right
        self.key = f"{function}({_key(left)},{_key(right)})"
        self.symbols = symbols(left) | symbols(right)
        (low, high), (right_low, right_high) = bounds(left), bounds(right)
        if function == "min":
            self.bounds = (min(low, right_low), min(high, right_high))
        elif function == "max":
            self.bounds = (max(low, right_low), max(high, right_high))
        else:
            least = max(right_low, 1)
            self.bounds = (
                _floor_ratio(low, right_high if low >= 0 else least),
                _floor_ratio(high, least) if high >= 0 else -1,
            )

    def __repr__(self) -> str:
        return f"{self.function}({self.left},{self.right})"


class SymDim:
    """A polynomial that is not a constant. It has no order and no truth value: ask the builder, which adds a guard."""

    __slots__ = ("_hash", "terms")

    def __init__(self, terms: Mapping[Monomial, int]) -> None:
        self.terms = terms
        self._hash: int | None = None

    def __eq__(self, other: object) -> bool:
        return isinstance(other, SymDim) and self.terms == other.terms

    def __hash__(self) -> int:
        if self._hash is None:
            self._hash = hash(frozenset(self.terms.items()))
        return self._hash

    def __bool__(self) -> NoReturn:
        raise TypeError(f"the symbolic size {self} has no truth value")

    def __add__(self, other: Dim) -> Dim:
        if not isinstance(other, int | SymDim):
            return NotImplemented
        total = dict(self.terms)
        for monomial, coefficient in terms(other).items():
            total[monomial] = total.get(monomial, 0) + coefficient
        return from_terms(total)

    def __mul__(self, other: Dim) -> Dim:
        if isinstance(other, int):
            return self if other == 1 else from_terms({m: c * other for m, c in self.terms.items()})
        if not isinstance(other, SymDim):
            return NotImplemented
        total: dict[Monomial, int] = {}
        for left, a in self.terms.items():
            for right, b in other.terms.items():
                monomial = tuple(sorted(left + right))
                total[monomial] = total.get(monomial, 0) + a * b
        return from_terms(total)

    __radd__ = __add__
    __rmul__ = __mul__

    def __neg__(self) -> Dim:
        return self * -1

    def __sub__(self, other: Dim) -> Dim:
        return self + -other

    def __rsub__(self, other: Dim) -> Dim:
        return -self + other

    def __floordiv__(self, other: Dim) -> Dim:
        return floordiv(self, other)

    def __rfloordiv__(self, other: Dim) -> Dim:
        return floordiv(other, self)

    def __mod__(self, other: Dim) -> Dim:
        return self - floordiv(self, other) * other

    def __rmod__(self, other: Dim) -> Dim:
        return other - floordiv(other, self) * self

    def __repr__(self) -> str:
        return _spell(self, repr)


Dim: TypeAlias = int | SymDim
Shape: TypeAlias = tuple[Dim, ...]


def terms(dim: Dim) -> Mapping[Monomial, int]:
    return dim.terms if isinstance(dim, SymDim) else {(): dim} if dim else {}


def from_terms(coefficients: Mapping[Monomial, int]) -> Dim:
    kept = {monomial: c for monomial, c in coefficients.items() if c}
    return SymDim(kept) if any(kept) else kept.get((), 0)


def symbols(dim: Dim) -> frozenset[Symbol]:
    if not isinstance(dim, SymDim):
        return frozenset()
    return frozenset().union(*(atom.symbols for monomial in dim.terms for atom in monomial))


def product(dims: Iterable[Dim]) -> Dim:
    result: Dim = 1
    for dim in dims:
        result = result * dim
    return result


def ceildiv(dim: Dim, divisor: Dim) -> Dim:
    return (dim + divisor - 1) // divisor


def minimum(a: Dim, b: Dim) -> Dim:
    return a if never_negative(b - a) else b if never_negative(a - b) else _symmetric("min", a, b)


def maximum(a: Dim, b: Dim) -> Dim:
    return b if never_negative(b - a) else a if never_negative(a - b) else _symmetric("max", a, b)


def floordiv(dim: Dim, divisor: Dim) -> Dim:
    """Floor division. A symbolic divisor must be positive."""
    if isinstance(divisor, int):
        if isinstance(dim, int):
            return dim // divisor
        if divisor < 0:
            return floordiv(-dim, -divisor)
    quotient, rest = _long_division(dim, divisor)
    if rest == 0 or _within(rest, divisor):
        return quotient
    if isinstance(divisor, SymDim):
        if len(divisor.terms) > 1:
            quotient, rest = 0, dim
        return 0 if _within(dim, divisor) else quotient + Binary("floordiv", rest, divisor).dim
    return quotient + _divide_by_constant(rest, divisor)


def substitute(dim: Dim, values: Mapping[Symbol, Dim]) -> Dim:
    """`dim` with the given symbols replaced: an integer once all of them have integer values."""
    if not isinstance(dim, SymDim):
        return dim
    total: Dim = 0
    for monomial, coefficient in dim.terms.items():
        term: Dim = coefficient
        for atom in monomial:
            if isinstance(atom, Symbol):
                term = term * values.get(atom, atom.dim)
            elif isinstance(atom, Binary) and not atom.symbols.isdisjoint(values):
                term = term * FUNCTIONS[atom.function](substitute(atom.left, values), substitute(atom.right, values))
            else:
                term = term * atom.dim
        total = total + term
    return total


def evaluate(dim: Dim, values: Mapping[Symbol, int]) -> int:
    result = substitute(dim, values)
    if isinstance(result, SymDim):
        raise KeyError(f"no value for {result}")
    return result


def bounds(dim: Dim) -> Bounds:
    """An interval that holds every value of `dim`."""
    low: float = 0
    high: float = 0
    for monomial, coefficient in terms(dim).items():
        corners: list[float] = [coefficient]
        for atom in monomial:
            corners = [a * b if a and b else 0 for a in (min(corners), max(corners)) for b in atom.bounds]
        low, high = low + min(corners), high + max(corners)
    return low, high


def never_negative(dim: Dim) -> bool:
    """True where that can be proved; False says nothing."""
    if not isinstance(dim, SymDim):
        return dim >= 0
    if bounds(dim)[0] >= 0:
        return True
    # Intervals lose the tie between a counter and its symbolic extent: put each subtracted counter at its last value.
    least: Dim = 0
    for monomial, coefficient in dim.terms.items():
        term: Dim = coefficient
        falls = coefficient < 0 and all(atom.bounds[0] >= 0 for atom in monomial)
        for atom in monomial:
            term = term * (
                atom.extent - 1 if falls and isinstance(atom, Symbol) and atom.extent is not None else atom.dim
            )
        least = least + term
    return bounds(least)[0] >= 0


FUNCTIONS: Mapping[str, Callable[[Dim, Dim], Dim]] = {"floordiv": floordiv, "min": minimum, "max": maximum}


def _within(dim: Dim, limit: Dim) -> bool:
    return never_negative(dim) and never_negative(limit - 1 - dim)


def _symmetric(function: str, a: Dim, b: Dim) -> Dim:
    return Binary(function, *sorted((a, b), key=_key)).dim


def _rank(monomial: Monomial) -> tuple[int, Monomial]:
    return len(monomial), monomial[::-1]


def _long_division(dim: Dim, divisor: Dim) -> tuple[Dim, Dim]:
    """Polynomials `q` and `r` with `dim == q * divisor + r`."""
    if divisor == 0:
        raise ZeroDivisionError("a size was divided by zero")
    lead = max(terms(divisor), key=_rank)
    lead_coefficient = terms(divisor)[lead]
    quotient: Dim = 0
    rest: dict[Monomial, int] = {}
    while dim != 0:
        monomial = max(terms(dim), key=_rank)
        coefficient = terms(dim)[monomial]
        others = list(monomial)
        for atom in lead:
            if atom in others:
                others.remove(atom)
        if len(others) + len(lead) == len(monomial) and coefficient % lead_coefficient == 0:
            step = from_terms({tuple(others): coefficient // lead_coefficient})
            quotient, dim = quotient + step, dim - step * divisor
        else:
            rest[monomial] = coefficient
            dim = dim - from_terms({monomial: coefficient})
    return quotient, from_terms(rest)


def _divide_by_constant(dim: Dim, divisor: int) -> Dim:
    """Floor division of a polynomial none of whose terms is a multiple of `divisor`."""
    if isinstance(dim, int):
        return dim // divisor
    whole = dim.terms.get((), 0) // divisor
    if whole:
        return whole + floordiv(dim - whole * divisor, divisor)
    # (32 * i + j) // 64 is i // 2 when j stays below 32.
    for factor in sorted({math.gcd(c, divisor) for c in dim.terms.values()} - {1}, reverse=True):
        if _within(from_terms({m: c for m, c in dim.terms.items() if c % factor}), factor):
            coarse = from_terms({m: c // factor for m, c in dim.terms.items() if c % factor == 0})
            return floordiv(coarse, divisor // factor)
    # (x // a + c) // b is (x + a * c) // (a * b), which gives strided layers one spelling of each size.
    match [(monomial, c) for monomial, c in dim.terms.items() if monomial]:
        case [((Binary(function="floordiv", right=int() as inner) as atom,), 1)]:
            return floordiv(atom.left + dim.terms.get((), 0) * inner, inner * divisor)
    return Binary("floordiv", dim, divisor).dim


def _floor_ratio(value: float, divisor: float) -> float:
    return value if math.isinf(value) else 0 if math.isinf(divisor) else int(value) // int(divisor)


def _key(dim: Dim) -> str:
    return _spell(dim, lambda atom: atom.key) if isinstance(dim, SymDim) else str(dim)


def _spell(dim: SymDim, spell_atom: Callable[[Atom], str]) -> str:
    parts = []
    for monomial in sorted(dim.terms, key=lambda m: (not m, m)):
        coefficient = dim.terms[monomial]
        factors = [str(abs(coefficient))] if abs(coefficient) != 1 or not monomial else []
        parts.append(("-" if coefficient < 0 else "+") + "*".join(factors + [spell_atom(a) for a in monomial]))
    return "".join(parts).removeprefix("+")
