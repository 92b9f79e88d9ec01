"""Making complex numbers and taking them apart. Compiled code holds none, so these run on the host."""

from collections.abc import Callable

import numpy as np

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import check_allocation, format_shape
from graphweld.graph import Node
from graphweld.ops.context import HostContext
from graphweld.ops.operands import require
from graphweld.ops.registry import host_op


def _define_part(name: str, part: Callable[[np.ndarray], np.ndarray]) -> None:
    @host_op(name)
    def take_part(context: HostContext, node: Node, x: np.ndarray) -> np.ndarray:
        require(x.dtype.kind == "c", f"does not take {node.input_dtypes()[0]}")
        with np.errstate(all="ignore"):
            return part(x)


_define_part("Real", np.real)
_define_part("Imag", np.imag)
_define_part("Angle", np.angle)
_define_part("ComplexAbs", np.abs)
_define_part("Conj", np.conj)


@host_op("Complex")
def complex_(context: HostContext, node: Node, real: np.ndarray, imag: np.ndarray) -> np.ndarray:
    dtype = node.output_dtypes()[0]
    require(real.dtype.kind == "f" and dtype.kind == "complex", f"cannot make {dtype} of {node.input_dtypes()[0]}")
    try:
        shape = np.broadcast_shapes(real.shape, imag.shape)
    except ValueError:
        shapes = f"{format_shape(real.shape)} and {format_shape(imag.shape)}"
        raise InvalidArgumentError(f"the shapes {shapes} do not broadcast") from None
    check_allocation(dtype, shape)
    # Not real + 1j * imag, which turns an infinity into a NaN.
    result = np.empty(shape, dtype.numpy)
    result.real, result.imag = real, imag
    return result
