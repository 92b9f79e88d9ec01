"""The whole of a clustering in brief: the clusters, the reasons for host nodes, and what keeps clusters apart."""

from collections.abc import Sequence
from dataclasses import dataclass

from graphweld.cluster import Refusal, Rule
from graphweld.graph import Node
from graphweld.report.explain.decisions import PAIR_RULES, Compiling, Decisions, does_work
from graphweld.report.explain.findings import Finding, Step, census, finding_of, reason_of, step_of


@dataclass(frozen=True)
class ClusterSummary:
    name: str
    size: int
    ops: dict[str, int]
    nodes: list[str]
    compiling: Compiling | None  # None under the xla policy


@dataclass(frozen=True)
class HostReason:
    rule: str
    count: int
    between_clusters: int
    ops: dict[str, int]
    nodes: list[str]
    example: Step
    finding: Finding  # about the example


@dataclass(frozen=True)
class Separation:
    rule: str
    count: int  # of pairs of clusters
    finding: Finding  # about the pair whose smaller cluster is the largest


@dataclass(frozen=True)
class Overview:
    clustered_nodes: int
    host_nodes: int
    idle_nodes: dict[str, int]  # by op: outside the clusters, and doing no work
    clusters: list[ClusterSummary]
    host_reasons: list[HostReason]
    separations: list[Separation]


def overview_of(decisions: Decisions) -> Overview:
    clusters = []
    for name, members in decisions.clusters.items():
        nodes = decisions.counted(members)
        names = [node.name for node in nodes]
        clusters.append(ClusterSummary(name, len(nodes), census(nodes), names, decisions.compiling.get(name)))
    idle = census(node for node in decisions.graph if node not in decisions.cluster_of and not does_work(node))
    return Overview(
        sum(cluster.size for cluster in clusters),
        len(decisions.host_nodes),
        idle,
        clusters,
        _host_reasons(decisions),
        _separations(decisions),
    )


def _host_reasons(decisions: Decisions) -> list[HostReason]:
    by_rule: dict[Rule | None, list[Node]] = {}
    for node in decisions.host_nodes:
        refusal = decisions.reasons.get(node)
        by_rule.setdefault(refusal.rule if refusal else None, []).append(node)
    reasons = [_host_reason(nodes, decisions) for nodes in by_rule.values()]
    return sorted(reasons, key=lambda reason: (-reason.count, -reason.between_clusters))


def _host_reason(nodes: Sequence[Node], decisions: Decisions) -> HostReason:
    ops, between = census(nodes), decisions.between_clusters
    example = max(nodes, key=lambda node: (node in between, ops[node.op]))
    finding, names = reason_of(example, decisions), [node.name for node in nodes]
    splitting = sum(node in between for node in nodes)
    return HostReason(finding.rule, len(nodes), splitting, ops, names, step_of(example, decisions), finding)


def _separations(decisions: Decisions) -> list[Separation]:
    by_rule: dict[Rule, dict[frozenset[str], Refusal]] = {}
    for refusal in decisions.refusals:
        if refusal.rule in PAIR_RULES:
            pair = frozenset(decisions.cluster_of.get(node, "") for node in refusal.nodes)
            if len(pair) == 2 and "" not in pair:
                by_rule.setdefault(refusal.rule, {})[pair] = refusal
    found = []
    for rule, pairs in by_rule.items():
        costliest = max(pairs, key=lambda pair: min(len(decisions.clusters[name]) for name in pair))
        found.append(Separation(rule.value, len(pairs), finding_of(pairs[costliest], decisions)))
    return sorted(found, key=lambda separation: -separation.count)
