"""Why one node is where it is, and why two nodes are not in one cluster."""

from collections import deque
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import TypeVar

from graphweld.cluster import Refusal, Rule
from graphweld.core.text import printable, quoted
from graphweld.graph import Node
from graphweld.report.explain.decisions import PAIR_RULES, Decisions, does_work, forward_successors
from graphweld.report.explain.findings import Finding, Step, finding_of, reason_of, step_of
from graphweld.report.explain.locating import Located, locate
from graphweld.report.explain.wording import counted, wording

T = TypeVar("T", bound=Hashable)

_MOST_FINDINGS = 3
_LONGEST_PATH = 12


@dataclass(frozen=True)
class Subject:
    """A node that was asked about."""

    name: str
    op: str
    history: list[str]  # what passes did with it
    now: Step | None  # the node that stands for it, if any does


@dataclass(frozen=True)
class Answer:
    subjects: list[Subject]
    verdict: str  # safe to print
    findings: list[Finding]


def about_node(name: str, decisions: Decisions) -> Answer:
    located = locate(name, decisions)
    subjects, node = [_subject(located, decisions)], located.node
    if node is None:
        return Answer(subjects, "It is not in the graph that is clustered.", [])
    who = "It" if node.name == located.name else "That" if repr(node) in located.history[-1] else "That work"
    findings = [finding_of(refusal, decisions) for refusal in refusals_by_node(decisions).get(node, ())]
    if cluster := decisions.cluster_of.get(node):
        size = counted(len(decisions.counted(decisions.clusters[cluster])), "node")
        ending = " The cluster ends here:" if findings else ""
        return Answer(subjects, f"{who} is in {printable(cluster)}, which has {size}.{ending}", findings)
    verdict = f"{who} runs on the host" if does_work(node) else f"{who} is outside the clusters"
    if does_work(node) and node in decisions.between_clusters:
        verdict += ", between two clusters"
    return Answer(subjects, f"{verdict}.", [reason_of(node, decisions), *findings])


def refusals_by_node(decisions: Decisions) -> dict[Node, list[Refusal]]:
    """What stopped a cluster at a node, or stopped the node's small group from growing into one."""
    found: dict[Node, list[Refusal]] = {}
    for group, by_other in decisions.separations.items():
        refusals = [refusal for refusals in by_other.values() for refusal in refusals]
        for refusal in refusals:
            for node in refusal.nodes:
                if decisions.group_of(node) == group:
                    found.setdefault(node, []).append(refusal)
        for node in decisions.members(group) if isinstance(group, Node) else ():
            found.setdefault(node, refusals[:_MOST_FINDINGS])
    return {node: refusals[:_MOST_FINDINGS] for node, refusals in found.items()}


def about_pair(name: str, other_name: str, decisions: Decisions) -> Answer:
    both = [locate(name, decisions), locate(other_name, decisions)]
    subjects = [_subject(located, decisions) for located in both]
    first, second = (located.node for located in both)
    if first is None or second is None:
        return Answer(subjects, "Only nodes in the graph that is clustered can be joined.", [])
    one, other = decisions.group_of(first), decisions.group_of(second)
    if one == other and first in decisions.cluster_of:
        return Answer(subjects, f"Both are in {printable(decisions.cluster_of[first])}.", [])
    if one == other:
        verdict = "They are one node." if first is second else "They were joined, but their group is no cluster."
        return Answer(subjects, verdict, [reason_of(first, decisions)])
    if direct := decisions.separations.get(one, {}).get(other):
        direct = sorted(direct, key=lambda refusal: -len({first, second}.intersection(refusal.nodes)))
        is_own = {first, second} == set(direct[0].nodes)
        verdict = "They were not joined." if is_own else "Their groups were not joined."
        return Answer(subjects, verdict, [finding_of(refusal, decisions) for refusal in direct[:_MOST_FINDINGS]])
    if outsiders := [node for node in (first, second) if not _was_joinable(node, decisions)]:
        verdict = "Neither is in a cluster." if len(outsiders) > 1 else f"The {outsiders[0]!r} is in no cluster."
        reasons = [(quoted(node.name), reason_of(node, decisions)) for node in outsiders]
        return Answer(subjects, verdict, [replace(x, detail=f"{who}: {x.detail or x.title}") for who, x in reasons])
    return Answer(subjects, *_barriers(first, second, decisions))


