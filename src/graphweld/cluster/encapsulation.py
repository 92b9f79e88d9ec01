"""Turning a group of nodes into a function of its own."""

from functools import cache

from graphweld.cluster.clustering import Cluster, ClusterInput, Role
from graphweld.cluster.needs import SIZE_DTYPES, Needs
from graphweld.core.dtypes import DType
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Function, Graph, Node, Output
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.traits import SOURCES


def encapsulate(name: str, group: list[Node], needs: Needs) -> Cluster:
    """`group` is in topological order. Control edges that cross its boundary are left to the order of the steps."""
    return _Encapsulator(group, needs).cluster(name)


def _is_handle(node: Node) -> bool:
    return node.op in SOURCES and node.op != "Const"


class _Encapsulator:
    def __init__(self, group: list[Node], needs: Needs) -> None:
        outer = group[0].graph
        self._group = group
        self._needed = {tensor: need.role for tensor, need in needs.values(group).items()}
        self._body = Graph(outer.library, outer.producer)
        self._dtypes = cache(Node.output_dtypes)  # a node may have thousands of outputs
        self._copies: dict[Node, Node] = {}
        self._args: dict[tuple[ClusterInput, DType], Node] = {}

    def cluster(self, name: str) -> Cluster:
        body, inside = self._body, set(self._group)
        ordered: dict[Node, Node] = {}  # what stands for each member in the order of the body
        for node in self._group:
            waits = [ordered[before] for before in node.control_inputs if before in inside]
            if _is_handle(node):
                # The handle itself is made outside, and only its place in the order is here.
                ordered[node] = body.add("NoOp", node.name, control_inputs=waits)
                continue
            waits += [
                ordered[source.node] for source in node.inputs if source.node in inside and _is_handle(source.node)
            ]
            ordered[node] = self._copy(node, [self._input(node, i) for i in range(len(node.inputs))], waits)
        nodes = [node for node in self._group if node.op not in SOURCES]
        outputs = [
            node.output(index)
            for node in nodes
            for index in sorted(node.output_uses)
            if any(user not in inside for user, _ in node.output_uses[index])
        ]
        results = []
        for index, tensor in enumerate(outputs):
            source = self._copies[tensor.node].output(tensor.index)
            attrs: dict[str, AttrValue] = {"T": self._dtypes(tensor.node)[tensor.index], "index": index}
            results.append(body.add("_Retval", f"{tensor.node.name}_{tensor.index}_retval", [source], attrs))
        ends = [copy for copy in ordered.values() if not (copy.output_uses or copy.control_uses)]
        function = Function(name, body, list(self._args.values()), results, ends)
        return Cluster(name, nodes, [entry for entry, _ in self._args], outputs, function)

    def _copy(self, node: Node, inputs: list[Output], waits: list[Node]) -> Node:
        copy = self._body.add(node.op, node.name, inputs, node.attrs, control_inputs=waits, device=node.device)
        copy.shapes = node.shapes
        self._copies[node] = copy
        return copy

    def _input(self, node: Node, position: int) -> Output:
        source = node.inputs[position]
        if source.node not in self._copies and source.node.op == "Const":
            self._copy(source.node, [], [])
        if source.node in self._copies:
            return self._copies[source.node].output(source.index)
        if position == 0 and node.op in VARIABLE_READERS:
            return self._arg(ClusterInput(source, Role.VARIABLE), node.attr("dtype"), PartialShape())
        dtype = self._dtypes(source.node)[source.index] if source.node.is_known else node.input_dtypes()[position]
        role = self._needed.get(source, Role.DATA)
        if role is Role.SIZES and dtype not in SIZE_DTYPES:
            role = Role.STATIC
        return self._arg(ClusterInput(source, role), dtype, source.shape)

    def _arg(self, entry: ClusterInput, dtype: DType, shape: PartialShape) -> Output:
        if (entry, dtype) not in self._args:
            attrs: dict[str, AttrValue] = {"T": dtype, "index": len(self._args), "shape": shape}
            name = f"{entry.source.node.name}_{entry.source.index}_arg"
            arg = self._args[entry, dtype] = self._body.add("_Arg", name, attrs=attrs)
            arg.shapes = (shape,)
        return self._args[entry, dtype].output()
