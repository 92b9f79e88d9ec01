"""A tensor list or a TensorArray while it is traced: items of one shape in one dense buffer."""

import math
from dataclasses import dataclass, replace

from graphweld.core import dtypes
from graphweld.core.dim import Dim, Shape
from graphweld.core.dtypes import DType
from graphweld.core.shapes import format_shape
from graphweld.ops.operands import require, require_rank
from graphweld.prim import Builder, NotCompilableError, Tensor
from graphweld.prim import primitives as p

# An element shape as a model states it: None for an unknown rank, or for an unknown size.
Declared = tuple[Dim | None, ...] | None

# A list's maximum size is often a limit that is never reached, and the host allocates only what is pushed.
_MOST_SPARE_BYTES = 1 << 30
_PARTS = ("buffer", "is_shaped", "count", "status")


@dataclass(frozen=True, eq=False)
class Items:
    dtype: DType
    declared: Declared
    rows: Dim  # of the buffer, and also the number of items unless there is a `count`
    buffer: Tensor | None = None  # [rows, *element], zeros where nothing is written; None until the element is known
    # Whether any item has been written, and so has given the others their shape. None where that cannot matter.
    is_shaped: Tensor | None = None
    count: Tensor | None = None  # of a list that a loop or branch pushes to or pops from
    most: Dim | None = None  # the limit to pushing
    # The constant that every item is. The gradient of a loop has the shapes that it needs pushed in each iteration.
    uniform: Tensor | None = None
    status: Tensor | None = None  # what has happened to each item of a TensorArray

    @property
    def element(self) -> Shape | None:
        return None if self.buffer is None else self.buffer.shape[1:]

    @property
    def length(self) -> Tensor | Dim:
        return self.rows if self.count is None else self.count

    @property
    def is_empty(self) -> bool:
        """Whether it is known to hold nothing."""
        return self.buffer is None and (self.count is not None or self.rows == 0) and self.is_shaped is None

    def parts(self) -> list[Tensor]:
        """What a loop carries and a branch returns."""
        return [part for name in _PARTS if (part := getattr(self, name)) is not None]

    def with_parts(self, parts: list[Tensor]) -> "Items":
        names = [name for name in _PARTS if getattr(self, name) is not None]
        return replace(self, **dict(zip(names, parts, strict=True)))  # type: ignore[arg-type]


def widened(b: Builder, items: Items, other: Items) -> Items:
    """`items` with all the parts that `other` has, or the same object. `other` may belong to another branch."""
    mine, theirs = ((x.dtype, x.declared, x.most, x.is_shaped is None, x.status is None) for x in (items, other))
    if mine != theirs:
        raise NotCompilableError("a list is exchanged for one of another kind")
    if items.buffer is None and other.element is not None:
        items = replace(with_element(b, items, other.element), uniform=other.uniform if items.is_empty else None)
    elif items.uniform is not None and items.uniform is not other.uniform and not other.is_empty:
        items = replace(items, uniform=None)
    if items.count is None and (other.count is not None or not b.is_equal(items.rows, other.rows)):
        if items.status is not None:
            raise NotCompilableError("a TensorArray changes its size")
        # Without a maximum a list can still be emptied.
        room = items.most if items.most is not None else other.rows if other.count is not None else items.rows
        if b.is_less(room, items.rows) or b.is_less(room, other.rows):
            raise NotCompilableError("a list grows, and has no maximum size")
        spare, buffer = room - items.rows, items.buffer
        _require_modest(b, items.dtype, (spare, *(items.element or ())))
        if buffer is not None:
            shape = (spare, *buffer.shape[1:])
            buffer = b.concat([buffer, b.full(shape, 0, items.dtype)], 0)
        items = replace(items, rows=room, buffer=buffer, count=b.const(items.rows, dtypes.int32))
    return items


def with_element(b: Builder, items: Items, element: Shape) -> Items:
    """`items` with a buffer for elements of this shape."""
    if items.element is None:
        if items.count is not None:
            _require_modest(b, items.dtype, (items.rows, *element))
        return replace(items, buffer=b.full((items.rows, *element), 0, items.dtype))
    if not admits(b, items.element, element):
        raise NotCompilableError(f"items differ in shape: {format_shape(items.element)} and {format_shape(element)}")
    return items


def written(b: Builder, items: Items, indices: Tensor, values: Tensor) -> Items:
    """`items` with the rows of `values` at `indices`, which the caller has checked."""
    element = values.shape[1:]
    require(values.dtype is items.dtype, f"cannot put {values.dtype} among items of {items.dtype}")
    if not admits(b, items.declared, element):
        require(False, f"the items must have the shape {spelled(items.declared)}, and one has {format_shape(element)}")
    is_fresh = items.buffer is None
    items = with_element(b, items, element)
    assert items.buffer is not None
    if b.is_equal(indices.size, 0):
        return items
    is_whole = is_every_row(indices, items.rows) and (is_fresh or values.shape == items.buffer.shape)
    buffer = values if is_whole else b.scatter(items.buffer, indices, values)
    return replace(items, buffer=buffer, uniform=None, is_shaped=None if items.is_shaped is None else b.const(True))


def rows_at(b: Builder, buffer: Tensor, indices: Tensor) -> Tensor:
    return buffer if is_every_row(indices, buffer.shape[0]) else b.gather(buffer, indices)


def check_indices(b: Builder, items: Items, indices: Tensor) -> None:
    if not is_every_row(indices, items.length):
        inside = (indices >= 0) & (indices < items.length)
        b.check(inside, "the index {} is not in [0, {})", indices, items.length)


def is_every_row(indices: Tensor, rows: Tensor | Dim) -> bool:
    """Whether the indices are known to count from zero to `rows`."""
    if indices.shape != (rows,):
        return False
    known = indices.value
    return indices.op is p.iota or (known is not None and known.tolist() == list(range(len(known))))


def scalar_index(b: Builder, index: Tensor) -> Tensor:
    """The index as a vector of one."""
    require_rank(index, "the index", 0)
    return b.reshape(index, (1,))


def is_complete(declared: Declared) -> bool:
    return declared is not None and all(dim is not None for dim in declared)


def complete(declared: Declared) -> Shape | None:
    return tuple(dim for dim in declared or () if dim is not None) if is_complete(declared) else None


def admits(b: Builder, declared: Declared, other: Declared) -> bool:
    if declared is None or other is None:
        return True
    pairs = zip(declared, other)
    return len(declared) == len(other) and all(x is None or y is None or b.is_equal(x, y) for x, y in pairs)


def merged(b: Builder, declared: Declared, other: Declared) -> Declared:
    if not admits(b, declared, other):
        raise NotCompilableError(f"the element shapes {spelled(declared)} and {spelled(other)} differ")
    if declared is None or other is None:
        return other if declared is None else declared
    return tuple(y if x is None else x for x, y in zip(declared, other))


def spelled(declared: Declared) -> str:
    return "[...]" if declared is None else format_shape(declared)


def _require_modest(b: Builder, dtype: DType, shape: Shape) -> None:
    if math.prod(map(b.assumptions.hint, shape)) * dtype.itemsize > _MOST_SPARE_BYTES:
        raise NotCompilableError("a list's maximum size is too large to allocate ahead")
