"""The order in which TensorFlow holds a graph's nodes and edges. It breaks the ties between possible clusterings."""

import heapq
import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from graphweld.cluster.cycles import CycleGraph
from graphweld.cluster.marking import Skeleton
from graphweld.cluster.xla.frames import Frame
from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES, ENTERS, EXITS, MERGES

# Some seconds' worth. A dump has its cloned constants last, and the edge from each moves most of the ranks.
_ALLOWANCE = 40_000_000
_INLINED = re.compile(r"Func/(?:.*/)?(input|output|output_control_node)/_[0-9]+")

_Edge = tuple[Node | None, Node | None]  # None is the source or the sink


class Numbering(NamedTuple):
    nodes: list[Node]  # by TensorFlow's ids
    order: list[Node]  # topological
    is_dump: bool  # whether the ids are those of a running TensorFlow, which adds nodes as it rewrites a graph


def import_order(nodes: Sequence[Node]) -> list[Node]:
    """The topological order that reading a GraphDef gives: always the earliest of the nodes that are ready."""
    waiting = [0] * len(nodes)
    position = {node: index for index, node in enumerate(nodes)}
    followers: dict[int, list[int]] = {}
    order: list[Node] = []
    done: set[Node] = set()
    for index, node in enumerate(nodes):
        for before in node.predecessors():
            if before not in done and not (before.op in BACK_EDGE_SOURCES and node.op in MERGES):
                waiting[index] += 1
                followers.setdefault(position[before], []).append(index)
        ready = [] if waiting[index] else [index]
        while ready:
            next_index = heapq.heappop(ready)
            order.append(nodes[next_index])
            done.add(nodes[next_index])
            for follower in followers.pop(next_index, ()):
                waiting[follower] -= 1
                if not waiting[follower]:
                    heapq.heappush(ready, follower)
    if len(order) < len(nodes):
        nodes[0].graph.topological_order()  # raises, and names the cycle
    return order


def skeleton(numbering: Numbering, frames: Mapping[Node, Frame]) -> Skeleton | tuple[Node, Node]:
    """The cycle graph, or an edge that closes a cycle through a loop.

    TensorFlow's source and sink are vertices too, since they count in degrees and move ranks.
    """
    nodes, _, is_dump = numbering
    source, sink = len(nodes), len(nodes) + 1
    vertex = {node: index for index, node in enumerate(nodes)}
    loops: dict[str, int] = {}
    stand_ins: dict[Node, int] = {}

    def stand_in(node: Node) -> int:
        stand_ins[node] = loops.setdefault(frames[node].name, sink + 1 + len(loops))
        return stand_ins[node]

    size = sink + 1 + len({frame.name for frame in frames.values()})
    cycles = CycleGraph(size, [*range(2, source + 2), 0, 1, *range(sink + 1, size)])
    cycles.allowance = _ALLOWANCE
    for before, after in _edges(nodes, vertex, is_dump):
        end = sink if after is None else stand_in(after) if after.op in ENTERS else vertex[after]
        start = source if before is None else stand_in(before) if before.op in EXITS else vertex[before]
        if not cycles.insert_edge(start, end) and before and after:
            return before, after
    return Skeleton(cycles, stand_ins)


def _edges(nodes: Sequence[Node], vertex: Mapping[Node, int], is_dump: bool) -> Iterator[_Edge]:
    """The edges from the oldest to the newest.

    A dump does not record this order, but an edge is nearly always made together with the newer of its ends. Nodes
    without consumers were tied to the sink when the graph had been read, and so before any node was added to it.
    The inputs of an inlined function are connected after its body, and before its outputs.
    """
    first_added = _first_added(nodes, vertex) if is_dump else len(nodes)
    to_older: dict[Node, list[Node]] = {}
    of_inlined_input: dict[Node, list[_Edge]] = {}
    for index, node in enumerate(nodes):
        if index == first_added:
            yield from ((leaf, None) for leaf in nodes[:index] if _was_leaf(leaf))
        if is_dump and (role := _INLINED.fullmatch(node.name)):
            if role[1] == "input":
                of_inlined_input[node] = []
            else:
                yield from chain.from_iterable(of_inlined_input.values())
                of_inlined_input.clear()
        predecessors = node.predecessors()
        if not predecessors:
            yield None, node
        for before in predecessors:
            if before.op in BACK_EDGE_SOURCES:
                continue
            if vertex[before] > index:
                to_older.setdefault(before, []).append(node)
            elif before in of_inlined_input:
                of_inlined_input[before].append((before, node))
            elif node in of_inlined_input and before in node.control_inputs:
                of_inlined_input[node].append((before, node))
            else:
                yield before, node
        for after in to_older.pop(node, ()):
            yield node, after
        if index >= first_added and _is_leaf(node):
            yield node, None
    yield from chain.from_iterable(of_inlined_input.values())
    if first_added == len(nodes):
        yield from ((leaf, None) for leaf in nodes if _is_leaf(leaf))


def _first_added(nodes: Sequence[Node], vertex: Mapping[Node, int]) -> int:
    """The first node that a rewrite has added, as far as can be told: a fetch, or an input of an older node."""
    for index, node in enumerate(nodes):
        feeds_older = node.op not in BACK_EDGE_SOURCES and any(vertex[after] < index for after in node.successors())
        if feeds_older or _is_fetch(node):
            return index
    return len(nodes)


def _is_fetch(node: Node) -> bool:
    """A session adds these. A function's results are there from the start, and have other names."""
    return node.op == "_Retval" and node.name.startswith("_retval_")


def _is_leaf(node: Node) -> bool:
    return not node.output_uses and not node.control_uses and node.op not in BACK_EDGE_SOURCES


def _was_leaf(node: Node) -> bool:
    """Its consumers may have been pruned, but what is fetched and otherwise unused most often never had any."""
    return node.op not in BACK_EDGE_SOURCES and all(map(_is_fetch, node.successors()))
