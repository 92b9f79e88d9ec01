"""The softmax cross-entropies. Each gives a loss for each row, and its gradient."""

from graphweld.core.dtypes import FLOATS
from graphweld.core.shapes import format_shape
from graphweld.ops.families.activation import below_maximum, row_sums
from graphweld.ops.operands import require, require_rank, widen
from graphweld.ops.registry import op
from graphweld.prim import Builder, Tensor


@op("SoftmaxCrossEntropyWithLogits", dtypes=FLOATS)
def cross_entropy(b: Builder, logits: Tensor, labels: Tensor) -> list[Tensor]:
    logits, labels = b.broadcast_all(logits, labels)
    require_rank(logits, "the logits, broadcast with the labels,", 2)
    labels = widen(b, labels)
    surprises, probabilities = _softmax(b, logits)
    loss = b.reshape(row_sums(b, labels * surprises), logits.shape[:1])
    return [b.convert(x, logits.dtype) for x in (loss, probabilities - labels)]


@op("SparseSoftmaxCrossEntropyWithLogits", dtypes=FLOATS)
def sparse_cross_entropy(b: Builder, logits: Tensor, labels: Tensor) -> list[Tensor]:
    require_rank(logits, "the logits", 2)
    require(labels.dtype.is_integer, f"the labels must be integers, and are {labels.dtype}")
    rows, classes = logits.shape
    complaint = f"the logits {format_shape(logits.shape)} need one label a row, not {format_shape(labels.shape)}"
    labels = b.conform(labels, [rows], complaint)
    b.require_at_most(1, classes, f"the logits {format_shape(logits.shape)} have no classes")
    b.check((labels >= 0) & (labels < classes), "the label {} is not in [0, {})", labels, classes)
    surprises, probabilities = _softmax(b, logits)
    is_label = b.eq(b.reshape(labels, (rows, 1)), b.iota(classes, labels.dtype))
    loss = b.gather(surprises, labels, axis=1, batch_dims=1)
    return [b.convert(x, logits.dtype) for x in (loss, probabilities - b.convert(is_label, probabilities.dtype))]


def _softmax(b: Builder, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Minus the logarithms of the probabilities, and the probabilities."""
    shifted = below_maximum(b, logits)
    weights = b.exp(shifted)
    totals = row_sums(b, weights)
    return b.log(totals) - shifted, weights / totals
