"""A directed graph that refuses to become cyclic, after Pearce and Kelly's dynamic topological sort.

Which clusters form depends on the order of neighbours and on the ranks, so both follow the rules of TensorFlow's
clustering: neighbours keep their insertion order, and a deletion moves the last one into the hole.
"""

from collections.abc import Iterator, Sequence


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

    def __init__(self, size: int) -> None:
        self._rank = list(range(size))
        self._out = [_Neighbours() for _ in range(size)]
        self._in = [_Neighbours() for _ in range(size)]
        self._present = [True] * size

    def has_edge(self, source: int, target: int) -> bool:
        return target in self._out[source].positions

    def successors(self, vertex: int) -> list[int]:
        return list(self._out[vertex].items)

    def predecessors(self, vertex: int) -> list[int]:
        return list(self._in[vertex].items)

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
        if self._rank[source] > self._rank[target] and not self._reorder(source, target):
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
        if (path := self._find_path(source, target)) is not None:
            if had_edge:
                self.insert_edge(source, target)
            return path
        survivor, absorbed = (second, first) if self._degree(second) > self._degree(first) else (first, second)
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

    def _degree(self, vertex: int) -> int:
        return len(self._in[vertex].items) + len(self._out[vertex].items)

    def _find_path(self, source: int, target: int) -> list[int] | None:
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

    def _reorder(self, source: int, target: int) -> bool:
        """Share out the ranks between the two ends of a new edge again, the ancestors of its source first."""
        low, high = self._rank[target], self._rank[source]
        descendants = {target: target}
        if source in self._search(descendants, self._out, low, high):
            return False
        ancestors = {source: source}
        for _ in self._search(ancestors, self._in, low, high):
            pass
        rank = self._rank.__getitem__
        moved = sorted(ancestors, key=rank) + sorted(descendants, key=rank)
        for vertex, new_rank in zip(moved, sorted(map(rank, moved))):
            self._rank[vertex] = new_rank
        return True


def _trace(parents: dict[int, int], vertex: int) -> list[int]:
    path = [vertex]
    while parents[path[-1]] != path[-1]:
        path.append(parents[path[-1]])
    return path
