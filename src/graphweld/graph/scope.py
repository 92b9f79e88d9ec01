"""Building nodes under hierarchical, unique names, as TensorFlow's C++ `Scope` does."""

from __future__ import annotations

import copy
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, NoReturn

from graphweld.core.errors import Error, InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph.arguments import bind_arguments, constant_of
from graphweld.graph.attrs import AttrValue
from graphweld.graph.check import check_node
from graphweld.graph.graph import Graph
from graphweld.graph.node import Node, Output

_COLOCATION, _LOCATION = "_class", "loc:@"


@dataclass
class _Status:
    error: Error | None = None


class CompositeScopes(NamedTuple):
    child: Scope  # for the parts
    last: Scope  # for the one op that bears the composite's own name


class Scope:
    """Adds nodes to a graph. A scope never changes: each `with_` method and `sub_scope` gives a derived one.

    An error is raised at once. It also stays as the `error` of every related scope, which then builds nothing more.
    """

    def __init__(self, graph: Graph | None = None) -> None:
        self.graph = Graph() if graph is None else graph
        self.prefix = ""
        self.device = ""
        self.control_dependencies: tuple[Node, ...] = ()
        self.colocation: tuple[str, ...] = ()  # the names of nodes, sorted
        self._counters: dict[str, int] = {}
        self._op_name = ""
        self._unused_name: list[str] | None = None  # of a single-use scope, and emptied by that use
        self._status = _Status()

    @property
    def error(self) -> Error | None:
        return self._status.error

    def sub_scope(self, name: str) -> Scope:
        """A scope whose names start with `name/`. An empty name shares this scope's prefix and names."""
        if not name:
            return self._derive(_op_name="", _unused_name=None)
        return self._derive(prefix=self._claim(name), _counters={}, _op_name="", _unused_name=None)

    def with_op_name(self, name: str) -> Scope:
        if self._unused_name is not None:
            self._fail(InvalidArgumentError(f"cannot rename the last op of the composite {quoted(self.prefix)}"))
        return self._derive(_op_name=name)

    def with_device(self, device: str) -> Scope:
        return self._derive(device=device)

    def with_control_dependencies(self, *nodes: Node | Output) -> Scope:
        """New nodes wait for these as well."""
        return self._derive(control_dependencies=(*self.control_dependencies, *map(_node_of, nodes)))

    def without_control_dependencies(self) -> Scope:
        return self._derive(control_dependencies=())

    def colocate_with(self, other: Node | Output) -> Scope:
        """New nodes go where `other` does, or where the nodes do that it is colocated with."""
        node = _node_of(other)
        groups = [entry.removeprefix(_LOCATION) for entry in node.attr(_COLOCATION, ()) if entry.startswith(_LOCATION)]
        return self._derive(colocation=tuple(sorted({*self.colocation, *(groups or [node.name])})))

    def without_colocation(self) -> Scope:
        return self._derive(colocation=())

    def composite(self, name: str = "") -> CompositeScopes:
        """Scopes for an op that is made of others. An op name on this scope takes the place of `name`."""
        if self._unused_name is not None:
            return CompositeScopes(self.sub_scope(""), self)
        if not (self._op_name or name):
            self._fail(InvalidArgumentError("a composite op needs a name"))
        child = self.sub_scope(self._op_name or name)
        return CompositeScopes(child, child._derive(_unused_name=[child.prefix]))

    def unique_name(self, default: str) -> str:
        """Reserve the name of the next op: the scope's op name if it has one, else `default`."""
        if self._unused_name is None:
            return self._claim(self._op_name or default)
        if not self._unused_name:
            self._fail(InvalidArgumentError(f"the composite {quoted(self.prefix)} has its last op already"))
        return self._unused_name.pop()

    def op(self, op: str, /, *inputs: Any, name: str = "", **attrs: Any) -> Node:
        """Add a node, and check it against its schema.

        An input is a tensor, a node for its first output, or a value for a constant. A list argument takes a list of
        those. Attributes that the inputs determine, such as `T` and `N`, can be left out.
        """
        if self.error is not None:
            raise self.error
        scope = self.with_op_name(name) if name else self
        added: list[Node] = []
        try:
            full_name = scope.unique_name(op)

            def add_constant(values: dict[str, AttrValue]) -> Output:
                added.append(self._add("Const", f"{full_name}/Const", (), values))
                return added[-1].output()

            sources, values = bind_arguments(self.graph, op, inputs, attrs, add_constant)
            added.append(self._add(op, full_name, sources, values))
            check_node(added[-1])
        except Error as error:
            self.graph.remove(*added)
            self._fail(InvalidArgumentError(f"cannot add {quoted(op)}: {error}"))
        return added[-1]

    def const(self, value: Any, dtype: Any = None, *, name: str = "") -> Node:
        """Python's integers become int32, and its floats float32."""
        try:
            tensor = constant_of(value, dtype)
        except InvalidArgumentError as error:
            self._fail(error)
        return self.op("Const", name=name, value=tensor, dtype=tensor.dtype)

    def placeholder(self, dtype: Any, shape: Iterable[int | None] | None = None, *, name: str = "") -> Node:
        return self.op("Placeholder", name=name, dtype=dtype, shape=shape)

    def _add(self, op: str, name: str, inputs: Iterable[Output], attrs: dict[str, AttrValue]) -> Node:
        if self.colocation:
            attrs = {**attrs, _COLOCATION: tuple(_LOCATION + other for other in self.colocation)}
        return self.graph.add(op, name, inputs, attrs, control_inputs=self.control_dependencies, device=self.device)

    def _claim(self, wanted: str) -> str:
        prefix, name = f"{self.prefix}/" if self.prefix else "", wanted
        # The graph may hold nodes that no scope made.
        while name in self._counters or prefix + name in self.graph:
            self._counters[wanted] = self._counters.get(wanted, 0) + 1
            name = f"{wanted}_{self._counters[wanted]}"
        self._counters[name] = 0
        return prefix + name

    def _derive(self, **changes: object) -> Scope:
        derived = copy.copy(self)
        vars(derived).update(changes)
        return derived

    def _fail(self, error: Error) -> NoReturn:
        self._status.error = self._status.error or error
        raise error from None


def _node_of(item: Node | Output) -> Node:
    return item.node if isinstance(item, Output) else item
