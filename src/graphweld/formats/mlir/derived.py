"""The attributes that MLIR leaves out because an op's types imply them."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.formats.mlir.spelling import Verbatim
from graphweld.graph import AttrValue, Node, OpSchema
from graphweld.graph.schema import Argument

# How an op with several lists says which operands or results belong to which.
OPERAND_SEGMENTS, RESULT_SEGMENTS = "operandSegmentSizes", "resultSegmentSizes"
# Each of these has the attribute `is_stateless` in MLIR, and a stateless twin in a graph.
FUNCTIONAL_OPS = ("If", "While", "Case")
_LIST_MAKERS = frozenset({"TensorListReserve", "EmptyTensorList"})


def derive(
    op: str, schema: OpSchema, attrs: dict[str, AttrValue], operands: Sequence[Any], results: Sequence[Any]
) -> None:
    """Complete `attrs` from the `TensorType`s of the operands and results."""
    for arguments, types, segments, noun in (
        (schema.inputs, operands, OPERAND_SEGMENTS, "operands"),
        (schema.outputs, results, RESULT_SEGMENTS, "results"),
    ):
        lengths = (
            _lengths(arguments, len(types), attrs) if segments not in attrs else _parse_segments(attrs.pop(segments))
        )
        if len(lengths) != len(arguments) or sum(lengths) != len(types) or min(lengths, default=0) < 0:
            raise InvalidArgumentError(f"tf.{op} cannot have {len(types)} {noun}")
        start = 0
        for argument, length in zip(arguments, lengths):
            _bind(argument, [kind.dtype for kind in types[start : start + length]], attrs)
            start += length
    held = results[0].subtypes if results else ()
    if op == "VarHandleOp" and held:
        attrs["dtype"], attrs["shape"] = held[0]
    elif op == "VarHandleOp" and not attrs.keys() >= {"dtype", "shape"}:
        raise InvalidArgumentError("the result of tf.VarHandleOp needs a subtype")
    elif op == "Placeholder":
        attrs.setdefault("shape", results[0].shape)
    elif held and schema.attr_kinds.get("element_dtype") == "type":
        attrs.setdefault("element_dtype", held[0].dtype)
    if "output_shapes" in schema.attr_kinds and _returns_typed_list(schema):
        attrs["output_shapes"] = tuple(kind.shape for kind in results)
    if "strtemplate" in attrs:
        attrs.setdefault("template", attrs["strtemplate"])


def implied_attrs(node: Node) -> set[str]:
    """The attributes that `derive` would restore."""
    if (schema := node.schema) is None:
        return set()
    names: set[str] = set()
    for argument in (*schema.inputs, *schema.outputs):
        names |= {argument.number_attr, argument.type_list_attr}
        if node.argument_length(argument):
            names.add(argument.type_attr)
    if segment_attrs(node):  # such an op's counts can be real attributes of the dialect
        names -= {argument.number_attr for argument in (*schema.inputs, *schema.outputs)}
    if node.op == "VarHandleOp":
        names |= {"dtype", "shape"}
    if node.op in _LIST_MAKERS:
        names.add("element_dtype")
    return names | ({"output_shapes"} if _returns_typed_list(schema) else set())


def segment_attrs(node: Node) -> dict[str, AttrValue]:
    """The lengths of the node's arguments, where the number of its operands or results does not tell them."""
    found: dict[str, AttrValue] = {}
    if schema := node.schema:
        for name, arguments in ((OPERAND_SEGMENTS, schema.inputs), (RESULT_SEGMENTS, schema.outputs)):
            if len({_length_attr(argument) for argument in arguments if argument.is_list}) > 1:
                found[name] = Verbatim(f"array<i32: {', '.join(str(node.argument_length(x)) for x in arguments)}>")
    return found


def _returns_typed_list(schema: OpSchema) -> bool:
    return len(schema.outputs) == 1 and bool(schema.outputs[0].type_list_attr)


def _length_attr(argument: Argument) -> str:
    return argument.number_attr or argument.type_list_attr


def _parse_segments(value: AttrValue) -> list[int]:
    return [int(size) for size in re.findall(r"-?\d+", str(value).partition(":")[2])]


def _lengths(arguments: Sequence[Argument], total: int, attrs: Mapping[str, AttrValue]) -> list[int]:
    """The lists whose lengths no attribute gives share what is left equally."""

    def length(argument: Argument) -> int | None:
        value = attrs.get(_length_attr(argument)) if argument.is_list else 1
        return len(value) if isinstance(value, tuple) else value if isinstance(value, int) else None

    known = [length(argument) for argument in arguments]
    share = (total - sum(filter(None, known))) // max(known.count(None), 1)
    return [share if found is None else found for found in known]


def _bind(argument: Argument, found: list[DType], attrs: dict[str, AttrValue]) -> None:
    if argument.number_attr:
        attrs.setdefault(argument.number_attr, len(found))
    if argument.type_list_attr:
        attrs.setdefault(argument.type_list_attr, tuple(found))
    elif argument.type_attr and found:
        attrs.setdefault(argument.type_attr, found[0])
