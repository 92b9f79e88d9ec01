"""Joining candidates along edges, in TensorFlow's three phases."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.marking import Groups
from graphweld.cluster.xla.deadness import Deadness
from graphweld.cluster.xla.devices import Site, shared_site
from graphweld.cluster.xla.kernels import Signatures
from graphweld.cluster.xla.predicates import Predicate
from graphweld.cluster.xla.resources import ResourceOrder
from graphweld.core.dtypes import DType
from graphweld.core.text import printable, quoted
from graphweld.graph import Node

SHAPE_CONSUMERS = frozenset({"Shape", "Rank", "Size"})
_COUNTER_UPDATES = frozenset({"AssignAddVariableOp", "AssignSubVariableOp"})
# For sharing out ranks as TensorFlow does, counted in edges looked at.
_ALLOWANCE = 1_000_000
_ALLOWANCE_PER_NODE = 20


@dataclass(slots=True)
class _Traits:
    """What a group brings to a contraction."""

    liveness: Predicate
    site: Site
    scope: str
    writes: int
    earlier_writes: int  # the writes that lead to one of its reads
    # A node of each candidate group that feeds it, under that group's site. Stale entries are dropped when met.
    feeders: dict[Site, list[Node]] | None = None


class Contraction:
    def __init__(
        self,
        groups: Groups,
        signatures: Signatures,
        deadness: Deadness,
        resources: ResourceOrder,
        scope_attr: str,
        largest: int,
    ) -> None:
        self._groups = groups
        self._resources = resources
        self._largest = largest
        self._traits: dict[int, _Traits] = {}
        sites: dict[tuple[str, bool], Site] = {}
        for vertex, (node,) in groups.members.items():
            key = (node.device, signatures[node].has_resource)
            if key not in sites:
                sites[key] = Site(frozenset({node.device}), node.device if key[1] else "")
            scope = str(node.attrs.get(scope_attr, ""))
            writes, earlier = resources.bit.get(node, 0), resources.earlier_writes.get(node, 0)
            self._traits[vertex] = _Traits(deadness.of(node), sites[key], scope, writes, earlier)
        self._has_many_devices = len({device for device, _ in sites}) > 1
        for vertex, traits in self._traits.items() if self._has_many_devices else ():
            self._announce(vertex, traits.site, groups.cycles.successors(vertex))
        groups.cycles.allowance = _ALLOWANCE + _ALLOWANCE_PER_NODE * len(groups.nodes)

    def run(self) -> list[Refusal]:
        """Returns what separates each two finished groups that share an edge."""
        if any(node.op in SHAPE_CONSUMERS for node in self._groups.nodes):
            self._sweep(lambda source, target: len(target) == 1 and target[0].op in SHAPE_CONSUMERS)
        self._sweep(lambda source, target: not _is_final_no_op(target) and not _is_counter_update(source))
        while self._sweep(lambda source, target: True):
            pass
        cycles, traits = self._groups.cycles, self._traits
        edges = [(source, target) for source in sorted(traits) for target in cycles.successors(source)]
        return [self._refusal(source, target) for source, target in edges if target in traits]

    def site(self, vertex: int) -> Site:
        return self._traits[vertex].site

    def _sweep(self, wants: Callable[[list[Node], list[Node]], bool]) -> bool:
        """Try each group with its successors, from the last group to the first. Returns whether any were joined."""
        members, cycles = self._groups.members, self._groups.cycles
        count = len(members)
        for source in cycles.post_order():
            for target in cycles.successors(source) if source in members else ():
                if (
                    target in members
                    and wants(members[source], members[target])
                    and not self._objection(source, target)
                ):
                    source = self._join(source, target)
        return len(members) < count

    def _objection(self, source: int, target: int) -> Rule | None:
        first, second = self._traits[source], self._traits[target]
        if first.liveness is not second.liveness:
            return Rule.DEADNESS
        if self._has_many_devices and not shared_site(first.site, second.site):
            return Rule.DEVICES
        if first.scope and second.scope and first.scope != second.scope:
            return Rule.SCOPES
        if len(self._groups.members[source]) + len(self._groups.members[target]) > self._largest:
            return Rule.TOO_LARGE
        if second.feeders and self._foreign_feeder(source, target) is not None:
            return Rule.INPUT_DEVICE
        return Rule.RESOURCE_ORDER if first.writes & second.earlier_writes else None

    def _join(self, source: int, target: int) -> int:
        """Returns the vertex that the source has afterwards."""
        first, second = self._traits[source], self._traits[target]
        site = first.site if first.site == second.site else shared_site(first.site, second.site)
        assert site is not None
        moving = (vertex for vertex in (source, target) if self._traits[vertex].site != site)
        fed = (
            [after for end in moving for after in self._groups.cycles.successors(end)] if self._has_many_devices else []
        )
        joined = self._groups.join(source, target)
        if isinstance(joined, list):
            return source
        del self._traits[source], self._traits[target]
        self._traits[joined] = second
        second.site, second.scope = site, first.scope or second.scope
        if first.writes:
            second.writes |= first.writes
        if first.earlier_writes:
            second.earlier_writes |= first.earlier_writes
        if first.feeders:
            second.feeders = second.feeders or {}
            for feeding_site, nodes in first.feeders.items():
                fewer, more = sorted((nodes, second.feeders.get(feeding_site, [])), key=len)
                more += fewer
                second.feeders[feeding_site] = more
        self._announce(joined, site, fed)
        return joined

    def _announce(self, vertex: int, site: Site, successors: list[int]) -> None:
        for after in successors:
            if traits := self._traits.get(after):
                traits.feeders = traits.feeders or {}
                traits.feeders.setdefault(site, []).append(self._groups.members[vertex][0])

    def _foreign_feeder(self, source: int, target: int) -> int | None:
        """A group that feeds the target from another device. The source's work would have to wait for it."""
        first, second = self._traits[source], self._traits[target]
        for site, nodes in (second.feeders or {}).items():
            if nodes and not (shared_site(site, first.site) and shared_site(site, second.site)):
                while nodes:
                    feeder = self._groups.find(nodes[-1])
                    if feeder != target and self._traits[feeder].site == site:
                        return feeder
                    nodes.pop()
        return None

    def _refusal(self, source: int, target: int) -> Refusal:
        groups, rule = self._groups, self._objection(source, target)
        if rule is None:
            vertices = groups.join(source, target)
            assert isinstance(vertices, list)
            path = groups.witness(vertices)
            return Refusal(Rule.CYCLE, groups.edge(source, target), path)
        nodes = groups.edge(source, target)
        first, second = self._traits[source], self._traits[target]
        if rule is Rule.RESOURCE_ORDER:
            write = self._resources.last_of(first.writes & second.earlier_writes)
            read = self._resources.read_after(write, groups.members[target])
            detail = f"{read!r} reads after {write!r} writes, but a cluster does all its reads first"
            return Refusal(rule, nodes, (write, read), detail)
        if rule is Rule.TOO_LARGE:
            size = len(groups.members[source]) + len(groups.members[target])
            return Refusal(rule, nodes, nodes, f"they have {size} nodes together, and the maximum is {self._largest}")
        if rule is Rule.INPUT_DEVICE:
            feeder = self._foreign_feeder(source, target)
            assert feeder is not None
            path = groups.edge(feeder, target)
            detail = f"{path[1]!r} waits for {path[0]!r} on {_describe(self.site(feeder))}, and both groups would"
            return Refusal(rule, nodes, path, detail, (_describe(first.site), _describe(second.site)))
        if rule is Rule.DEADNESS:
            lead, sides = "they are alive under different conditions", (str(first.liveness), str(second.liveness))
        elif rule is Rule.DEVICES:
            lead, sides = "no one device can run both", (_describe(first.site), _describe(second.site))
        else:
            lead, sides = "they lie in different scopes", (quoted(first.scope), quoted(second.scope))
        return Refusal(rule, nodes, nodes, f"{lead}: {sides[0]} and {sides[1]}", sides)


def _describe(site: Site) -> str:
    names = [f"{name} (with resource ops)" if name == site.resource_device else name for name in sorted(site.devices)]
    return printable(" + ".join(names))


def _is_final_no_op(group: Sequence[Node]) -> bool:
    return len(group) == 1 and group[0].op == "NoOp" and not group[0].control_uses


def _is_counter_update(group: Sequence[Node]) -> bool:
    """Joined to the work after it, a step counter would keep that work away from the updates before it."""
    node = group[0]
    if len(group) > 1 or node.op not in _COUNTER_UPDATES:
        return False
    dtype = node.attrs.get("dtype")
    constant = next((source.node for source in node.inputs if source.node.op == "Const"), None)
    is_scalar = constant is not None and constant.typed_attr("value", "tensor").shape == ()
    return is_scalar and isinstance(dtype, DType) and dtype.is_integer
