"""Clustering as a library call and as named passes."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Literal

from graphweld.api.arguments import checked_keep_out
from graphweld.cluster.launch_calls import encapsulate_clusters
from graphweld.cluster.launch_ops import build_launch_ops
from graphweld.cluster.native_marks import mark_native
from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla import auto_cluster
from graphweld.cluster.xla.cloning import clone_constants
from graphweld.cluster.xla.declustering import Declustering
from graphweld.cluster.xla.flags import XlaFlags
from graphweld.cluster.xla.kernels import Signatures
from graphweld.cluster.xla.numbering import import_order
from graphweld.cluster.xla.placement import is_placed, place
from graphweld.cluster.xla.scoping import scope_stages
from graphweld.cluster.xla.slices import make_slices_static
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted, suggest
from graphweld.graph import Function, Graph, Node

_POLICIES = ("native", "xla")


def mark_clusters(
    graph: Graph,
    policy: Literal["native", "xla"] = "native",
    *,
    xla_flags: str = "",
    keep_out: Sequence[str] = (),
    keep_out_ops: Sequence[str] = (),
) -> dict[str, list[Node]]:
    """Name each member's cluster in its `_XlaCluster`, and give the members of each. `keep_out` holds globs."""
    if policy not in _POLICIES:
        raise InvalidArgumentError(f"there is no policy {quoted(str(policy))}.{suggest(str(policy), _POLICIES)}")
    if xla_flags and policy != "xla":
        raise InvalidArgumentError("XLA flags need the policy 'xla'")
    excluded = checked_keep_out(keep_out, keep_out_ops)
    excluded.require_matches(graph)
    if policy == "xla":
        auto_cluster(graph, XlaFlags.parse(xla_flags), keep_out=excluded or None)
    else:
        mark_native(graph, excluded)
    clusters = defaultdict(list)
    for node in graph:
        if name := node.attr(CLUSTER_ATTR, ""):
            clusters[name].append(node)
    return dict(clusters)


def native_pass(function: Function, flags: XlaFlags) -> None:
    mark_clusters(function.body)


def xla_pass(function: Function, flags: XlaFlags) -> None:
    auto_cluster(function.body, flags)


def clone_pass(function: Function, flags: XlaFlags) -> None:
    clone_constants(_order(function))


def scope_pass(function: Function, flags: XlaFlags) -> None:
    scope_stages(_order(function))


def slices_pass(function: Function, flags: XlaFlags) -> None:
    make_slices_static(function.body)


def decluster_pass(function: Function, flags: XlaFlags) -> None:
    order, signatures = _order(function), Signatures()
    if not is_placed(order):
        place(order, signatures)
    Declustering(order, signatures)


def encapsulate_pass(function: Function, flags: XlaFlags) -> None:
    encapsulate_clusters(function.body, keep=function.control_outputs)


def launch_pass(function: Function, flags: XlaFlags) -> None:
    build_launch_ops(function.body, lazy=flags.enable_lazy_compilation)


def _order(function: Function) -> list[Node]:
    return import_order(list(function.body))
