"""An immutable ordered map whose versions share structure: a path-copying AVL tree.

Every change returns a new map in O(log n) and leaves the old one as it was, so a dataflow
analysis can keep one map for each node of a graph. Recursion is as deep as the tree is high.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Generic, Protocol, TypeVar


class Ordered(Protocol):
    """What a key must offer."""

    def __lt__(self, other: Any, /) -> bool: ...


K = TypeVar("K", bound=Ordered)
V = TypeVar("V")

# Gives the value for a key that both maps have, or None to drop the key.
Combiner = Callable[[V, V], V | None]


class PersistentMap(Mapping[K, V]):
    """A mapping that iterates in key order. None means absent, so it cannot be a value."""

    __slots__ = ("_root",)

    def __init__(self, items: Mapping[K, V] | Iterable[tuple[K, V]] = ()) -> None:
        self._root: _Tree[K, V] | None = None
        for key, value in items.items() if isinstance(items, Mapping) else items:
            self._root = self.set(key, value)._root

    def __len__(self) -> int:
        return self._root.size if self._root else 0

    def __iter__(self) -> Iterator[K]:
        return (tree.key for tree in _in_order(self._root))

    def __getitem__(self, key: K) -> V:
        if (value := self.get(key)) is None:
            raise KeyError(key)
        return value

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PersistentMap):
            return super().__eq__(other)
        if self._root is other._root:
            return True
        return len(self) == len(other) and list(self.entries()) == list(other.entries())

    def __repr__(self) -> str:
        return f"PersistentMap({dict(self.entries())})"

    def get(self, key: K, default: Any = None) -> Any:
        """The value of `key`, or `default`."""
        tree = self._root
        while tree is not None:
            if key < tree.key:
                tree = tree.left
            elif tree.key < key:
                tree = tree.right
            else:
                return tree.value
        return default

    def entries(self) -> Iterator[tuple[K, V]]:
        """Keys and values in key order. Unlike `items`, this looks nothing up."""
        return ((tree.key, tree.value) for tree in _in_order(self._root))

    def set(self, key: K, value: V) -> PersistentMap[K, V]:
        """This map with `key` mapped to `value`."""
        if value is None:
            raise ValueError("None means absent, so a PersistentMap cannot hold it")
        return self._rooted_at(_put(self._root, key, value))

    def delete(self, key: K) -> PersistentMap[K, V]:
        """This map without `key`, which need not be in it."""
        return self._rooted_at(_put(self._root, key, None))

    def min(self) -> tuple[K, V] | None:
        """The entry with the least key, or None if the map is empty."""
        return next(self.entries(), None)

    def max(self) -> tuple[K, V] | None:
        """The entry with the greatest key, or None if the map is empty."""
        tree = self._root
        while tree is not None and tree.right is not None:
            tree = tree.right
        return (tree.key, tree.value) if tree else None

    def below(self, key: K, *, inclusive: bool = False) -> tuple[K, V] | None:
        """The entry with the greatest key less than `key` (or equal to it, if `inclusive`)."""
        tree, best = self._root, None
        while tree is not None:
            if tree.key < key or (inclusive and not key < tree.key):
                best, tree = (tree.key, tree.value), tree.right
            else:
                tree = tree.left
        return best

    def above(self, key: K, *, inclusive: bool = False) -> tuple[K, V] | None:
        """The entry with the least key greater than `key` (or equal to it, if `inclusive`)."""
        tree, best = self._root, None
        while tree is not None:
            if key < tree.key or (inclusive and not tree.key < key):
                best, tree = (tree.key, tree.value), tree.left
            else:
                tree = tree.right
        return best

    def union(
        self,
        other: PersistentMap[K, V],
        combine: Combiner[V] | None = None,
        *,
        skip_shared: bool = False,
    ) -> PersistentMap[K, V]:
        """The keys of either map. A common key gets `combine(ours, theirs)`; None drops it.

        Without a combiner it keeps the larger map's value, and ours on a tie. `skip_shared`
        declares that `combine(v, v)` is `v`: subtrees that the maps share are then not visited,
        so two versions of one map merge in time that depends on how much they differ.
        """
        if combine is None:
            combine, skip_shared = _ours if len(self) >= len(other) else _theirs, True
        merge = _Merge(combine, skip_shared, keeps_ours=True, keeps_theirs=True, keeps_shared=True)
        return self._rooted_at(merge(self._root, other._root))

    def intersection(
        self,
        other: PersistentMap[K, V],
        combine: Combiner[V] | None = None,
        *,
        skip_shared: bool = False,
    ) -> PersistentMap[K, V]:
        """The keys of both maps, each with `combine(ours, theirs)`; None drops it.

        Without a combiner a key keeps the smaller map's value, and ours on a tie. `skip_shared`
        declares that `combine(v, v)` is `v`.
        """
        if combine is None:
            combine, skip_shared = _ours if len(self) <= len(other) else _theirs, True
        merge = _Merge(combine, skip_shared, keeps_ours=False, keeps_theirs=False, keeps_shared=True)
        return self._rooted_at(merge(self._root, other._root))

    def difference(
        self,
        other: PersistentMap[K, V],
        combine: Combiner[V] | None = None,
        *,
        skip_shared: bool = False,
    ) -> PersistentMap[K, V]:
        """Our keys. One that `other` has too gets `combine(ours, theirs)`; None drops it.

        Without a combiner every common key is dropped. `skip_shared` declares that
        `combine(v, v)` is None.
        """
        if combine is None:
            combine, skip_shared = _neither, True
        merge = _Merge(combine, skip_shared, keeps_ours=True, keeps_theirs=False, keeps_shared=False)
        return self._rooted_at(merge(self._root, other._root))

    def _rooted_at(self, root: _Tree[K, V] | None) -> PersistentMap[K, V]:
        if root is self._root:
            return self
        result: PersistentMap[K, V] = object.__new__(PersistentMap)
        result._root = root
        return result


def _ours(ours: V, theirs: V) -> V:
    return ours


def _theirs(ours: V, theirs: V) -> V:
    return theirs


def _neither(ours: object, theirs: object) -> None:
    return None


class _Tree(Generic[K, V]):
    """A node and all below it. Never changed once it is made."""

    __slots__ = ("height", "key", "left", "right", "size", "value")

    def __init__(self, left: _Tree[K, V] | None, key: K, value: V, right: _Tree[K, V] | None) -> None:
        self.left, self.key, self.value, self.right = left, key, value, right
        self.height: int = 1 + max(_height(left), _height(right))
        self.size: int = 1 + (left.size if left else 0) + (right.size if right else 0)


def _height(tree: _Tree[K, V] | None) -> int:
    return tree.height if tree else 0


def _in_order(tree: _Tree[K, V] | None) -> Iterator[_Tree[K, V]]:
    above: list[_Tree[K, V]] = []
    while tree or above:
        while tree:
            above.append(tree)
            tree = tree.left
        visited = above.pop()
        yield visited
        tree = visited.right


def _balanced(left: _Tree[K, V] | None, key: K, value: V, right: _Tree[K, V] | None) -> _Tree[K, V]:
    """A tree of parts whose heights differ by two at most."""
    if left and left.height > _height(right) + 1:
        inner = left.right
        if inner and inner.height > _height(left.left):
            lower = _Tree(left.left, left.key, left.value, inner.left)
            return _Tree(lower, inner.key, inner.value, _Tree(inner.right, key, value, right))
        return _Tree(left.left, left.key, left.value, _Tree(inner, key, value, right))
    if right and right.height > _height(left) + 1:
        inner = right.left
        if inner and inner.height > _height(right.right):
            upper = _Tree(inner.right, right.key, right.value, right.right)
            return _Tree(_Tree(left, key, value, inner.left), inner.key, inner.value, upper)
        return _Tree(_Tree(left, key, value, inner), right.key, right.value, right.right)
    return _Tree(left, key, value, right)


def _join(left: _Tree[K, V] | None, key: K, value: V, right: _Tree[K, V] | None) -> _Tree[K, V]:
    """A tree of parts of any heights, with `key` between them."""
    if left and left.height > _height(right) + 1:
        return _balanced(left.left, left.key, left.value, _join(left.right, key, value, right))
    if right and right.height > _height(left) + 1:
        return _balanced(_join(left, key, value, right.left), right.key, right.value, right.right)
    return _Tree(left, key, value, right)


def _rebuilt(
    tree: _Tree[K, V], left: _Tree[K, V] | None, value: V | None, right: _Tree[K, V] | None
) -> _Tree[K, V] | None:
    """`tree` with new parts, and without its own key if `value` is None."""
    if left is tree.left and value is tree.value and right is tree.right:
        return tree  # Staying the same object is what lets later merges skip it.
    if value is not None:
        return _join(left, tree.key, value, right)
    if left is None or right is None:
        return left or right
    least = next(_in_order(right))
    return _join(left, least.key, least.value, _put(right, least.key, None))


def _put(tree: _Tree[K, V] | None, key: K, value: V | None) -> _Tree[K, V] | None:
    """Sets a key, or deletes it if `value` is None."""
    if tree is None:
        return None if value is None else _Tree(None, key, value, None)
    if key < tree.key:
        return _rebuilt(tree, _put(tree.left, key, value), tree.value, tree.right)
    if tree.key < key:
        return _rebuilt(tree, tree.left, tree.value, _put(tree.right, key, value))
    return _rebuilt(tree, tree.left, value, tree.right)


def _split(tree: _Tree[K, V] | None, key: K) -> tuple[_Tree[K, V] | None, V | None, _Tree[K, V] | None]:
    """What lies below `key`, at it, and above it."""
    if tree is None:
        return None, None, None
    if key < tree.key:
        below, found, above = _split(tree.left, key)
        return below, found, _rebuilt(tree, above, tree.value, tree.right)
    if tree.key < key:
        below, found, above = _split(tree.right, key)
        return _rebuilt(tree, tree.left, tree.value, below), found, above
    return tree.left, tree.value, tree.right


class _Merge(Generic[V]):
    """One walk for all three set operations, which differ only in what they keep."""

    def __init__(
        self,
        combine: Combiner[V],
        skip_shared: bool,
        *,
        keeps_ours: bool,
        keeps_theirs: bool,
        keeps_shared: bool,
    ) -> None:
        self.combine, self.skip_shared = combine, skip_shared
        self.keeps_ours, self.keeps_theirs = keeps_ours, keeps_theirs
        self.keeps_shared = keeps_shared

    def __call__(self, ours: _Tree[K, V] | None, theirs: _Tree[K, V] | None) -> _Tree[K, V] | None:
        if ours is None:
            return theirs if self.keeps_theirs else None
        if theirs is None:
            return ours if self.keeps_ours else None
        if ours is theirs and self.skip_shared:
            return ours if self.keeps_shared else None
        below, found, above = _split(theirs, ours.key)
        left = self(ours.left, below)
        if_alone = ours.value if self.keeps_ours else None
        value = if_alone if found is None else self.combine(ours.value, found)
        return _rebuilt(ours, left, value, self(ours.right, above))
