"""Taking nodes out of their clusters again, where they would cost a copy or a recompilation."""

from collections.abc import Sequence

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla.constants import ConstantAnalysis
from graphweld.cluster.xla.contraction import SHAPE_CONSUMERS
from graphweld.cluster.xla.devices import ALWAYS_COMPILING, device_type
from graphweld.cluster.xla.kernels import Signatures
from graphweld.graph import Node


class Declustering:
    def __init__(self, order: Sequence[Node], signatures: Signatures) -> None:
        """`order` is topological. The minimum size is not checked again."""
        self.refusals: list[Refusal] = []
        self.replaced: dict[Node, Node] = {}  # each node that is removed, and its copy outside the cluster
        self._signatures = signatures
        clustered = [node for node in order if CLUSTER_ATTR in node.attrs]
        for node in reversed(clustered):
            self._avoid_copy(node)
        clustered = [node for node in clustered if node not in self.replaced]
        needed = ConstantAnalysis(signatures).nodes(clustered, _share_cluster)
        for node in clustered:
            if node in needed and _is_on_edge(node) and self._may_leave(node):
                detail = f"{needed[node]!r} needs its value, and the cluster would compile again for each of its inputs"
                self._remove(Refusal(Rule.AVOIDS_RECOMPILING, (node,), (node, needed[node]), detail))
        for node in clustered:
            if node.op in SHAPE_CONSUMERS and CLUSTER_ATTR in node.attrs and _is_on_edge(node):
                path = (*node.predecessors()[:1], node)
                self._remove(Refusal(Rule.SHAPE_OF_OUTSIDER, (node,), path, "it measures a tensor from outside"))

    def _avoid_copy(self, node: Node) -> None:
        signature, kind = self._signatures[node], device_type(node.device)
        on_host = signature.host_memory(kind).outputs
        if not on_host or node.op in SHAPE_CONSUMERS or signature.has_resource:
            return
        outside = [
            (index, user, position)
            for index, uses in node.output_uses.items()
            for user, position in uses
            if not _share_cluster(node, user)
        ]
        for index, consumer, position in outside:
            # TensorFlow asks about the consumer's kernel for the producer's device.
            if index in on_host and position in self._signatures[consumer].host_memory(kind).inputs:
                break
        else:
            return
        graph, name = node.graph, f"{node.name}/declustered"
        copy = graph.add(node.op, name, node.inputs, node.attrs, control_inputs=node.control_inputs, device=node.device)
        for index, user, position in outside:
            graph.set_input(user, position, copy.output(index))
        if not node.output_uses and not node.control_uses:
            graph.remove(node)
            self.replaced[node] = copy
        detail = f"{consumer!r} takes it in host memory, and a cluster would put it on the device"
        self._remove(Refusal(Rule.AVOIDS_COPY, (copy,), (copy, consumer), detail))

    def _may_leave(self, node: Node) -> bool:
        kind = device_type(node.device)
        if kind in ALWAYS_COMPILING or not self._signatures[node].has_kernel(kind):
            return False
        # A constant that waits for another device may be what keeps a loop in step across the two.
        return node.op != "Const" or any(before.device != node.device for before in node.control_inputs)

    def _remove(self, refusal: Refusal) -> None:
        del refusal.nodes[0].attrs[CLUSTER_ATTR]
        self.refusals.append(refusal)


def _share_cluster(one: Node, other: Node) -> bool:
    name = one.attrs.get(CLUSTER_ATTR)
    return name is not None and name == other.attrs.get(CLUSTER_ATTR)


def _is_on_edge(node: Node) -> bool:
    return not any(_share_cluster(node, before) for before in node.predecessors())
