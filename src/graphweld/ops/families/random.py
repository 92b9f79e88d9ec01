"""Random numbers. A seeded node gives TensorFlow's stream, call after call.

The host kernels keep their own state. `passes.random_state` moves that of the uniform and normal ops to a variable,
and replaces them by `_ResourceSkipRandom` and `_DrawRandom`, which compile.
"""

import threading
from collections.abc import Callable, Sequence

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dim import Dim, product
from graphweld.core.dtypes import DType
from graphweld.core.shapes import check_allocation, format_shape
from graphweld.graph import Node
from graphweld.ops import philox
from graphweld.ops.context import HostContext
from graphweld.ops.operands import require, require_rank, size_list
from graphweld.ops.registry import host_op, op
from graphweld.prim import Builder, Tensor

_TRUNCATION = 2  # standard deviations
_MOST_AXES = 64  # NumPy's limit
_WORD_DTYPES = (dtypes.int32, dtypes.int64, dtypes.uint32, dtypes.uint64)
_SEED_MIXING_KEY = 0x02461E29_3EC8F720
_PHILOX, _ANY_ALGORITHM = 1, 3  # TensorFlow's numbers for algorithms

# Makes a tensor from a state, a shape and a dtype.
Sampler = Callable[[Builder, Tensor, Tensor, DType], Tensor]


def _sizes(b: Builder, shape: Tensor, dtype: DType) -> list[Dim]:
    sizes = size_list(b, shape, "the shape")
    require(len(sizes) <= _MOST_AXES, f"the shape has {len(sizes)} axes, which is more than {_MOST_AXES}")
    for size in sizes:
        b.require_at_most(0, size, f"the shape {format_shape(sizes)} has a negative size")
    check_allocation(dtype, [size if isinstance(size, int) else 1 for size in sizes])
    return sizes


def _filled(b: Builder, state: Tensor, shape: Tensor, dtype: DType, distribution: philox.Distribution) -> Tensor:
    require(dtype in _WORD_DTYPES if distribution is philox.bits else dtype.is_float, f"cannot make {dtype}")
    sizes = _sizes(b, shape, dtype)
    return b.reshape(philox.draw(b, state, product(sizes), distribution, dtype), sizes)


def _uniform(b: Builder, state: Tensor, shape: Tensor, dtype: DType) -> Tensor:
    return _filled(b, state, shape, dtype, philox.uniform)


def _normal(b: Builder, state: Tensor, shape: Tensor, dtype: DType) -> Tensor:
    return _filled(b, state, shape, dtype, philox.normal)


def _full_range(b: Builder, state: Tensor, shape: Tensor, dtype: DType) -> Tensor:
    return _filled(b, state, shape, dtype, philox.bits)


def _between(b: Builder, state: Tensor, shape: Tensor, low: Tensor, high: Tensor) -> Tensor:
    require(low.dtype in (dtypes.int32, dtypes.int64), f"cannot make {low.dtype}")
    require(low.rank == high.rank == 0, "minval and maxval must be scalars")
    bits = _full_range(b, state, shape, dtypes.uint32 if low.dtype is dtypes.int32 else dtypes.uint64)
    if 0 not in bits.shape:
        b.check(low < high, "minval must be less than maxval, and they are {} and {}", low, high)
    return b.bitcast(b.rem(bits, b.bitcast(high - low, bits.dtype)), low.dtype) + low