def _barriers(first: Node, second: Node, decisions: Decisions) -> tuple[str, list[Finding]]:
    """For groups that the policy never tried to join: what it decided about the nodes between them."""
    ends = decisions.members(first), decisions.members(second)
    # The way out of a loop's body is by a back edge.
    searches = (_shortest(x, set(y), on) for on in (forward_successors, Node.successors) for x, y in (ends, ends[::-1]))
    path = next(filter(None, searches), None)
    if path and (findings := _along(path, decisions)):
        return "Other nodes come between their groups.", [_path_finding(path, decisions), *findings]
    separations = decisions.separations
    chain = _shortest([decisions.group_of(first)], {decisions.group_of(second)}, lambda x: separations.get(x, ()))
    if chain:
        refusals = [separations[one][other][0] for one, other in pairwise(chain)]
        verdict = f"They could be joined only by way of {counted(len(chain) - 2, 'other group')}."
        return verdict, [finding_of(refusal, decisions) for refusal in refusals[:_MOST_FINDINGS]]
    remedy = "Connect them through nodes that can be clustered, if only by a control edge."
    detail = "groups are joined only along edges, and no chain of edges between candidates links these two"
    return "Joining them was never tried.", [Finding("no-edge", "no edge joins them", detail, remedy=remedy)]


def _along(path: Sequence[Node], decisions: Decisions) -> list[Finding]:
    """The refusals on a path: one for each rule about single nodes, and each about two groups."""
    found: dict[Hashable, Refusal] = {}
    for before, after in pairwise(path):
        apart = decisions.separations.get(decisions.group_of(before), {}).get(decisions.group_of(after), [])
        own = [decisions.reasons[after]] if after in decisions.reasons and not _was_joinable(after, decisions) else []
        for refusal in (*apart, *own):
            found.setdefault(refusal if refusal.rule in PAIR_RULES else refusal.rule, refusal)
    return [finding_of(refusal, decisions) for refusal in list(found.values())[:_MOST_FINDINGS]]


def _path_finding(path: list[Node], decisions: Decisions) -> Finding:
    shown = path if len(path) <= _LONGEST_PATH else [*path[: _LONGEST_PATH // 2], *path[-_LONGEST_PATH // 2 :]]
    reasons = decisions.reasons
    steps = [step_of(x, decisions, wording(reasons[x].rule).title if x in reasons else "") for x in shown]
    detail = "" if shown is path else f"{counted(len(path) - len(shown), 'node')} in its middle are not shown"
    return Finding("path", "the way from one group to the other", detail, [], "path", steps)


def _was_joinable(node: Node, decisions: Decisions) -> bool:
    reason = decisions.reasons.get(node)
    return node in decisions.cluster_of or (reason is not None and reason.rule is Rule.TOO_SMALL)


def _subject(located: Located, decisions: Decisions) -> Subject:
    now = None if located.node is None else step_of(located.node, decisions)
    return Subject(located.name, located.op, located.history, now)


def _shortest(starts: Iterable[T], goals: Collection[T], neighbours: Callable[[T], Iterable[T]]) -> list[T]:
    came_from: dict[T, T | None] = dict.fromkeys(starts)
    pending = deque(came_from)
    while pending:
        at = pending.popleft()
        if at in goals:
            path = [at]
            while (before := came_from[path[-1]]) is not None:
                path.append(before)
            return path[::-1]
        for after in neighbours(at):
            if after not in came_from:
                came_from[after] = at
                pending.append(after)
    return []
