"""Moving the ops that share a `_replication_info` into one cluster, in a block whose effects are ordered by edges."""

import warnings
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph import AttrValue, Function, Graph, Node, graph_to_function
from graphweld.graph.annotations import describe_arg, record_subtypes, subtypes_of
from graphweld.graph.regions import add_cluster, is_cluster
from graphweld.passes.prune import reachable
from graphweld.passes.traits import has_flow

# A tuple, so that there is always room just after another place.
_Place = tuple[int, ...]

_NAME = "_replication_info"
_MEMBER_ATTRS = (_NAME, "_xla_compile_device_type")
_METADATA = "TPUReplicateMetadata"


def form_marked_clusters(function: Function, *, strict: bool = False) -> None:
    """Each cluster takes the place of its last member. The ops before that which depend on it move after it.

    If the cluster needs one of those, that is a warning and its members stay as they are, or with `strict` an error.
    """
    graph = function.body
    order = graph.topological_order()
    groups, metadata = _marked(order)
    if groups and has_flow(graph):
        raise InvalidArgumentError(f"cannot form clusters in {function!r}: it has Switch or Merge nodes")
    places: dict[Node, _Place] = {node: (index,) for index, node in enumerate(order)}
    roots = dict.fromkeys(function.control_outputs)
    for name, members in groups.items():
        members.sort(key=places.__getitem__)
        end, inside = places[members[-1]], set(members)
        followers = _followers(inside, places, end)
        if needed := [node for node in followers if not inside.isdisjoint(node.successors())]:
            problem = f"cyclic dependency: the cluster {quoted(name)} needs {needed[0]!r}, which depends on it"
            if strict:
                raise InvalidArgumentError(problem)
            warnings.warn(f"{problem}; the cluster is not formed", stacklevel=2)
            continue
        cluster = _enclose(graph, members, roots, _take_attrs(members, metadata.get(name)))
        for node in (cluster, cluster.inputs[0].node, cluster.inputs[0].node.inputs[0].node):
            places[node] = end
        places.update((node, (*end, index)) for index, node in enumerate(followers))
    if groups:
        function.control_outputs[:] = [node for node in roots if node in graph]
        reorder(graph, sorted(graph, key=places.__getitem__))


def reorder(graph: Graph, order: Iterable[Node]) -> None:
    for node in order:
        graph.rename(node, node.name)


def _followers(members: set[Node], places: Mapping[Node, _Place], end: _Place) -> list[Node]:
    """The other ops before `end` that depend on a member, in order."""
    dependants = reachable(members, lambda node: [after for after in node.successors() if places[after] < end])
    return sorted(dependants - members, key=places.__getitem__)


def _marked(order: Sequence[Node]) -> tuple[dict[str, list[Node]], dict[str, Node]]:
    groups: dict[str, list[Node]] = defaultdict(list)
    metadata: dict[str, Node] = {}
    for node in order:
        if _NAME not in node.attrs or is_cluster(node) or node.op in ("_Arg", "_Retval"):
            continue
        if not (name := node.typed_attr(_NAME, "string")):
            raise node.error(f"has an empty {_NAME}")
        if node.op != _METADATA:
            groups[name].append(node)
        elif metadata.setdefault(name, node) is not node:
            raise InvalidArgumentError(f"there are several {_METADATA} ops for the cluster {quoted(name)}")
    return groups, metadata


def _take_attrs(members: Sequence[Node], metadata: Node | None) -> dict[str, AttrValue]:
    """The cluster inherits the members' marks, and all that the metadata says."""
    attrs = {name: node.attrs.pop(name) for node in members for name in _MEMBER_ATTRS if name in node.attrs}
    if metadata is not None:
        attrs |= {name: value for name, value in metadata.attrs.items() if name != "name"}
        if metadata.device:
            attrs["device"] = metadata.device
        if metadata.control_inputs or metadata.control_uses:
            metadata.op, metadata.attrs = "NoOp", {}
        else:
            metadata.graph.remove(metadata)
    return attrs


def _enclose(graph: Graph, members: list[Node], roots: dict[Node, None], attrs: dict[str, AttrValue]) -> Node:
    inside = set(members)
    inputs = list({source: None for node in members for source in node.inputs if source.node not in inside})
    outputs = [
        node.output(index)
        for node in members
        for index in sorted(node.output_uses)
        if any(user not in inside for user, _ in node.output_uses[index])
    ]
    waits = [(before, node) for node in members for before in node.control_inputs if before not in inside]
    waiting = [(node, after) for node in members for after in node.control_uses if after not in inside]
    for edge in (*waits, *waiting):
        graph.remove_control_edge(*edge)
    effects = [*(node for node in members if node in roots), *(node for node, _ in waiting)]
    body = graph_to_function(graph, "cluster", inputs, outputs, body=members, control_outputs=effects)
    for arg, source in zip(body.args, inputs):
        describe_arg(arg, source)

    device = attrs.pop("device", "")
    cluster = add_cluster(graph, body, inputs, attrs)
    cluster.device = str(device)
    record_subtypes(cluster, [subtypes_of(tensor) for tensor in outputs])
    for index, tensor in enumerate(outputs):
        graph.replace_all_uses(tensor, cluster.output(index))
    for before, _ in waits:
        graph.add_control_edge(before, cluster)
    for _, after in waiting:
        graph.add_control_edge(cluster, after)
    if any(node in roots for node in members):
        roots[cluster] = None
    graph.remove(*members)
    return cluster
