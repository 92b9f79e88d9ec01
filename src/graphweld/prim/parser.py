"""Reads the text that `printer` writes. A `#` starts a comment."""

import json
import re
from collections import ChainMap
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dim import FUNCTIONS, Binary, Dim, Symbol, SymDim
from graphweld.core.dtypes import DType
from graphweld.core.errors import ModelFormatError
from graphweld.core.text import printable, quoted
from graphweld.prim import primitives as p
from graphweld.prim.builder import Builder
from graphweld.prim.ir import Primitive, Program, Tensor
from graphweld.prim.printer import BLOCKS, short_name
from graphweld.prim.verifier import TYPE_RULE_FAILURES, MalformedProgramError, verify

T = TypeVar("T")

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*"|#.*|%\w+|0x\w+|\d[\d.]*(?:e[+-]?\d+)?|\w+|>=|\S')
_DTYPES = {short_name(dtype): dtype for dtype in dtypes.ALL}


def parse_program(text: str) -> Program:
    """Raises `ModelFormatError`, naming the line, unless the text is a valid program."""
    parser = _Parser(text)
    try:
        program = parser.program()
        verify(program)
    except (*TYPE_RULE_FAILURES, OverflowError, RecursionError) as error:
        raise ModelFormatError(f"line {parser.line}: {printable(str(error))}") from None
    except MalformedProgramError as error:
        raise ModelFormatError(str(error)) from None
    return program


class _Verbatim(Builder):
    """Keeps work on constants as it is written."""

    def _fold(self, *_: Any, **__: Any) -> None:
        return None


