"""How long clustering takes: `python -m benchmarks.clustering --corpus FOLDER`. Times are CPU seconds."""

import argparse
import gc
import json
import resource
import time
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean

from benchmarks.children import ChildError, progress, run_module
from benchmarks.clustering_graphs import FAMILIES
from graphweld.cluster.native_marks import mark_native
from graphweld.cluster.xla import auto_cluster
from graphweld.formats import read_model
from graphweld.graph import Graph

POLICIES: dict[str, Callable[[Graph], object]] = {"xla": auto_cluster, "native": mark_native}
LARGEST_FILE = "opens2s_gnmt_mixed_precision.pbtxt.gz"
FILES = ("keras_imagenet_main.pbtxt", "keras_imagenet_main_graph_mode.pbtxt", LARGEST_FILE)
NODES, GROWTH = 10_000, 10
_LARGE_RUNS = 2

# For each kind of figure, the most that it may be, and its unit.
TARGETS = {"marking": (1.0, "s"), "growth": (13.0, "x"), "command": (10.0, "s")}


@dataclass(frozen=True)
class Figure:
    kind: str
    subject: str
    policy: str
    value: float | None = None
    note: str = ""

    @property
    def outcome(self) -> str:
        return "not measured" if self.value is None else "met" if self.value <= TARGETS[self.kind][0] else "missed"

    def __str__(self) -> str:
        limit, unit = TARGETS[self.kind]
        value = "-" if self.value is None else f"{self.value:.2f}{unit}"
        target = f"at most {limit:g}{unit}: {self.outcome}"
        return f"{self.kind:8}{self.subject:40}{self.policy:8}{value:>8}  {target:22}{self.note}".rstrip()


def marking_time(graph: Graph, policy: str) -> float:
    copy = graph.copy()
    gc.collect()
    start = time.process_time()
    POLICIES[policy](copy)
    return time.process_time() - start


def paired_times(small: Graph, large: Graph, policy: str) -> tuple[float, float]:
    """Means over equal spans that take turns: one short run can fall in a spell when the machine is fast."""
    smalls, larges = [], []
    for _ in range(_LARGE_RUNS):
        smalls += [marking_time(small, policy) for _ in range(GROWTH // 2)]
        larges.append(marking_time(large, policy))
        smalls += [marking_time(small, policy) for _ in range(GROWTH // 2)]
    return fmean(smalls), fmean(larges)


def corpus_figures(folder: Path | None) -> Iterator[Figure]:
    for name in FILES:
        graph = read_model(folder / name).graph if folder else None
        for policy in POLICIES:
            yield Figure("marking", name, policy, None if graph is None else marking_time(graph, policy))
    for policy in POLICIES:
        yield _command_figure(folder / LARGEST_FILE, policy) if folder else Figure("command", LARGEST_FILE, policy)


def _command_figure(path: Path, policy: str) -> Figure:
    def used() -> float:
        usage = resource.getrusage(resource.RUSAGE_CHILDREN)
        return usage.ru_utime + usage.ru_stime

    before = used()
    started = run_module("graphweld", "cluster", path.resolve(), "--policy", policy, "--summary")
    elapsed = time.clock_gettime(time.CLOCK_MONOTONIC) - started
    return Figure("command", path.name, policy, used() - before, f"{elapsed:.2f}s on the clock")


def growth_figures(nodes: int) -> Iterator[Figure]:
    for family, build in FAMILIES.items():
        graphs = build(nodes), build(nodes * GROWTH)
        for policy in POLICIES:
            small, large = paired_times(*graphs, policy)
            subject = f"{family}, {nodes:,} to {nodes * GROWTH:,} nodes"
            yield Figure("growth", subject, policy, large / small, f"{small:.2f}s to {large:.2f}s")


def main(arguments: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.clustering", description=__doc__)
    parser.add_argument("--corpus", type=Path, metavar="FOLDER", help=f"holds {', '.join(FILES)}")
    parser.add_argument("--nodes", type=int, default=NODES, metavar="N", help="the size that growth starts from")
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    options = parser.parse_args(arguments)
    if options.corpus and (absent := [name for name in FILES if not (options.corpus / name).is_file()]):
        parser.error(f"{options.corpus} lacks {', '.join(absent)}")
    figures = []
    try:
        for series in (corpus_figures(options.corpus), growth_figures(options.nodes)):
            for figure in series:
                figures.append({**asdict(figure), "limit": TARGETS[figure.kind][0], "outcome": figure.outcome})
                progress(str(figure)) if options.json else print(figure, flush=True)
    except ChildError as error:
        parser.exit(1, f"the command failed: {error}\n")
    if options.json:
        print(json.dumps(figures))


if __name__ == "__main__":
    main()
