"""Marking TensorFlow's graphs by hand."""

from graphweld.formats import parse_graph
from tests.reference import tf


def marked(build, **clusters):
    """The graph that `build` makes. Each keyword names a cluster, and gives its members with spaces between."""
    with tf.Graph().as_default() as original:
        build()
    graph = parse_graph(original.as_graph_def().SerializeToString())
    for cluster, members in clusters.items():
        for name in members.split():
            graph[name].attrs["_XlaCluster"] = cluster
    return graph
