"""What must hold of every clustering."""

from graphweld.cluster import Cluster, Clustering, form_clusters
from graphweld.graph import Function, verify
from graphweld.passes.traits import SOURCES


def clustered(function: Function, **options) -> Clustering:
    """Cluster, and check that the steps run every node once and respect every edge."""
    clustering = form_clusters(function, **options)
    verify(function)
    position = {}
    for index, step in enumerate(clustering.steps):
        is_cluster = isinstance(step, Cluster)
        sources = [entry.source for entry in step.inputs] if is_cluster else step.inputs
        assert all(source.node in position for source in sources)
        for offset, node in enumerate(step.nodes if is_cluster else [step]):
            assert node not in position
            position[node] = index, offset
    # Constants and handles are not run in their places, but what they wait for still comes before their users.
    done = {}
    for node in function.body.topological_order():
        start = max((done[before] for before in node.predecessors()), default=(-1, 0))
        done[node] = start if node.op in SOURCES else position[node]
        assert node.op in SOURCES or start < position[node]
    assert clustering.clusters == [step for step in clustering.steps if isinstance(step, Cluster)]
    for cluster in clustering.clusters:
        _check_function(cluster)
    return clustering


def _check_function(cluster: Cluster) -> None:
    function, inside = cluster.function, set(cluster.nodes)
    verify(function)
    assert len(function.args) == len(cluster.inputs)
    assert [node.inputs[0].name for node in function.results] == [tensor.name for tensor in cluster.outputs]
    escaping = {user.inputs[i] for node in inside for user, i in node.uses() if user not in inside}
    assert escaping == set(cluster.outputs)
    outer_name = {arg.output(): entry.source.name for arg, entry in zip(function.args, cluster.inputs)}
    for node in cluster.nodes:
        copy = function.body[node.name]
        assert [outer_name.get(source, source.name) for source in copy.inputs] == [x.name for x in node.inputs]
    assert len(function.body.topological_order([*function.args, *function.results, *function.control_outputs])) == len(
        function.body
    )
