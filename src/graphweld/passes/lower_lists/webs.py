"""Finding the tensors that stand for one container, through loops and branches, and giving them another type."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.shapes import PartialShape
from graphweld.graph import Function, Graph, Node, Output, check_node
from graphweld.passes.accesses import fits_bodies
from graphweld.passes.bodies import FUNCTIONAL_OPS, WHILES, bodies_of, set_bodies
from graphweld.passes.infer import Inference
from graphweld.passes.inline import inline_calls
from graphweld.passes.prune import prune, reachable
from graphweld.passes.traits import has_flow

# For each op, the inputs and the outputs that stand for the container. None means all inputs.
Roles = Mapping[str, tuple[tuple[int, ...] | None, tuple[int, ...]]]

_FORWARDERS = frozenset({"Identity", "IdentityN", "StopGradient", "Snapshot"})
_STALE_ANNOTATIONS = ("_output_shapes", "_handle_dtypes", "_handle_shapes")


class NotLowerableError(Exception):
    """Says why a container has no dense form."""


class Port(NamedTuple):
    node: Node
    is_input: bool
    position: int

    @property
    def tensor(self) -> Output:
        return self.node.inputs[self.position] if self.is_input else self.node.output(self.position)


@dataclass
class Web:
    """Tensors that must all change their type if one does."""

    seed: Node
    tensors: set[Output] = field(default_factory=set)
    ops: dict[Node, None] = field(default_factory=dict)  # those that work on the container
    passages: list[Port] = field(default_factory=list)  # where it is only handed on
    problem: str = ""


class Program:
    """A function with private copies of its bodies. Only those that end up changed replace the originals."""

    def __init__(self, function: Function) -> None:
        self.functions = {function.body: function}
        self.holders: dict[Graph, list[Node]] = defaultdict(list)  # the nodes that run each body
        self._bodies: dict[Node, list[Function]] = {}
        self._inferences: dict[Graph, Inference] = {}
        self._ranks: dict[tuple[Graph, tuple[str, ...]], dict[Node, tuple[int, int]]] = {}
        self._retyped: dict[Node, dict[Port, tuple[DType, PartialShape]]] = defaultdict(dict)
        self._changed: set[Graph] = set()
        self._copy_bodies(function)
        self._unstructured = {graph for graph in self.functions if has_flow(graph)}

    def webs(self, is_member: Callable[[str], bool], roles: Roles) -> Iterator[Web]:
        seen: set[Node] = set()
        for node in [node for graph in self.functions for node in graph if is_member(node.op) and node.schema]:
            if node not in seen:
                web = self._grow(node, roles)
                seen.update(web.ops)
                yield web

    def constant(self, tensor: Output) -> np.ndarray | None:
        return self._inference(tensor.node.graph).constant(tensor)

    def shape(self, tensor: Output) -> PartialShape:
        fact = self._inference(tensor.node.graph).fact(tensor)
        return PartialShape() if fact is None else fact.declared

    def ranks(self, graph: Graph, writes: tuple[str, ...]) -> dict[Node, tuple[int, int]]:
        """For each node, the most writes, loops and branches on any path up to and including it, and its turn.

        A node cannot depend on a write that has a greater count. Sorting by rank gives a topological order.
        """
        if (graph, writes) not in self._ranks:
            ranks = self._ranks[graph, writes] = {}
            for turn, node in enumerate(graph.topological_order()):
                depth = max((ranks[before][0] for before in node.predecessors()), default=0)
                ranks[node] = depth + (node.op in writes or node.op in FUNCTIONAL_OPS), turn
        return self._ranks[graph, writes]

    def enclosing(self, graphs: Iterable[Graph]) -> list[Node]:
        """The nodes that run these bodies, at any depth."""
        found = reachable([node for graph in graphs for node in self.holders[graph]], lambda x: self.holders[x.graph])
        return sorted(found, key=lambda node: (node.name, node.id))

    def is_condition(self, graph: Graph) -> bool:
        return any(node.op in WHILES and self._bodies[node][0].body is graph for node in self.holders[graph])

    def retype(self, web: Web, types: Mapping[DType, tuple[DType, PartialShape]]) -> None:
        """Say what the web's tensors of each present type become. `finish` carries that out."""
        for port in web.passages:
            self._retyped[port.node][port] = types[port.tensor.dtype]
        self._changed.update(tensor.node.graph for tensor in web.tensors)

    def finish(self) -> None:
        for node, changes in self._retyped.items():
            _change_signature(node, changes)
        for node in self.enclosing(self._changed):
            set_bodies(node, self._bodies[node])
        for graph in self._changed:
            self.functions[graph].attrs.pop("_input_shapes", None)
            prune(self.functions[graph])
            for node in graph:
                node.shapes = None

    def _copy_bodies(self, function: Function) -> None:
        # A body that takes or returns a container is copied for each node, since each may pass another kind.
        copies: dict[tuple[Function, Node | None], Function] = {}
        pending: list[tuple[Function, frozenset[Function]]] = [(function, frozenset())]
        while pending:
            current, enclosing = pending.pop()
            inline_calls(current)
            for node in current.body:
                check_node(node)
                if node.op not in FUNCTIONAL_OPS:
                    continue
                passes_any = {dtypes.variant, dtypes.resource} & {*node.input_dtypes(), *node.output_dtypes()}
                self._bodies[node] = []
                for body in bodies_of(node):
                    if body in enclosing:
                        raise node.error(f"runs {body!r} from inside itself, and recursive functions are not supported")
                    key = body, node if passes_any else None
                    if key not in copies:
                        copies[key] = body.copy()
                        self.functions[copies[key].body] = copies[key]
                        pending.append((copies[key], enclosing | {body}))
                    self._bodies[node].append(copies[key])
                    self.holders[copies[key].body].append(node)
                if not fits_bodies(node):
                    raise node.error("does not take and return as many tensors as its functions do")

    def _inference(self, graph: Graph) -> Inference:
        if graph not in self._inferences:
            inference = self._inferences[graph] = Inference(self.functions[graph])
            for node in graph.topological_order():
                inference.visit(node)
        return self._inferences[graph]

    def _grow(self, seed: Node, roles: Roles) -> Web:
        web = Web(seed, ops={seed: None})
        if seed.op not in roles:
            web.problem = f"{seed!r} has no dense equivalent"
            return web
        pending = _operands(seed, roles)
        while pending:
            tensor = pending.pop()
            if tensor in web.tensors:
                continue
            web.tensors.add(tensor)
            if tensor.node.graph in self._unstructured:
                web.problem = "its function has Switch or Merge nodes"
            for port in [Port(tensor.node, False, tensor.index), *(Port(user, True, i) for user, i in tensor.uses())]:
                if _plays_role(port, roles):
                    if port.node not in web.ops:
                        web.ops[port.node] = None
                        pending += _operands(port.node, roles)
                elif tied := self._tied_to(port):
                    web.passages.append(port)
                    pending += tied
                else:
                    web.problem = web.problem or f"it {'reaches' if port.is_input else 'comes from'} {port.node!r}"
        return web

    def _tied_to(self, port: Port) -> list[Output]:
        """The tensors that have the value of this port's, in some run. Empty if the node does not just hand it on."""
        node, is_input, position = port
        if node.op in _FORWARDERS:
            return [node.inputs[position], node.output(position)]
        if node.op in ("_Arg", "_Retval"):
            if node.op == "_Retval" and self.is_condition(node.graph):
                return []
            index = node.attr("index")
            ports = [
                Port(holder, node.op == "_Arg", index + (node.op == "_Arg" and holder.op not in WHILES))
                for holder in self.holders[node.graph]
            ]
            return [outer.tensor for outer in ports]
        bodies = self._bodies.get(node, [])
        if node.op in WHILES:
            taken = [body.args[position].output() for body in bodies]
            return [node.inputs[position], node.output(position), *taken, bodies[1].results[position].inputs[0]]
        if is_input:
            return [body.args[position - 1].output() for body in bodies if position]
        return [body.results[position].inputs[0] for body in bodies]