def _truncated_normal(b: Builder, state: Tensor, shape: Tensor, dtype: DType) -> Tensor:
    """Each group of outputs has its own stretch of the stream, and takes the first numbers there that are in range.

    Only for an eager builder.
    """
    require(dtype.is_float, f"cannot make {dtype}")
    sizes, width = _sizes(b, shape, dtype), philox.per_block(dtype)
    count = b.static(product(sizes))
    groups, wide = -(-count // width), dtype if dtype is dtypes.float64 else dtypes.float32
    result = np.empty((groups, width), dtype.numpy)
    pending, filled = np.arange(groups), np.zeros(groups, np.int64)
    attempt = 0
    while pending.size:
        offsets = b.const(pending * (width * philox.BLOCKS_PER_OUTPUT // 4) + attempt, dtypes.uint64)
        for candidates in b.value_of(philox.from_blocks(b, state, offsets, philox.normal, wide)).T:
            taken = (np.abs(candidates) < _TRUNCATION) & (filled < width)
            result[pending[taken], filled[taken]] = candidates[taken]
            filled += taken
        pending, filled = pending[filled < width], filled[filled < width]
        attempt += 1
    return b.reshape(b.const(result.reshape(-1)[:count], dtype), sizes)


# With the state in a variable


@op("_DrawRandom", sizes=("shape",))
def draw_random(
    b: Builder, state: Tensor, shape: Tensor, bounds: Sequence[Tensor], *, dtype: DType, normal: bool
) -> Tensor:
    """Integers if there are `bounds`, else floats."""
    state = b.conform(state, (3,), "the state must be three numbers")
    require(len(bounds) in (0, 2), "needs both bounds or neither")
    return _between(b, state, shape, *bounds) if bounds else (_normal if normal else _uniform)(b, state, shape, dtype)


@op("_SkipRandom", sizes=("shape",))
def skip_random(b: Builder, state: Tensor, shape: Tensor) -> Tensor:
    """What `_ResourceSkipRandom` stores."""
    state = b.conform(state, (3,), "the state must be three numbers")
    return philox.advanced(b, state, product(_sizes(b, shape, dtypes.float32)))


# With the state in the kernel


class _Stream:
    def __init__(self, node: Node) -> None:
        self._state = philox.seeded_state(node.attr("seed"), node.attr("seed2"))
        self._lock = threading.Lock()

    def reserve(self, b: Builder, outputs: Dim) -> Tensor:
        """The start of a stretch that no other call gets."""
        with self._lock:
            start = b.const(self._state)
            self._state = b.value_of(philox.advanced(b, start, outputs))
        return start


def _reserve(b: Builder, context: HostContext, node: Node, outputs: Dim) -> Tensor:
    return context.state(node, lambda: _Stream(node)).reserve(b, outputs)


@host_op("RandomUniform", "RandomStandardNormal", "RandomUniformInt", "TruncatedNormal")
def draw_on_host(context: HostContext, node: Node, *inputs: np.ndarray) -> np.ndarray:
    b, dtype = Builder(eager=True), node.output().dtype
    shape, *bounds = map(b.const, inputs, node.input_dtypes())
    state = _reserve(b, context, node, product(_sizes(b, shape, dtype)))
    if node.op == "TruncatedNormal":
        return b.value_of(_truncated_normal(b, state, shape, dtype))
    return b.value_of(draw_random(b, state, shape, bounds, dtype=dtype, normal=node.op == "RandomStandardNormal"))


@host_op("Multinomial")
def multinomial(context: HostContext, node: Node, logits: np.ndarray, num_samples: np.ndarray) -> np.ndarray:
    """The stream is that of TensorFlow on one thread. With more, it splits a large batch and its samples change."""
    require(node.input_dtypes()[0] in dtypes.REALS, f"does not take {node.input_dtypes()[0]}")
    require(logits.ndim == 2, f"the logits must be a matrix, and have the shape {format_shape(logits.shape)}")
    require(num_samples.ndim == 0, f"num_samples must be a scalar, and has the shape {format_shape(num_samples.shape)}")
    (batch, classes), count = logits.shape, int(num_samples)
    require(count >= 0, f"num_samples must not be negative, and is {count}")
    require(classes > 0, "the logits must have at least one class")
    check_allocation(dtypes.int64, (batch, count))
    b = Builder(eager=True)
    state = _reserve(b, context, node, batch * 2 * 4 * -(-count // 4))
    draws = b.value_of(philox.draw(b, state, batch * count, philox.uniform, dtypes.float64)).reshape(batch, count)
    # A class whose logit is not finite is never drawn.
    wide = logits.astype(np.float64)
    wide[~np.isfinite(wide)] = -np.inf
    with np.errstate(all="ignore"):
        totals = np.exp(wide - wide.max(axis=1, keepdims=True, initial=np.finfo(np.float64).min)).cumsum(axis=1)
    samples = np.empty((batch, count), np.int64)
    for row, (bounds, targets) in enumerate(zip(totals, draws * totals[:, -1:])):
        samples[row] = bounds.searchsorted(targets, side="right")
    return samples


# Without state


def _state_from_seed(b: Builder, seed: Tensor) -> Tensor:
    """One block mixes the seed, so that neither of its halves matters more."""
    require(seed.dtype in (dtypes.int32, dtypes.int64), f"the seed must be int32 or int64, and is {seed.dtype}")
    seed = b.conform(seed, (2,), f"the seed must have the shape [2], and has {format_shape(seed.shape)}")
    start = b.const([0], dtypes.uint64)
    mixer = b.concat([b.convert(seed, dtypes.uint64), b.const([_SEED_MIXING_KEY], dtypes.uint64)], 0)
    words = philox.blocks(b, mixer, start)
    return b.concat([start, philox.joined(b, *words[2:]), philox.joined(b, *words[:2])], 0)


def _state_from_key(b: Builder, key: Tensor, counter: Tensor, algorithm: Tensor) -> Tensor:
    require_rank(algorithm, "the algorithm", 0)
    require_rank(counter, "the counter", 1)
    key = b.conform(key, (1,), f"the key must have the shape [1], and has {format_shape(key.shape)}")
    b.require_at_most(2, counter.size, f"the counter must have two elements or more, and has {counter.size}")
    is_philox = b.eq(algorithm, _PHILOX) | b.eq(algorithm, _ANY_ALGORITHM)
    b.check(is_philox, f"the algorithm must be Philox ({_PHILOX}), and is {{}}", algorithm)
    return b.concat([b.slice_axis(counter, 0, 0, 2), key], 0)


def _define_stateless(name: str, sample: Sampler) -> None:
    @op(name, sizes=("shape",))
    def from_seed(b: Builder, shape: Tensor, seed: Tensor, *, dtype: DType) -> Tensor:
        return sample(b, _state_from_seed(b, seed), shape, dtype)

    @op(f"{name}V2", sizes=("shape",))
    def from_key(b: Builder, shape: Tensor, key: Tensor, counter: Tensor, algorithm: Tensor, *, dtype: DType) -> Tensor:
        return sample(b, _state_from_key(b, key, counter, algorithm), shape, dtype)


_define_stateless("StatelessRandomUniform", _uniform)
_define_stateless("StatelessRandomNormal", _normal)
_define_stateless("StatelessRandomUniformFullInt", _full_range)


@op("StatelessRandomUniformInt", sizes=("shape",))
def integers_from_seed(b: Builder, shape: Tensor, seed: Tensor, low: Tensor, high: Tensor) -> Tensor:
    return _between(b, _state_from_seed(b, seed), shape, low, high)


@op("StatelessRandomUniformIntV2", sizes=("shape",))
def integers_from_key(
    b: Builder, shape: Tensor, key: Tensor, counter: Tensor, algorithm: Tensor, low: Tensor, high: Tensor
) -> Tensor:
    return _between(b, _state_from_key(b, key, counter, algorithm), shape, low, high)


@host_op("StatelessTruncatedNormal", "StatelessTruncatedNormalV2")
def stateless_truncated_normal(context: HostContext, node: Node, *inputs: np.ndarray, dtype: DType) -> np.ndarray:
    b = Builder(eager=True)
    shape, *source = map(b.const, inputs, node.input_dtypes())
    state = _state_from_key(b, *source) if node.op.endswith("V2") else _state_from_seed(b, *source)
    return b.value_of(_truncated_normal(b, state, shape, dtype))


@op("StatelessRandomGetKeyCounter")
def key_and_counter(b: Builder, seed: Tensor) -> list[Tensor]:
    state = _state_from_seed(b, seed)
    return [b.slice_axis(state, 0, 2, 1), b.slice_axis(state, 0, 0, 2)]


@op("StatelessRandomGetAlg")
def best_algorithm(b: Builder) -> Tensor:
    return b.const(_PHILOX, dtypes.int32)


@op("StatelessRandomGetKeyCounterAlg")
def key_counter_and_algorithm(b: Builder, seed: Tensor) -> list[Tensor]:
    return [*key_and_counter(b, seed), best_algorithm(b)]
