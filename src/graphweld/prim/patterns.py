"""Questions that rewrite rules and back ends ask about a value."""

import numpy as np

from graphweld.prim import primitives as p
from graphweld.prim.ir import Tensor

# Weights are not searched for repetition: they stay arguments.
_MOST_COMPARED = 64


def uniform_value(x: Tensor) -> np.generic | None:
    """The one number that fills `x`, if it is a small constant or a broadcast of one."""
    while x.op is p.broadcast or x.op is p.reshape:
        x = x.inputs[0]
    if x.value is None or x.value.dtype == object or not 0 < x.value.size <= _MOST_COMPARED:
        return None
    first = x.value.flat[0]
    return first if x.value.tobytes() == first.tobytes() * x.value.size else None
