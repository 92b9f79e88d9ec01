"""Descriptions of nodes and tensors that say why something does not fit them."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted
from graphweld.graph import Function, FunctionRef, Graph, Node, Output, TensorAttr
from graphweld.graph.arguments import constant_of

_ANY: Any = object()


class Matcher:
    """Equal to whatever it matches. After a failed `==` its `repr`, which pytest shows, is the explanation."""

    _last_mismatch: Sequence[str] = ()

    def mismatches(self, subject: Any) -> list[str]:
        """One line for each way in which `subject` differs, with the path to it. Empty if it matches."""
        raise NotImplementedError

    def describe(self) -> str:
        raise NotImplementedError

    def matches(self, subject: object) -> bool:
        return not self.mismatches(subject)

    def __eq__(self, subject: object) -> bool:
        self._last_mismatch = self.mismatches(subject)
        return not self._last_mismatch

    def __repr__(self) -> str:
        # On one line and without the description, since pytest cuts the middle out of a long `repr`.
        return f"<mismatch: {'; '.join(self._last_mismatch)}>" if self._last_mismatch else self.describe()


class Property:
    """One condition of `NodeWith`. No two may have the same `key`."""

    key: str

    def mismatches(self, node: Node) -> list[str]:
        raise NotImplementedError


class _Field(Property):
    field: str

    def __init__(self, expected: str) -> None:
        self.key = type(self).__name__
        self._expected = expected

    def mismatches(self, node: Node) -> list[str]:
        found = getattr(node, self.field)
        return (
            []
            if found == self._expected
            else [f"expected {self.field} {quoted(self._expected)}, found {quoted(found)}"]
        )

    def __repr__(self) -> str:
        return f"{self.key}({quoted(self._expected)})"


class Name(_Field):
    field = "name"


class Op(_Field):
    field = "op"


class AssignedDevice(_Field):
    field = "device"


class Attr(Property):
    """The node has the attribute, perhaps by its schema's default, and with this value if one is given."""

    def __init__(self, name: str, value: Any = _ANY) -> None:
        self.key = f"Attr({quoted(name)})"
        self._name = name
        self._value = tuple(value) if isinstance(value, list) else value

    def mismatches(self, node: Node) -> list[str]:
        found, name = node.attr(self._name, None), quoted(self._name)
        if found is None:
            return [f"expected the attribute {name}, found only {sorted(node.all_attrs())}"]
        if self._value is _ANY:
            return []
        if isinstance(found, TensorAttr):
            return [f"attribute {name}: {line}" for line in _value_mismatches(found, constant_of(self._value))]
        return (
            []
            if _is_same(found, self._value)
            else [f"expected attribute {name} to be {self._value!r}, found {found!r}"]
        )

    def __repr__(self) -> str:
        return self.key if self._value is _ANY else f"Attr({quoted(self._name)}, {self._value!r})"


class ConstantValue(Property):
    """A `Const` with this value, shape and type. Python's integers stand for int32, and its floats for float32."""

    key = "ConstantValue"

    def __init__(self, value: Any, dtype: Any = None) -> None:
        self._value = constant_of(value, dtype)

    def mismatches(self, node: Node) -> list[str]:
        return Op("Const").mismatches(node) or _value_mismatches(node.attr("value"), self._value)

    def __repr__(self) -> str:
        return f"ConstantValue({_shown(self._value)})"


class Inputs(Property):
    """Exactly these data inputs, in order. A `NodeWith` stands for output 0."""

    key = "Inputs"

    def __init__(self, *inputs: "Out | NodeWith") -> None:
        self._inputs = [item if isinstance(item, Out) else Out(item) for item in inputs]

    def mismatches(self, node: Node) -> list[str]:
        if len(node.inputs) != len(self._inputs):
            return [f"expected {len(self._inputs)} inputs, found {len(node.inputs)}: {node.inputs}"]
        return [
            f"input {position} ({source!r}): {line}"
            for position, (source, matcher) in enumerate(zip(node.inputs, self._inputs))
            for line in matcher.mismatches(source)
        ]

    def __repr__(self) -> str:
        return f"Inputs({_described(self._inputs)})"


class CtrlDeps(Property):
    """Exactly these control inputs, in any order."""

    key = "CtrlDeps"

    def __init__(self, *nodes: "NodeWith") -> None:
        self._nodes = [_required(matcher, NodeWith, "CtrlDeps") for matcher in nodes]

    def mismatches(self, node: Node) -> list[str]:
        found = list(node.control_inputs)
        if len(found) != len(self._nodes):
            return [f"expected {len(self._nodes)} control inputs, found {len(found)}: {[x.name for x in found]}"]
        holders = _pair_up([[before for before in found if matcher.matches(before)] for matcher in self._nodes])
        wanting = [matcher for index, matcher in enumerate(self._nodes) if index not in holders.values()]
        left = [before for before in found if before not in holders]
        return [
            f"control input {quoted(before.name)}: {line}"
            for matcher, before in zip(wanting, left)
            for line in matcher.mismatches(before)
        ]

    def __repr__(self) -> str:
        return f"CtrlDeps({_described(self._nodes)})"


