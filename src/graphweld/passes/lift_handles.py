"""Lifting the variables that a function or a cluster is given handles of.

`lift_variables` knows a variable by its declaration, so each handle is first replaced by one. What remains of the
variable afterwards, a read and an assignment, goes back to the handle: for a cluster, outside it. As in TensorFlow's
pass, the shapes of assignments that are not the last go unchecked.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Function, Node, Output
from graphweld.graph.annotations import ANNOTATIONS, Subtype, subtypes_of
from graphweld.graph.module import functions_under
from graphweld.graph.origins import Origins
from graphweld.graph.regions import cluster_body, cluster_inputs, is_cluster, update_cluster_signature
from graphweld.ops.families.state import declaration
from graphweld.passes.bodies import (
    FUNCTIONAL_OPS,
    WHILES,
    add_arg,
    add_result,
    bodies_of,
    nested_bodies,
    rewrite_bodies,
    set_bodies,
)
from graphweld.passes.effects import order_effects
from graphweld.passes.handles import resolve_handles
from graphweld.passes.inline import inline_calls
from graphweld.passes.lift import FINAL, lift_variables
from graphweld.passes.ordered_clusters import reorder
from graphweld.passes.plumbing import remove_plumbing
from graphweld.passes.traits import make_no_op


@dataclass
class _Variable:
    value: Subtype
    positions: list[int]  # of the arguments that are handles of it


def lift_function(function: Function) -> None:
    """Each variable is read at the start and assigned at the end. Loops carry its value, and branches return it."""
    flat = _flattened(function)
    origins = Origins(functions_under([flat]))
    lifted, variables = _lifted(flat, _variables(flat, [arg.output() for arg in flat.args], origins), hoisting=False)
    for name, nodes in _declarations(lifted).items():
        for node in nodes if name in variables else ():
            lifted.body.replace_all_uses(node.output(), lifted.args[variables[name].positions[0]].output())
            make_no_op(node)
    _tidy(lifted)
    function.body, function.args, function.results = lifted.body, lifted.args, lifted.results
    function.control_outputs = lifted.control_outputs


def lift_clusters(function: Function) -> None:
    """Make the function's clusters pure: their variables are read before them, and assigned after them."""
    if not any(map(is_cluster, function.body)):
        return
    origins, order = Origins(functions_under([function])), []
    for node in function.body.topological_order():
        before, after = _lift_cluster(node, origins) if is_cluster(node) else ([], [])
        function.control_outputs += after
        order += [*before, node, *after]
    reorder(function.body, order)


def _lift_cluster(cluster: Node, origins: Origins) -> tuple[list[Node], list[Node]]:
    """Gives the nodes that it adds before the cluster, and those after it."""
    graph, inputs, body = cluster.graph, cluster_inputs(cluster), _flattened(cluster_body(cluster))
    _bypass_returned_handles(cluster, body)
    body, variables = _lifted(body, _variables(body, inputs, origins), hoisting=True)
    # A read may not be earlier than the cluster could start.
    ready = graph.add("NoOp", f"{cluster.name}/ready", control_inputs=cluster.predecessors())
    waiting = list(cluster.control_uses)
    declarations, assignments = _declarations(body), []
    for name, variable in variables.items():
        handle, (dtype, shape) = inputs[variable.positions[0]], variable.value
        users = [user for node in declarations[name] for user, _ in node.uses()]
        if reads := [user for user in users if user.op == "ReadVariableOp"]:
            read = graph.add(
                "ReadVariableOp", f"{cluster.name}/read", [handle], {"dtype": dtype}, control_inputs=[ready]
            )
            inputs.append(read.output())
            before = add_arg(body, f"{name}/before", dtype)
            before.node.attrs["shape"] = shape
            for node in reads:
                body.body.set_inputs(node, [before])
                node.op, node.attrs = "Identity", {"T": dtype}
        for final in (user for user in users if user.op == "AssignVariableOp"):
            attrs: dict[str, AttrValue] = {"dtype": dtype, "validate_shape": final.attr("validate_shape")}
            after = cluster.output(len(body.results))
            assignments.append(graph.add("AssignVariableOp", f"{cluster.name}/assign", [handle, after], attrs))
            add_result(body, f"{name}/after", final.inputs[1], dtype)
            make_no_op(final)
    _tidy(body)

    unused = {position for variable in variables.values() for position in variable.positions}
    body.body.remove(*(body.args[position] for position in unused))
    body.args = _renumbered([arg for position, arg in enumerate(body.args) if position not in unused])
    graph.set_inputs(cluster, [cluster.inputs[0], *(x for position, x in enumerate(inputs) if position not in unused)])
    set_bodies(cluster, [body])
    update_cluster_signature(cluster)
    for assignment in assignments:
        for node in waiting:
            graph.add_control_edge(assignment, node)
    return [ready, *ready.control_uses], assignments


def _flattened(function: Function) -> Function:
    """A copy without calls, and without identities on its handles."""
    flat = function.copy()
    inline_calls(flat)
    rewrite_bodies(flat, prepare=inline_calls)
    remove_plumbing(flat)
    return flat


