"""Refusals as plain data for people: the rule in words, its witness, and what would change it."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from graphweld.cluster import Refusal, Rule
from graphweld.graph import Node
from graphweld.report.explain.decisions import PAIR_RULES, Decisions, does_work
from graphweld.report.explain.wording import wording

_MOST_MEMBERS = 8


@dataclass(frozen=True)
class Step:
    """A node in a witness. `place` is a cluster's name, "host", "outside" for one that does no work, or "body"."""

    name: str
    op: str
    place: str
    remark: str = ""  # safe to print


@dataclass(frozen=True)
class Finding:
    """The strings are safe to print, except for the names and ops of steps."""

    rule: str
    title: str
    detail: str = ""
    between: list[Step] = field(default_factory=list)  # the two nodes that were not joined
    witness_title: str = ""
    witness: list[Step] = field(default_factory=list)
    remedy: str = ""

    @property
    def witness_shows_both(self) -> bool:
        """Whether `between` only repeats the ends of the witness."""
        ends = [step.name for step in self.witness[:1] + self.witness[-1:]]
        return ends == [step.name for step in self.between] and not any(step.remark for step in self.between)


def finding_of(refusal: Refusal, decisions: Decisions) -> Finding:
    words, between = wording(refusal.rule), []
    if refusal.rule in PAIR_RULES:
        sides = [f"{words.side} {side}".strip() for side in refusal.sides] + ["", ""]
        between = [step_of(node, decisions, side) for node, side in zip(refusal.nodes, sides)]
    path = refusal.nodes[:_MOST_MEMBERS] if refusal.rule is Rule.TOO_SMALL else refusal.path
    if between and path == refusal.nodes and refusal.rule not in (Rule.RESOURCE_ORDER, Rule.SIZE_DEPENDS_ON_DATA):
        path = ()
    # These details only repeat the witness.
    detail = "" if (refusal.sides and not path) or refusal.rule is Rule.RESOURCE_ORDER else refusal.detail
    remarks = _remarks(refusal, path, decisions)
    witness = [step_of(node, decisions, remarks.get(node, "")) for node in path] if len(path) > 1 else []
    return Finding(refusal.rule.value, words.title, detail, between, words.witness, witness, words.remedy)


def reason_of(node: Node, decisions: Decisions) -> Finding:
    """Why a node is outside the clusters."""
    if refusal := decisions.reasons.get(node):
        return finding_of(refusal, decisions)
    if not does_work(node):
        copied = node.op == "Const" and decisions.policy == "native"
        return Finding("no-work", "it does no work", "each cluster that reads it has a copy" if copied else "")
    if decisions.unclustered_because:
        return Finding("not-clustered", "nothing is clustered", decisions.unclustered_because)
    return Finding("added", "a rewrite added it outside the clusters")


def step_of(node: Node, decisions: Decisions, remark: str = "") -> Step:
    place = "body" if node.graph is not decisions.graph else "host" if does_work(node) else "outside"
    return Step(node.name, node.op, decisions.cluster_of.get(node, place), remark)


def census(nodes: Iterable[Node]) -> dict[str, int]:
    """How many there are of each op, the commonest first."""
    return dict(Counter(node.op for node in nodes).most_common())


def _remarks(refusal: Refusal, path: tuple[Node, ...], decisions: Decisions) -> dict[Node, str]:
    if not path:
        return {}
    if path[-1].graph is not decisions.graph:
        return {path[-1]: "is the cause"}
    match refusal.rule:
        case Rule.RESOURCE_ORDER:
            return {path[0]: "writes", path[-1]: "reads afterwards"}
        case Rule.SIZE_DEPENDS_ON_DATA:
            return {path[0]: "computes it from data", path[-1]: "needs the value to compile"}
        case Rule.CYCLE:
            reasons = decisions.reasons
            return {node: wording(reasons[node].rule).title for node in path[1:-1] if node in reasons}
    return {}