class _Parser:
    """Its methods take tokens from the current line, and raise ValueError at one that does not fit."""

    def __init__(self, text: str) -> None:
        self.line = 0
        self._lines = enumerate(text.split("\n"), 1)
        self._unread: list[str] = []  # reversed
        self._builder = _Verbatim()
        self._values: ChainMap[str, Tensor] = ChainMap()
        self._symbols: dict[str, Symbol] = {}

    def program(self) -> Program:
        self._next_line()
        self._expect("func")
        if self._peek() == "[":
            self._list(self._symbol)
        self._list(self._param, "(", ")")
        results = self._block()
        if self._next_line():
            raise ValueError("nothing may follow the last 'return'")
        return self._builder.program(results)

    # Lines

    def _next_line(self) -> bool:
        """Move to the next line that is not blank, if there is one."""
        if self._unread:
            raise self._expected("the end of the line")
        for number, line in self._lines:
            self.line = number
            self._unread = [token for token in _TOKEN.findall(line)[::-1] if not token.startswith("#")]
            if self._unread:
                return True
        return False

    def _block(self) -> list[Tensor]:
        self._expect(":")
        while self._next_line():
            if self._accept("return"):
                return self._operands()
            self._statement()
        raise ValueError("the text ends with no 'return'")

    def _symbol(self) -> None:
        name = self._take("a new symbol", lambda token: token.isidentifier() and token not in self._symbols)
        self._symbols[name] = Symbol(name, self._integer() if self._accept(">=") else 1)

    def _param(self) -> None:
        name = self._new_name()
        self._expect(":")
        weight = self._accept("weight")
        self._values[name] = self._builder.param(self._dtype(), self._list(self._dim), weight=weight)

    def _statement(self) -> None:
        self._builder.origin = ""
        if self._unread[1:2] == ["from"] and self._unread[0].startswith('"'):
            self._builder.origin = json.loads(self._unread[0])
            del self._unread[:2]
        if self._peek() == "check":
            self._operation()
        else:
            name = self._new_name()
            self._expect("=")
            self._values[name] = self._constant() if self._accept("const") else self._operation()

    def _operation(self) -> Tensor:
        op = self._primitive()
        operands = self._operands()
        if op in BLOCKS:
            return self._control(op, operands)
        params: dict[str, Any] = {}
        readers = {"dtype": self._dtype, "combine": self._primitive, "message": self._string}
        while self._unread:
            key = self._take("a new parameter", lambda token: token.isidentifier() and token not in params)
            self._expect("=")
            params[key] = readers.get(key, self._sizes)()
        return self._builder.emit(op, *operands, **params)

    def _control(self, op: Primitive, operands: Sequence[Tensor]) -> Tensor:
        outer, carried = self._values, None
        names: dict[str, Tensor] = {}
        if op is p.while_:
            self._expect("as")
            carried = self._builder.loop_params([x.type for x in operands])
            for param in carried:
                if names:
                    self._expect(",")
                names[self._new_name()] = param
        programs = {}
        for label in BLOCKS[op]:
            self._next_line()
            self._expect(label)
            self._values = outer.new_child(dict(names))
            programs[label] = self._builder.nested(self._block, carried)
        self._values = outer
        captures = dict.fromkeys(x for program in programs.values() for x in program.captures)
        return self._builder.emit(op, *operands, *captures, **programs)

    def _constant(self) -> Tensor:
        dtype, shape = self._dtype(), self._list(self._integer)
        if dtype.kind in ("float", "complex"):
            part = dtype.numpy if dtype.is_float else np.dtype(f"f{dtype.itemsize // 2}")
            array = np.array(self._list(lambda: self._float_bits(part)), f"u{part.itemsize}").view(dtype.numpy)
        elif dtype is dtypes.string:
            array = np.array(self._list(lambda: self._string().encode("latin-1")), object)
        elif dtype is dtypes.bool_:
            words = self._list(lambda: self._take("true or false", ("true", "false").__contains__))
            array = np.array([word == "true" for word in words], bool)
        else:
            items = self._list(self._dim)
            array = np.array(items, object if any(isinstance(item, SymDim) for item in items) else dtype.numpy)
        return self._builder.const(array.reshape(shape), dtype)

    # Parts of a line

    def _new_name(self) -> str:
        return self._take("a new name", lambda token: token.startswith("%") and token not in self._values)

    def _operands(self) -> list[Tensor]:
        operands: list[Tensor] = []
        while self._accept(",") if operands else self._peek().startswith("%"):
            operands.append(self._values[self._take("a value defined earlier", self._values.__contains__)])
        return operands

    def _primitive(self) -> Primitive:
        return p.BY_NAME[self._take("a primitive", p.BY_NAME.__contains__)]

    def _dtype(self) -> DType:
        return _DTYPES[self._take("a dtype", _DTYPES.__contains__)]

    def _string(self) -> str:
        return json.loads(self._take("a string", lambda token: token.startswith('"')))

    def _integer(self) -> int:
        return int(self._take("an integer", str.isdecimal))

    def _float_bits(self, dtype: np.dtype) -> int:
        if self._peek().startswith("0x"):
            return int(self._unread.pop(), 16)
        sign = "-" if self._accept("-") else ""
        number = float(sign + self._take("a number", lambda token: token[0].isdecimal() or token in ("inf", "nan")))
        with np.errstate(all="ignore"):
            return np.array(number).astype(dtype).view(f"u{dtype.itemsize}").item()

    def _sizes(self) -> object:
        return tuple(self._list(self._sizes)) if self._peek() == "[" else self._dim()

    def _dim(self) -> Dim:
        total = -self._term() if self._accept("-") else self._term()
        while self._peek() in ("+", "-"):
            total = total + self._term() if self._unread.pop() == "+" else total - self._term()
        return total

    def _term(self) -> Dim:
        term = self._factor()
        while self._accept("*"):
            term = term * self._factor()
        return term

    def _factor(self) -> Dim:
        if self._peek().isdecimal():
            return self._integer()
        if self._peek() not in FUNCTIONS or self._unread[-2:-1] != ["("]:
            return self._symbols[self._take("an integer or a declared symbol", self._symbols.__contains__)].dim
        function = self._unread.pop()
        left, right = self._list(self._dim, "(", ")")
        if isinstance(right, int) and (isinstance(left, int) or (function == "floordiv" and right <= 0)):
            return FUNCTIONS[function](left, right)
        # Not simplified again: type rules compare spellings, so a size must come back as it was printed.
        return Binary(function, left, right).dim

    # Tokens

    def _list(self, item: Callable[[], T], opening: str = "[", closing: str = "]") -> list[T]:
        self._expect(opening)
        items: list[T] = []
        while not self._accept(closing):
            if items and not self._accept(","):
                raise self._expected(f"',' or '{closing}'")
            items.append(item())
        return items

    def _peek(self) -> str:
        return self._unread[-1] if self._unread else ""

    def _accept(self, token: str) -> bool:
        return self._peek() == token and bool(self._unread.pop())

    def _expect(self, token: str) -> None:
        self._take(quoted(token), token.__eq__)

    def _take(self, description: str, fits: Callable[[str], bool]) -> str:
        if not self._unread or not fits(self._peek()):
            raise self._expected(description)
        return self._unread.pop()

    def _expected(self, description: str) -> ValueError:
        found = quoted(self._peek()) if self._unread else "the end of the line"
        return ValueError(f"expected {description}, and found {found}")
