"""Proving that a slice `x[i : i + k]`, which moves with the counters of loops, stays inside its axis.

TensorFlow cuts such a slice short at the end of the axis, and compiled code has one shape for it. So the slice makes
claims, each loop around it puts the extremes of its counters into them, and what is left must be true of sizes.
"""

from collections.abc import Iterator, Sequence

from graphweld.core.guards import Assumptions
from graphweld.ops.linear_forms import Linear, linear_form
from graphweld.prim import Builder, NotCompilableError, Tensor
from graphweld.prim import primitives as p

Claim = Linear[Tensor]  # that it is never negative

_UNPROVED = "a slice moves with a loop, and may be cut short at the end of its axis"


class ProvingBuilder(Builder):
    """A builder whose user settles the `claims` before the program runs."""

    def __init__(self, assumptions: Assumptions) -> None:
        super().__init__(assumptions)
        self.claims: list[Claim] = []

    def settle_claims(self) -> None:
        while self.claims:
            claim = self.claims.pop()
            if claim.factors or self.is_less(claim.constant, 0):
                raise NotCompilableError(_UNPROVED)


def in_every_iteration(
    claim: Claim, carried: Sequence[Tensor], first: Sequence[Tensor], following: Sequence[Tensor], verdict: Tensor
) -> Claim:
    """A claim without the loop's counters that implies `claim`. The body turns `carried` into `following`."""
    for counter, start, after in zip(carried, first, following):
        factor = claim.factors.get(counter)
        if factor is None or counter is start:
            continue
        itself = Linear({counter: 1})
        step = linear_form(after).plus(itself, -1)
        if step.factors or not isinstance(step.constant, int) or step.constant == 0:
            raise NotCompilableError(_UNPROVED)
        # Even the first value is an extreme only if the loop stops the counter before it wraps round.
        last = _last_value(counter, linear_form(start), step.constant, carried, verdict)
        extreme = linear_form(start) if factor * step.constant > 0 else last
        claim = claim.plus(itself, -factor).plus(extreme, factor)
    return claim


def _last_value(counter: Tensor, start: Claim, step: int, carried: Sequence[Tensor], verdict: Tensor) -> Claim:
    sign = 1 if step > 0 else -1
    changing = {x for x in carried if x.op is p.param and x.depth == counter.depth}
    for margin in _margins(verdict):
        if margin.factors.get(counter) == -sign and changing.intersection(margin.factors) == {counter}:
            # How far the counter may go from its start.
            reach = margin.plus(Linear({counter: 1}), sign).plus(start, -sign)
            if not reach.factors:
                reach = Linear({}, reach.constant // abs(step) * abs(step))
            return start.plus(reach, sign)
    raise NotCompilableError(_UNPROVED)


def _margins(verdict: Tensor) -> Iterator[Claim]:
    """Sums that are not negative while the verdict is true."""
    pending, seen = [verdict], {verdict}
    while pending:
        x = pending.pop()
        if x.op is p.and_:
            pending += [operand for operand in x.inputs if operand not in seen]
            seen.update(x.inputs)
        elif x.op in (p.lt, p.le) and x.inputs[0].dtype.kind == "int":
            low, high = map(linear_form, x.inputs)
            yield high.plus(low, -1).plus(Linear({}, -int(x.op is p.lt)))