def _bypass_returned_handles(cluster: Node, body: Function) -> None:
    """Let the users of a handle that the cluster only hands on take it from where the cluster did."""
    functions, graph = functions_under([body]), cluster.graph
    origins = Origins(functions)
    for node in (node for function in functions for node in function.body if node.op in FUNCTIONAL_OPS):
        for output in node.outputs():
            if output.dtype is dtypes.resource and origins.of(output) is None:
                raise InvalidArgumentError(
                    f"cannot lift resources: result {output.index} of {node!r} is a handle that cannot be traced "
                    "to one of its inputs"
                )
    kept: list[Node] = []
    for index, result in enumerate(body.results):
        origin = origins.of(result.inputs[0])
        if origin is not None and origin.node.op == "_Arg":
            graph.replace_all_uses(cluster.output(index), cluster_inputs(cluster)[origin.node.attr("index")])
            body.control_outputs += result.predecessors()
            body.body.remove(result)
        else:
            if len(kept) < index:
                graph.replace_all_uses(cluster.output(index), cluster.output(len(kept)))
            kept.append(result)
    if len(kept) < len(body.results):
        cluster.attrs = {name: value for name, value in cluster.attrs.items() if name not in ANNOTATIONS}
        body.results = _renumbered(kept)
        remove_plumbing(body)


def _renumbered(nodes: list[Node]) -> list[Node]:
    for index, node in enumerate(nodes):
        node.attrs["index"] = index
    return nodes


def _variables(function: Function, passed: Sequence[Output], origins: Origins) -> dict[str, _Variable]:
    """The variables among the arguments, by the names that they are to be declared under."""
    resources: dict[Hashable, list[int]] = defaultdict(list)
    for position, dtype in enumerate(function.arg_dtypes):
        if dtype is dtypes.resource:
            resources[origins.resource(passed[position])].append(position)
    if None in resources and (len(resources) > 1 or len(resources[None]) > 1):
        unknown = passed[resources[None][0]].node
        raise InvalidArgumentError(f"cannot lift resources: the handle from {unknown!r} may be any of the others")
    variables = {}
    for positions in resources.values():
        origin = origins.of(passed[positions[0]]) or passed[positions[0]]
        held = [*subtypes_of(origin), *(subtype for i in positions for subtype in _held(function.args[i].output()))]
        if held:
            # Under its own name, it is one variable with any declaration inside.
            name = declaration(origin.node)[0] if origin.node.op == "VarHandleOp" else f"handle#{positions[0]}"
            variables[name] = _Variable(held[0], positions)
    return variables


def _held(handle: Output) -> list[Subtype]:
    """What the handle's type says, or else an op that reads or assigns it. Empty for other kinds of resource."""
    seen, pending = {handle}, [handle]
    while pending:
        if held := subtypes_of(tensor := pending.pop()):
            return held
        for user, position in tensor.uses():
            if user.op in ("ReadVariableOp", "AssignVariableOp"):
                return [Subtype(user.attr("dtype"), PartialShape())]
            index = position if user.op in WHILES else position - 1
            onward = [body.args[index].output() for body in bodies_of(user) if 0 <= index < len(body.args)]
            if user.op in WHILES or user.op in ("Identity", "IdentityN"):
                onward.append(user.output(position))
            pending += [tensor for tensor in onward if tensor not in seen]
            seen.update(onward)
    return []


def _lifted(
    function: Function, variables: Mapping[str, _Variable], *, hoisting: bool
) -> tuple[Function, Mapping[str, _Variable]]:
    """A lifted copy, and the variables that it could be done for. The others keep their handles."""
    while True:
        copy = function.copy()
        for name, variable in variables.items():
            attrs: dict[str, AttrValue] = {"shared_name": name, **variable.value._asdict()}
            handle = copy.body.add("VarHandleOp", "variable", attrs=attrs).output()
            for position in variable.positions:
                copy.body.replace_all_uses(copy.args[position].output(), handle)
        for step in (resolve_handles, order_effects, lift_variables):
            step(copy)
        stuck = {name for body in nested_bodies(copy) for name in _declarations(body)}
        for name, nodes in _declarations(copy).items() if hoisting else ():
            if not all(user.op == "ReadVariableOp" or FINAL in user.attrs for x in nodes for user, _ in x.uses()):
                stuck.add(name)
        if stuck.isdisjoint(variables):
            return copy, variables
        variables = {name: variable for name, variable in variables.items() if name not in stuck}


def _declarations(function: Function) -> dict[str, list[Node]]:
    found = defaultdict(list)
    for node in function.body:
        if node.op == "VarHandleOp":
            found[declaration(node)[0]].append(node)
    return found


def _tidy(function: Function) -> None:
    def tidy(member: Function) -> None:
        for node in member.body:
            node.attrs.pop(FINAL, None)
            if node.op == "_CheckAssignment":
                member.body.set_inputs(node, node.inputs[:1])
                node.op, node.attrs = "Identity", {"T": node.attr("T")}
            if node.op in FUNCTIONAL_OPS:
                # These number the inputs and outputs as they were.
                for name in ("_read_only_resource_inputs", "_num_original_outputs", "_output_shapes", *ANNOTATIONS):
                    node.attrs.pop(name, None)
        remove_plumbing(member)

    rewrite_bodies(function, tidy)
    tidy(function)
