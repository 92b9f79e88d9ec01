"""Looking up what a caller names, and offering the nearest name when it is not there."""

from collections.abc import Iterable
from typing import NoReturn, TypeVar

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted, suggest
from graphweld.graph import Graph, Node, Output, split_tensor_name
from graphweld.report.nearest import suggest_among_many

T = TypeVar("T")


class UnknownNameError(InvalidArgumentError, KeyError):
    """Also a KeyError, so that `get` and `in` work on the mappings that raise it."""

    __str__ = InvalidArgumentError.__str__


class NameTable(dict[str, T]):
    """A dict, and as fast as one, that explains a missing key."""

    def __init__(self, kind: str, entries: Iterable[tuple[str, T]], if_empty: str = "") -> None:
        super().__init__(entries)
        self._kind = kind
        self._if_empty = if_empty

    def __missing__(self, name: object) -> NoReturn:
        advice = suggest(str(name), self) if self else f" It has none at all.{self._if_empty}"
        raise UnknownNameError(f"the model has no {self._kind} {quoted(str(name))}.{advice}")


def find_tensor(graph: Graph, name: object, purpose: str) -> Output:
    """`purpose` is "feed" or "fetch"."""
    if not isinstance(name, str):
        raise InvalidArgumentError(f"a {purpose} is named by a string such as 'x:0', not by {type(name).__name__}")
    tensor = graph.tensor(name)
    if tensor is None:
        node_name, index = split_tensor_name(name)
        advice = _suggest_node(graph, node_name, name[len(node_name) :] if index == 0 else "")
        raise InvalidArgumentError(f"cannot {purpose} {quoted(name)}: the graph has no such tensor.{advice}")
    if tensor.node.is_known and tensor.index >= (count := len(tensor.node.output_dtypes())):
        advice = " To run it, name it as a target." if count == 0 and purpose == "fetch" else ""
        outputs = "no outputs" if count == 0 else "only output 0" if count == 1 else f"outputs 0 to {count - 1}"
        raise InvalidArgumentError(f"cannot {purpose} {quoted(name)}: {tensor.node!r} has {outputs}.{advice}")
    return tensor


def find_target(graph: Graph, name: object) -> Node:
    if not isinstance(name, str):
        raise InvalidArgumentError(f"a target is named by a string, not by {type(name).__name__}")
    node_name = split_tensor_name(name.removeprefix("^"))[0]
    node = graph.get(node_name)
    if node is None:
        raise InvalidArgumentError(
            f"cannot run the target {quoted(name)}: the graph has no such node.{_suggest_node(graph, node_name)}"
        )
    return node


def _suggest_node(graph: Graph, name: str, suffix: str = "") -> str:
    return suggest_among_many(name, (node.name for node in graph), suffix)
