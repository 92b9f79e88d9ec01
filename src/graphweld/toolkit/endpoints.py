"""Keeping the names by which a graph is fed, fetched and run, although passes merge and remove nodes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from graphweld.api.names import find_target, find_tensor
from graphweld.cluster.selection import forget_absent_partners
from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Function, Graph, Library, Node, split_tensor_name
from graphweld.graph.module import functions_under
from graphweld.graph.to_function import output_name
from graphweld.passes.bodies import add_result
from graphweld.passes.prune import extract
from graphweld.passes.traits import PLACEHOLDERS

# On a `_Retval` or a keeper, the name that it stands for. A keeper is an op that no pass knows, and so none touches.
_FETCHED, _KEEPER = "fetched", "_Keeper"


def select(
    graph: Graph, feeds: Sequence[str] = (), fetches: Sequence[str] = (), targets: Sequence[str] = ()
) -> Function:
    """A copy of what the fetches and targets need, as a function from the feeds to the fetches."""
    if not fetches and not targets:
        raise InvalidArgumentError("nothing is selected: name a tensor to fetch, or a target")
    fed = [find_tensor(graph, name, "feed") for name in feeds]
    fetched = [find_tensor(graph, name, "fetch") for name in fetches]
    function = extract(graph, fed, fetched, [find_target(graph, name) for name in targets])
    forget_absent_partners(function.body)
    for result, tensor in zip(function.results, fetched):
        result.attrs[_FETCHED] = tensor.name
    return function


def function_to_graph(function: Function) -> Graph:
    """A copy to feed and fetch: placeholders for the arguments, and a node with the name of each result."""
    copy = function.copy()
    for arg in copy.args:
        if arg.attr("T") is not dtypes.resource:  # a resource stays an `_Arg`, which is loaded as a variable
            arg.op, arg.attrs = "Placeholder", {"dtype": arg.attr("T"), "shape": arg.attr("shape", PartialShape())}
        else:
            arg.attrs.pop("shape", None)
    effects = None
    for result in copy.results:
        if _FETCHED not in result.attrs:
            result.attrs[_FETCHED] = output_name(result)
            # A call also runs the function's effects, so a fetch must.
            if copy.control_outputs:
                effects = effects or copy.body.add("NoOp", "effects", control_inputs=copy.control_outputs)
                copy.body.add_control_edge(effects, result)
    _name_results(copy.body, copy.results)
    copy.body.library = library = Library()
    library.update({used.name: used for used in functions_under([function]) if used is not function})
    return copy.body


@contextmanager
def ends_kept(functions: Sequence[Function], *, tied: bool = False) -> Iterator[None]:
    """Whatever passes do meanwhile, each control output will have a node of its name, with its value or its effect.

    With `tied`, each of those and each result also waits for all effects, wherever a pass has moved them.
    """
    counts = [len(function.results) for function in functions]
    for function in functions:
        _hold_ends(function, tied)
    try:
        yield
    finally:
        for function, count in zip(functions, counts):
            if tied:
                _tie_ends(function)
            _release_ends(function, count)


def _hold_ends(function: Function, tied: bool) -> None:
    roots, function.control_outputs = function.control_outputs, []
    for node in roots:
        outputs = node.outputs() if node.is_known else []
        if outputs and not any(output.is_ref or output.dtype.kind in ("resource", "variant") for output in outputs):
            for output in outputs:
                add_result(function, "kept", output, output.dtype).attrs[_FETCHED] = output.name
        elif node.op == "NoOp" or (tied and not outputs):
            attrs: dict[str, AttrValue] = {_FETCHED: node.name}
            function.control_outputs.append(function.body.add(_KEEPER, "kept", attrs=attrs, control_inputs=[node]))
        else:
            function.control_outputs.append(node)


def _tie_ends(function: Function) -> None:
    graph = function.body
    keepers = [node for node in graph if node.op == _KEEPER]
    effects = [node for node in function.control_outputs if node.op != _KEEPER]
    ends = [end for end in (*keepers, *function.results) if not any(x.node.op in PLACEHOLDERS for x in end.inputs)]
    if effects and ends:
        joined = graph.add("NoOp", "effects", control_inputs=effects)
        for end in ends:
            graph.add_control_edge(joined, end)
        function.control_outputs = [node for node in function.control_outputs if node not in joined.control_inputs]


def _release_ends(function: Function, result_count: int) -> None:
    graph, roots = (
        function.body,
        [node for node in function.control_outputs if node.op != _KEEPER and node in function.body],
    )
    for keeper in [node for node in graph if node.op == _KEEPER]:
        name = keeper.attr(_FETCHED)
        if (node := graph.get(name)) is None or [node] != list(keeper.control_inputs):
            node = _become(keeper, name, "NoOp", {})
        else:
            graph.remove(keeper)
        roots.append(node)
    roots += _name_results(graph, function.results[result_count:])
    del function.results[result_count:]
    function.control_outputs = list(dict.fromkeys(roots))


def _name_results(graph: Graph, results: Sequence[Node]) -> list[Node]:
    """Replace `_Retval` nodes by whatever makes the tensors that they stand for exist again."""
    wanted: dict[str, dict[int, Node]] = defaultdict(dict)
    for result in results:
        name, index = split_tensor_name(result.attr(_FETCHED))
        if wanted[name].setdefault(index, result) is not result:
            graph.remove(result)
    named = []
    for name, slots in wanted.items():
        first, *others = slots.values()
        holder = graph.get(name)
        if all(result.inputs == [(holder, i)] and not result.control_inputs for i, result in slots.items()):
            named.append(first.inputs[0].node)
            graph.remove(first, *others)
            continue
        # An output that was not asked for only holds its place.
        sources = [slots.get(index, first).inputs[0] for index in range(max(slots) + 1)]
        types = tuple(slots.get(index, first).attr("T") for index in range(len(sources)))
        for before in [before for result in others for before in result.control_inputs]:
            graph.add_control_edge(before, first)
        graph.remove(*others)
        graph.set_inputs(first, sources)
        op, attr = ("Identity", types[0]) if len(types) == 1 else ("IdentityN", types)
        named.append(_become(first, name, op, {"T": attr}))
    return named


def _become(node: Node, name: str, op: str, attrs: dict[str, AttrValue]) -> Node:
    graph = node.graph
    if (other := graph.get(name)) is not None and other is not node:
        graph.rename(other, f"{name}_value")
    graph.rename(node, name)
    node.op, node.attrs, node.shapes = op, attrs, None
    return node
