"""What Graphweld aims for on each workload, and whether a run met it."""

import operator
from dataclasses import dataclass

from benchmarks.engines import ENGINES, OURS
from benchmarks.results import Results, best_peer, format_figure, ratio

BEST_PEER = "best peer"
_RELATIONS = {"<": operator.lt, "<=": operator.le, "==": operator.eq}


@dataclass(frozen=True)
class Target:
    """Graphweld's `figure`, divided by that of `against` if there is one, stands in `relation` to `limit`."""

    figure: str
    relation: str
    limit: float
    against: str | None = None

    def __str__(self) -> str:
        start = f"{self.figure.replace('_', ' ')} {self.relation}"
        if self.against is None:
            return f"{start} {format_figure(self.figure, self.limit)}"
        return f"{start} {self.limit:g}x {BEST_PEER if self.against == BEST_PEER else ENGINES[self.against].title}"


_EVERYWHERE = (
    Target("compilations", "==", 1),  # with the cache off and one input shape, this counts the clusters
    Target("host_nodes", "==", 0),
    Target("latency", "<", 1, "tensorflow"),
)

TARGETS = {
    "resnet50": (
        *_EVERYWHERE,
        Target("latency", "<=", 1.5, BEST_PEER),
        Target("first_result", "<", 1, "tensorflow"),
        Target("peak_memory", "<", 600e6),
    ),
    "mobilenet_v2": (*_EVERYWHERE, Target("latency", "<=", 1.5, BEST_PEER)),
    "transformer": (*_EVERYWHERE, Target("latency", "<=", 1.5, BEST_PEER)),
    "mlp": (*_EVERYWHERE, Target("latency", "<=", 2, BEST_PEER)),
    "lstm": _EVERYWHERE,
    "stencil": _EVERYWHERE,
    "resnet50_train": (*_EVERYWHERE, Target("peak_memory", "<", 1, "tensorflow")),
    "mlp_train": _EVERYWHERE,
}


@dataclass(frozen=True)
class Verdict:
    target: str
    measured: str
    outcome: str  # "met", "missed" or "not measured"


def judge(target: Target, results: Results) -> Verdict:
    if OURS not in results:
        return Verdict(str(target), "Graphweld was not run", "not measured")
    value = results[OURS].figure(target.figure)
    if value is None:
        return Verdict(str(target), "no right answer", "missed")
    measured = format_figure(target.figure, value)
    if target.against is not None:
        peer = best_peer(results, target.figure) if target.against == BEST_PEER else target.against
        value = ratio(results, OURS, target.figure, peer)
        if peer is None or value is None:
            return Verdict(str(target), "no peer's figure to compare with", "not measured")
        measured = f"{value:.2f}x {ENGINES[peer].title}"
    return Verdict(str(target), measured, "met" if _RELATIONS[target.relation](value, target.limit) else "missed")


def verdicts(workload: str, results: Results) -> list[Verdict]:
    return [judge(target, results) for target in TARGETS[workload]]
