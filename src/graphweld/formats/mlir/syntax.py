"""xDSL's parser, taught TensorFlow's types and constants, and made to say where every fault is."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from xdsl.context import Context
from xdsl.dialects import builtin, func
from xdsl.ir import Attribute, Operation, TypeAttribute
from xdsl.parser import Parser, UnresolvedOperand
from xdsl.utils.exceptions import ParseError
from xdsl.utils.mlir_lexer import MLIRTokenKind as Kind
from xdsl.utils.mlir_lexer import StringLiteral

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import Error, ModelFormatError
from graphweld.core.shapes import PartialShape, format_shape
from graphweld.core.text import printable
from graphweld.formats.mlir.dialect import CUSTOM_OPS, ElementType, Value, from_attribute, from_type
from graphweld.formats.mlir.spelling import MANGLED_TENSOR
from graphweld.formats.reader import parse_graph
from graphweld.graph import FunctionRef, TensorAttr
from graphweld.graph.attrs import aligned_empty


class Source:
    """A text, and where each of its ops starts."""

    def __init__(self, text: str, name: str) -> None:
        self.text = text
        self.name = name
        self.starts: dict[Operation, int] = {}

    def error(self, place: Operation | int, problem: str) -> ModelFormatError:
        offset = place if isinstance(place, int) else self.starts.get(place, 0)
        line, column = self.text.count("\n", 0, offset) + 1, offset - self.text.rfind("\n", 0, offset)
        return ModelFormatError(f"{self.name}, line {line}, column {column}: {printable(problem)}")

    def parse(self) -> builtin.ModuleOp:
        context = Context(allow_unregistered=True)
        context.load_dialect(builtin.Builtin)
        context.load_dialect(func.Func)
        for op in CUSTOM_OPS:
            context.load_op(op)
        parser = None
        try:
            parser = _Parser(context, self)
            return parser.parse_module()
        except ParseError as error:
            raise self.error(error.span.start, error.msg) from None
        except RecursionError:
            raise self.error(parser.pos if parser else 0, "the text is nested too deeply") from None
        except MemoryError:
            raise
        except Exception as error:  # xDSL rejects some texts by assertions and by Python's own errors
            raise self.error(parser.pos if parser else 0, str(error) or "this is malformed") from None


class _Parser(Parser):
    def __init__(self, context: Context, source: Source) -> None:
        super().__init__(context, source.text)
        self._source = source

    def parse_operation(self) -> Operation:
        start = self.pos
        op = super().parse_operation()
        self._source.starts[op] = start
        return op

    def resolve_operand(self, operand: UnresolvedOperand, type: Any) -> Any:
        if operand.operand_name not in self.ssa_values:
            self.raise_error(f"the value %{operand.operand_name} is not defined before this use", operand.span)
        return super().resolve_operand(operand, type)

    def parse_optional_location(self) -> Any:
        """Locations are skipped: they name aliases that are defined only at the end of the text."""
        if self.parse_optional_keyword("loc") is None:
            return None
        self.parse_punctuation("(")
        depth = 1
        while depth:
            if self._current_token.kind is Kind.EOF:
                self.raise_error("the text ends inside a location")
            depth += {Kind.L_PAREN: 1, Kind.R_PAREN: -1}.get(self._consume_token().kind, 0)
        return builtin.UnknownLoc()

    def parse_optional_type(self) -> TypeAttribute | None:
        if not self._current_token.text.startswith(("!tf_type.", "!tf_executor.")):
            return super().parse_optional_type()
        name = self._consume_token().text
        held = self.parse_optional_comma_separated_list(self.Delimiter.ANGLE, self.parse_type)
        return ElementType((name, tuple(held or ())))

    def parse_optional_attribute(self) -> Attribute | None:
        parsers: dict[str, Callable[[], object]] = {
            "dense": self._dense,
            "#tf_type": self._tensor_proto,
            "#tf_type.shape": self._shape,
            "#tf_type.func": self._function,
        }
        start, word = self.pos, self._current_token.text
        if word not in parsers or (word == "#tf_type" and "tensor_proto" not in self._source.text[start : start + 32]):
            return super().parse_optional_attribute()
        self._consume_token()
        self.parse_punctuation("<")
        try:
            return Value(parsers[word]())
        except (Error, ValueError, OverflowError) as error:
            self.raise_error(str(error), start)

    def _shape(self) -> PartialShape:
        dims = None if self.parse_optional_punctuation("*") else self.parse_dimension_list()
        self.parse_punctuation(">")
        return PartialShape(None if dims is None else tuple(None if dim < 0 else dim for dim in dims))

    def _function(self) -> FunctionRef:
        name = self.parse_symbol_name().data
        self.parse_punctuation(",")
        attrs = self.parse_optional_dictionary_attr_dict()
        self.parse_punctuation(">")
        return FunctionRef(name, {key: from_attribute(value, is_declared=True) for key, value in attrs.items()})

    def _tensor_proto(self) -> TensorAttr:
        self.parse_keyword("tensor_proto")
        self.parse_punctuation(":")
        proto = bytes.fromhex(self.parse_str_literal()[2:]).removeprefix(MANGLED_TENSOR.encode())
        declared = self._constant_type()
        graph = parse_graph(b'node { name: "c" op: "Const" attr { key: "value" value { tensor { %s } } } }' % proto)
        constant: TensorAttr = graph["c"].typed_attr("value", "tensor")
        if (constant.dtype, constant.shape) != declared:
            raise ValueError("the constant does not have the type that follows it")
        return constant

    def _constant_type(self) -> tuple[DType, tuple[int, ...]]:
        self.parse_punctuation(">")
        self.parse_punctuation(":")
        kind = from_type(self.parse_type())
        if kind.shape.dims is None or not kind.shape.is_static:
            raise ValueError("a constant needs a static shape")
        return kind.dtype, tuple(dim or 0 for dim in kind.shape.dims)

    def _dense(self) -> TensorAttr:
        items: list[Any] = []
        nesting = None if self._current_token.kind is Kind.GREATER else self._elements(items)
        dtype, shape = self._constant_type()
        count = math.prod(shape)
        if nesting == () and isinstance(items[0], bytes) and dtype is not dtypes.string:
            flat = _from_hexadecimal(items[0], dtype, count)
        elif nesting in ((), shape) or not (items or count):
            flat = _from_items(items, dtype)
        else:
            raise ValueError(f"the elements have the shape {format_shape(nesting or (0,))}, not {format_shape(shape)}")

        def decode() -> np.ndarray:  # not before it is needed: one element can stand for very many
            array = aligned_empty(dtype, shape)
            array.reshape(-1)[:] = flat
            return array

        return TensorAttr(dtype, shape, decode)

    def _elements(self, items: list[Any]) -> tuple[int, ...]:
        """Append the elements of a literal, and give its shape."""
        start = self.pos
        rows = self.parse_optional_comma_separated_list(self.Delimiter.SQUARE, lambda: self._elements(items))
        if rows is not None:
            if len(set(rows)) > 1:
                self.raise_error("the rows of this constant have different shapes", start)
            return (len(rows), *(rows[0] if rows else ()))
        if self._current_token.kind in (Kind.STRING_LIT, Kind.BYTES_LIT):
            items.append(StringLiteral.from_span(self._consume_token().span).bytes_contents)
        else:
            pair = self.parse_optional_comma_separated_list(self.Delimiter.PAREN, self._number)
            items.append(self._number() if pair is None else tuple(pair))
        return ()

    def _number(self) -> str:
        """Its text, since what that means depends on the type, which comes later."""
        sign, token = self.parse_optional_punctuation("-") or "", self._current_token
        if token.kind not in (Kind.INTEGER_LIT, Kind.FLOAT_LIT) and token.text not in ("true", "false"):
            self.raise_error("expected a number, a boolean or a string")
        self._consume_token()
        return sign + {"true": "1", "false": "0"}.get(token.text, token.text)


def _from_items(items: list[Any], dtype: DType) -> np.ndarray:
    spelled_as = {"string": bytes, "complex": tuple}.get(dtype.kind, str)
    if dtype.kind in ("resource", "variant") or not all(isinstance(item, spelled_as) for item in items):
        raise ValueError(f"these are not elements of {dtype}")
    if dtype is dtypes.string:
        return np.array(items, object)
    if dtype.kind == "complex":
        if any(len(pair) != 2 for pair in items):
            raise ValueError("a complex number is a pair")
        half = dtypes.float32 if dtype is dtypes.complex64 else dtypes.float64
        return _from_items([part for pair in items for part in pair], half).view(dtype.numpy)
    if dtype.is_float:
        with np.errstate(over="ignore"):
            array = np.array([0.0 if "x" in item else float(item) for item in items], dtype.numpy)
        for position, item in enumerate(items):
            if "x" in item:
                array.view(f"u{dtype.itemsize}")[position] = int(item, 16)
        return array
    if any("." in item for item in items):
        raise ValueError(f"these are not elements of {dtype}")
    return np.array([int(item, 16 if "x" in item else 10) for item in items], dtype.numpy)


def _from_hexadecimal(text: bytes, dtype: DType, count: int) -> np.ndarray:
    if not text.startswith(b"0x") or dtype.numpy.hasobject:
        raise ValueError(f"a string cannot stand for elements of {dtype}, unless it is their bytes after 0x")
    data = np.frombuffer(bytes.fromhex(text[2:].decode()), np.uint8)
    if dtype is dtypes.bool_ and len(data) == (count + 7) // 8:
        return np.unpackbits(data, count=count, bitorder="little").astype(bool)
    if len(data) not in (dtype.itemsize, dtype.itemsize * count):
        raise ValueError(f"{count} elements of {dtype} do not take {len(data)} bytes")
    return data != 0 if dtype is dtypes.bool_ else data.view(dtype.numpy)
