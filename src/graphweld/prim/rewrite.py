"""The driver that rebuilds a program through rewrite rules."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

from graphweld.prim import primitives as p
from graphweld.prim.builder import Builder
from graphweld.prim.ir import Primitive, Program, Tensor

RuleFunction = Callable[["Rewriter", Tensor], Tensor | None]


@dataclass(frozen=True)
class Rule:
    """Gives a replacement of the same type, or None. A rule that changes rounding, NaNs or signed zeros says so."""

    function: RuleFunction
    ops: tuple[Primitive, ...]  # those it looks at; all, if empty


def rule(*ops: Primitive) -> Callable[[RuleFunction], Rule]:
    return lambda function: Rule(function, ops)


class Rewriter(Builder):
    """A builder that offers each new value to the rules, so whatever a rule builds is rewritten in turn."""

    def __init__(self, rules: Iterable[Rule]) -> None:
        super().__init__()
        self._rules = tuple(rules)
        self._rewritten: dict[Tensor, Tensor] = {}
        self._users: Counter[Tensor] = Counter()

    def is_shared(self, x: Tensor) -> bool:
        """Whether `x` has several users, so that building a variant of it for one would do its work twice."""
        return self._users[x] > 1

    def share(self, *values: Tensor) -> None:
        """Note that a rule has reached past a shared value to these, which now have several users too."""
        self._users.update(values)

    def emit(self, op: Primitive, *inputs: Tensor, **params: Any) -> Tensor:
        node = super().emit(op, *inputs, **params)
        if node.op is p.const or node.op is p.check:
            return node
        if node not in self._rewritten:
            matching = (rule.function(self, node) for rule in self._rules if not rule.ops or op in rule.ops)
            replacement = next((found for found in matching if found is not None), node)
            assert replacement.type == node.type, f"a rule turned {node} into {replacement}"
            self._rewritten[node] = replacement
        return self._rewritten[node]

    def rebuild(self, program: Program) -> Program:
        nodes = program.nodes()
        users = Counter([*program.results, *(x for node in nodes for x in set(node.inputs))])
        new: dict[Tensor, Tensor] = {}
        for node in nodes:
            self.origin = node.origin
            inputs = [new[x] for x in node.inputs]
            if node.op is p.param:
                new[node] = self.param(node.dtype, node.shape, weight=node.params["weight"])
            elif node.value is not None:
                new[node] = self.const(node.value, node.dtype)
            else:
                new[node] = self.emit(node.op, *inputs, **node.params)
            # A node that dissolves into its operand hands over its users, and is no longer one itself.
            self._users[new[node]] += users[node] - (new[node] in inputs)
        return self.program([new[result] for result in program.results])


def rewrite(program: Program, rules: Iterable[Rule]) -> Program:
    return Rewriter(rules).rebuild(program)
