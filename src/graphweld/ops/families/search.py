"""Finding elements: the true ones, the largest, the distinct."""

import numpy as np

from graphweld.core import dtypes
from graphweld.core.shapes import format_shape
from graphweld.graph import Node
from graphweld.ops.context import HostContext
from graphweld.ops.operands import require
from graphweld.ops.registry import host_op


@host_op("Where")
def where(context: HostContext, node: Node, condition: np.ndarray) -> np.ndarray:
    require(condition.ndim >= 1, "the condition must have at least one axis")
    return np.argwhere(condition)


@host_op("TopK")
def top_k(context: HostContext, node: Node, x: np.ndarray, *, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Always sorted: without `sorted`, any order is allowed. Of equal elements the first wins; NaNs come last."""
    require(node.input_dtypes()[0] in dtypes.REALS, f"does not take {node.input_dtypes()[0]}")
    require(k >= 0, f"k must not be negative, and is {k}")
    require(x.ndim >= 1, "the input must have at least one axis")
    require(k <= x.shape[-1], f"cannot take the top {k} of an input of shape {format_shape(x.shape)}")
    # Inverting the bits reverses the order of integers, and cannot overflow as negation does.
    keys = ~x if x.dtype.kind in "iu" else -_sortable(x)
    indices = np.argsort(keys, axis=-1, kind="stable")[..., :k]
    return np.take_along_axis(x, indices, -1), indices


@host_op("TopKV2")
def top_k_v2(context: HostContext, node: Node, x: np.ndarray, k: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    require(k.ndim == 0, f"k must be a scalar, and has the shape {format_shape(k.shape)}")
    return top_k(context, node, x, k=int(k))


@host_op("Unique")
def unique(context: HostContext, node: Node, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct elements in the order in which they first appear. Every NaN is distinct."""
    require(x.ndim == 1, f"the input must be a vector, and has the shape {format_shape(x.shape)}")
    _, firsts, sorted_ids = np.unique(_sortable(x), return_index=True, return_inverse=True, equal_nan=False)
    order = np.argsort(firsts)
    return x[firsts[order]], np.argsort(order)[sorted_ids]


@host_op("ListDiff")
def list_diff(context: HostContext, node: Node, x: np.ndarray, y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The elements of `x` that `y` lacks, in order and with repeats, and their positions."""
    require(x.ndim == y.ndim == 1, f"needs two vectors, and has {format_shape(x.shape)} and {format_shape(y.shape)}")
    unwanted = set(y.tolist())
    kept = np.flatnonzero([item not in unwanted for item in x.tolist()])
    return x[kept], kept


def _sortable(x: np.ndarray) -> np.ndarray:
    # NumPy knows where NaNs belong only in its own types.
    return x.astype(np.float32) if x.dtype.name == "bfloat16" else x
