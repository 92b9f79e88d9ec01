"""Activations and bias."""

import math

from graphweld.core import dtypes
from graphweld.core.dtypes import FLOATS, REALS
from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted
from graphweld.ops.operands import along_axis, require, widen
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor
from graphweld.prim import primitives as p

SELU_SCALE = 1.0507009873554804934193349852946
SELU_SCALE_TIMES_ALPHA = 1.7580993408473768599402175208123
_MANTISSA_BITS = {dtypes.bfloat16: 7, dtypes.float16: 10, dtypes.float32: 23, dtypes.float64: 52}


@op("Relu", dtypes=REALS)
def relu(b: Builder, x: Tensor) -> Tensor:
    return b.max(x, 0)


@op("Relu6", dtypes=REALS)
def relu6(b: Builder, x: Tensor) -> Tensor:
    return b.min(b.max(x, 0), 6)


@op("LeakyRelu", dtypes=FLOATS)
def leaky_relu(b: Builder, x: Tensor, *, alpha: float) -> Tensor:
    # Not max(x, alpha * x): that is wrong when alpha exceeds one.
    return b.select(x > 0, x, x * alpha)


@op("Elu", dtypes=FLOATS)
def elu(b: Builder, x: Tensor) -> Tensor:
    return b.select(x < 0, b.exp(x) - 1, x)


@op("Selu", dtypes=FLOATS)
def selu(b: Builder, x: Tensor) -> Tensor:
    return b.select(x < 0, (b.exp(x) - 1) * SELU_SCALE_TIMES_ALPHA, x * SELU_SCALE)


@op("Softplus", dtypes=FLOATS)
def softplus(b: Builder, x: Tensor) -> Tensor:
    # Beyond this distance from zero, TensorFlow takes the function to be x on one side and exp(x) on the other.
    far = _MANTISSA_BITS[x.dtype] * math.log(2) - 2
    grown = b.exp(x)
    return b.select(x > far, x, b.select(x < -far, grown, b.log1p(grown)))


@op("Softsign", dtypes=FLOATS)
def softsign(b: Builder, x: Tensor) -> Tensor:
    return x / (b.abs(x) + 1)


@op("Softmax", dtypes=FLOATS)
def softmax(b: Builder, logits: Tensor) -> Tensor:
    weights = b.exp(below_maximum(b, logits))
    return b.convert(weights * (1 / row_sums(b, weights)), logits.dtype)


@op("LogSoftmax", dtypes=FLOATS)
def log_softmax(b: Builder, logits: Tensor) -> Tensor:
    shifted = below_maximum(b, logits)
    return b.convert(shifted - b.log(row_sums(b, b.exp(shifted))), logits.dtype)


def below_maximum(b: Builder, logits: Tensor) -> Tensor:
    require(logits.rank >= 1, "the logits must have at least one axis")
    x = widen(b, logits)
    return x - b.reduce(p.max_, x, [x.rank - 1], keep_dims=True)


def row_sums(b: Builder, x: Tensor) -> Tensor:
    return b.reduce(p.add, x, [x.rank - 1], keep_dims=True)


@op("BiasAdd", "BiasAddV1", dtypes=REALS | {dtypes.complex64, dtypes.complex128})
def bias_add(b: Builder, x: Tensor, bias: Tensor, *, data_format: str = "NHWC") -> Tensor:
    axis = bias_axis(x, data_format)
    complaint = f"the bias {format_shape(bias.shape)} does not match axis {axis} of the input {format_shape(x.shape)}"
    return x + along_axis(b, b.conform(bias, [x.shape[axis]], complaint), axis, x.rank)


def bias_axis(x: Tensor, data_format: str) -> int:
    require(data_format in ("NHWC", "NCHW"), f"the data format must be NHWC or NCHW, not {quoted(data_format)}")
    require(x.rank >= 2, f"the input must have at least two axes, and has the shape {format_shape(x.shape)}")
    return 1 if data_format == "NCHW" else x.rank - 1
