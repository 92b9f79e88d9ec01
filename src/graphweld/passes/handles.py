"""Making every op on a variable take its handle straight from a declaration in the same function.

A variable is known by its name, so a body can declare it anew where the caller passed a handle. Two arguments that
name one variable then become one node, and what a body touches no longer depends on who runs it.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from graphweld.graph import Function, Node, Output
from graphweld.ops.families.state import VARIABLE_OPS, declaration
from graphweld.passes.accesses import fits_bodies, may_change_or_hide_variables
from graphweld.passes.bodies import FUNCTIONAL_OPS, WHILES, bodies_of, nested_bodies, passed_inputs, set_bodies
from graphweld.passes.prune import prune
from graphweld.passes.traits import IDENTITIES, has_flow, is_free, make_no_op

T = TypeVar("T")

# Where a tensor comes from: the name of a variable, or the index of an argument.
_Origin = str | int
_FORWARDERS = IDENTITIES | {"RefIdentity"}


def resolve_handles(function: Function) -> None:
    """Handles that depend on the run, such as one that a branch chooses, stay as they are."""
    if may_change_or_hide_variables(function):
        _Resolver(function).run()


def add_declaration(function: Function, model: Node) -> Output:
    """A handle in `function` for the variable that `model`, a node of any function, declares."""
    name = declaration(model)[0]
    node = function.body.add(model.op, model.name, attrs={**model.attrs, "shared_name": name}, device=model.device)
    node.shapes = model.shapes
    return node.output()


class _Resolver:
    def __init__(self, function: Function) -> None:
        self._models: dict[str, Node] = {}  # a declaration of each variable
        self._returned: dict[Function, list[_Origin | None]] = {}
        self._declaring: set[Function] = set()  # with a declaration at any depth
        self._copies: dict[object, Function] = {}
        self._pending: list[tuple[Function, Mapping[int, str], Collection[int]]] = [(function, {}, ())]
        for body in nested_bodies(function):
            origins = {} if has_flow(body.body) else self._trace(body, {})
            self._returned[body] = [origins.get(result.inputs[0]) for result in body.results]
            if any(node.op in VARIABLE_OPS or self._declaring.intersection(bodies_of(node)) for node in body.body):
                self._declaring.add(body)

    def run(self) -> None:
        while self._pending:
            function, bound, dropped = self._pending.pop()
            if not has_flow(function.body):
                self._resolve(function, bound)
                _drop_interface(function, bound, dropped)
                prune(function)

    def _trace(self, function: Function, bound: Mapping[int, str]) -> dict[Output, _Origin]:
        origins: dict[Output, _Origin] = {arg.output(): bound.get(i, i) for i, arg in enumerate(function.args)}
        for node in function.body.topological_order():
            found: Sequence[_Origin | None] = ()
            if node.op in VARIABLE_OPS:
                found = [name := declaration(node)[0]]
                self._models.setdefault(name, node)
            elif node.op in _FORWARDERS:
                found = [origins.get(source) for source in node.inputs]
            elif _can_specialise(node):
                found = self._outputs_of(node, [origins.get(source) for source in passed_inputs(node)])
            origins.update((node.output(i), origin) for i, origin in enumerate(found) if origin is not None)
        return origins

    def _outputs_of(self, node: Node, passed: list[_Origin | None]) -> list[_Origin | None]:
        returned = [self._returned[body] for body in bodies_of(node)]
        if node.op in WHILES:
            return [
                given if end == i or (isinstance(end, str) and end == given) else None
                for i, (given, end) in enumerate(zip(passed, returned[1]))
            ]
        choices = [{passed[end] if isinstance(end, int) else end for end in ends} for ends in zip(*returned)]
        return [choice.pop() if len(choice) == 1 else None for choice in choices]

    def _resolve(self, function: Function, bound: Mapping[int, str]) -> None:
        body = function.body
        names = {tensor: name for tensor, name in self._trace(function, bound).items() if isinstance(name, str)}
        handles: dict[str, Output] = {}
        for tensor, name in names.items():
            if tensor.node.op in VARIABLE_OPS and is_free(tensor.node):
                handles.setdefault(name, tensor)
        for tensor, name in list(names.items()):
            if name not in handles:
                handles[name] = add_declaration(function, self._models[name])
                names[handles[name]] = name
            for user, position in tensor.uses():
                body.set_input(user, position, handles[name])
                if not is_free(tensor.node):
                    body.add_control_edge(tensor.node, user)
        for node in body:
            if _can_specialise(node):
                self._specialise(node, names)
            elif node.op in _FORWARDERS and (gone := {i for i, x in enumerate(node.inputs) if x in names}):
                if len(gone) == len(node.inputs):
                    make_no_op(node)
                else:
                    body.set_inputs(node, _without(node.inputs, gone))
                    _drop_outputs(node, gone, "T")

    def _specialise(self, node: Node, names: Mapping[Output, str]) -> None:
        is_loop, bodies = node.op in WHILES, bodies_of(node)
        dropped = frozenset(i for i in range(len(node.output_dtypes())) if node.output(i) in names)
        # A loop keeps a handle that its body exchanges for another.
        bound = {i: names[x] for i, x in enumerate(passed_inputs(node)) if x in names and (i in dropped or not is_loop)}
        if not bound and self._declaring.isdisjoint(bodies):
            return
        copies = []
        for position, body in enumerate(bodies):
            gone = frozenset() if is_loop and position == 0 else dropped
            key = body, tuple(bound.items()), gone
            if key not in self._copies:
                self._copies[key] = body.copy()
                self._pending.append((self._copies[key], bound, gone))
            copies.append(self._copies[key])
        set_bodies(node, copies)
        selector = [] if is_loop else node.inputs[:1]
        node.graph.set_inputs(node, [*selector, *_without(passed_inputs(node), bound)])
        if not is_loop:
            node.attrs["Tin"] = _without(node.attr("Tin"), bound)
        _drop_outputs(node, dropped, "T" if is_loop else "Tout")


def _can_specialise(node: Node) -> bool:
    return node.op in FUNCTIONAL_OPS and fits_bodies(node) and not any(has_flow(x.body) for x in bodies_of(node))


def _without(items: Sequence[T], positions: Collection[int]) -> tuple[T, ...]:
    return tuple(item for position, item in enumerate(items) if position not in positions)


def _drop_outputs(node: Node, dropped: Collection[int], types_attr: str) -> None:
    """Remove outputs that nothing uses."""
    types = node.attr(types_attr)
    for new_index, old_index in enumerate(_without(range(len(types)), dropped)):
        if new_index != old_index:
            node.graph.replace_all_uses(node.output(old_index), node.output(new_index))
    node.attrs[types_attr] = _without(types, dropped)
    if "output_shapes" in node.attrs:
        node.attrs["output_shapes"] = _without(node.attr("output_shapes"), dropped)
    node.shapes = node.shapes and _without(node.shapes, dropped)


def _drop_interface(function: Function, args: Collection[int], results: Collection[int]) -> None:
    gone = [*(function.results[index] for index in results), *(function.args[index] for index in args)]
    roots = dict.fromkeys([*function.control_outputs, *(before for node in gone for before in node.control_inputs)])
    function.body.remove(*gone)
    function.control_outputs[:] = [node for node in roots if node in function.body]
    for listed, dropped in ((function.args, args), (function.results, results)):
        listed[:] = _without(listed, dropped)
        for index, node in enumerate(listed):
            node.attrs["index"] = index
