"""An immutable sequence with gaps. A changed copy shares all but one path of a wide tree, and a gap takes no memory."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")

_BITS = 5
_WIDTH = 1 << _BITS
_NOTHING = (None,) * _WIDTH

# A tree is None if it is empty, else an item at height 0, else a tuple of `_WIDTH` trees.
_Tree = Any


@dataclass(frozen=True, slots=True, eq=False)
class SparseVector(Generic[T]):
    """`size` places, each holding an item or None. Callers check their indices."""

    size: int = 0
    _root: _Tree = None
    _height: int = 0

    @classmethod
    def of(cls, items: Sequence[T | None]) -> SparseVector[T]:
        level: Sequence[_Tree] = items
        height = 0
        while len(level) > 1:
            level = [(*level[start : start + _WIDTH], *_NOTHING)[:_WIDTH] for start in range(0, len(level), _WIDTH)]
            height += 1
        return cls(len(items), level[0] if level else None, height)

    def get(self, index: int) -> T | None:
        shift = self._height * _BITS
        tree = None if index >> shift else self._root
        while shift and tree is not None:
            shift -= _BITS
            tree = tree[(index >> shift) % _WIDTH]
        return tree

    def with_item(self, index: int, item: T | None) -> SparseVector[T]:
        """A copy that holds `item` at `index`, and is longer if it has to be."""
        height = max(self._height, -(-index.bit_length() // _BITS))
        return SparseVector(max(self.size, index + 1), _put(self._root_at(height), height, index, item), height)

    def resized(self, size: int) -> SparseVector[T]:
        root = self._root if size >= self.size else _truncate(self._root, self._height, size)
        return SparseVector(size, root, self._height)

    def present(self) -> Iterator[tuple[int, T]]:
        """The items with their indices, in order."""
        return _walk(self._root, self._height, 0)

    def mapped(self, change: Callable[[T], T]) -> SparseVector[T]:
        return SparseVector(self.size, _map(self._root, self._height, change), self._height)

    def merged(self, other: SparseVector[T], combine: Callable[[T, T], T]) -> SparseVector[T]:
        """The items of both, combined where both have one. Costs as much as the sparser of the two holds."""
        height = max(self._height, other._height)
        root = _merge(self._root_at(height), other._root_at(height), height, combine)
        return SparseVector(max(self.size, other.size), root, height)

    def _root_at(self, height: int) -> _Tree:
        root = self._root
        for _ in range(height - self._height):
            root = None if root is None else (root, *_NOTHING[1:])
        return root


def _put(tree: _Tree, height: int, index: int, item: object) -> _Tree:
    if not height:
        return item
    children = list(tree or _NOTHING)
    place = (index >> (height - 1) * _BITS) % _WIDTH
    children[place] = _put(children[place], height - 1, index, item)
    return tuple(children)


def _truncate(tree: _Tree, height: int, size: int) -> _Tree:
    if tree is None or not size:
        return None
    if size >> height * _BITS:
        return tree
    whole, rest = divmod(size, 1 << (height - 1) * _BITS)
    return (*tree[:whole], _truncate(tree[whole], height - 1, rest), *_NOTHING[whole + 1 :])


def _walk(tree: _Tree, height: int, prefix: int) -> Iterator[tuple[int, Any]]:
    if tree is None:
        return
    if not height:
        yield prefix, tree
        return
    for place, child in enumerate(tree):
        if child is not None:
            yield from _walk(child, height - 1, prefix * _WIDTH + place)


def _map(tree: _Tree, height: int, change: Callable[[Any], Any]) -> _Tree:
    if tree is None:
        return None
    return tuple([_map(child, height - 1, change) for child in tree]) if height else change(tree)


def _merge(left: _Tree, right: _Tree, height: int, combine: Callable[[Any, Any], Any]) -> _Tree:
    if left is None or right is None:
        return right if left is None else left
    if not height:
        return combine(left, right)
    return tuple([_merge(one, other, height - 1, combine) for one, other in zip(left, right)])
