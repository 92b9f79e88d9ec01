"""From a function to its clusters and the steps that run it."""

from graphweld.cluster.clustering import Cluster, Clustering
from graphweld.cluster.collector import collector_paused
from graphweld.cluster.encapsulation import encapsulate
from graphweld.cluster.marking import Marking, Policy
from graphweld.cluster.marks import Marks
from graphweld.cluster.native import NativePolicy
from graphweld.cluster.needs import Needs
from graphweld.graph import Function, Node
from graphweld.passes.traits import SOURCES


@collector_paused()
def form_clusters(function: Function, *, min_size: int = 1, marks: Marks | None = None) -> Clustering:
    """Cluster by the native policy. `min_size` counts the nodes that compute. The function is not changed."""
    policy = NativePolicy(function, min_size, marks)
    return _cluster_with(function, policy, policy.needs)


def _cluster_with(function: Function, policy: Policy, needs: Needs) -> Clustering:
    marking = Marking(policy)
    clusters: list[Cluster] = []
    work: list[Node | Cluster] = []
    for step in marking.run():
        if isinstance(step, list):
            clusters.append(encapsulate(f"cluster_{len(clusters)}", step, needs))
            work.append(clusters[-1])
        elif step.op not in SOURCES and step.op != "_Retval":
            work.append(step)
    outside = [step for step in (*work, *function.results) if isinstance(step, Node)]
    constants = {source.node: None for node in outside for source in node.inputs if source.node.op == "Const"}
    sources = [node for node in function.body if node.op in SOURCES and node.op != "Const"]
    return Clustering(clusters, marking.refusals, [*sources, *constants, *work, *function.results])
