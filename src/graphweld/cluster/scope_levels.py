"""Splitting the candidates of one stage so that no part holds two different `_XlaScope`s."""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from graphweld.graph import Node


def scope_levels(members: Sequence[Node], scopes: Mapping[Node, str]) -> dict[Node, int]:
    """A level for each of `members`, which are in topological order, such that no edge goes to an earlier level.

    `scopes` leaves out the nodes that have none. Those join whichever level is at hand.
    """
    levels: dict[Node, int] = {}
    of_scope: dict[str, list[int]] = {}
    count = 0
    for node in members:
        earliest = max((levels.get(before, -1) for before in node.predecessors()), default=-1)
        if node in scopes:
            own = of_scope.setdefault(scopes[node], [])
            if not own or own[-1] < earliest:
                own.append(count)
                count += 1
            levels[node] = own[bisect_left(own, earliest)]
        elif earliest >= 0:
            levels[node] = earliest
    # What follows no scoped node, as work on weights does, goes with its first user.
    for node in reversed(members):
        if node not in levels:
            levels[node] = min((levels[after] for after in node.successors() if after in levels), default=0)
    return levels
