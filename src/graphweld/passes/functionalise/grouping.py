"""Deciding which nodes share an `If`.

Nodes under one choice share an `If` if they are connected, or are ready at the same time. That is impossible where a
branch needs what its own `Merge` leads to, as a gradient does. Such a part is split, and runs as several `If`s.
"""

from collections import deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphweld.graph import Node
from graphweld.passes.functionalise.branching import Choice
from graphweld.passes.functionalise.flattening import Flat
from graphweld.passes.prune import reachable

Group = tuple[Choice, list[Node]]


@dataclass(eq=False)
class _Part:
    """Connected nodes under one choice."""

    choice: Choice
    nodes: list[Node]
    unready: int
    outlets: list[Node] = field(default_factory=list)  # ready, and awaited by a node outside the part


def in_running_order(flat: Flat, nodes: list[Node], level: int) -> list[Node | Group]:
    """Those of `nodes` that lie in just `level` branches, and groups of the others, each after its inputs."""
    return _Scheduler(flat, nodes, level).run()


class _Scheduler:
    def __init__(self, flat: Flat, nodes: list[Node], level: int) -> None:
        self._choices: dict[Node, Choice] = {}
        self._merges: set[Node] = set()  # the results of their groups
        for node in nodes:
            path = flat.branch_of[node].path
            if choice := path[level].choice if len(path) > level else flat.choice_of.get(node):
                self._choices[node] = choice
                if len(path) == level:
                    self._merges.add(node)
        members = set(nodes)
        self._missing = {node: sum(before in members for before in node.predecessors()) for node in nodes}
        self._parts: dict[Node, _Part] = {}
        for node, choice in self._choices.items():
            if node not in self._parts:
                connected = list(reachable([node], self._neighbours))
                self._parts.update(dict.fromkeys(connected, _Part(choice, connected, len(connected))))
        self._ready = deque(node for node in nodes if not self._missing[node])
        self._whole: list[_Part] = []  # all of whose nodes are ready
        self._awaited: deque[_Part] = deque()
        self._emitted: set[Node] = set()
        self._steps: list[Node | Group] = []

    def run(self) -> list[Node | Group]:
        while self._ready or self._whole or self._awaited:
            if self._ready:
                self._visit(self._ready.popleft())
            elif self._whole:
                self._emit_whole_parts()
            else:
                self._emit_outlets(self._awaited.popleft())
        return self._steps

    def _is_inner_edge(self, before: Node, after: Node) -> bool:
        choice = self._choices.get(before)
        return choice is not None and choice is self._choices.get(after) and before not in self._merges

    def _neighbours(self, node: Node) -> list[Node]:
        earlier = [before for before in node.predecessors() if self._is_inner_edge(before, node)]
        return earlier + [after for after in node.successors() if self._is_inner_edge(node, after)]

    def _outer_successors(self, node: Node) -> list[Node]:
        return [after for after in node.successors() if after in self._missing and not self._is_inner_edge(node, after)]

    def _release(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            self._missing[node] -= 1
            if not self._missing[node]:
                self._ready.append(node)

    def _visit(self, node: Node) -> None:
        part = self._parts.get(node)
        if part is None:
            self._steps.append(node)
            self._release(self._outer_successors(node))
            return
        self._release(after for after in node.successors() if self._is_inner_edge(node, after))
        part.unready -= 1
        if not part.unready:
            self._whole.append(part)
        elif self._outer_successors(node):
            if not part.outlets:
                self._awaited.append(part)
            part.outlets.append(node)

    def _emit_whole_parts(self) -> None:
        by_choice: dict[Choice, list[Node]] = {}
        for part in self._whole:
            part.outlets.clear()
            by_choice.setdefault(part.choice, []).extend(node for node in part.nodes if node not in self._emitted)
        self._whole.clear()
        for choice, nodes in by_choice.items():
            self._emit(choice, nodes)

    def _emit_outlets(self, part: _Part) -> None:
        def needs(node: Node) -> list[Node]:
            return [x for x in node.predecessors() if self._is_inner_edge(x, node) and x not in self._emitted]

        if part.outlets:
            self._emit(part.choice, reachable(part.outlets, needs))
            part.outlets.clear()

    def _emit(self, choice: Choice, nodes: Iterable[Node]) -> None:
        in_order = sorted(nodes, key=lambda node: node.id)
        self._steps.append((choice, in_order))
        self._emitted.update(in_order)
        for node in in_order:
            self._release(self._outer_successors(node))
