"""What convolutions, pools and resizes share: data formats, and the padding of sliding windows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeVar

from graphweld.core.dim import Dim, ceildiv, maximum, minimum
from graphweld.core.guards import UndecidableError
from graphweld.core.text import quoted
from graphweld.ops.operands import require, require_rank
from graphweld.prim import Builder, Tensor

T = TypeVar("T")
Padding = list[tuple[Dim, Dim]]

_FORMATS = {4: ("NHWC", "NCHW"), 5: ("NDHWC", "NCDHW")}


def known_equal(b: Builder, size: Dim, other: Dim) -> bool:
    """`b.is_equal` for a special case that leaves shapes as they are, so that shape inference can pass it by."""
    with suppress(UndecidableError):
        return b.is_equal(size, other)
    return False


@dataclass(frozen=True)
class Layout:
    """An op's data format. Primitives take channels last."""

    rank: int
    channels_first: bool = False

    @classmethod
    def of(cls, data_format: str, rank: int) -> "Layout":
        last, first = _FORMATS[rank]
        require(data_format in (last, first), f"the data format must be {last} or {first}, not {quoted(data_format)}")
        return cls(rank, data_format == first)

    def enter(self, b: Builder, x: Tensor, name: str = "the input") -> Tensor:
        require_rank(x, name, self.rank)
        return b.transpose(x, self.ordered(range(self.rank), name))

    def leave(self, b: Builder, y: Tensor) -> Tensor:
        return b.transpose(y, (0, self.rank - 1, *range(1, self.rank - 1))) if self.channels_first else y

    def ordered(self, values: Sequence[T], name: str) -> list[T]:
        """One value for each axis, with that of the channels last."""
        require(len(values) == self.rank, f"{name} must have {self.rank} entries, and has {len(values)}")
        return [values[0], *values[2:], values[1]] if self.channels_first else list(values)

    def spatial(self, values: Sequence[int], name: str) -> list[int]:
        """The spatial entries of an attribute such as `strides`."""
        batch, *inner, channels = self.ordered(values, name)
        require(batch == channels == 1, f"{name} must be 1 for the batch and the channels, and is {list(values)}")
        require(min(inner) > 0, f"{name} must be positive, and is {list(values)}")
        return inner

    def explicit_padding(self, amounts: Sequence[int]) -> Padding:
        count = 2 * self.rank
        require(len(amounts) == count, f"explicit_paddings must have {count} entries, and has {len(amounts)}")
        require(min(amounts) >= 0, f"explicit_paddings must not be negative, and is {list(amounts)}")
        batch, *inner, channels = self.ordered(list(zip(amounts[::2], amounts[1::2])), "explicit_paddings")
        require(batch == channels == (0, 0), "explicit_paddings must be 0 for the batch and the channels")
        return list(inner)

    def padding(
        self,
        b: Builder,
        kind: str,
        sizes: Sequence[Dim],
        spans: Sequence[int],
        strides: Sequence[int],
        explicit: Sequence[int] = (),
    ) -> Padding:
        """The amounts before and after each spatial axis, for windows that reach over `spans` elements."""
        require(kind in ("SAME", "VALID", "EXPLICIT"), f"the padding {quoted(kind)} is not SAME, VALID or EXPLICIT")
        require(kind == "EXPLICIT" or not explicit, f"explicit_paddings must be empty when the padding is {kind}")
        if kind == "SAME":
            return list(map(_same_padding, sizes, spans, strides))
        amounts = self.explicit_padding(explicit) if kind == "EXPLICIT" else [(0, 0)] * len(sizes)
        return [
            (low, high + _shortfall(b, low + size + high, span, stride))
            for (low, high), size, span, stride in zip(amounts, sizes, spans, strides)
        ]


def window_spans(sizes: Sequence[int], dilations: Sequence[int]) -> list[int]:
    return [(size - 1) * dilation + 1 for size, dilation in zip(sizes, dilations)]


def _same_padding(size: Dim, span: int, stride: int) -> tuple[Dim, Dim]:
    total = (ceildiv(size, stride) - 1) * stride + span - size
    if isinstance(total, int):
        total = max(total, 0)
        return total // 2, total - total // 2
    # The most that any size needs. It gives the same windows, and spares small ones a symbolic amount.
    most = span - 1
    low = 0 if most < 2 else (total if span >= stride else maximum(total, 0)) // 2
    return low, most - low


def _shortfall(b: Builder, size: Dim, span: int, stride: int) -> Dim:
    """TensorFlow rounds the number of windows towards zero, so an input that is a little too short gives none."""
    missing = span - stride - size
    try:
        return stride - 1 if stride > 1 and b.is_less(0, missing) else 0
    except UndecidableError:
        return minimum(maximum(missing, 0), stride - 1)
