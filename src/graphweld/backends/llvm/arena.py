"""Places a call's temporary buffers in one block of memory, reusing the room of those that are dead."""

import bisect
import heapq
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from graphweld.backends.llvm.target import CACHE_LINE
from graphweld.core.dim import Dim, ceildiv


class Lifetime(NamedTuple):
    """A buffer of `size` bytes, in use from launch `first` to launch `last`, both included."""

    size: Dim
    first: int
    last: int


def plan_arena(buffers: Sequence[Lifetime]) -> tuple[list[Dim], Dim]:
    """The offset of each buffer and the arena's size. `buffers` are in the order of their first use."""
    sizes = [ceildiv(buffer.size, CACHE_LINE) * CACHE_LINE for buffer in buffers]
    fixed, symbolic = _FirstFit(), _EqualSizes()
    offsets: list[Dim] = []
    live: list[tuple[int, int]] = []
    for number, (buffer, size) in enumerate(zip(buffers, sizes)):
        while live and live[0][0] < buffer.first:
            _, dead = heapq.heappop(live)
            offset, room = offsets[dead], sizes[dead]
            if isinstance(offset, int) and isinstance(room, int):
                fixed.release(offset, room)
            else:
                symbolic.free[room].append(offset)
        offsets.append(fixed.take(size) if isinstance(size, int) else symbolic.take(size))
        heapq.heappush(live, (buffer.last, number))
    placed = [offset if isinstance(size, int) else fixed.size + offset for offset, size in zip(offsets, sizes)]
    return placed, fixed.size + symbolic.size


class _FirstFit:
    """The lowest gap that fits, so that the memory in use stays small and warm."""

    def __init__(self) -> None:
        self.size = 0
        self._gaps: list[tuple[int, int]] = []  # (start, end), in order

    def take(self, size: int) -> int:
        for number, (start, end) in enumerate(self._gaps):
            if end - start >= size or end == self.size:
                self._gaps[number : number + 1] = [(start + size, end)] if start + size < end else []
                break
        else:
            start = self.size
        self.size = max(self.size, start + size)
        return start

    def release(self, start: int, size: int) -> None:
        end = start + size
        first = last = bisect.bisect(self._gaps, (start, end))
        if last < len(self._gaps) and self._gaps[last][0] == end:
            end, last = self._gaps[last][1], last + 1
        if first > 0 and self._gaps[first - 1][1] == start:
            start, first = self._gaps[first - 1][0], first - 1
        self._gaps[first:last] = [(start, end)]


class _EqualSizes:
    """Symbolic sizes have no order, so a buffer takes over only the room of one just as large."""

    def __init__(self) -> None:
        self.size: Dim = 0
        self.free: defaultdict[Dim, list[Dim]] = defaultdict(list)

    def take(self, size: Dim) -> Dim:
        if self.free[size]:
            return self.free[size].pop()
        start, self.size = self.size, self.size + size
        return start
