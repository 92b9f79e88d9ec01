"""The marking algorithm: candidates start alone, and groups are joined as a policy proposes, if no cycle results."""

from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Protocol

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.cycles import CycleGraph
from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES

_LONGEST_WITNESS = 16


class Policy(Protocol):
    """The decisions about one function."""

    @property
    def nodes(self) -> Sequence[Node]:
        """The nodes whose order matters. Their positions here are their first ranks."""

    def admits(self, node: Node) -> bool | Refusal:
        """Whether the node is a candidate. False is for a node that does no work, and so needs no reason."""

    def proposals(self) -> Iterable[tuple[Node, Node]]:
        """Pairs of candidates whose groups should be joined. Each is settled before the next is asked for."""

    def objections(self, first: Sequence[Node], second: Sequence[Node]) -> Sequence[Refusal]:
        """The reasons, other than a cycle, why two groups must stay apart."""

    def keeps(self, group: Sequence[Node]) -> bool | Refusal:
        """Whether a finished group becomes a cluster."""


class Marking:
    def __init__(self, policy: Policy) -> None:
        self.refusals: list[Refusal] = []
        self._policy = policy
        self._nodes = policy.nodes
        self._vertex = {node: vertex for vertex, node in enumerate(self._nodes)}
        self._merged_into = list(range(len(self._nodes)))
        self._groups: dict[int, list[Node]] = {}
        self._cycles = CycleGraph(len(self._nodes))
        for target, node in enumerate(self._nodes):
            for before in node.predecessors():
                if before in self._vertex and before.op not in BACK_EDGE_SOURCES:
                    self._cycles.insert_edge(self._vertex[before], target)
            if self._passes(policy.admits(node)):
                self._groups[target] = [node]

    def run(self) -> list[Node | list[Node]]:
        """The groups that are kept and the nodes outside them, in topological order, as is each group."""
        position = {self._nodes[vertex]: -index for index, vertex in enumerate(self._cycles.post_order())}
        for first, second in self._policy.proposals():
            self._try_joining(first, second)
        steps: list[Node | list[Node]] = []
        for vertex in reversed(self._cycles.post_order()):
            group = self._groups.get(vertex)
            if group is None:
                steps.append(self._nodes[vertex])
                continue
            group.sort(key=position.__getitem__)
            steps += [group] if self._passes(self._policy.keeps(group)) else group
        return steps

    def _passes(self, verdict: bool | Refusal) -> bool:
        if isinstance(verdict, Refusal):
            self.refusals.append(verdict)
        return verdict is True

    def _find(self, node: Node) -> int:
        vertex, merged_into = self._vertex[node], self._merged_into
        while merged_into[vertex] != vertex:
            merged_into[vertex] = merged_into[merged_into[vertex]]
            vertex = merged_into[vertex]
        return vertex

    def _try_joining(self, first: Node, second: Node) -> None:
        one, other = self._find(first), self._find(second)
        if one == other:
            return
        if objections := self._policy.objections(self._groups[one], self._groups[other]):
            self.refusals += objections
            return
        outcome = self._cycles.contract(one, other)
        if isinstance(outcome, list):
            path = self._witness(outcome)
            self.refusals.append(Refusal(Rule.CYCLE, (path[0], path[-1]), path))
            return
        smaller, larger = sorted((self._groups.pop(one), self._groups.pop(other)), key=len)
        larger += smaller
        self._groups[outcome] = larger
        self._merged_into[one] = self._merged_into[other] = outcome

    def _witness(self, vertices: list[int]) -> tuple[Node, ...]:
        """The nodes at both ends of each edge of a path through groups."""
        edges = list(pairwise(vertices))
        del edges[_LONGEST_WITNESS // 2 : -_LONGEST_WITNESS // 2]
        return tuple(dict.fromkeys(node for source, target in edges for node in self._edge(source, target)))

    def _edge(self, source: int, target: int) -> tuple[Node, Node]:
        sources, targets = (self._groups.get(vertex) or [self._nodes[vertex]] for vertex in (source, target))
        if len(sources) < len(targets):
            pairs = ((node, after) for node in sources for after in node.successors())
        else:
            pairs = ((before, node) for node in targets for before in node.predecessors())
        return next(
            (before, after)
            for before, after in pairs
            if before in self._vertex and after in self._vertex
            if self._find(before) == source and self._find(after) == target
        )
