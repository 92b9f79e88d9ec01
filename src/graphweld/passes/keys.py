"""Hashable keys that are equal only for values that behave alike: -0.0 is not 0.0, and a NaN equals itself."""

import math
import struct
from collections.abc import Hashable

import numpy as np

from graphweld.graph import AttrValue, FunctionRef, TensorAttr

# Enough for any tensor that describes a shape. Larger constants are weights: the passes never look into them.
SMALL_ELEMENTS = 64


def is_small(tensor: TensorAttr) -> bool:
    """Whether the passes may look at a constant's elements."""
    return math.prod(tensor.shape) <= SMALL_ELEMENTS and tensor.dtype.kind not in ("resource", "variant", "other")


def array_key(array: np.ndarray) -> Hashable:
    return tuple(array.flat) if array.dtype == object else array.tobytes()


def attr_key(value: AttrValue | None) -> Hashable:
    if isinstance(value, float):
        return struct.pack("d", value)
    if isinstance(value, tuple):
        return tuple(map(attr_key, value))
    if isinstance(value, TensorAttr) and is_small(value):
        return value.dtype, value.shape, array_key(value.array())
    if isinstance(value, FunctionRef):
        return value.name, tuple((name, attr_key(value.attrs[name])) for name in sorted(value.attrs))
    return value
