"""The mutable graph. Every edit keeps the use lists true, and costs time in proportion to the edges it touches."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping

from graphweld.core.errors import ModelFormatError
from graphweld.core.text import quoted
from graphweld.graph.attrs import AttrValue
from graphweld.graph.function import Library
from graphweld.graph.node import Node, Output

_BACK_EDGE_SOURCES = frozenset({"NextIteration", "RefNextIteration"})
_LONGEST_CYCLE_SHOWN = 12
_MOST_INDEX_DIGITS = 9


def split_tensor_name(name: str) -> tuple[str, int]:
    """The node's name and the output's index in `node:1`. A bare `node` is output 0."""
    node, _, index = name.rpartition(":")
    if node and index.isascii() and index.isdigit() and len(index) <= _MOST_INDEX_DIGITS:
        return node, int(index)
    return name, 0


class Graph:
    """Nodes by name, in insertion order."""

    def __init__(self, library: Library | None = None, producer: int = 0) -> None:
        self.library = Library() if library is None else library
        self.producer = producer  # the GraphDef version of the program that wrote the graph; 0 if unrecorded
        self._nodes: dict[str, Node] = {}
        self._next_id = 0
        self._last_suffix: dict[str, int] = {}

    def __len__(self) -> int:
        return len(self._nodes)

    def __iter__(self) -> Iterator[Node]:
        """The nodes present now. Editing meanwhile is safe: removed nodes are skipped, new ones are not visited."""
        return (node for node in list(self._nodes.values()) if self._nodes.get(node.name) is node)

    def __contains__(self, item: Node | str) -> bool:
        return item in self._nodes if isinstance(item, str) else self._nodes.get(item.name) is item

    def __getitem__(self, name: str) -> Node:
        return self._nodes[name]

    def get(self, name: str) -> Node | None:
        return self._nodes.get(name)

    def tensor(self, name: str) -> Output | None:
        """The tensor called `node:1` or `node`, if there is such a node. The index is not checked."""
        node_name, index = split_tensor_name(name)
        node = self._nodes.get(node_name)
        return None if node is None else Output(node, index)

    def unique_name(self, wanted: str) -> str:
        """`wanted` if it is free, else `wanted_1`, `wanted_2` and so on."""
        name = wanted
        while name in self._nodes:
            self._last_suffix[wanted] = suffix = self._last_suffix.get(wanted, 0) + 1
            name = f"{wanted}_{suffix}"
        return name

    def add(
        self,
        op: str,
        name: str,
        inputs: Iterable[Output] = (),
        attrs: Mapping[str, AttrValue] | None = None,
        *,
        control_inputs: Iterable[Node] = (),
        device: str = "",
    ) -> Node:
        """Add a node. If `name` is taken, the node gets a unique name made from it."""
        node = Node(self, self._next_id, self.unique_name(name), op, dict(attrs or ()), device)
        self._next_id += 1
        self._nodes[node.name] = node
        for source in inputs:
            self.add_input(node, source)
        for before in control_inputs:
            self.add_control_edge(before, node)
        return node

    def rename(self, node: Node, name: str) -> None:
        """Give the node this name, or a unique one made from it. The node moves to the end of the order."""
        del self._nodes[node.name]
        node.name = self.unique_name(name)
        self._nodes[node.name] = node

    def add_input(self, node: Node, source: Output) -> None:
        node.inputs.append(source)
        _link(node, len(node.inputs) - 1)

    def set_input(self, node: Node, position: int, source: Output) -> None:
        _unlink(node, position)
        node.inputs[position] = source
        _link(node, position)

    def set_inputs(self, node: Node, sources: Iterable[Output]) -> None:
        """Replace all data inputs; their number may change."""
        sources = list(sources)
        for position in range(len(node.inputs)):
            _unlink(node, position)
        node.inputs = sources
        for position in range(len(sources)):
            _link(node, position)

    def add_control_edge(self, before: Node, after: Node) -> None:
        after.control_inputs[before] = None
        before.control_uses[after] = None

    def remove_control_edge(self, before: Node, after: Node) -> None:
        del after.control_inputs[before]
        del before.control_uses[after]

    def replace_all_uses(self, old: Output, new: Output) -> None:
        """Make the consumers of `old` read `new`. The node of `new` is left alone, so it may itself read `old`."""
        for user, position in old.uses():
            if user is not new.node:
                self.set_input(user, position, new)

    def replace_control_uses(self, old: Node, new: Node) -> None:
        """Make the nodes that wait for `old` wait for `new` instead, except `new` itself."""
        for user in list(old.control_uses):
            if user is not new:
                self.remove_control_edge(old, user)
                self.add_control_edge(new, user)

    def remove(self, *nodes: Node) -> None:
        """Remove nodes and their edges. No node that stays may read their outputs."""
        leaving = dict.fromkeys(nodes)
        for node in leaving:
            if node not in self:
                raise ValueError(f"{node!r} is not in this graph")
            for user, _ in node.uses():
                if user not in leaving:
                    raise ValueError(f"cannot remove {node!r}: {user!r} reads it")
        for node in leaving:
            self.set_inputs(node, ())
            for before in list(node.control_inputs):
                self.remove_control_edge(before, node)
            for after in list(node.control_uses):
                self.remove_control_edge(node, after)
            del self._nodes[node.name]

    def copy(self, nodes: Iterable[Node] | None = None) -> Graph:
        """A graph with copies of `nodes` (default: all), under the same names, and the same library.

        `nodes` must hold the data inputs of its members; control edges from other nodes are dropped.
        """
        graph = Graph(self.library, self.producer)
        chosen = self._nodes.values() if nodes is None else sorted(set(nodes), key=lambda node: node.id)
        copies = {node: graph.add(node.op, node.name, attrs=node.attrs, device=node.device) for node in chosen}
        for node, copy in copies.items():
            copy.shapes = node.shapes
            for source in node.inputs:
                graph.add_input(copy, Output(copies[source.node], source.index))
            for before in node.control_inputs:
                if before in copies:
                    graph.add_control_edge(copies[before], copy)
        return graph

    def topological_order(self, roots: Iterable[Node] | None = None) -> list[Node]:
        """`roots` (default: all nodes) and what they depend on, each after its inputs.

        The edge from a `NextIteration` to its `Merge` does not order them. Nodes that were added after their inputs
        keep their order.
        """
        order: list[Node] = []
        finished: set[Node] = set()
        starts = list(self._nodes.values() if roots is None else roots)
        for start in starts:  # grows by the sources of back edges
            if start in finished:
                continue
            path = {start: iter(start.predecessors())}
            stack = [start]
            while stack:
                node = stack[-1]
                for before in path[node]:
                    if before in finished:
                        continue
                    if before.op in _BACK_EDGE_SOURCES and node.op in ("Merge", "RefMerge"):
                        starts.append(before)
                        continue
                    if before in path:
                        raise _cycle_error(stack[stack.index(before) :])
                    path[before] = iter(before.predecessors())
                    stack.append(before)
                    break
                else:
                    del path[stack.pop()]
                    finished.add(node)
                    order.append(node)
        return order


def _link(node: Node, position: int) -> None:
    source, index = node.inputs[position]
    source.output_uses.setdefault(index, {})[node, position] = None


def _unlink(node: Node, position: int) -> None:
    source, index = node.inputs[position]
    uses = source.output_uses[index]
    del uses[node, position]
    if not uses:
        del source.output_uses[index]


def _cycle_error(against_edges: list[Node]) -> ModelFormatError:
    names = [quoted(node.name) for node in (against_edges[0], *reversed(against_edges))]
    if len(names) > _LONGEST_CYCLE_SHOWN:
        names[_LONGEST_CYCLE_SHOWN - 2 : -1] = [f"({len(names) - _LONGEST_CYCLE_SHOWN + 1} more)"]
    return ModelFormatError(f"the graph has a cycle that is not a loop: {' -> '.join(names)}")
