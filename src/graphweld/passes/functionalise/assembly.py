"""Building a function, with nested `If`s and `Case`s, from nodes of a flat graph."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Function, Graph, Node, Output
from graphweld.passes.bodies import add_arg, add_result
from graphweld.passes.functionalise.branching import Choice, carried_dtype
from graphweld.passes.functionalise.flattening import Flat
from graphweld.passes.functionalise.grouping import in_running_order
from graphweld.passes.keys import is_small
from graphweld.passes.traits import SOURCES, is_free, is_pure

# New bodies enter the library only when the whole pass has succeeded. Until then this attribute numbers them.
PENDING = "_pending_bodies"


@dataclass(eq=False)
class _Site:
    """One of the functions that are being built."""

    function: Function
    owner: _Conditional | None = None
    depth: int = 0
    tensors: dict[Output, Output] = field(default_factory=dict)  # by the flat graph's tensor


@dataclass(eq=False)
class _Conditional:
    node: Node
    choice: Choice
    site: _Site
    sides: list[_Site] = field(default_factory=list)


class Assembler:
    def __init__(self, flat: Flat, name: str, made: list[list[Function]]) -> None:
        """The bodies of each new node are appended to `made`, at the position that its `PENDING` attribute gives."""
        self._flat = flat
        self._made = made
        self._top = _Site(self._new_function(name))
        self._homes: dict[Node, tuple[_Site, Node]] = {}  # a flat node's copy; for a `Merge`, its `If`
        self._conditionals: list[_Conditional] = []
        self._merges: dict[Node, _Conditional] = {}

    def assemble(self, nodes: list[Node], args: Sequence[Node], results: Sequence[Node]) -> Function:
        """All of `nodes` run. Control edges from other nodes are dropped."""
        # All nodes are placed before any argument is added, so that they keep their names.
        pending = [(self._top, nodes)]
        while pending:
            pending += self._place(*pending.pop())
        for conditional in self._conditionals:
            selector = self._tensor(conditional.choice.checked, conditional.site)
            conditional.node.graph.add_input(conditional.node, selector)
        for node in nodes:
            if node in self._homes:
                self._connect(node)
        function = self._top.function
        function.args, function.results = ([self._homes[node][1] for node in ends] for ends in (args, results))
        for conditional in reversed(self._conditionals):
            self._finish_conditional(conditional)
        _list_effects(function)
        return function

    def _new_function(self, name: str) -> Function:
        return Function(name, Graph(self._flat.graph.library, self._flat.graph.producer), [], [])

    def _place(self, site: _Site, nodes: list[Node]) -> list[tuple[_Site, list[Node]]]:
        """Copy the nodes that run in `site` itself, and return what is left for its branches."""
        body, left = site.function.body, []
        steps = in_running_order(self._flat, nodes, site.depth)
        for node in sorted((step for step in steps if isinstance(step, Node)), key=lambda node: node.id):
            if not is_copied_to_users(node):
                self._homes[node] = site, body.add(node.op, node.name, attrs=node.attrs, device=node.device)
        for choice, members in (step for step in steps if not isinstance(step, Node)):
            is_if = choice.checked.dtype is dtypes.bool_
            op, labels = ("If", ["else", "then"]) if is_if else ("Case", map(str, range(len(choice.branches))))
            conditional = _Conditional(body.add(op, choice.name), choice, site)
            self._conditionals.append(conditional)
            by_side: list[list[Node]] = [[] for _ in choice.branches]
            for node in members:
                if len(path := self._flat.branch_of[node].path) > site.depth:
                    by_side[path[site.depth].side].append(node)
                else:
                    self._homes[node], self._merges[node] = (site, conditional.node), conditional
            for label, inner in zip(labels, by_side):
                side = _Site(self._new_function(f"{choice.name}/{label}"), conditional, site.depth + 1)
                conditional.sides.append(side)
                left.append((side, inner))
        return left

    def _connect(self, node: Node) -> None:
        """Nodes come in topological order."""
        site, copy = self._homes[node]
        if conditional := self._merges.get(node):
            values = [self._tensor(source, side) for source, side in zip(node.inputs, conditional.sides)]
            site.tensors[node.output()] = _return(conditional, node.output(), values)
        else:
            copy.graph.set_inputs(copy, [self._tensor(source, site) for source in node.inputs])
        for before in node.control_inputs:
            if before in self._homes:
                _order(self._homes[before], (site, copy))

    def _tensor(self, tensor: Output, site: _Site) -> Output:
        """The tensor as `site` sees it, after passing it out of the `If` that makes it and into those on the way."""
        source = tensor.node
        if tensor in site.tensors:
            return site.tensors[tensor]
        if is_copied_to_users(source):
            site.tensors[tensor] = site.function.body.add(source.op, source.name, attrs=source.attrs).output()
            return site.tensors[tensor]
        home, copy = self._homes[source]
        home.tensors.setdefault(tensor, copy.output(tensor.index))
        inwards: list[_Conditional] = []
        outer = site
        while tensor not in outer.tensors:
            if home.depth >= outer.depth:
                home = _pass_out(tensor, home)
            else:
                assert outer.owner is not None
                inwards.append(outer.owner)
                outer = outer.owner.site
        for conditional in reversed(inwards):
            conditional.node.graph.add_input(conditional.node, conditional.site.tensors[tensor])
            for side in conditional.sides:
                argument = add_arg(side.function, source.name, carried_dtype(tensor))
                side.tensors.setdefault(tensor, argument)
        return site.tensors[tensor]

    def _finish_conditional(self, conditional: _Conditional) -> None:
        node, bodies = conditional.node, [side.function for side in conditional.sides]
        for body in bodies:
            _list_effects(body)
        node.attrs = {"Tin": bodies[0].arg_dtypes, "Tout": bodies[0].result_dtypes}
        if node.op == "If":
            node.attrs["Tcond"] = dtypes.bool_
            bodies.reverse()
        for source in node.inputs:
            if source.node in node.control_inputs:
                node.graph.remove_control_edge(source.node, node)
        attach_bodies(node, bodies, self._made)


def attach_bodies(node: Node, bodies: list[Function], made: list[list[Function]]) -> None:
    node.attrs[PENDING] = len(made)
    made.append(bodies)
    if not any(body.is_stateful for body in bodies):
        node.op = f"Stateless{node.op}"


def has_effect(node: Node) -> bool:
    return not (is_pure(node) or node.op in SOURCES or node.op in ("_Retval", "Merge"))


def is_copied_to_users(node: Node) -> bool:
    """Ops need small constants to be at hand. Large ones are weights, which are better passed in."""
    return node.op == "Const" and is_small(node.attr("value"))


def _return(conditional: _Conditional, tensor: Output, values: Sequence[Output]) -> Output:
    for side, value in zip(conditional.sides, values):
        add_result(side.function, f"{tensor.node.name}/result", value, carried_dtype(tensor))
    return conditional.node.output(len(conditional.sides[0].function.results) - 1)


def _pass_out(tensor: Output, home: _Site) -> _Site:
    """Return a tensor that a later `If` needs when it takes the same side. What the other sides return is not read."""
    conditional = home.owner
    assert conditional is not None
    if tensor not in conditional.site.tensors:
        attrs: dict[str, AttrValue] = {"dtype": carried_dtype(tensor), "shape": PartialShape()}
        values = [
            side.tensors[tensor]
            if side is home
            else side.function.body.add("FakeParam", f"{tensor.node.name}/absent", attrs=attrs).output()
            for side in conditional.sides
        ]
        conditional.site.tensors[tensor] = _return(conditional, tensor, values)
    return conditional.site


def _order(first: tuple[_Site, Node], then: tuple[_Site, Node]) -> None:
    """Order two nodes, or the `If`s that hold them."""
    while first[0] is not then[0]:
        if first[0].depth >= then[0].depth:
            first = _enclosing(first[0])
        else:
            then = _enclosing(then[0])
    if first[1] is not then[1] and not is_free(first[1]):
        then[1].graph.add_control_edge(first[1], then[1])


def _enclosing(site: _Site) -> tuple[_Site, Node]:
    assert site.owner is not None
    return site.owner.site, site.owner.node


def _list_effects(function: Function) -> None:
    """Nodes that nothing waits for must still run: they may fail."""
    working = [node for node in function.body if node.op not in SOURCES and node.op != "_Retval"]
    function.is_stateful = any(map(has_effect, working))
    function.control_outputs = [node for node in working if has_effect(node) or is_sink(node)]


def is_sink(node: Node) -> bool:
    return not node.output_uses and not node.control_uses
