"""The core of the builder: making values, sharing equal ones, and computing those that are already known."""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from graphweld.core import dim as dims
from graphweld.core import dtypes
from graphweld.core.dim import Dim, SymDim
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.guards import Assumptions, UndecidableError
from graphweld.core.shapes import check_allocation
from graphweld.prim import primitives as p
from graphweld.prim.ir import Primitive, Program, Tensor, TensorType, map_dims, post_order

if TYPE_CHECKING:
    from graphweld.prim.builder import Builder

# Large enough for any tensor that describes a shape; larger constant work belongs to the prepare program.
_MOST_FOLDED_ELEMENTS = 64
_LARGEST_MODEST_FACTOR = 16


# A loop or branch makes these again rather than capture them: they cost nothing inside the kernel that reads them.
_REMADE = (p.const, p.iota, p.broadcast, p.reshape, p.windows)


@dataclass
class _Scope:
    """The program, or the body of a loop or branch."""

    # Work moves out to the first scope that has its operands, but not beyond this depth: not out of a branch.
    floor: int = 0
    checks: dict[Tensor, None] = field(default_factory=dict)
    interned: dict[object, Tensor] = field(default_factory=dict)


class Emitter:
    """An `eager` emitter computes every value at once, and so interprets; otherwise it builds IR."""

    def __init__(self, assumptions: Assumptions | None = None, *, eager: bool = False) -> None:
        self.assumptions = assumptions or Assumptions()
        self.eager = eager
        self.origin = ""  # the graph node being lowered
        self._params: list[Tensor] = []
        self._scopes = [_Scope()]

    def program(self, results: Sequence[Tensor]) -> Program:
        return Program(tuple(self._params), tuple(results), tuple(self._scopes[0].checks))

    def param(self, dtype: DType, shape: Sequence[Dim], *, weight: bool = False) -> Tensor:
        """The next parameter. A `weight` rarely changes between calls, so work on it alone may be done ahead."""
        params = {"index": len(self._params), "dtype": dtype, "shape": tuple(shape), "weight": weight}
        self._params.append(self._make(p.param, (), params, TensorType(dtype, tuple(shape)), None, weight))
        return self._params[-1]

    def const(self, value: Any, dtype: DType | None = None) -> Tensor:
        """A constant from an array, which is not copied, or from Python numbers. Integers may be symbolic sizes."""
        symbolic = False
        if dtype is None:
            array = np.asarray(value, object if isinstance(value, bytes) else None)
            dtype = dtypes.from_numpy(array.dtype)
        elif dtype.numpy == object:
            array = np.asarray(value, object)
        else:
            array = np.asarray(value)
            symbolic = array.dtype == object and any(isinstance(item, SymDim) for item in array.flat)
            if symbolic and not dtype.is_integer:
                return self.emit(p.convert, self.const(array, dtypes.int64), dtype=dtype)
            with np.errstate(all="ignore"):
                array = array if symbolic else array.astype(dtype.numpy, copy=False)
        key: object = None
        if not self.eager and array.size <= _MOST_FOLDED_ELEMENTS and dtype.numpy != object:
            key = (dtype, array.shape, tuple(array.flat) if symbolic else array.tobytes())
            if key in self._scopes[0].interned:
                return self._scopes[0].interned[key]
        tensor = self._make(p.const, (), {}, TensorType(dtype, array.shape), array, not symbolic)
        if key is not None:
            self._scopes[0].interned[key] = tensor
        return tensor

    def emit(self, op: Primitive, *inputs: Tensor, **params: Any) -> Tensor:
        """Apply a primitive to operands that already meet its type rule."""
        key = (op, inputs, *sorted(params.items()), op is p.check and self.origin)
        for scope in self._scopes:
            if key in scope.interned:
                return scope.interned[key]
        type_ = op.infer(*inputs, **params)
        static = _is_static((type_.shape, *params.values()))
        tensor = self._fold(op, inputs, params, type_) if static else None
        if tensor is None:
            stays = op in (p.check, p.while_, p.if_)
            invariant = static and not stays and all(x.invariant for x in inputs)
            floor = len(self._scopes) - 1 if stays else 0 if invariant else self._scopes[-1].floor
            tensor = self._make(op, inputs, params, type_, None, invariant, max([floor, *(x.depth for x in inputs)]))
            if op is p.check or (stays and any(program.checks for program in tensor.programs)):
                self._scopes[-1].checks[tensor] = None
        if not self.eager:
            self._scopes[tensor.depth].interned[key] = tensor
        return tensor

    def loop_params(self, types: Sequence[TensorType]) -> list[Tensor]:
        """The values that a loop about to be built carries."""
        described = [{"index": i, "dtype": t.dtype, "shape": t.shape, "weight": False} for i, t in enumerate(types)]
        return [self._make(p.param, (), d, t, None, False, len(self._scopes)) for d, t in zip(described, types)]

    def nested(self, build: Callable[[], Sequence[Tensor]], loop_params: Sequence[Tensor] | None = None) -> Program:
        """The program of a branch, or with `loop_params` of a loop, whose results `build` makes."""
        depth, origin = len(self._scopes), self.origin
        self._scopes.append(_Scope(depth if loop_params is None else self._scopes[-1].floor))
        try:
            results = tuple(build())
        finally:
            checks, self.origin = tuple(self._scopes.pop().checks), origin

        def is_capture(x: Tensor) -> bool:
            return x.depth < depth and x.op not in _REMADE

        reached = post_order((*checks, *results), lambda x: () if is_capture(x) else x.inputs)
        return Program(tuple(loop_params or ()), results, checks, tuple(filter(is_capture, reached)))

    # Questions about sizes. An answer that rests on this call's sizes adds a guard.

    def is_equal(self, a: Dim, b: Dim) -> bool:
        return self.assumptions.is_equal(a, b)

    def is_less(self, a: Dim, b: Dim) -> bool:
        return self.assumptions.is_less(a, b)

    def static(self, dim: Dim) -> int:
        return self.assumptions.static(dim)

    def require_equal(self, a: Dim, b: Dim, message: str) -> None:
        """Reject the node's inputs unless the sizes agree. Shape inference takes unknown sizes to agree."""
        self._require(lambda: self.is_equal(a, b), message)

    def require_at_most(self, a: Dim, b: Dim, message: str) -> None:
        self._require(lambda: not self.is_less(b, a), message)

    # The values of inputs that an op declares as `sizes` or `static`.

    def dims_of(self, x: Tensor) -> list[Dim]:
        """The elements of an integer tensor, flattened, keeping symbolic sizes."""
        return list((x.value if x.value is not None else self.value_of(x)).reshape(-1).tolist())

    def value_of(self, x: Tensor) -> np.ndarray:
        """The elements of `x` as plain numbers, which fixes any symbolic size that they rest on."""
        known: dict[Tensor, np.ndarray] = {}
        for node in post_order([x]):
            if node.op is p.param or node.op.category == "control":
                raise UndecidableError("the value depends on a feed")
            known[node] = evaluate_node(node, [known[operand] for operand in node.inputs], self.static)
        return known[x]

    def _require(self, holds: Callable[[], bool], message: str) -> None:
        try:
            if not holds():
                raise InvalidArgumentError(message)
        except UndecidableError:
            pass

    def _make(
        self,
        op: Primitive,
        inputs: tuple[Tensor, ...],
        params: dict[str, Any],
        type_: TensorType,
        value: np.ndarray | None,
        invariant: bool,
        depth: int = 0,
    ) -> Tensor:
        return Tensor(cast("Builder", self), op, inputs, params, *type_, value, invariant, self.origin, depth)

    def _fold(
        self, op: Primitive, inputs: Sequence[Tensor], params: dict[str, Any], type_: TensorType
    ) -> Tensor | None:
        arrays = [x.value for x in inputs if x.value is not None]
        if len(arrays) < len(inputs) or op.category == "control":
            return None
        if op is p.check and len(self._scopes) > 1 and not arrays[0].all():
            return None  # it fails only if this branch or loop runs
        if not self.eager and cast(int, dims.product(type_.shape)) > _MOST_FOLDED_ELEMENTS:
            return None
        if any(x.holds_dims for x in inputs):
            folded = _fold_dims(op, inputs, params)
            return self.const(folded, type_.dtype) if folded is not None and self._fits(folded, type_.dtype) else None
        return self.const(_evaluate(op, arrays, params, type_), type_.dtype)

    def _fits(self, sizes: Any, dtype: DType) -> bool:
        """Whether arithmetic on sizes stays in the dtype's range. Beyond it a tensor wraps round, unlike a `Dim`."""
        items = np.asarray(sizes, object).flat if dtype.is_integer else ()
        return all(_is_modest(size) or self._is_in_range(size, dtype) for size in items)

    def _is_in_range(self, size: Dim, dtype: DType) -> bool:
        try:
            return not self.is_less(size, int(dtype.lowest)) and not self.is_less(int(dtype.highest), size)
        except UndecidableError:
            return True


