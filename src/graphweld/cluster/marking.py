"""The marking algorithm: candidates start alone, and groups are joined as a policy proposes, if no cycle results."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple, Protocol

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.cycles import CycleGraph
from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES, ENTERS, EXITS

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


class Skeleton(NamedTuple):
    """What must stay acyclic. The first vertices are the policy's nodes, and the others never join a group."""

    cycles: CycleGraph
    # The vertex of a loop, which takes the edges into its `Enter`s and those out of its `Exit`s.
    stand_ins: Mapping[Node, int]


class Groups:
    """Candidates in groups that can only grow. A group is known by its vertex, which may change when it grows."""

    def __init__(self, nodes: Sequence[Node], candidates: Iterable[Node], skeleton: Skeleton | None = None) -> None:
        self.nodes = nodes
        self._vertex = {node: vertex for vertex, node in enumerate(nodes)}
        self.members = {self._vertex[node]: [node] for node in candidates}
        self.cycles, self._stand_ins = skeleton or self._plain_skeleton()
        self._merged_into = list(range(len(nodes)))
        self._stood_for: dict[int, list[Node]] = {}
        for node, vertex in self._stand_ins.items():
            self._stood_for.setdefault(vertex, []).append(node)
        self._edges: dict[tuple[int, int], tuple[Node, Node]] = {}

    def _plain_skeleton(self) -> Skeleton:
        cycles = CycleGraph(len(self.nodes))
        for target, node in enumerate(self.nodes):
            for before in node.predecessors():
                if before in self._vertex and before.op not in BACK_EDGE_SOURCES:
                    cycles.insert_edge(self._vertex[before], target)
        return Skeleton(cycles, {})

    def find(self, node: Node) -> int:
        vertex, merged_into = self._vertex[node], self._merged_into
        while merged_into[vertex] != vertex:
            merged_into[vertex] = merged_into[merged_into[vertex]]
            vertex = merged_into[vertex]
        return vertex

    def join(self, one: int, other: int) -> int | list[int]:
        """The vertex of the joined group, or a path of vertices that forbids it."""
        outcome = self.cycles.contract(one, other)
        if isinstance(outcome, int):
            smaller, larger = self.members.pop(one), self.members.pop(other)
            if len(smaller) > len(larger):
                smaller, larger = larger, smaller
            larger += smaller
            self.members[outcome] = larger
            self._merged_into[one] = self._merged_into[other] = outcome
        return outcome

    def witness(self, vertices: list[int]) -> tuple[Node, ...]:
        """The nodes at both ends of each edge of a path through groups."""
        edges = list(pairwise(vertices))
        del edges[_LONGEST_WITNESS // 2 : -_LONGEST_WITNESS // 2]
        return tuple(dict.fromkeys(node for source, target in edges for node in self.edge(source, target)))

    def edge(self, source: int, target: int) -> tuple[Node, Node]:
        """The ends of an edge of the graph that leads from one vertex to the other."""
        if (source, target) not in self._edges:
            sources, targets = self._nodes_of(source), self._nodes_of(target)
            if len(sources) + self.cycles.degree(source) < len(targets) + self.cycles.degree(target):
                pairs = ((node, after) for node in sources for after in node.successors())
            else:
                pairs = ((before, node) for node in targets for before in node.predecessors())
            self._edges[source, target] = next(
                (before, after)
                for before, after in pairs
                if self._end(before, EXITS) == source and self._end(after, ENTERS) == target
            )
        return self._edges[source, target]

    def _nodes_of(self, vertex: int) -> list[Node]:
        return self.members.get(vertex) or self._stood_for.get(vertex) or [self.nodes[vertex]]

    def _end(self, node: Node, replaced: frozenset[str]) -> int | None:
        if node.op in replaced and node in self._stand_ins:
            return self._stand_ins[node]
        return self.find(node) if node in self._vertex else None


class Marking:
    """Joins the groups that a policy proposes, in a single sweep."""

    def __init__(self, policy: Policy) -> None:
        self.refusals: list[Refusal] = []
        self._policy = policy
        self._groups = Groups(policy.nodes, [node for node in policy.nodes if self._passes(policy.admits(node))])

    def run(self) -> list[Node | list[Node]]:
        """The groups that are kept and the nodes outside them, in topological order, as is each group."""
        groups = self._groups
        position = {groups.nodes[vertex]: -index for index, vertex in enumerate(groups.cycles.post_order())}
        for first, second in self._policy.proposals():
            self._try_joining(groups.find(first), groups.find(second))
        steps: list[Node | list[Node]] = []
        for vertex in reversed(groups.cycles.post_order()):
            group = groups.members.get(vertex)
            if group is None:
                steps.append(groups.nodes[vertex])
                continue
            group.sort(key=position.__getitem__)
            steps += [group] if self._passes(self._policy.keeps(group)) else group
        return steps

    def _passes(self, verdict: bool | Refusal) -> bool:
        if isinstance(verdict, Refusal):
            self.refusals.append(verdict)
        return verdict is True

    def _try_joining(self, one: int, other: int) -> None:
        if one == other:
            return
        groups = self._groups
        if objections := self._policy.objections(groups.members[one], groups.members[other]):
            self.refusals += objections
        elif isinstance(outcome := groups.join(one, other), list):
            path = groups.witness(outcome)
            self.refusals.append(Refusal(Rule.CYCLE, (path[0], path[-1]), path))
