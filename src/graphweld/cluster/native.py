"""The policy that the runtime uses: as few clusters as the host nodes and data-dependent sizes allow."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise

from graphweld.cluster.bodies import Candidates
from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.containers import families
from graphweld.cluster.marks import Marks
from graphweld.cluster.scope_levels import scope_levels
from graphweld.cluster.stages import ORDERING_OPS, Stages
from graphweld.core.text import quoted
from graphweld.graph import Function, Node
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.bodies import FUNCTIONAL_OPS
from graphweld.passes.traits import IDENTITIES, is_free

# Each attempt stages the whole function, so their number is bounded.
_ATTEMPTS_TO_JOIN = 4
_MOST_ROUNDS = 4


class NativePolicy:
    """Joins all the candidates of a stage, connected or not, unless they are in different scopes.

    Nodes are ranked by stage, so every join is between neighbouring ranks, and costs only the edges that it moves.
    """

    def __init__(self, function: Function, min_size: int, marks: Marks | None = None) -> None:
        self._marks = marks = Marks(function) if marks is None else marks
        self._min_size = min_size
        order = [node for node in function.body.topological_order() if not is_free(node) and node.op != "_Retval"]
        working = [node for node in order if node.op not in ORDERING_OPS]
        judge = Candidates(marks)
        self.needs = judge.needs
        self._refusals = {node: judge.refusal(node) for node in working}
        self._stages = self._stage(order)
        self.nodes = sorted(order, key=self._stages.of.__getitem__)
        self._levels: dict[Node, int] = {}  # within the stages that scopes split
        self._scoped: dict[tuple[int, int], Node] = {}  # by stage and level, a node that has the level's scope
        if marks:
            self._split_by_scope()

    def _split_by_scope(self) -> None:
        stage = self._stages.of
        for number, run in groupby(self.nodes, stage.__getitem__):
            members = list(run)
            working = [node for node in members if node.op not in ORDERING_OPS]
            scopes = {node: scope for node in working if (scope := self._marks.scope(node))}
            if number % 2 == 0 or len(set(scopes.values())) < 2:
                continue
            levels = scope_levels(members, scopes)
            # A scope is only a wish, and a list cannot leave its cluster.
            if all(len({levels[node] for node in family}) == 1 for family in families(working)):
                self._levels |= levels
                self._scoped |= {(number, levels[node]): node for node in scopes}
        self.nodes.sort(key=self._place)

    def _place(self, node: Node) -> tuple[int, int]:
        return self._stages.of[node], self._levels.get(node, 0)

    def _stage(self, order: Sequence[Node]) -> Stages:
        """A list or TensorArray exists only while its cluster is traced, so a family is in one stage or on the host."""
        candidates = {node: None for node, refusal in self._refusals.items() if refusal is None}
        whole = []
        for family in families(list(candidates)):
            outsider = next((node for node in family if node not in candidates or node.op in VARIABLE_READERS), None)
            if outsider is None:
                whole.append(family)
            else:
                self._demote(family, outsider, candidates)
        floors: dict[Node, int] = {}
        attempt = 0
        while True:
            stages = Stages(order, candidates, self.needs, floors)
            split = [family for family in whole if len({stages.of[node] for node in family}) > 1]
            if not split:
                return stages
            attempt += 1
            if attempt % _ATTEMPTS_TO_JOIN:
                # Most often a list is only made earlier than it need be.
                for family in split:
                    floors.update(dict.fromkeys(family, max(stages.of[node] for node in family)))
                continue
            # One family that is split moves those after it, so they are given up singly for as long as that is cheap.
            rounds = attempt // _ATTEMPTS_TO_JOIN
            first = min(split, key=lambda family: max(stages.of[node] for node in family))
            for family in [first] if rounds < _MOST_ROUNDS else split if rounds == _MOST_ROUNDS else whole:
                self._demote(family, max(family, key=stages.of.__getitem__), candidates)
            whole, floors = [family for family in whole if family[0] in candidates], {}

    def _demote(self, family: list[Node], outsider: Node, candidates: dict[Node, None]) -> None:
        detail = f"it shares a list or a resource with {outsider!r}, which cannot be in the same cluster"
        for node in family:
            if node in candidates and node.op not in VARIABLE_READERS:
                del candidates[node]
                own = "a host node or a size from data comes between it and the nodes that share its list"
                path = tuple(dict.fromkeys((node, outsider)))
                self._refusals[node] = Refusal(
                    Rule.LIST_LEAVES_CLUSTER, (node,), path, own if node is outsider else detail
                )

    def admits(self, node: Node) -> bool | Refusal:
        return self._refusals.get(node) or self._stages.of[node] % 2 == 1

    def proposals(self) -> Iterator[tuple[Node, Node]]:
        stage = self._stages.of
        neighbours = list(pairwise(node for node in self.nodes if stage[node] % 2))
        is_together = [self._place(first) == self._place(second) for first, second in neighbours]
        yield from (pair for pair, together in zip(neighbours, is_together) if together)
        # Trying each stage with the next records what keeps them apart, and so what separates any two.
        yield from (pair for pair, together in zip(neighbours, is_together) if not together)

    def objections(self, first: Sequence[Node], second: Sequence[Node]) -> Sequence[Refusal]:
        one, other = self._place(first[0]), self._place(second[0])
        if one == other:
            return ()
        if one[0] == other[0]:
            return self._scope_refusals(one, other)
        # Two levels of different stages need not have a path between them, and still must not be joined.
        barriers = self._stages.barriers.get(other[0], [])
        if barriers or (one not in self._scoped and other not in self._scoped):
            return barriers
        detail = "scopes split the nodes on one side, and host nodes come between the two sides"
        return [Refusal(Rule.SCOPES, (first[0], second[0]), detail=detail)]

    def _scope_refusals(self, one: tuple[int, int], other: tuple[int, int]) -> list[Refusal]:
        nodes = self._scoped[one], self._scoped[other]
        return [Refusal(Rule.SCOPES, nodes, sides=tuple(quoted(self._marks.scope(node)) for node in nodes))]

    def keeps(self, group: Sequence[Node]) -> bool | Refusal:
        members = tuple(node for node in group if node.op not in ORDERING_OPS)
        if not members:
            return False
        size = sum(node.op not in IDENTITIES and node.op != "ReadVariableOp" for node in members)
        if max(size, 1) >= self._min_size:
            return True
        if any(node.op in FUNCTIONAL_OPS or self._marks.must_compile(node) for node in members):
            return True
        return Refusal(Rule.TOO_SMALL, members, detail=f"its size is {size}, and the minimum is {self._min_size}")