def evaluate_node(node: Tensor, arrays: Sequence[np.ndarray], resolve: Callable[[SymDim], int]) -> np.ndarray:
    """The value of one node that is not a parameter, given its operands' values and those of symbolic sizes."""
    if node.value is not None:
        if not node.holds_dims:
            return node.value
        return np.array(map_dims(tuple(node.value.flat), resolve)).astype(node.dtype.numpy).reshape(node.value.shape)
    params = {name: map_dims(value, resolve) for name, value in node.params.items()}
    return _evaluate(node.op, arrays, params, TensorType(node.dtype, map_dims(node.shape, resolve)))


def _evaluate(op: Primitive, arrays: Sequence[np.ndarray], params: dict[str, Any], type_: TensorType) -> np.ndarray:
    check_allocation(type_.dtype, cast("tuple[int, ...]", type_.shape))
    with np.errstate(all="ignore"):
        return np.asarray(op.evaluate(*arrays, **params), type_.dtype.numpy)


def _is_modest(size: Dim) -> bool:
    """Whether it is about as large as a count of elements, which no guard need keep in range."""
    return all(abs(coefficient) <= _LARGEST_MODEST_FACTOR for coefficient in dims.terms(size).values())


def _is_static(value: object) -> bool:
    return all(map(_is_static, value)) if isinstance(value, tuple) else not isinstance(value, SymDim)


