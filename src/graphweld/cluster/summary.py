"""The census of a marked graph, in the format of TensorFlow's auto-clustering tests."""

from collections import Counter, defaultdict

from graphweld.core.text import printable
from graphweld.graph import Graph

CLUSTER_ATTR = "_XlaCluster"


def summarise(graph: Graph) -> str:
    """How many nodes of each op lie outside the clusters, and in each. `_XlaCluster` names a node's cluster."""
    clusters: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for node in graph:
        clusters[str(node.attrs.get(CLUSTER_ATTR, ""))][node.op] += 1
    outside = clusters.pop("", Counter())
    lines = [
        f"Clustered nodes: {len(graph) - outside.total()}",
        f"Unclustered nodes: {outside.total()}",
        f"Number of clusters: {len(clusters)}",
        "",
        *_census("unclustered", outside),
    ]
    for label, ops in sorted(((_label(name), ops) for name, ops in clusters.items()), key=lambda entry: entry[0]):
        lines += _census(f"cluster {label[-1]}", ops)
    return "\n".join(lines) + "\n"


def _label(name: str) -> tuple[bool, int, str]:
    """Sorts numbered clusters by their numbers, and then the others by name."""
    number = name.rpartition("_")[2]
    if name.startswith("cluster_") and number.isascii() and number.isdigit():
        return False, len(number), number
    return True, 0, printable(name)


def _census(title: str, ops: Counter[str]) -> list[str]:
    return [f"{title} size {ops.total()}", *(f" {printable(op)} {count}" for op, count in sorted(ops.items()))]
