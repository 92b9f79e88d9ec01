"""Making a function of a part of a graph, with the names that TensorFlow would give."""

import re
from collections.abc import Iterable, Sequence

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph.annotations import dtype_of
from graphweld.graph.attrs import AttrValue
from graphweld.graph.function import Function
from graphweld.graph.graph import Graph
from graphweld.graph.node import Node, Output

# The `_Retval` node of the output `y` is `y_RetVal`, as in a function that is read from a file.
RESULT_SUFFIX = "_RetVal"


def argument_name(node_name: str) -> str:
    """A name that an input or output may have: lower case, digits and `_`, starting with a letter."""
    spelled = re.sub(b"[^a-z0-9]", b"_", node_name.encode("utf-8", "replace").lower()).decode()
    return spelled.lstrip("0123456789_") or "unknown"


class FunctionNames:
    """The one namespace of a function's outputs, inputs and nodes."""

    def __init__(self) -> None:
        self._next_suffix: dict[str, int] = {}

    def __contains__(self, name: str) -> bool:
        return name in self._next_suffix

    def claim(self, wanted: str) -> str:
        """`wanted` if it is free, else `wanted_0`, `wanted_1` and so on."""
        name = wanted
        while name in self._next_suffix:
            name = f"{wanted}_{self._next_suffix[wanted]}"
            self._next_suffix[wanted] += 1
        self._next_suffix[name] = 0
        return name


def graph_to_function(
    graph: Graph,
    name: str,
    inputs: Sequence[Output],
    outputs: Sequence[Output],
    *,
    body: Iterable[Node] | None = None,
    output_names: Sequence[str] | None = None,
    control_outputs: Sequence[Node] = (),
) -> Function:
    """A function from `inputs` to `outputs`, with copies of the nodes of `body`: by default, all but the inputs'.

    The graph is not changed. The function shares the graph's library, but is not added to it.
    """
    _check_interface(graph, inputs, outputs)
    members = _default_body(graph, inputs) if body is None else _given_body(graph, inputs, body)
    names = FunctionNames()
    result_names = _result_names(names, outputs, output_names)
    inner = Graph(graph.library, graph.producer)
    args = {
        tensor: _add_arg(inner, names.claim(argument_name(tensor.node.name)), tensor, index)
        for index, tensor in enumerate(inputs)
    }
    copies = {
        node: inner.add(node.op, names.claim(node.name), attrs=node.attrs, device=node.device) for node in members
    }
    stand_ins = {tensor.node: arg for tensor, arg in reversed(args.items())} | copies

    def outside(what: str, user: str) -> InvalidArgumentError:
        return InvalidArgumentError(f"{user} needs {what}, which is neither in the body nor an input of {quoted(name)}")

    def copy_of(tensor: Output, user: Node | None) -> Output:
        if tensor in args:
            return args[tensor].output()
        if tensor.node not in copies:
            raise outside(f"the tensor {quoted(tensor.name)}", repr(user) if user else "an output")
        return copies[tensor.node].output(tensor.index)

    for node, copy in copies.items():
        copy.shapes = node.shapes
        inner.set_inputs(copy, [copy_of(source, node) for source in node.inputs])
        for before in node.control_inputs:
            if before not in stand_ins:
                raise outside(f"the control input {quoted(before.name)}", repr(node))
        for before in sorted((stand_ins[before] for before in node.control_inputs), key=lambda before: before.name):
            inner.add_control_edge(before, copy)
    results = [
        inner.add("_Retval", label + RESULT_SUFFIX, [copy_of(tensor, None)], {"T": dtype_of(tensor), "index": index})
        for index, (label, tensor) in enumerate(zip(result_names, outputs))
    ]
    for node in control_outputs:
        if node not in copies:
            raise InvalidArgumentError(f"the control output {quoted(node.name)} is not in the body of {quoted(name)}")
    kept = [copies[node] for node in dict.fromkeys(control_outputs)]
    is_stateful = any(node.is_stateful for node in members)
    return Function(name, inner, list(args.values()), results, kept, is_stateful=is_stateful)


def output_name(result: Node) -> str:
    """What a function calls the output that this `_Retval` stands for."""
    return result.name.removesuffix(RESULT_SUFFIX)


def _check_interface(graph: Graph, inputs: Sequence[Output], outputs: Sequence[Output]) -> None:
    for role, tensors in (("input", inputs), ("output", outputs)):
        for tensor in tensors:
            if tensor.node not in graph:
                raise InvalidArgumentError(f"the {role} {quoted(tensor.name)} is not in the graph")
            if tensor.is_ref:
                raise InvalidArgumentError(
                    f"the {role} {quoted(tensor.name)} is a reference, which a function cannot take or return"
                )
    seen: set[Output] = set()
    for tensor in inputs:
        if tensor in seen:
            raise InvalidArgumentError(f"the tensor {quoted(tensor.name)} is listed twice among the inputs")
        seen.add(tensor)


def _default_body(graph: Graph, inputs: Sequence[Output]) -> list[Node]:
    fed = dict.fromkeys(tensor.node for tensor in inputs)
    for node in fed:
        if (count := len(node.output_dtypes())) != 1:
            raise InvalidArgumentError(f"{node!r} has {count} outputs, so it can be an input only if `body` is given")
    return [node for node in graph if node not in fed]


def _given_body(graph: Graph, inputs: Sequence[Output], body: Iterable[Node]) -> list[Node]:
    members = dict.fromkeys(body)
    for node in members:
        if node not in graph:
            raise InvalidArgumentError(f"{node!r} of the body is not in the graph")
    for tensor in inputs:
        if tensor.node in members:
            raise InvalidArgumentError(f"the tensor {quoted(tensor.name)} is an input, but its node is in the body")
    return list(members)


def _result_names(names: FunctionNames, outputs: Sequence[Output], given: Sequence[str] | None) -> list[str]:
    if given is None:
        return [names.claim(argument_name(tensor.node.name)) for tensor in outputs]
    if len(given) != len(outputs):
        raise InvalidArgumentError(f"there are {len(outputs)} outputs, but {len(given)} output names")
    for name in given:
        if name in names:
            raise InvalidArgumentError(f"the output name {quoted(name)} is given twice")
        names.claim(name)
    return list(given)


def _add_arg(body: Graph, name: str, tensor: Output, index: int) -> Node:
    attrs: dict[str, AttrValue] = {"T": dtype_of(tensor), "index": index}
    if tensor.node.op == "Placeholder" and (shape := tensor.node.typed_attr("shape", "shape")).dims is not None:
        attrs["_output_shapes"] = (shape,)
    arg = body.add("_Arg", name, attrs=attrs)
    if tensor.node.shapes is not None:
        arg.shapes = (tensor.shape,)
    return arg