_DIM_ARITHMETIC: dict[Primitive, Callable[..., Dim]] = {
    p.neg: operator.neg,
    p.add: operator.add,
    p.sub: operator.sub,
    p.mul: operator.mul,
    p.min_: dims.minimum,
    p.max_: dims.maximum,
}


def _fold_dims(op: Primitive, inputs: Sequence[Tensor], params: dict[str, Any]) -> Any:
    """Compute on arrays of `Dim`, or return None where the result is not one."""
    arrays = [cast(np.ndarray, x.value).astype(object) for x in inputs]
    if op is p.gather:
        return None if inputs[1].holds_dims else op.evaluate(arrays[0], inputs[1].value, **params)
    if (op.category == "movement" and op is not p.windows) or op is p.select:
        return op.evaluate(*arrays, **params)
    if op is p.convert:
        return arrays[0] if params["dtype"] in (dtypes.int32, dtypes.int64) else None
    if op in _DIM_ARITHMETIC:
        return np.frompyfunc(_DIM_ARITHMETIC[op], len(arrays), 1)(*arrays)
    if op in (p.div, p.rem):
        # Truncating and flooring agree on what is not negative.
        if all(map(dims.never_negative, [*arrays[0].flat, *(divisor - 1 for divisor in arrays[1].flat)])):
            return arrays[0] // arrays[1] if op is p.div else arrays[0] % arrays[1]
        return None
    if op is p.reduce and params["combine"] in (p.add, p.mul):
        return params["combine"].evaluate.reduce(arrays[0], params["axes"])
    if op is p.reduce and params["combine"] in (p.min_, p.max_) and len(params["axes"]) == 1:
        return np.frompyfunc(_DIM_ARITHMETIC[params["combine"]], 2, 1).reduce(arrays[0], params["axes"])
    if op in (p.eq, p.ne, p.lt, p.le):
        verdicts = [_compare(op, b - a) for a, b in zip(arrays[0].flat, arrays[1].flat)]
        return None if None in verdicts else np.array(verdicts).reshape(arrays[0].shape)
    return None


def _compare(op: Primitive, gap: Dim) -> bool | None:
    """The comparison of two sizes `gap` apart, where it is the same for every value of the symbols."""
    low, high = dims.bounds(gap)
    signs = [sign for sign, possible in ((-1, low < 0), (0, low <= 0 <= high), (1, high > 0)) if possible]
    verdicts = {bool(op.evaluate(0, sign)) for sign in signs}
    return verdicts.pop() if len(verdicts) == 1 else None
