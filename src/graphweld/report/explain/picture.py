"""The boxes and edges of the picture. The larger the graph, the more nodes of a kind share a box."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from statistics import fmean
from typing import Literal, NamedTuple

from graphweld.graph import Node
from graphweld.report.explain.decisions import Decisions, does_work, forward_predecessors
from graphweld.report.explain.layout import Edge

_MOST_BOXES = 120  # besides the clusters
_MOST_EDGES_ALL_SHOWN = 60
_MOST_BOXES_REDUCED = 4000  # finding the implied edges takes a bit for each two boxes

_Unit = Node | str  # a cluster goes by its name


@dataclass(eq=False)
class Box:
    kind: Literal["cluster", "host", "idle"]
    nodes: list[Node]
    constants: list[Node] = field(default_factory=list)  # outside, read by these nodes, and not drawn


@dataclass(frozen=True)
class Picture:
    boxes: list[Box]
    edges: list[Edge]  # each to a later box
    faint_edges: list[Edge]  # those that others imply, or that lead back: drawn only for the chosen box


class _Position(NamedTuple):
    band: int  # the most clusters on a path to the unit, itself included
    depth: int


def picture_of(decisions: Decisions) -> Picture:
    unit_of: dict[Node, _Unit] = {node: decisions.cluster_of.get(node, node) for node in decisions.graph}
    users: dict[_Unit, dict[_Unit, None]] = {unit: {} for unit in unit_of.values()}
    for node, unit in unit_of.items():
        for before in forward_predecessors(node):
            if unit_of[before] != unit:
                users[unit_of[before]][unit] = None
    positions = _positions(users)
    outside = [unit for unit in users if isinstance(unit, Node)]
    constants = {node: None for node in outside if node.op == "Const" and _has_drawn_users(users[node])}
    drawn = [node for node in outside if node not in constants]
    for node in drawn:
        if users[node] and not node.predecessors():  # a variable or feed belongs where it is first used
            band, depth = min(positions[user] for user in users[node])
            positions[node] = _Position(band - (depth > 0 and _first_is_cluster(users[node], positions)), depth - 1)

    groups: list[list[_Unit]] = [[name] for name in decisions.clusters]
    groups += map(list, _grouped(drawn, positions, users, decisions))
    groups.sort(key=lambda units: _rank(units, positions))
    index = {unit: number for number, units in enumerate(groups) for unit in units}
    boxes = [_box(units, decisions) for units in groups]
    for constant in constants:
        index[constant] = min(index[user] for user in users[constant])
        boxes[index[constant]].constants.append(constant)
    pairs = {
        (index[unit_of[before]], index[unit])
        for node, unit in unit_of.items()
        for before in node.predecessors()
        if before not in constants
    }
    forward = sorted(pair for pair in pairs if pair[0] < pair[1])
    is_reduced = len(forward) > _MOST_EDGES_ALL_SHOWN and len(boxes) <= _MOST_BOXES_REDUCED
    edges = _not_implied(forward, len(boxes)) if is_reduced else forward
    return Picture(boxes, edges, sorted(pair for pair in pairs.difference(edges) if pair[0] != pair[1]))


def _has_drawn_users(users: dict[_Unit, None]) -> bool:
    return bool(users) and all(isinstance(user, str) or user.op != "Const" for user in users)


def _first_is_cluster(units: dict[_Unit, None], positions: dict[_Unit, _Position]) -> bool:
    return isinstance(min(units, key=positions.__getitem__), str)


def _rank(units: list[_Unit], positions: dict[_Unit, _Position]) -> tuple[float, bool, float]:
    """Sources come first, and a band starts with its clusters."""
    if all(isinstance(unit, Node) and not unit.inputs and not unit.control_inputs for unit in units):
        return -1, False, 0
    band, depth = (fmean(column) for column in zip(*(positions[unit] for unit in units)))
    return band, isinstance(units[0], Node), depth


def _positions(users: dict[_Unit, dict[_Unit, None]]) -> dict[_Unit, _Position]:
    missing = dict.fromkeys(users, 0)
    for later in users.values():
        for user in later:
            missing[user] += 1
    positions = {unit: _Position(isinstance(unit, str), 0) for unit in users}
    ready = [unit for unit, count in missing.items() if not count]
    for unit in ready:
        band, depth = positions[unit]
        for user in users[unit]:
            known = positions[user]
            positions[user] = _Position(max(known.band, band + isinstance(user, str)), max(known.depth, depth + 1))
            missing[user] -= 1
            if not missing[user]:
                ready.append(user)
    return positions


def _grouped(
    nodes: list[Node], positions: dict[_Unit, _Position], users: dict[_Unit, dict[_Unit, None]], decisions: Decisions
) -> list[list[Node]]:
    """By the finest likeness that leaves few enough boxes."""

    def reason(node: Node) -> Hashable:
        refusal = decisions.reasons.get(node)
        return (refusal and refusal.rule) if does_work(node) else node.op

    likenesses: list[Callable[[Node], Hashable]] = [
        lambda node: node if does_work(node) else (node.op, positions[node], tuple(users[node])[:2]),
        lambda node: (node.op, reason(node), positions[node]),
        lambda node: (node.op, reason(node), positions[node].band),
        lambda node: (reason(node), positions[node].band),
    ]
    for likeness in likenesses:
        groups: dict[Hashable, list[Node]] = {}
        for node in nodes:
            groups.setdefault(likeness(node), []).append(node)
        if len(groups) <= _MOST_BOXES:
            break
    return list(groups.values())


def _box(units: list[_Unit], decisions: Decisions) -> Box:
    if isinstance(units[0], str):
        return Box("cluster", list(decisions.clusters[units[0]]))
    return Box("host" if does_work(units[0]) else "idle", [unit for unit in units if isinstance(unit, Node)])


def _not_implied(edges: list[Edge], count: int) -> list[Edge]:
    """The edges for which there is no longer way round."""
    reaches = [0] * count
    kept = []
    for source, target in sorted(edges, key=lambda edge: (-edge[0], edge[1])):
        if not reaches[source] >> target & 1:
            reaches[source] |= reaches[target] | 1 << target
            kept.append((source, target))
    return kept[::-1]