class NodeWith(Matcher):
    """A node that has all these properties."""

    def __init__(self, *properties: Property) -> None:
        self._properties: dict[str, Property] = {}
        for item in properties:
            if _required(item, Property, "NodeWith").key in self._properties:
                raise ValueError(f"NodeWith was given {item.key} twice")
            self._properties[item.key] = item

    def mismatches(self, subject: Any) -> list[str]:
        if not isinstance(subject, Node):
            return [f"expected a node, found {subject!r}"]
        return [line for item in self._properties.values() for line in item.mismatches(subject)]

    def describe(self) -> str:
        return f"NodeWith({', '.join(map(repr, self._properties.values()))})"


class Out(Matcher):
    """`Out(node)` or `Out(slot, node)`: an output, by default the first, of a node that matches."""

    def __init__(self, slot: int | NodeWith, node: NodeWith | None = None, /) -> None:
        self._slot = _required(0 if node is None else slot, int, "Out")
        self._node = _required(slot if node is None else node, NodeWith, "Out")

    def mismatches(self, subject: Any) -> list[str]:
        if not isinstance(subject, Output):
            return [f"expected a tensor, found {subject!r}"]
        slot = [] if subject.index == self._slot else [f"expected output slot {self._slot}, found {subject.index}"]
        return [*slot, *self._node.mismatches(subject.node)]

    def describe(self) -> str:
        return f"Out({f'{self._slot}, ' if self._slot else ''}{self._node.describe()})"


class Const(Out):
    """The output of a constant with this value."""

    def __init__(self, value: Any, dtype: Any = None) -> None:
        super().__init__(NodeWith(ConstantValue(value, dtype)))


def find_node_by_name(graph: Graph | Function, name: str) -> Node | None:
    return (graph.body if isinstance(graph, Function) else graph).get(name)


def assert_matches(subject: object, matcher: Matcher) -> None:
    """Raise an AssertionError with the whole explanation, under any test runner."""
    __tracebackhide__ = True
    if lines := matcher.mismatches(subject):
        raise AssertionError("\n  ".join([f"{subject!r} does not match {matcher.describe()}", *lines]))


def _required(item: Any, kind: type, user: str) -> Any:
    if not isinstance(item, kind):
        raise TypeError(f"{user} needs {kind.__name__}, but was given {item!r}")
    return item


def _described(matchers: Sequence[Matcher]) -> str:
    return ", ".join(matcher.describe() for matcher in matchers)


def _is_same(found: object, expected: object) -> bool:
    if isinstance(found, tuple) and isinstance(expected, tuple):
        return len(found) == len(expected) and all(map(_is_same, found, expected))
    if isinstance(found, FunctionRef) and isinstance(expected, str):
        return found.name == expected
    if isinstance(found, float) and isinstance(expected, float):
        return bool(np.array_equal(np.float32(found), np.float32(expected), equal_nan=True))  # as files hold them
    return found == expected and isinstance(found, bool) == isinstance(expected, bool)


def _value_mismatches(found: TensorAttr, expected: TensorAttr) -> list[str]:
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return [f"expected the constant {_shown(expected)}, found {_shown(found)}"]
    have, want = found.array(), expected.array()
    differs = np.argwhere(np.asarray((have != want) & ((have == have) | (want == want))))  # a NaN matches a NaN
    if not len(differs):
        return []
    index = tuple(differs[0].tolist())
    return [f"expected the value {want.item(index)!r}{f' at {list(index)}' * bool(index)}, found {have.item(index)!r}"]


def _shown(value: TensorAttr) -> str:
    elements = np.array2string(value.array(), threshold=8, separator=", ").replace("\n", "")
    return f"{value.dtype}{format_shape(value.shape)} {elements}"


def _pair_up(choices: Sequence[Sequence[Node]]) -> dict[Node, int]:
    """A largest pairing of nodes with the entries that list them. A greedy one could miss a full match."""
    holders: dict[Node, int] = {}
    for start in range(len(choices)):
        reached_from: dict[Node, tuple[int, Node | None]] = {}
        pending: list[tuple[int, Node | None]] = [(start, None)]  # an entry, and the node that it would give up
        free = None
        while pending and free is None:
            step = pending.pop()
            for node in choices[step[0]]:
                if node not in reached_from:
                    reached_from[node] = step
                    if node not in holders:
                        free = node
                        break
                    pending.append((holders[node], node))
        while free is not None:
            holders[free], free = reached_from[free]
    return holders
