"""Encapsulation as TensorFlow does it: each marked cluster becomes a function, and a call of it."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from graphweld.cluster.selection import forget_absent_partners
from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla.constants import ConstantAnalysis
from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph import AttrValue, Function, FunctionNames, Graph, Node, Output, argument_name, op_schema
from graphweld.graph.to_function import RESULT_SUFFIX
from graphweld.passes.prune import reachable
from graphweld.passes.traits import FLOW_OPS, PLACEHOLDERS

COMPILED_KERNEL = "_XlaCompiledKernel"
CONSTANT_COUNT = "_XlaNumConstantArgs"
RESOURCE_COUNT = "_XlaNumResourceArgs"
HAS_REFERENCES = "_XlaHasReferenceVars"
GUARANTEED = "_is_guaranteed_constant"

_NEVER_INSIDE = FLOW_OPS | PLACEHOLDERS | {"_Arg", "_Retval"}


def encapsulate_clusters(graph: Graph, *, keep: Collection[Node] = (), allows_constant_resources: bool = False) -> None:
    """Replace the nodes that share an `_XlaCluster` by one call. The function and the call are named after it.

    A member's name is gone afterwards, unless it is in `keep`: then a node of that name passes on its outputs. XLA
    cannot compile a cluster that needs a variable's value in order to compile, which is an error unless allowed.
    """
    groups: dict[str, list[Node]] = defaultdict(list)
    for node in graph:
        if CLUSTER_ATTR in node.attrs and (name := node.typed_attr(CLUSTER_ATTR, "string")):
            groups[name].append(node)
    guaranteed, analysis, kept = _guaranteed_constants(graph), ConstantAnalysis(), set(keep)
    # All functions come first, because their arguments are named after nodes that other clusters hold.
    clusters = [_Cluster(name, members, kept, guaranteed) for name, members in groups.items()]
    for cluster in clusters:
        cluster.order_arguments(analysis, allows_constant_resources)
    _replace_by_calls(graph, clusters, kept)
    graph.topological_order()  # marks that were set by hand may have closed a cycle
    forget_absent_partners(graph)
    near_references = _related_to_references(graph)
    for node in graph:
        node.attrs[HAS_REFERENCES] = node in near_references


class _Cluster:
    def __init__(self, name: str, members: list[Node], kept: set[Node], guaranteed: set[Node]) -> None:
        self.members = members
        self.attrs: dict[str, AttrValue] = {COMPILED_KERNEL: True}
        inside = set(members)
        for node in members:
            if node.op in _NEVER_INSIDE or not node.is_known:
                raise InvalidArgumentError(f"{node!r} is marked for {quoted(name)}, but cannot be in a function")
        entering = [(node, i) for node in members for i, x in enumerate(node.inputs) if x.node not in inside]
        entering.sort(key=lambda edge: _age(*edge))
        leaving = [(user, i) for node in members for user, i in node.uses() if user not in inside]
        leaving.sort(key=lambda edge: _age(*edge))
        self.inputs = list(dict.fromkeys(node.inputs[i] for node, i in entering))
        wanted = [tensor for node in members if node in kept for tensor in node.outputs()]
        self.outputs = list(dict.fromkeys([*(user.inputs[i] for user, i in leaving), *wanted]))
        changed = [node.inputs[i] for node, i in entering if any(node.input_refs()[i : i + 1])]
        for tensor in (*changed, *(tensor for tensor in self.outputs if tensor.is_ref)):
            raise InvalidArgumentError(f"the reference {quoted(tensor.name)} cannot enter or leave {quoted(name)}")
        self.function = self._function(name, {node.inputs[i]: (node, i) for node, i in entering})
        for tensor, arg in zip(self.inputs, self.function.args):
            if tensor.node in guaranteed:
                arg.attrs[GUARANTEED] = True

    def _function(self, name: str, consumers: dict[Output, tuple[Node, int]]) -> Function:
        outer, names = self.members[0].graph, FunctionNames()
        body = Graph(outer.library, outer.producer)
        labels = [names.claim(argument_name(f"{x.node.name}_{x.index}_retval")) for x in self.outputs]
        args: dict[Output, Node] = {}
        for tensor in self.inputs:
            user, position = consumers[tensor]
            dtype = tensor.dtype if tensor.node.is_known else user.input_dtypes()[position]
            label = names.claim(argument_name(f"{tensor.node.name}_{tensor.index}_arg"))
            args[tensor] = body.add("_Arg", label, attrs={"T": dtype, "index": len(args)})
        copies = {
            node: body.add(node.op, names.claim(node.name), attrs=node.attrs, device=node.device)
            for node in self.members
        }

        def copy_of(tensor: Output) -> Output:
            return args[tensor].output() if tensor in args else copies[tensor.node].output(tensor.index)

        for node, copy in copies.items():
            del copy.attrs[CLUSTER_ATTR]
            body.set_inputs(copy, map(copy_of, node.inputs))
            for before in node.control_inputs:
                if before in copies:
                    body.add_control_edge(copies[before], copy)
        results = [
            body.add("_Retval", label + RESULT_SUFFIX, [copy_of(tensor)], {"T": tensor.dtype, "index": index})
            for index, (label, tensor) in enumerate(zip(labels, self.outputs))
        ]
        forget_absent_partners(body)
        # Every member runs, and is over when the call is.
        ends = [copy for copy in copies.values() if not (copy.output_uses or copy.control_uses)]
        is_stateful = any(node.is_stateful for node in self.members)
        return Function(name, body, list(args.values()), results, ends, is_stateful=is_stateful)

    def order_arguments(self, analysis: ConstantAnalysis, allows_constant_resources: bool) -> None:
        """Compile-time constants first and resources last, each kind in the order that it had."""
        function = self.function
        resources = {index for index, dtype in enumerate(function.arg_dtypes) if dtype is dtypes.resource}
        constants = set(analysis.arguments(function))
        if constants & resources and not allows_constant_resources:
            handle = self.inputs[min(constants & resources)]
            raise InvalidArgumentError(
                f"compiling {quoted(function.name)} needs the value of the resource {quoted(handle.name)}, "
                "and a resource cannot be a compile-time constant"
            )
        constants -= resources
        order = sorted(range(len(self.inputs)), key=lambda index: (index in resources, index not in constants))
        self.inputs, function.args = [self.inputs[i] for i in order], [function.args[i] for i in order]
        for index, arg in enumerate(function.args):
            arg.attrs["index"] = index
        self.attrs |= {CONSTANT_COUNT: len(constants), RESOURCE_COUNT: len(resources)}


def _age(node: Node, position: int) -> tuple[int, int, int]:
    """TensorFlow numbers arguments and results in the order of the edges. An edge is as old as its newer end."""
    return max(node.id, node.inputs[position].node.id), node.id, position


def _replace_by_calls(graph: Graph, clusters: Sequence[_Cluster], kept: set[Node]) -> None:
    names: dict[Node, str] = {}  # to be given once the members have left
    call_of: dict[Node, Node] = {}
    results: dict[Output, Output] = {}
    for cluster in clusters:
        function, wanted = cluster.function, cluster.function.name
        while function.name in graph.library or op_schema(function.name):
            function.name += "_1"
        graph.library[function.name] = function
        call = graph.add(function.name, wanted, attrs=cluster.attrs, device=cluster.members[0].device)
        names[call] = wanted
        call_of.update(dict.fromkeys(cluster.members, call))
        results.update((tensor, call.output(index)) for index, tensor in enumerate(cluster.outputs))
    for cluster in clusters:
        call = call_of[cluster.members[0]]
        graph.set_inputs(call, [results.get(tensor, tensor) for tensor in cluster.inputs])
        for node in cluster.members:
            for user, position in node.uses():
                if user not in call_of:
                    graph.set_input(user, position, results[user.inputs[position]])
            for before in node.control_inputs:
                if call_of.get(before) is not call:
                    graph.add_control_edge(call_of.get(before, before), call)
            for after in node.control_uses:
                if after not in call_of:
                    graph.add_control_edge(call, after)
            if node in kept:
                names[_stand_in(node, call, [results[tensor] for tensor in node.outputs()])] = node.name
    graph.remove(*call_of)
    for node, name in names.items():
        if node.name != name:
            graph.rename(node, name)


def _stand_in(member: Node, call: Node, outputs: list[Output]) -> Node:
    types = member.output_dtypes()
    if not outputs:
        return call.graph.add("NoOp", member.name, control_inputs=[call], device=call.device)
    op, attr = ("Identity", types[0]) if len(types) == 1 else ("IdentityN", types)
    return call.graph.add(op, member.name, outputs, {"T": attr}, device=call.device)


def _guaranteed_constants(graph: Graph) -> set[Node]:
    found: set[Node] = set()
    for node in graph.topological_order():
        if node.op == "GuaranteeConst" or (node.inputs and all(source.node in found for source in node.inputs)):
            found.add(node)
    return found


def _related_to_references(graph: Graph) -> set[Node]:
    """What follows a node that makes a reference, and all that comes before any of those."""
    sources = [node for node in graph if node.schema and any(argument.is_ref for argument in node.schema.outputs)]
    return reachable(reachable(sources, Node.successors))