def _operands(node: Node, roles: Roles) -> list[Output]:
    inputs, outputs = roles[node.op]
    return [*(node.inputs if inputs is None else [node.inputs[i] for i in inputs]), *map(node.output, outputs)]


def _plays_role(port: Port, roles: Roles) -> bool:
    if port.node.op not in roles:
        return False
    positions = roles[port.node.op][0 if port.is_input else 1]
    return positions is None or port.position in positions


def _change_signature(node: Node, changes: Mapping[Port, tuple[DType, PartialShape]]) -> None:
    taken = {port.position: new for port, new in changes.items() if port.is_input}
    given = {port.position: new for port, new in changes.items() if not port.is_input}
    for name in _STALE_ANNOTATIONS:
        node.attrs.pop(name, None)
    if node.op in FUNCTIONAL_OPS or node.op == "IdentityN":
        is_branch = "Tout" in node.attrs
        if is_branch:
            node.attrs["Tin"] = _with(node.attr("Tin"), {i - 1: dtype for i, (dtype, _) in taken.items()})
        types = "Tout" if is_branch else "T"
        node.attrs[types] = _with(node.attr(types), {i: dtype for i, (dtype, _) in given.items()})
        if "output_shapes" in node.attrs:
            shapes = {i: shape for i, (_, shape) in given.items()}
            node.attrs["output_shapes"] = _with(node.attr("output_shapes"), shapes)
    else:
        node.attrs["T"], shape = (given or taken)[0]
        if node.op == "_Arg":
            node.attrs["shape"] = shape


def _with(items: Sequence[Any], changes: Mapping[int, Any]) -> tuple[Any, ...]:
    return tuple(changes.get(position, item) for position, item in enumerate(items))
