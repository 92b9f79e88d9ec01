"""Tensor maps on the host."""

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.persistent_map import PersistentMap
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.ops import elements
from graphweld.ops.context import HostContext
from graphweld.ops.operands import require
from graphweld.ops.registry import host_op
from graphweld.ops.resources import handle_of
from graphweld.ops.variants import KeyContents, TensorMap, Typed

Array = np.ndarray

_MOST_SHOWN = 8


def _map(handle: Array) -> TensorMap:
    return elements.held(handle, TensorMap, "tensor map")


def _contents(key: Array, dtype: DType) -> KeyContents:
    if dtype is dtypes.string:
        return dtype.number, key.shape, tuple(key.flat)
    require(not dtype.numpy.hasobject, f"a key cannot be of {dtype}")
    return dtype.number, key.shape, (key.tobytes(),)


def _present(source: TensorMap, key: Array, dtype: DType) -> KeyContents:
    contents = _contents(key, dtype)
    if contents not in source.entries:
        raise InvalidArgumentError(f"the map has no key {quoted(str(key.reshape(-1)[:_MOST_SHOWN].tolist()))}")
    return contents


@host_op("EmptyTensorMap")
def empty(context: HostContext, node: Node) -> Array:
    return handle_of(TensorMap(PersistentMap()))


@host_op("TensorMapSize")
def size_of(context: HostContext, node: Node, handle: Array) -> int:
    return len(_map(handle).entries)


@host_op("TensorMapInsert")
def insert(
    context: HostContext, node: Node, handle: Array, key: Array, value: Array, *, key_dtype: DType, value_dtype: DType
) -> Array:
    entry = Typed(key_dtype, key), Typed(value_dtype, value)
    return handle_of(TensorMap(_map(handle).entries.set(_contents(key, key_dtype), entry)))


@host_op("TensorMapLookup")
def lookup(
    context: HostContext, node: Node, handle: Array, key: Array, *, key_dtype: DType, value_dtype: DType
) -> Array:
    source = _map(handle)
    _, value = source.entries[_present(source, key, key_dtype)]
    elements.require_dtype("the map", value.dtype, value_dtype)
    return value.array


@host_op("TensorMapErase")
def erase(context: HostContext, node: Node, handle: Array, key: Array, *, key_dtype: DType) -> Array:
    source = _map(handle)
    return handle_of(TensorMap(source.entries.delete(_present(source, key, key_dtype))))


@host_op("TensorMapHasKey")
def has_key(context: HostContext, node: Node, handle: Array, key: Array, *, key_dtype: DType) -> bool:
    return _contents(key, key_dtype) in _map(handle).entries


@host_op("TensorMapStackKeys")
def stack_keys(context: HostContext, node: Node, handle: Array, *, key_dtype: DType) -> Array:
    """TensorFlow promises no order, and its own changes from one process to the next."""
    keys = [key for _, (key, _) in _map(handle).entries.entries()]
    require(bool(keys), "the map is empty")
    for key in keys:
        elements.require_dtype("the map", key.dtype, key_dtype)
    return elements.stack(key_dtype, len(keys), keys[0].array.shape, enumerate(key.array for key in keys))
