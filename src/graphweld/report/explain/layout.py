"""A layered drawing of a directed graph: rows from top to bottom, few crossings, and edges that go round boxes."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

Edge = tuple[int, int]
Point = tuple[int, int]

_ROW_GAP = 38
_WIDEST_ROW_GAP = 110
_BOX_GAP = 22
_LANE_GAP = 12
_SWEEPS = 8
# Every edge may have to pass every row, so beyond this many passings the longest edges are drawn straight.
_MOST_WAYPOINTS = 20_000


@dataclass(frozen=True)
class Layout:
    centres: list[Point]
    routes: dict[Edge, list[Point]]  # the points between an edge's boxes
    width: int
    height: int


def lay_out(sizes: Sequence[Point], edges: Sequence[Edge]) -> Layout:
    """`sizes` are the boxes' widths and heights. Each edge goes from a lower index to a higher one."""
    level = _levels(len(sizes), edges)
    above: list[list[int]] = [[] for _ in sizes]
    below: list[list[int]] = [[] for _ in sizes]
    waypoints: dict[Edge, range] = {}
    for source, target in sorted(edges, key=lambda edge: level[edge[1]] - level[edge[0]]):
        passed = range(level[source] + 1, level[target])
        if len(level) - len(sizes) + len(passed) > _MOST_WAYPOINTS:
            break
        waypoints[source, target] = added = range(len(level), len(level) + len(passed))
        level += passed
        above += ([] for _ in passed)
        below += ([] for _ in passed)
        for upper, lower in pairwise([source, *added, target]):
            below[upper].append(lower)
            above[lower].append(upper)
    rows: list[list[int]] = [[] for _ in range(max(level, default=-1) + 1)]
    for vertex, number in enumerate(level):
        rows[number].append(vertex)
    room = [width + _BOX_GAP for width, _ in sizes] + [_LANE_GAP] * (len(level) - len(sizes))
    x = _columns(rows, above, below, room)

    heights = [max((sizes[vertex][1] for vertex in row if vertex < len(sizes)), default=0) for row in rows]
    tops = [0]
    for row, height in zip(rows, heights):
        # An edge that goes far sideways needs some height to be told from its neighbours.
        sideways = max((abs(x[vertex] - x[lower]) for vertex in row for lower in below[vertex]), default=0)
        tops.append(tops[-1] + height + min(_WIDEST_ROW_GAP, _ROW_GAP + sideways // 25))
    routes = {
        edge: [(x[point], tops[level[point]] + y) for point in points for y in (0, heights[level[point]])]
        for edge, points in waypoints.items()
    }
    centres = [(x[box], tops[level[box]] + heights[level[box]] // 2) for box in range(len(sizes))]
    width = max((x[vertex] + room[vertex] // 2 for vertex in range(len(x))), default=0)
    return Layout(centres, routes, width, tops[-2] + heights[-1] if rows else 0)


def _levels(count: int, edges: Sequence[Edge]) -> list[int]:
    """As high as its inputs allow, except that a box sinks to its users if that shortens its edges."""
    level, inputs = [0] * count, [0] * count
    users: list[list[int]] = [[] for _ in range(count)]
    for source, target in sorted(edges):
        level[target] = max(level[target], level[source] + 1)
        users[source].append(target)
        inputs[target] += 1
    for box in reversed(range(count)):
        if len(users[box]) > inputs[box]:
            level[box] = min(level[user] for user in users[box]) - 1
    return level


def _columns(rows: list[list[int]], above: list[list[int]], below: list[list[int]], room: list[int]) -> list[int]:
    """Sweeps down and up, moving each vertex towards its neighbours: first in any order, then keeping it."""
    x = [0.0] * len(room)
    for row in rows:
        _pack(row, dict.fromkeys(row, 0.0), room, x)
    both = [upper + lower for upper, lower in zip(above, below)]
    for sweep in range(4 * _SWEEPS):
        is_down, may_reorder = sweep % 2 == 0, sweep < _SWEEPS
        near = (above if is_down else below) if may_reorder else both
        for row in rows if is_down else reversed(rows):
            wanted = {vertex: fmean([x[other] for other in near[vertex] or both[vertex] or [vertex]]) for vertex in row}
            if sweep < 2 * _SWEEPS:
                row.sort(key=wanted.__getitem__)
            _pack(row, wanted, room, x)
    left = min((centre - size / 2 for centre, size in zip(x, room)), default=0)
    return [round(centre - left) for centre in x]


def _pack(row: list[int], wanted: dict[int, float], room: list[int], x: list[float]) -> None:
    """The nearest positions that keep the order and do not overlap: neighbours that collide move as one block."""
    offsets, end = [], 0.0
    for vertex in row:
        offsets.append(end + room[vertex] / 2)
        end += room[vertex]
    blocks: list[tuple[float, int]] = []  # the sum of the shifts that the members want, and their number
    for vertex, offset in zip(row, offsets):
        total, count = wanted[vertex] - offset, 1
        while blocks and blocks[-1][0] / blocks[-1][1] > total / count:
            earlier = blocks.pop()
            total, count = total + earlier[0], count + earlier[1]
        blocks.append((total, count))
    shifts = (total / count for total, count in blocks for _ in range(count))
    for vertex, offset, shift in zip(row, offsets, shifts):
        x[vertex] = offset + shift
