"""LLVM types and SSA values."""

from __future__ import annotations

import struct
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from graphweld.core.dtypes import DType, float32, float64

if TYPE_CHECKING:
    from graphweld.backends.llvm.function import Function

Operand: TypeAlias = "Value | int | float"


class Type(NamedTuple):
    """A scalar, which has one lane, or a vector."""

    element: str
    lanes: int = 1

    def __str__(self) -> str:
        return self.element if self.lanes == 1 else f"<{self.lanes} x {self.element}>"

    @property
    def is_float(self) -> bool:
        return self.element in ("float", "double")

    @property
    def bits(self) -> int:
        return {"float": 32, "double": 64, "ptr": 64}.get(self.element) or int(self.element[1:])

    @property
    def suffix(self) -> str:
        """As the name of an overloaded intrinsic spells it."""
        element = f"f{self.bits}" if self.is_float else self.element
        return element if self.lanes == 1 else f"v{self.lanes}{element}"

    def times(self, lanes: int) -> Type:
        return Type(self.element, lanes)

    def literal(self, number: int | float) -> str:
        if self.is_float:
            if self.bits == 32:
                (number,) = struct.unpack("f", struct.pack("f", number))
            scalar = "0x" + struct.pack(">d", number).hex()
        else:
            half = 1 << (self.bits - 1)
            scalar = str((int(number) + half) % (2 * half) - half)
        return scalar if self.lanes == 1 else f"splat ({self.element} {scalar})"


VOID, PTR = Type("void"), Type("ptr")
I1, I8, I16, I32, I64 = (Type(f"i{bits}") for bits in (1, 8, 16, 32, 64))
F32, F64 = Type("float"), Type("double")


def memory_type(dtype: DType) -> Type:
    """A 16-bit float is held as its bits."""
    return F32 if dtype is float32 else F64 if dtype is float64 else Type(f"i{8 * dtype.itemsize}")


def register_type(dtype: DType) -> Type:
    return I1 if dtype.kind == "bool" else memory_type(dtype)


@dataclass(frozen=True, eq=False, slots=True)
class Value:
    """Operators build instructions: integers are signed, float comparisons are false for NaN, scalars are splat."""

    function: Function
    type: Type
    ref: str
    depth: int = 0  # of the scope that defines it
    constant: int | float | None = None

    def __str__(self) -> str:
        return f"{self.type} {self.ref}"

    def _arithmetic(self, opcode: str, x: Operand, y: Operand) -> Value:
        return self.function.binary("f" + opcode if self.type.is_float else opcode, x, y)

    def __add__(self, other: Operand) -> Value:
        return self._arithmetic("add", self, other)

    def __radd__(self, other: Operand) -> Value:
        return self._arithmetic("add", other, self)

    def __sub__(self, other: Operand) -> Value:
        return self._arithmetic("sub", self, other)

    def __rsub__(self, other: Operand) -> Value:
        return self._arithmetic("sub", other, self)

    def __mul__(self, other: Operand) -> Value:
        return self._arithmetic("mul", self, other)

    def __truediv__(self, other: Operand) -> Value:
        return self._arithmetic("div", self, other)

    def __rtruediv__(self, other: Operand) -> Value:
        return self._arithmetic("div", other, self)

    def __neg__(self) -> Value:
        return self.function.pure(self.type, f"fneg {self}", self) if self.type.is_float else 0 - self

    def __and__(self, other: Operand) -> Value:
        return self.function.binary("and", self, other)

    def __or__(self, other: Operand) -> Value:
        return self.function.binary("or", self, other)

    def __xor__(self, other: Operand) -> Value:
        return self.function.binary("xor", self, other)

    def __invert__(self) -> Value:
        return self ^ -1

    def __lshift__(self, other: Operand) -> Value:
        return self.function.binary("shl", self, other)

    def __rshift__(self, other: Operand) -> Value:
        return self.function.binary("ashr", self, other)

    def __lt__(self, other: Operand) -> Value:
        return self.function.compare("olt" if self.type.is_float else "slt", self, other)

    def __le__(self, other: Operand) -> Value:
        return self.function.compare("ole" if self.type.is_float else "sle", self, other)

    def __gt__(self, other: Operand) -> Value:
        return self.function.compare("ogt" if self.type.is_float else "sgt", self, other)

    def __ge__(self, other: Operand) -> Value:
        return self.function.compare("oge" if self.type.is_float else "sge", self, other)

    def equals(self, other: Operand) -> Value:
        return self.function.compare("oeq" if self.type.is_float else "eq", self, other)

    def is_nan(self) -> Value:
        return self.function.compare("uno", self, self)

    def storable(self) -> Value:
        """As memory holds it: a boolean is a byte."""
        return self.cast("zext", I8) if self.type.element == "i1" else self

    def select(self, if_true: Operand, if_false: Operand) -> Value:
        return self.function.select(self, if_true, if_false)

    def cast(self, opcode: str, element: Type) -> Value:
        """Convert each lane to `element` with an instruction such as `sext` or `bitcast`."""
        result = element.times(self.type.lanes)
        return self if result == self.type else self.function.pure(result, f"{opcode} {self} to {result}", self)
