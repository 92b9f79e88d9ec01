"""Formulas that say when a tensor is alive.

They are compared by identity, so they simplify exactly as far as TensorFlow's do: more would join clusters that it
keeps apart.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from graphweld.core.text import printable

Kind = Literal["and", "or", "not", "symbol", "recurrence"]
_DEEPEST = 8
_LONGEST_TEXT = 400


@dataclass(frozen=True, eq=False, slots=True)
class Predicate:
    """A recurrence has the operands `start` and `step`: it holds in a loop's first pass, and while `step` has held."""

    kind: Kind
    operands: tuple["Predicate", ...]
    label: str  # the symbol, or the loop of a recurrence
    number: int

    def __str__(self) -> str:
        text = ""
        pending: list[Predicate | str] = [self]
        while pending and len(text) < _LONGEST_TEXT:
            item = pending.pop()
            if isinstance(item, str):
                text += item
            else:
                pending += reversed(item._parts())
        return printable(text + ("..." if pending else ""))

    def _parts(self) -> list["Predicate | str"]:
        if self.kind == "symbol":
            return [self.label]
        if self.kind == "not":
            return ["~", *self.operands]
        if self.kind == "recurrence":
            return ["{", self.operands[0], ",&,", self.operands[1], f"}}<{self.label}>"]
        if not self.operands:
            return ["#true" if self.kind == "and" else "#false"]
        sign = " & " if self.kind == "and" else " | "
        return ["(", *[part for operand in self.operands for part in (sign, operand)][1:], ")"]

    def walk(self) -> Iterator["Predicate"]:
        seen, queue = {self}, [self]
        for predicate in queue:
            yield predicate
            queue += [operand for operand in predicate.operands if operand not in seen]
            seen.update(predicate.operands)


class Predicates:
    """Makes each formula once."""

    def __init__(self) -> None:
        self._made: dict[tuple[Kind, tuple[Predicate, ...], str], Predicate] = {}
        self._negations: dict[Predicate, Predicate] = {}
        self._combined: dict[tuple[Kind, tuple[Predicate, ...]], Predicate] = {}
        self.true, self.false = self._make("and"), self._make("or")

    def symbol(self, label: str) -> Predicate:
        return self._make("symbol", (), label)

    def recurrence(self, start: Predicate, step: Predicate, loop: str) -> Predicate:
        return self._make("recurrence", (start, step), loop)

    def negate(self, predicate: Predicate, depth: int = 1) -> Predicate:
        if predicate not in self._negations:
            if depth < _DEEPEST and predicate.kind in ("and", "or"):
                operands = [self.negate(operand, depth + 1) for operand in predicate.operands]
                negation = self._simplify(_other(predicate.kind), operands, depth + 1)
            elif depth < _DEEPEST and predicate.kind == "not":
                negation = predicate.operands[0]
            else:
                negation = self._make("not", (predicate,))
            self._negations[predicate] = negation
        return self._negations[predicate]

    def combine(self, kind: Kind, operands: Sequence[Predicate]) -> Predicate:
        key = (kind, tuple(dict.fromkeys(operands)))
        if (combined := self._combined.get(key)) is None:
            combined = self._combined[key] = self._simplify(*key, depth=1)
        return combined

    def _make(self, kind: Kind, operands: Sequence[Predicate] = (), label: str = "") -> Predicate:
        if kind in ("and", "or"):
            operands = sorted(operands, key=lambda operand: operand.number)
        key = (kind, tuple(operands), label)
        if key not in self._made:
            self._made[key] = Predicate(*key, len(self._made))
        return self._made[key]

    def _simplify(self, kind: Kind, operands: Sequence[Predicate], depth: int) -> Predicate:
        if depth >= _DEEPEST:
            return self._make(kind, operands)
        met: set[Predicate] = set()
        terms: list[Predicate] = []
        for operand in operands:
            if operand not in met:
                terms += [
                    term for term in (operand.operands if operand.kind == kind else (operand,)) if term not in met
                ]
                met.update((operand, *operand.operands) if operand.kind == kind else (operand,))
        if len(terms) == 1:
            return terms[0]
        negations: set[Predicate] = set()
        for term in terms:
            negation = self.negate(term, depth + 1)
            if term in negations or (negation.kind == kind and met.issuperset(negation.operands)):
                return self.false if kind == "and" else self.true
            negations.add(negation)
        if kind == "and":
            # A loop that has ended was started.
            ended = [term for term in terms if term.kind == "recurrence" and term.operands[1] in negations]
            spent = {*ended, *(self.negate(loop.operands[1], depth + 1) for loop in ended)}
            terms = [term for term in terms if term not in spent] + [loop.operands[0] for loop in ended]
        return self._factor(kind, terms, depth)

    def _factor(self, kind: Kind, terms: list[Predicate], depth: int) -> Predicate:
        """`(a & b) | (a & c)` is `a & (b | c)`, and likewise with the signs exchanged."""
        other = _other(kind)
        if not terms or any(term.kind != other for term in terms):
            return self._make(kind, terms)
        common = set(terms[0].operands).intersection(*(term.operands for term in terms))
        if not common:
            return self._make(kind, terms)
        rests = [[operand for operand in term.operands if operand not in common] for term in terms]
        inner = self._simplify(kind, [self._simplify(other, rest, depth + 1) for rest in rests], depth + 1)
        return self._simplify(other, [inner, *(term for term in terms[-1].operands if term in common)], depth + 1)


def _other(kind: Kind) -> Kind:
    return "or" if kind == "and" else "and"
