"""The native policy on a graph as it stands in a file, which may have references, dead tensors and loop frames.

The runtime's passes remove those before it clusters. Here they are respected instead, so that any cluster can become
a call.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from graphweld.cluster.collector import collector_paused
from graphweld.cluster.keep_out import KeepOut
from graphweld.cluster.marking import Marking
from graphweld.cluster.marks import Marks
from graphweld.cluster.native import NativePolicy
from graphweld.cluster.scope_levels import scope_levels
from graphweld.cluster.stages import ORDERING_OPS
from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla.deadness import Deadness
from graphweld.cluster.xla.frames import Frame, find_frames
from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import Function, Graph, Node, check_node
from graphweld.passes.prune import reachable
from graphweld.passes.traits import ENTERS, EXITS, FLOW_OPS, IDENTITIES, is_free

_ON_HOST = "(host)"  # no op has this name, so the policy compiles no node that is given it
_CLUSTERING_ATTRS = frozenset({CLUSTER_ATTR, "_XlaAlreadyClustered", "_XlaCompiledKernel"})


@collector_paused()
def mark_native(graph: Graph, keep_out: KeepOut | None = None) -> None:
    """Name each member's cluster in `_XlaCluster`. Nothing else changes."""
    for node in graph:
        if node.op in ("_XlaCompile", "_XlaRun") or not _CLUSTERING_ATTRS.isdisjoint(node.attrs):
            raise InvalidArgumentError(f"the graph is already clustered, as {node!r} shows")
    keep_out = keep_out or KeepOut()
    order = graph.topological_order()
    for node in order:
        check_node(node)
    frames = find_frames(order)
    staged = list(_stages(graph, frames, keep_out))
    deadness = Deadness(order, frames)
    count = 0
    for stage in staged:
        for members in _split_by_liveness(stage, frames, deadness):
            if any(node.op not in ORDERING_OPS and node.op not in IDENTITIES for node in members):
                _mark(members, f"cluster_{count}", keep_out)
                count += 1


def _stages(graph: Graph, frames: Mapping[Node, Frame], keep_out: KeepOut) -> Iterator[list[Node]]:
    """The policy's groups, found in a copy that has what it must not see hidden."""
    proxy = graph.copy()
    # A handle cannot be copied into a cluster as a constant is, and an alias of a reference must stay one.
    ordering = [node for node in proxy if node.op in ORDERING_OPS and not is_free(node)]
    unwanted = [node for node in ordering if node.op not in ("Const", "NoOp") or keep_out(node)]
    for node in (*unwanted, *_aliases(proxy)):
        node.op = _ON_HOST
    # Every exit of a loop comes after every entry, if only by way of a back edge.
    loops = {frame: proxy.add(_ON_HOST, "loop") for frame in dict.fromkeys(frames.values())}
    for node, frame in frames.items():
        if node.op in ENTERS:
            proxy.add_control_edge(proxy[node.name], loops[frame])
        elif node.op in EXITS:
            proxy.add_control_edge(loops[frame], proxy[node.name])
    function = Function("graph", proxy, [], [])
    for step in Marking(NativePolicy(function, 1, Marks(function, keep_out))).run():
        if isinstance(step, list):
            yield [graph[node.name] for node in step]


def _split_by_liveness(stage: list[Node], frames: Mapping[Node, Frame], deadness: Deadness) -> list[list[Node]]:
    """A call runs or is skipped whole. Nodes that are alike may still have to part, lest the calls form a cycle."""
    labels: dict[object, str] = {}
    kinds = {node: labels.setdefault((frames.get(node), deadness.of(node)), node.name) for node in stage}
    if len(labels) == 1:
        return [stage]
    parts: dict[int, list[Node]] = defaultdict(list)
    for node, level in scope_levels(stage, kinds).items():
        parts[level].append(node)
    return list(parts.values())


def _aliases(graph: Graph) -> list[Node]:
    """The identities that share the buffer of a reference variable."""

    def passed_to(node: Node) -> list[Node]:
        return [user for user, _ in node.uses() if user.op in IDENTITIES or user.op in FLOW_OPS]

    references = [node for node in graph if any(node.output_refs())]
    return [node for node in reachable(references, passed_to) if node.op in IDENTITIES]


def _mark(members: Sequence[Node], name: str, keep_out: KeepOut) -> None:
    """A constant joins the cluster if nothing else uses it."""
    inside = set(members)
    constants = {x.node for node in members for x in node.inputs if x.node.op == "Const" and is_free(x.node)}
    for node in (
        *members,
        *(constant for constant in constants if _is_only_for(constant, inside) and not keep_out(constant)),
    ):
        node.attrs[CLUSTER_ATTR] = name


def _is_only_for(constant: Node, members: set[Node]) -> bool:
    users = (user for uses in constant.output_uses.values() for user, _ in uses)
    return all(user in members for user in users) and members.issuperset(constant.control_uses)
