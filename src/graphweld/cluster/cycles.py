"""A directed graph that refuses to become cyclic, after Pearce and Kelly's dynamic topological sort.

Which clusters form depends on the order of neighbours and on the ranks, so both follow the rules of TensorFlow's
clustering: neighbours keep their insertion order, and a deletion moves the last one into the hole.

Sharing out ranks as Pearce and Kelly do is quadratic on some graphs. Once it has used up its `allowance`, a cheaper way
takes over, which keeps a topological order too, but another one.
"""

import math
from collections.abc import Iterable, Iterator, Sequence

# The room between neighbouring ranks when they are spread out, and between the vertices that move into such a gap.
_WIDE_GAP = 1 << 64
_NARROW_GAP = 1 << 32


class _Neighbours:
    __slots__ = ("items", "positions")

    def __init__(self) -> None:
        self.items: list[int] = []
        self.positions: dict[int, int] = {}

    def add(self, vertex: int) -> None:
        self.positions[vertex] = len(self.items)
        self.items.append(vertex)

    def remove(self, vertex: int) -> None:
        position, last = self.positions.pop(vertex), self.items.pop()
        if last != vertex:
            self.items[position] = last
            self.positions[last] = position


class CycleGraph:
    """Vertices are numbered from zero. Every edge goes from a lower rank to a higher one."""

    def __init__(self, size: int, ranks: Iterable[int] | None = None) -> None:
        self.allowance = math.inf  # how many more edges may be looked at in order to share out ranks
        self._rank = list(range(size) if ranks is None else ranks)
        self._out = [_Neighbours() for _ in range(size)]
        self._in = [_Neighbours() for _ in range(size)]
        self._present = [True] * size

    def has_edge(self, source: int, target: int) -> bool:
        return target in self._out[source].positions

    def successors(self, vertex: int) -> list[int]:
        return list(self._out[vertex].items)

    def predecessors(self, vertex: int) -> list[int]:
        return list(self._in[vertex].items)

    def degree(self, vertex: int) -> int:
        return len(self._in[vertex].items) + len(self._out[vertex].items)

    def post_order(self) -> list[int]:
        """The vertices, each before its predecessors."""
        present = (vertex for vertex, is_present in enumerate(self._present) if is_present)
        return sorted(present, key=self._rank.__getitem__, reverse=True)

    def insert_edge(self, source: int, target: int) -> bool:
        """Add an edge, unless it would close a cycle: then return False and change nothing."""
        if source == target:
            return False
        if target in self._out[source].positions:
            return True
        if self._rank[source] >= self._rank[target]:
            reorder = self._share_out_ranks if self.allowance > 0 else self._move_smaller_side
            if not reorder(source, target):
                return False
        self._out[source].add(target)
        self._in[target].add(source)
        return True

    def remove_edge(self, source: int, target: int) -> None:
        if self.has_edge(source, target):
            self._out[source].remove(target)
            self._in[target].remove(source)

    def contract(self, first: int, second: int) -> int | list[int]:
        """Make two vertices one, and return the survivor; or return a path through others that forbids it.

        They need not share an edge. The one of higher degree survives, and `first` on a tie.
        """
        source, target = (first, second) if self._rank[first] < self._rank[second] else (second, first)
        had_edge = self.has_edge(source, target)
        self.remove_edge(source, target)
        if (path := self.find_path(source, target)) is not None:
            if had_edge:
                self.insert_edge(source, target)
            return path
        survivor, absorbed = (second, first) if self.degree(second) > self.degree(first) else (first, second)
        successors, predecessors = self._out[absorbed].items, self._in[absorbed].items
        self._out[absorbed], self._in[absorbed] = _Neighbours(), _Neighbours()
        self._present[absorbed] = False
        for vertex in successors:
            self._in[vertex].remove(absorbed)
        for vertex in predecessors:
            self._out[vertex].remove(absorbed)
        for vertex in successors:
            self.insert_edge(survivor, vertex)
        for vertex in predecessors:
            self.insert_edge(vertex, survivor)
        return survivor

    def find_path(self, source: int, target: int) -> list[int] | None:
        """Search from both ends in turns, so that a vertex with many edges costs no more than the other end does."""
        if not self._out[source].items or not self._in[target].items:
            return None
        low, high = self._rank[source], self._rank[target]
        before: dict[int, int] = {source: source}
        after: dict[int, int] = {target: target}
        forwards = self._search(before, self._out, low, high)
        backwards = self._search(after, self._in, low, high)
        for ahead, behind in zip(forwards, backwards):
            if ahead in before and ahead in after:
                return [*reversed(_trace(before, ahead)), *_trace(after, ahead)[1:]]
            if behind in before and behind in after:
                return [*reversed(_trace(before, behind)), *_trace(after, behind)[1:]]
        # The shorter search ends after it has reported all that it found, the other end included.
        return None

    def _search(self, parents: dict[int, int], edges: Sequence[_Neighbours], low: int, high: int) -> Iterator[int]:
        """Extend `parents` breadth first among the ranks from `low` to `high`, and yield the end of each edge seen."""
        queue = list(parents)
        for vertex in queue:
            for neighbour in edges[vertex].items:
                if neighbour not in parents and low <= self._rank[neighbour] <= high:
                    parents[neighbour] = vertex
                    queue.append(neighbour)
                yield neighbour

    def _share_out_ranks(self, source: int, target: int) -> bool:
        """Share out the ranks between the two ends of a new edge again, the ancestors of its source first."""
        low, high = self._rank[target], self._rank[source]
        descendants = self._reach(target, self._out, low, high)
        if source in descendants:
            return False
        rank = self._rank.__getitem__
        moved = sorted(self._reach(source, self._in, low, high), key=rank) + sorted(descendants, key=rank)
        for vertex, new_rank in zip(moved, sorted(map(rank, moved))):
            self._rank[vertex] = new_rank
        return True

    def _reach(self, start: int, edges: Sequence[_Neighbours], low: int, high: int) -> list[int]:
        """What `_search` finds, without the cost of pausing and of keeping paths."""
        rank, found, queue, looked_at = self._rank, {start}, [start], 0
        for vertex in queue:
            neighbours = edges[vertex].items
            looked_at += len(neighbours)
            for neighbour in neighbours:
                if low <= rank[neighbour] <= high and neighbour not in found:
                    found.add(neighbour)
                    queue.append(neighbour)
        self.allowance -= looked_at
        return queue

    def _move_smaller_side(self, source: int, target: int) -> bool:
        """Move the target's descendants above the source, or the source's ancestors below the target."""
        low, high = self._rank[target], self._rank[source]
        descendants, ancestors = {target: target}, {source: source}
        forwards = self._search(descendants, self._out, low, high)
        backwards = self._search(ancestors, self._in, low, high)
        while True:
            ahead, behind = next(forwards, None), next(backwards, None)
            if ahead == source or behind == target:
                return False
            if ahead is None or behind is None:
                break
        side = (descendants, self._out, source, 1) if ahead is None else (ancestors, self._in, target, -1)
        if not self._move_past(*side):
            for position, vertex in enumerate(reversed(self.post_order())):
                self._rank[vertex] = position * _WIDE_GAP
            return self._rank[source] < self._rank[target] or self._move_smaller_side(source, target)
        return True

    def _move_past(self, moved: dict[int, int], edges: Sequence[_Neighbours], pivot: int, direction: int) -> bool:
        """Put `moved` between the pivot and their nearest neighbour beyond it, if there is room."""
        rank = self._rank
        near = rank[pivot] * direction
        beyond = (rank[other] * direction for vertex in moved for other in edges[vertex].items if other not in moved)
        far = min(beyond, default=near + _WIDE_GAP)
        step = min((far - near) // (len(moved) + 1), _NARROW_GAP)
        if not step:
            return False
        for count, vertex in enumerate(sorted(moved, key=rank.__getitem__, reverse=direction > 0), 1):
            rank[vertex] = (far - count * step) * direction
        return True


def _trace(parents: dict[int, int], vertex: int) -> list[int]:
    path = [vertex]
    while parents[path[-1]] != path[-1]:
        path.append(parents[path[-1]])
    return path
