"""What a node records of its outputs beyond its schema: what a handle holds, and the types of a custom op."""

from collections.abc import Sequence
from typing import NamedTuple

from graphweld.core.dtypes import DType
from graphweld.core.shapes import PartialShape
from graphweld.graph.attrs import has_kind
from graphweld.graph.node import Node, Output

# The first two are TensorFlow's. The third says which output each entry belongs to, unless all belong to the first.
_DTYPES, _SHAPES, _OWNERS = "_handle_dtypes", "_handle_shapes", "_handle_outputs"
OUTPUT_DTYPES = "_output_dtypes"
ANNOTATIONS = frozenset({_DTYPES, _SHAPES, _OWNERS, OUTPUT_DTYPES})


class Subtype(NamedTuple):
    """A tensor that a resource or variant holds."""

    dtype: DType
    shape: PartialShape


def dtypes_of(node: Node) -> tuple[DType, ...]:
    """`output_dtypes`, which also works for a custom op that came with its types."""
    if not node.is_known and OUTPUT_DTYPES in node.attrs:
        return node.typed_attr(OUTPUT_DTYPES, "list(type)")
    return node.output_dtypes()


def dtype_of(tensor: Output) -> DType:
    recorded = () if tensor.node.is_known else dtypes_of(tensor.node)
    return recorded[tensor.index] if tensor.index < len(recorded) else tensor.dtype


def record_subtypes(node: Node, by_output: Sequence[Sequence[Subtype]]) -> None:
    entries = [(index, subtype) for index, subtypes in enumerate(by_output) for subtype in subtypes]
    if entries:
        node.attrs[_DTYPES] = tuple(subtype.dtype for _, subtype in entries)
        node.attrs[_SHAPES] = tuple(subtype.shape for _, subtype in entries)
        if entries[-1][0]:
            node.attrs[_OWNERS] = tuple(index for index, _ in entries)


def subtypes_of(tensor: Output) -> list[Subtype]:
    """What the handle holds, as the node that makes it records or declares. Empty if unknown."""
    node = tensor.node
    if node.op == "VarHandleOp":
        return [Subtype(node.typed_attr("dtype", "type"), node.typed_attr("shape", "shape"))]
    dtypes, shapes = node.attr(_DTYPES, None), node.attr(_SHAPES, None)
    if not has_kind(dtypes, "list(type)") or not has_kind(shapes, "list(shape)"):
        return []
    owners = node.typed_attr(_OWNERS, "list(int)") if _OWNERS in node.attrs else (0,) * len(dtypes)
    return [Subtype(dtype, shape) for dtype, shape, owner in zip(dtypes, shapes, owners) if owner == tensor.index]


def describe_arg(arg: Node, source: Output) -> None:
    """Give an `_Arg` what is known of the only tensor that is passed to it."""
    arg.attrs["shape"], arg.shapes = source.shape, (source.shape,)
    record_subtypes(arg, [subtypes_of(source)])
