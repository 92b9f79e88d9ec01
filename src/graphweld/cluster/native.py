"""The policy that the runtime uses: as few clusters as the host nodes and data-dependent sizes allow."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from graphweld.cluster.bodies import Candidates
from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.containers import families
from graphweld.cluster.stages import ORDERING_OPS, Stages
from graphweld.graph import Function, Node
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.bodies import FUNCTIONAL_OPS
from graphweld.passes.traits import IDENTITIES, is_free

# Each attempt stages the whole function, so their number is bounded.
_ATTEMPTS_TO_JOIN = 4
_MOST_ROUNDS = 4


class NativePolicy:
    """Joins all the candidates of a stage, connected or not.

    Nodes are ranked by stage, so every join is between neighbouring ranks, and costs only the edges that it moves.
    """

    def __init__(self, function: Function, min_size: int) -> None:
        self._min_size = min_size
        order = [node for node in function.body.topological_order() if not is_free(node) and node.op != "_Retval"]
        working = [node for node in order if node.op not in ORDERING_OPS]
        judge = Candidates()
        self.needs = judge.needs
        self._refusals = {node: judge.refusal(node) for node in working}
        self._stages = self._stage(order)
        self.nodes = sorted(order, key=self._stages.of.__getitem__)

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
        yield from (pair for pair in neighbours if stage[pair[0]] == stage[pair[1]])
        # Trying each stage with the next records what keeps them apart, and so what separates any two.
        yield from (pair for pair in neighbours if stage[pair[0]] != stage[pair[1]])

    def objections(self, first: Sequence[Node], second: Sequence[Node]) -> Sequence[Refusal]:
        stage = self._stages.of
        return () if stage[first[0]] == stage[second[0]] else self._stages.barriers.get(stage[second[0]], ())

    def keeps(self, group: Sequence[Node]) -> bool | Refusal:
        members = tuple(node for node in group if node.op not in ORDERING_OPS)
        if not members:
            return False
        size = sum(node.op not in IDENTITIES and node.op != "ReadVariableOp" for node in members)
        if max(size, 1) >= self._min_size or any(node.op in FUNCTIONAL_OPS for node in members):
            return True
        return Refusal(Rule.TOO_SMALL, members, detail=f"{size} nodes compute, and the minimum is {self._min_size}")
