"""The passes of XLA's auto-clustering, in TensorFlow's order."""

from collections.abc import Mapping
from dataclasses import replace

from graphweld.cluster.clustering import Refusal
from graphweld.cluster.collector import collector_paused
from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla.candidates import Jit, KeepOut
from graphweld.cluster.xla.cloning import clone_constants, is_cloned
from graphweld.cluster.xla.declustering import Declustering
from graphweld.cluster.xla.flags import XlaFlags
from graphweld.cluster.xla.kernels import Signatures
from graphweld.cluster.xla.marks import ALREADY_CLUSTERED, mark
from graphweld.cluster.xla.numbering import Numbering, import_order
from graphweld.cluster.xla.placement import is_placed, place
from graphweld.cluster.xla.scoping import INTERNAL_SCOPE, scope_stages
from graphweld.cluster.xla.slices import make_slices_static
from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import Graph, Node

# What each stage from marking onwards leaves in a graph.
_LAUNCH_OPS = frozenset({"_XlaCompile", "_XlaRun"})
_CLUSTERING_ATTRS = frozenset({CLUSTER_ATTR, ALREADY_CLUSTERED, "_XlaCompiledKernel"})


def auto_cluster(graph: Graph, flags: XlaFlags | None = None, *, keep_out: KeepOut | None = None) -> list[Refusal]:
    """Edit the graph as TensorFlow does before it encapsulates clusters, and name each member's in `_XlaCluster`.

    Every node gets a full device name. `keep_out` gives the reason why the user excludes a node, or None. The result
    has a refusal for every node outside the clusters, and one for each two groups that share an edge.
    """
    flags = flags or XlaFlags()
    with collector_paused():
        signatures = Signatures()
        numbering, jit = _prepare(graph, flags, signatures)
        refusals = mark(numbering, flags, jit, signatures, keep_out)
        replaced = make_slices_static(graph)
        declustering = Declustering(import_order(list(graph)) if replaced else numbering.order, signatures)
        return _redirect(_redirect(refusals, replaced) + declustering.refusals, declustering.replaced)


def _prepare(graph: Graph, flags: XlaFlags, signatures: Signatures) -> tuple[Numbering, Jit]:
    nodes = list(graph)
    for node in nodes:
        if node.op in _LAUNCH_OPS or not _CLUSTERING_ATTRS.isdisjoint(node.attrs):
            raise InvalidArgumentError(
                f"the graph is already clustered, as {node!r} shows. Of TensorFlow's dumps, the one to give is "
                "before_mark_for_compilation."
            )
    order = import_order(nodes)
    was_placed = is_placed(nodes)
    if not was_placed:
        place(order, signatures)
    jit = Jit(flags, {node.device for node in nodes})
    # What TensorFlow dumps before marking is placed and cloned, and lists its nodes in the order that marking sees.
    if was_placed and (not jit.is_global or is_cloned(nodes)):
        numbering = Numbering(nodes, order, is_dump=True)
    else:
        copies = clone_constants(order) if jit.is_global else []
        order = import_order(order + copies) if copies else order
        numbering = Numbering(order, order, is_dump=False)
    if jit.is_global and not any(INTERNAL_SCOPE in node.attrs for node in nodes):
        scope_stages(numbering.nodes)
    return numbering, jit


def _redirect(refusals: list[Refusal], replaced: Mapping[Node, Node]) -> list[Refusal]:
    """Make the record speak of the nodes that are in the graph now."""

    def current(nodes: tuple[Node, ...]) -> tuple[Node, ...]:
        return tuple(replaced.get(node, node) for node in nodes)

    return [
        refusal
        if replaced.keys().isdisjoint((*refusal.nodes, *refusal.path))
        else replace(refusal, nodes=current(refusal.nodes), path=current(refusal.path))
        for refusal in refusals
    ]
