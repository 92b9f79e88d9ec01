"""The work of a container, in ordinary TensorFlow ops on a tensor whose first axis counts the elements."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType, int32
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Node, Output, TensorAttr
from graphweld.ops.elements import merge_shapes
from graphweld.passes.lower_lists.webs import NotLowerableError

# The element shape of a container that has yet to learn it from its first item: it takes no memory, and no real
# element has it.
_UNSIZED = (0, 2**31 - 1)

Integers = Output | int | Sequence[int]


class Layout(NamedTuple):
    """What all the tensors of one web have in common."""

    dtype: DType
    element_shape: PartialShape
    is_sized_late: bool  # some start out with the element shape `_UNSIZED`


def common_dtype(found: Iterable[DType]) -> DType:
    distinct = set(found)
    if len(distinct) != 1:
        raise NotLowerableError(f"it is used with the element types {sorted(map(str, distinct))}")
    (dtype,) = distinct
    if dtype.kind in ("variant", "resource", "quantised", "other"):
        raise NotLowerableError(f"its elements are of {dtype}")
    return dtype


def common_shape(found: Iterable[PartialShape]) -> PartialShape:
    shape = PartialShape()
    try:
        for other in found:
            shape = merge_shapes(shape, other)
    except InvalidArgumentError as error:
        raise NotLowerableError(str(error)) from None
    return shape


def row_shape(shape: PartialShape) -> PartialShape:
    return PartialShape(shape.dims[1:]) if shape.dims else PartialShape()


def spelled(shape: PartialShape) -> list[int]:
    """A shape as an operand, with -1 for what is unknown."""
    return [-1] if shape.dims is None else [-1 if dim is None else dim for dim in shape.dims]


class Dense:
    """Builds the replacement of one node. An index out of range fails in the ops that it adds, too."""

    def __init__(self, node: Node, layout: Layout) -> None:
        self.node = node
        self.layout = layout
        self._newest: Node | None = None

    def replace(self, results: Sequence[Output], types: Sequence[DType]) -> None:
        """Make the node give these results. It keeps its name and its control edges."""
        node, graph, last = self.node, self.node.graph, self._newest
        if last is not None and list(results) == last.outputs():
            node.op, node.attrs, inputs = last.op, last.attrs, list(last.inputs)
            graph.remove(last)
        elif len(results) == 1:
            node.op, node.attrs, inputs = "Identity", {"T": types[0]}, list(results)
        else:
            node.op, node.attrs, inputs = "IdentityN", {"T": tuple(types)}, list(results)
        graph.set_inputs(node, inputs)

    def add(self, op: str, *inputs: Integers, **attrs: AttrValue) -> Output:
        sources = [x if isinstance(x, Output) else self.const(np.array(x, np.int32), int32) for x in inputs]
        self._newest = self.node.graph.add(op, f"{self.node.name}/{op}", sources, attrs, device=self.node.device)
        return self._newest.output()

    def const(self, value: np.ndarray, dtype: DType) -> Output:
        return self.add("Const", dtype=dtype, value=TensorAttr.of(value, dtype))

    def reserve(self, length: Integers, shape: Integers) -> Output:
        """Zeros. `shape` is the container's own element shape, in which -1 stands for what is unknown."""
        if isinstance(shape, Output):
            shape = self._vector(shape)
            is_known = self.add("GreaterEqual", self._int("Min", self._join([0], shape), 0), 0, T=int32)
            return self._zeros(length, self._choose(self._flag(is_known), shape, _UNSIZED))
        known = self.layout.element_shape
        return self._zeros(length, spelled(known) if known.is_static else _UNSIZED)

    def sized(self, x: Output, shape: Integers) -> Output:
        """`x`, with zeros of this shape as its elements if it had no element shape yet."""
        if not self.layout.is_sized_late:
            return x
        own = self._shape(x)
        last_size = self._gather(own, self._int("Sub", self.add("Size", own, T=int32), 1), int32)
        is_unsized = self._flag(self.add("Equal", last_size, _UNSIZED[-1], T=int32))
        wanted = self._join(self._vector(self.length(x)), self._vector(shape))
        filler = self._fill(self._choose(is_unsized, wanted, [0]))
        flat = self._concat([self._reshape(x, [-1]), self._reshape(filler, [-1])])
        return self._reshape(flat, self._choose(is_unsized, wanted, own))

    def length(self, x: Output) -> Output:
        return self._gather(self._shape(x), 0, int32)

    def read(self, x: Output, indices: Output, shape: Integers) -> Output:
        """One element or several."""
        return self._gather(self.sized(x, shape), indices, self.layout.dtype)

    def write(self, x: Output, index: Output, item: Output, *, may_grow: bool) -> Output:
        x = self._sized_for(x, item)
        if may_grow:
            x = self.resize(x, self._int("Maximum", self.length(x), self._int("AddV2", index, 1)))
        before, _, after = self._split(x, self.add("Pack", index, 1, -1, N=3, T=int32), 3, self.layout.dtype)
        return self._concat([before, self._as_row(item), after])

    def push(self, x: Output, item: Output) -> Output:
        return self._concat([self._sized_for(x, item), self._as_row(item)])

    def pop(self, x: Output, shape: Integers) -> list[Output]:
        rest, last = self._split(self.sized(x, shape), [-1, 1], 2, self.layout.dtype)
        return [rest, self.add("Squeeze", last, T=self.layout.dtype, squeeze_dims=(0,))]

    def resize(self, x: Output, length: Output) -> Output:
        kept = self._int("Minimum", self.length(x), length)
        head, _ = self._split(x, self.add("Pack", kept, -1, N=2, T=int32), 2, self.layout.dtype)
        return self._concat([head, self._zeros(self._int("Sub", length, kept), self._element_shape(x))])

    def scatter(self, x: Output, indices: Output, rows: Output, *, may_grow: bool) -> Output:
        if self.layout.is_sized_late:
            x = self.sized(x, self._element_shape(rows))
        if may_grow:
            x = self.resize(x, self._int("Maximum", self.length(x), self._reach(indices)))
        column = self.add("Reshape", indices, [-1, 1], T=int32)
        return self.add("TensorScatterUpdate", x, column, rows, T=self.layout.dtype, Tindices=int32)

    def from_scatter(self, indices: Output, rows: Output, length: Integers) -> Output:
        """A length of -1 is as much as the indices need."""
        needed = self._int("Mul", self._reach(indices), self._flag(self.add("Equal", length, -1, T=int32)))
        blank = self._zeros(self._int("Maximum", length, needed), self._element_shape(rows))
        return self.scatter(blank, indices, rows, may_grow=False)

    def concatenate(self, x: Output, shape: Integers) -> list[Output]:
        """The elements' rows in one tensor, and how many each element has."""
        x = self.sized(x, shape)
        length, rows, rest = self._split(self._shape(x), [1, 1, -1], 3, int32)
        each = self.add("Cast", self.add("Squeeze", rows, T=int32), SrcT=int32, DstT=dtypes.int64)
        joined = self._reshape(x, self._join(self._int("Mul", length, rows), rest))
        return [joined, self.add("Fill", length, each, T=dtypes.int64)]

    def sum(self, terms: Sequence[Output]) -> Output:
        total, *others = terms
        for term in others:
            if self.layout.is_sized_late:
                total = self.sized(total, self._element_shape(term))
                term = self.sized(term, self._element_shape(total))
            total = self.add("AddN", total, term, N=2, T=self.layout.dtype)
        return total

    def _sized_for(self, x: Output, item: Output) -> Output:
        return self.sized(x, self._shape(item)) if self.layout.is_sized_late else x

    def _as_row(self, item: Output) -> Output:
        return self.add("ExpandDims", item, 0, T=self.layout.dtype)

    def _shape(self, x: Output) -> Output:
        return self.add("Shape", x, T=self.layout.dtype)

    def _element_shape(self, x: Output) -> Output:
        return self._split(self._shape(x), [1, -1], 2, int32)[1]

    def _reshape(self, x: Output, shape: Integers) -> Output:
        return self.add("Reshape", x, shape, T=self.layout.dtype)

    def _concat(self, parts: Sequence[Output]) -> Output:
        return self.add("ConcatV2", *parts, 0, N=len(parts), T=self.layout.dtype)

    def _gather(self, x: Output, indices: Integers, dtype: DType) -> Output:
        return self.add("GatherV2", x, indices, 0, Tparams=dtype, Tindices=int32, Taxis=int32)

    def _split(self, x: Output, sizes: Integers, count: int, dtype: DType) -> list[Output]:
        return self.add("SplitV", x, sizes, 0, num_split=count, T=dtype, Tlen=int32).node.outputs()

    def _zeros(self, length: Integers, shape: Integers) -> Output:
        return self._fill(self._join(self._vector(length), shape))

    def _fill(self, shape: Output) -> Output:
        dtype = self.layout.dtype
        zero = np.array(b"" if dtype is dtypes.string else 0, dtype.numpy)
        return self.add("Fill", shape, self.const(zero, dtype), T=dtype)

    def _int(self, op: str, *inputs: Integers) -> Output:
        return self.add(op, *inputs, T=int32)

    def _flag(self, condition: Output) -> Output:
        return self.add("Cast", condition, SrcT=dtypes.bool_, DstT=int32)

    def _vector(self, x: Integers) -> Integers:
        if not isinstance(x, Output):
            return [x] if isinstance(x, int) else x
        return self._int("Reshape", x if x.dtype is int32 else self.add("Cast", x, SrcT=x.dtype, DstT=int32), [-1])

    def _join(self, head: Integers, tail: Integers) -> Output:
        return self.add("ConcatV2", head, tail, 0, N=2, T=int32)

    def _reach(self, indices: Output) -> Output:
        """The least length that has all these indices."""
        return self._int("AddV2", self._int("Max", self._join([-1], self._vector(indices)), 0), 1)

    def _choose(self, flag: Output, if_one: Integers, if_zero: Integers) -> Output:
        """One of two vectors, whose lengths may differ."""

        def kept(vector: Integers, factor: Output) -> Output:
            size = self._int("Mul", self.add("Shape", vector, T=int32), factor)
            return self.add("Slice", vector, [0], size, T=int32, Index=int32)

        return self._join(kept(if_one, flag), kept(if_zero, self._int("Sub", 1, flag)))
