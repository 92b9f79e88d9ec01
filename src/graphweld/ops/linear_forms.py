"""Integers that are known only at run time, as sums of multiples: enough to see that `i + k` is `k` more than `i`."""

from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass
from typing import Generic, TypeVar

from graphweld.core.dim import Dim
from graphweld.prim import Tensor
from graphweld.prim import primitives as p

T = TypeVar("T", bound=Hashable)

# Index arithmetic is short. What lies deeper is taken as one unknown.
_DEEPEST = 8


@dataclass(frozen=True)
class Linear(Generic[T]):
    """`constant` plus each unknown times its factor, which is never zero."""

    factors: Mapping[T, int]
    constant: Dim = 0

    def plus(self, other: "Linear[T]", times: int = 1) -> "Linear[T]":
        factors = dict(self.factors)
        for unknown, factor in other.factors.items():
            factors[unknown] = factors.get(unknown, 0) + times * factor
        return Linear({x: factor for x, factor in factors.items() if factor}, self.constant + times * other.constant)


# A value's number, or else the name of its operation and its operands.
Opened = Dim | tuple[str, tuple[T, ...]]


def expanded(value: T, opened: Callable[[T], Opened[T]], depth: int = _DEEPEST) -> Linear[T]:
    """The operations that count are `add`, `sub`, `mul` and `same`."""
    found = opened(value)
    if not isinstance(found, tuple):
        return Linear({}, found)
    operation, operands = found
    if depth and operation in ("add", "sub", "mul", "same"):
        forms = [expanded(operand, opened, depth - 1) for operand in operands]
        if operation != "mul":
            return forms[0] if operation == "same" else forms[0].plus(forms[1], 1 if operation == "add" else -1)
        for scale, scaled in (forms, forms[::-1]):
            if not scale.factors and isinstance(scale.constant, int):
                return Linear[T]({}).plus(scaled, scale.constant)
    return Linear({value: 1})


def linear_form(x: Tensor) -> Linear[Tensor]:
    """Of an integer tensor with one element."""
    return expanded(x, _opened)


def _opened(x: Tensor) -> Opened[Tensor]:
    if x.value is not None:
        return x.value.item()
    return "same" if x.op is p.reshape else x.op.name, x.inputs
