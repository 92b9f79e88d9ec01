"""What the user and the graph's own attributes ask of the native policy."""

from collections.abc import Iterator
from typing import NamedTuple

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.keep_out import KeepOut, functions_run_by, named_nodes
from graphweld.graph import Function, Node
from graphweld.passes.bodies import FUNCTIONAL_OPS

_MARK_ATTRS = frozenset({"_XlaCompile", "_XlaMustCompile", "_XlaScope"})


class _Mark(NamedTuple):
    exclusion: tuple[Rule, str] | None = None
    must_compile: bool = False
    scope: str = ""


_UNMARKED = _Mark()


class Marks:
    """Made before the passes, which replace calls, updates and random ops by nodes named `<their name>/...`.

    Those nodes inherit the marks of the one that they replace.
    """

    def __init__(self, function: Function, keep_out: KeepOut | None = None) -> None:
        self._keep_out = keep_out or KeepOut()
        self._of_callers: dict[str, _Mark] = {}
        self._of_stateful: dict[str, _Mark] = {}
        self._refused: dict[Node, Refusal] = {}
        self._is_empty = not keep_out and not self._has_marks(function)
        for name, node in () if self._is_empty else named_nodes(function.body):
            callees = functions_run_by(node)
            mark = self._own(name, node, callees)
            if mark is not _UNMARKED and (callees or (node.is_known and node.is_stateful)):
                (self._of_callers if callees else self._of_stateful)[name] = mark
        # An op often has the name of the scope in which its inputs were made, and those are no part of it.
        self._original = {name for name, _ in named_nodes(function.body)} if self._of_stateful else set()
        self._outermost = {node.name for node in function.body} if self._of_callers else set()

    def __bool__(self) -> bool:
        return not self._is_empty

    def refuse(self, node: Node, detail: str) -> None:
        """Keep out a node that lowering has found it cannot compile."""
        self._refused[node] = Refusal(Rule.HOST_KERNEL, (node,), detail=detail)

    def exclusion(self, node: Node) -> Refusal | None:
        """Why the node may not be in a cluster, if it may not."""
        if self._is_empty or node in self._refused:
            return self._refused.get(node)
        found = next((mark.exclusion for mark in self._marks(node) if mark.exclusion), None)
        return found and Refusal(found[0], (node,), detail=found[1])

    def must_compile(self, node: Node) -> bool:
        return not self._is_empty and any(mark.must_compile for mark in self._marks(node))

    def scope(self, node: Node) -> str:
        """The outermost one, since a call is compiled whole. Empty if there is none."""
        scopes = [mark.scope for mark in self._marks(node) if mark.scope]
        return scopes[-1] if scopes else ""

    def _has_marks(self, function: Function) -> bool:
        """Looks at each function once, however often it is called, since most graphs have none."""
        pending, seen = [function], {function}
        while pending:
            for node in pending.pop().body:
                callees = functions_run_by(node)
                if self._own(node.name, node, callees) is not _UNMARKED:
                    return True
                if callees:
                    pending += set(callees) - seen
                    seen.update(callees)
        return False

    def _marks(self, node: Node) -> Iterator[_Mark]:
        """The node's own, and then those that it inherits, from the nearest outwards."""
        name = node.name
        yield self._own(name, node, [])
        yield self._of_stateful.get(name, _UNMARKED)
        if name not in self._original:
            yield self._of_stateful.get(name.rpartition("/")[0], _UNMARKED)
        while self._of_callers and node.name not in self._outermost and (name := name.rpartition("/")[0]):
            yield self._of_callers.get(name, _UNMARKED)

    def _own(self, name: str, node: Node, callees: list[Function]) -> _Mark:
        attrs = {**callees[0].attrs, **node.attrs} if callees and node.op not in FUNCTIONAL_OPS else node.attrs
        if self._keep_out and (reason := self._keep_out.reason(name, node.op)):
            return _Mark((Rule.KEPT_OUT, reason))
        if _MARK_ATTRS.isdisjoint(attrs):
            return _UNMARKED
        if attrs.get("_XlaCompile") is False:
            return _Mark((Rule.MARKED_OFF, "its attribute _XlaCompile is false"))
        must_compile = attrs.get("_XlaCompile") is True or attrs.get("_XlaMustCompile") is True
        scope = attrs.get("_XlaScope")
        if not must_compile and not scope:
            return _UNMARKED
        return _Mark(None, must_compile, scope if isinstance(scope, str) else "")
