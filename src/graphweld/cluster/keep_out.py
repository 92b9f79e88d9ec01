"""The nodes that a user keeps out of clusters, by name or by op."""

import fnmatch
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

from graphweld.core.errors import InvalidArgumentError, ModelFormatError
from graphweld.core.text import quoted, suggest
from graphweld.graph import Function, Graph, Node
from graphweld.passes.bodies import FUNCTIONAL_OPS, bodies_of

CALL_OPS = frozenset({"PartitionedCall", "StatefulPartitionedCall"})
# Calls can expand exponentially, or recurse. Inlining refuses such a graph anyway.
_MOST_NAMES = 1_000_000
_DEEPEST_CALL = 100
_MOST_COMPARED = 2000


@dataclass(frozen=True)
class KeepOut:
    """Called with a node, it gives the reason why that node is kept out, or None.

    `names` are globs. One matches a node's whole name, or a scope that the node is in: `dense` and `d*e` match
    `dense/MatMul`. `ops` are op types.
    """

    names: tuple[str, ...] = ()
    ops: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.names or self.ops)

    def __call__(self, node: Node) -> str | None:
        """A call, loop or branch is kept out if a node that it runs is."""
        for name, inner in named_nodes([node]) if self else ():
            if reason := self.reason(name, inner.op):
                return reason if inner is node else f"it runs {inner!r}, and {reason}"
        return None

    def reason(self, name: str, op: str) -> str | None:
        if op in self.ops:
            return f"the op {quoted(op)} is kept out"
        for pattern, expression in self._expressions.items():
            if expression.match(name):
                return f"the pattern {quoted(pattern)} keeps it out"
        return None

    def require_matches(self, graph: Graph) -> None:
        """Raise if a pattern or op matches no node of the graph, nor of a function that it runs."""
        patterns, ops = dict(self._expressions), dict.fromkeys(self.ops)
        for name, node in named_nodes(graph):
            if not patterns and not ops:
                return
            ops.pop(node.op, None)
            patterns = {pattern: expression for pattern, expression in patterns.items() if not expression.match(name)}
        for op in ops:
            advice = suggest(op, {node.op for _, node in named_nodes(graph)})
            raise InvalidArgumentError(f"cannot keep the op {quoted(op)} out of clusters: no node has it.{advice}")
        for pattern in patterns:
            advice = _better_pattern(pattern, [name for name, _ in named_nodes(graph)])
            raise InvalidArgumentError(f"cannot keep {quoted(pattern)} out of clusters: it matches no node.{advice}")

    @cached_property
    def _expressions(self) -> dict[str, re.Pattern[str]]:
        return {pattern: _expression(pattern) for pattern in self.names}


def named_nodes(nodes: Iterable[Node]) -> Iterator[tuple[str, Node]]:
    """These nodes and those of the functions that they run, each under the name that inlining gives it."""
    return islice(_walk(nodes), _MOST_NAMES)


def _walk(outermost: Iterable[Node]) -> Iterator[tuple[str, Node]]:
    pending: list[tuple[str, int, Iterable[Node]]] = [("", 0, outermost)]
    seen: set[Function] = set()
    while pending:
        prefix, depth, nodes = pending.pop()
        for node in nodes:
            yield prefix + node.name, node
            for function in functions_run_by(node) if depth < _DEEPEST_CALL else ():
                # A loop's body keeps its own names, as does a branch unless it is sure to be taken.
                if node.op in FUNCTIONAL_OPS and function not in seen:
                    seen.add(function)
                    pending.append(("", depth + 1, function.body))
                if not node.op.endswith("While"):
                    pending.append((f"{prefix}{node.name}/", depth + 1, function.body))


def functions_run_by(node: Node) -> list[Function]:
    """Those of a call, branch or loop. A malformed one is left for whoever runs it to report."""
    try:
        if node.op in CALL_OPS:
            return [node.graph.library.instantiate(node.typed_attr("f", "func"))]
        return [node.callee()] if node.is_call else bodies_of(node)
    except ModelFormatError:
        return []


def _expression(pattern: str) -> re.Pattern[str]:
    stem = pattern.removesuffix("/")
    return re.compile(f"{fnmatch.translate(stem)}|{fnmatch.translate(stem + '/*')}")


def _better_pattern(pattern: str, names: list[str]) -> str:
    for wider in (pattern.removesuffix(":0"), f"*/{pattern}", f"*{pattern}*"):
        if any(map(_expression(wider).match, names)):
            return f" Did you mean {quoted(wider)}?"
    return suggest(pattern, sorted(names, key=lambda name: abs(len(name) - len(pattern)))[:_MOST_COMPARED])
