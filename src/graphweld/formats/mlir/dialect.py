"""The types, attributes and custom ops of TensorFlow's dialects, as xDSL classes, and their meaning for a graph."""

import io
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from xdsl.dialects import builtin
from xdsl.ir import Attribute, Block, BuiltinAttribute, Data, Operation, Region, TypeAttribute
from xdsl.irdl import (
    IRDLOperation,
    irdl_attr_definition,
    irdl_op_definition,
    opt_region_def,
    var_operand_def,
    var_result_def,
)
from xdsl.parser import AttrParser, Parser
from xdsl.printer import Printer

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.formats.mlir import spelling
from graphweld.formats.mlir.spelling import Verbatim
from graphweld.graph import AttrValue, FunctionRef, TensorAttr
from graphweld.graph.annotations import Subtype

_ELEMENT_TYPES = {
    **{spelling.spell_dtype(dtype): dtype for dtype in dtypes.ALL},
    **{f"!tf_type.{name}": dtype for dtype, name in spelling.REFERENCE_TYPES.items()},
}


class TensorType(NamedTuple):
    dtype: DType
    shape: PartialShape
    subtypes: Sequence[Subtype] = ()
    is_ref: bool = False


@irdl_attr_definition
class ElementType(Data[tuple[str, tuple[Attribute, ...]]], TypeAttribute, BuiltinAttribute):
    """A name such as `!tf_type.resource`, with the types that it holds."""

    name = "graphweld.element"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        parser.raise_error("this type has no name of its own")

    def print_parameter(self, printer: Printer) -> None:
        if self.data[1]:
            with printer.in_angle_brackets():
                printer.print_list(self.data[1], printer.print_attribute)

    def print_builtin(self, printer: Printer) -> None:
        printer.print_string(self.data[0])
        self.print_parameter(printer)


@irdl_attr_definition
class Value(Data[Any], BuiltinAttribute):
    """An attribute that is held as a graph holds it."""

    name = "graphweld.value"

    @classmethod
    def parse_parameter(cls, parser: AttrParser) -> Any:
        parser.raise_error("this attribute has no name of its own")

    def print_parameter(self, printer: Printer) -> None:
        match self.data:
            case Verbatim() as text:
                printer.print_string(text)
            case TensorAttr() as constant:
                printer.print_string(spelling.spell_constant(constant))
            case PartialShape() as shape:
                printer.print_string(f"#tf_type.shape<{'x'.join(spelling.spell_dims(shape))}>")
            case FunctionRef(name, attrs):
                printer.print_string("#tf_type.func<")
                printer.print_symbol_name(name)
                printer.print_string(", ")
                printer.print_attr_dict({key: to_attribute(attrs[key]) for key in sorted(attrs)})
                printer.print_string(">")

    def print_builtin(self, printer: Printer) -> None:
        self.print_parameter(printer)


class _Terminator(IRDLOperation):
    values = var_operand_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        start = parser.pos
        operands = parser.parse_optional_undelimited_comma_separated_list(
            parser.parse_optional_unresolved_operand, parser.parse_unresolved_operand
        )
        if not operands:
            return cls.create()
        parser.parse_punctuation(":")
        types = parser.parse_comma_separated_list(parser.Delimiter.NONE, parser.parse_type)
        return cls.create(operands=parser.resolve_operands(operands, types, start))

    def print(self, printer: Printer) -> None:
        if self.operands:
            printer.print_string(" ")
            printer.print_list(self.operands, printer.print_ssa_value)
            printer.print_string(" : ")
            printer.print_list(self.operand_types, printer.print_attribute)


@irdl_op_definition
class DeviceReturn(_Terminator):
    name = "tf_device.return"


@irdl_op_definition
class Fetch(_Terminator):
    name = "tf_executor.fetch"


@irdl_op_definition
class Yield(_Terminator):
    name = "tf_executor.yield"


CONTROL = ElementType(("!tf_executor.control", ()))


class Wrapper(IRDLOperation):
    """An op of the executor dialect, whose results are what its region ends with."""

    controls = var_operand_def()
    outputs = var_result_def()
    body = opt_region_def()

    @classmethod
    def around(cls, parser: Parser, region: Region, extra: Sequence[Attribute]) -> Self:
        if len(region.blocks) != 1 or not isinstance(last := region.block.last_op, Fetch | Yield):
            parser.raise_error(f"{cls.name} needs one block, which ends with a fetch or a yield")
        types = [kind for kind in last.operand_types if kind != CONTROL]
        return cls.create(result_types=[*types, *extra], regions=[region], attributes=parser.parse_optional_attr_dict())


@irdl_op_definition
class ExecutorGraph(Wrapper):
    name = "tf_executor.graph"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        return cls.around(parser, parser.parse_region(), ())


@irdl_op_definition
class Island(Wrapper):
    name = "tf_executor.island"

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        # The order of the block already honours the control operands.
        parser.parse_optional_comma_separated_list(parser.Delimiter.PAREN, lambda: parser.parse_operand(CONTROL))
        if parser.parse_optional_keyword("wraps") is None:
            return cls.around(parser, parser.parse_region(), [CONTROL])
        wrapped = parser.parse_operation()
        return cls.around(parser, Region(Block([wrapped, Yield.create(operands=wrapped.results)])), [CONTROL])


@irdl_op_definition
class ArithConstant(IRDLOperation):
    name = "arith.constant"
    output = var_result_def()

    @classmethod
    def parse(cls, parser: Parser) -> Self:
        attributes, value = parser.parse_optional_attr_dict(), parser.parse_attribute()
        if not isinstance(value, Value) or not isinstance(value.data, TensorAttr):
            parser.raise_error("a constant must be a dense tensor")
        result = to_type(TensorType(value.data.dtype, PartialShape(value.data.shape)))
        return cls.create(result_types=[result], attributes={**attributes, "value": value})


CUSTOM_OPS = (DeviceReturn, Fetch, Yield, ExecutorGraph, Island, ArithConstant)


def op_name(op: Operation) -> str:
    return op.op_name.data if isinstance(op, builtin.UnregisteredOp) else op.name


def from_type(kind: Attribute) -> TensorType:
    if isinstance(kind, builtin.UnrankedTensorType):
        shape = PartialShape()
    elif isinstance(kind, builtin.TensorType):
        shape = PartialShape(tuple(None if dim < 0 else dim for dim in kind.get_shape()))
    else:
        raise InvalidArgumentError(f"expected a tensor type, found {kind}")
    if (dtype := _dtype(kind.element_type)) is None:
        raise InvalidArgumentError(f"the element type {kind.element_type} is not supported")
    held = kind.element_type.data[1] if isinstance(kind.element_type, ElementType) else ()
    return TensorType(dtype, shape, [Subtype(*from_type(inner)[:2]) for inner in held])


def to_type(kind: TensorType) -> Attribute:
    name = f"!tf_type.{spelling.REFERENCE_TYPES[kind.dtype]}" if kind.is_ref else spelling.spell_dtype(kind.dtype)
    held = tuple(to_type(TensorType(*subtype)) for subtype in kind.subtypes)
    element = _BUILTIN_ELEMENTS.get(name) or ElementType((name, held))
    if kind.shape.dims is None:
        return builtin.UnrankedTensorType(element)
    return builtin.TensorType(element, [builtin.DYNAMIC_INDEX if dim is None else dim for dim in kind.shape.dims])


_BUILTIN_ELEMENTS: dict[str, Attribute] = {
    str(element): element
    for element in (
        *(builtin.i1, builtin.bf16, builtin.f16, builtin.f32, builtin.f64),
        *(builtin.ComplexType(builtin.f32), builtin.ComplexType(builtin.f64)),
        *(builtin.IntegerType(bits) for bits in (8, 16, 32, 64)),
        *(builtin.IntegerType(bits, builtin.Signedness.UNSIGNED) for bits in (8, 16, 32, 64)),
    )
}
_BUILTIN_DTYPES = {element: _ELEMENT_TYPES[name] for name, element in _BUILTIN_ELEMENTS.items()}


def _dtype(element: Attribute) -> DType | None:
    return _ELEMENT_TYPES.get(element.data[0]) if isinstance(element, ElementType) else _BUILTIN_DTYPES.get(element)


def from_attribute(attribute: Attribute, *, is_declared: bool = False) -> AttrValue:
    """A number of an unusual width stays text, unless the op's schema declares the attribute."""
    match attribute:
        case Value():
            return attribute.data
        case builtin.StringAttr():
            return attribute.data
        case builtin.BytesAttr():
            return attribute.data.decode("utf-8", "surrogateescape")
        case builtin.IntegerAttr() if attribute.type == builtin.i1:
            return bool(attribute.value.data)
        case builtin.IntegerAttr() if is_declared or attribute.type == builtin.i64:
            return attribute.value.data
        case builtin.FloatAttr() if is_declared or attribute.type == builtin.f32:
            return attribute.value.data
        case builtin.SymbolRefAttr() if not attribute.nested_references.data:
            return FunctionRef(attribute.root_reference.data)
        case builtin.ArrayAttr():
            items = tuple(from_attribute(item, is_declared=is_declared) for item in attribute.data)
            if len({type(item) for item in items}) <= 1 and not any(isinstance(x, Verbatim | tuple) for x in items):
                return items
        case TypeAttribute() if dtype := _dtype(attribute):
            return dtype
    stream = io.StringIO()
    Printer(stream).print_attribute(attribute)
    # The body of an unknown attribute is raw text from the file.
    return Verbatim("".join(c if c.isprintable() else _escaped(c) for c in stream.getvalue()))


def _escaped(character: str) -> str:
    return " " if character.isspace() else spelling.spell_bytes(character.encode("utf-8", "replace"))[1:-1]


def to_attribute(value: AttrValue) -> Attribute:
    match value:
        case Verbatim():
            return builtin.UnitAttr() if value == "unit" else Value(value)
        case str():
            return Value(Verbatim(spelling.spell_bytes(value.encode("utf-8", "surrogateescape"))))
        case bool():
            return builtin.IntegerAttr(int(value), builtin.i1)
        case int():
            return builtin.IntegerAttr(value, builtin.i64)
        case float():
            return Value(Verbatim(f"{spelling.spell_float(np.float32(value))} : f32"))
        case DType():
            return Value(Verbatim(spelling.spell_dtype(value)))
        case FunctionRef(name, attrs) if not attrs:
            return builtin.SymbolRefAttr(name)
        case tuple():
            return builtin.ArrayAttr(map(to_attribute, value))
    return Value(value)
