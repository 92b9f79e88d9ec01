"""How MLIR spells element types, shapes, strings and constants."""

import math

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import TensorAttr

BUILTIN_TYPES = {
    dtypes.bool_: "i1",
    dtypes.bfloat16: "bf16",
    dtypes.complex64: "complex<f32>",
    dtypes.complex128: "complex<f64>",
    **{dtypes.from_name(f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    **{dtypes.from_name(f"{sign}int{bits}"): f"{sign}i{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
_REFERENCE_STEMS = {dtypes.float16: "half", dtypes.float32: "f32", dtypes.float64: "f64"}
REFERENCE_TYPES = {dtype: f"{_REFERENCE_STEMS.get(dtype, dtype.name)}ref" for dtype in dtypes.ALL}
MANGLED_TENSOR = "tftensor$"  # what the text of a TensorProto starts with inside MLIR
_MOST_SPELLED_ELEMENTS = 100  # as in MLIR, a larger constant is one hexadecimal string


class Verbatim(str):
    """The text of an attribute that no TensorFlow attribute can hold. It is only ever written back."""


def spell_dtype(dtype: DType) -> str:
    if dtype.kind == "other":
        raise InvalidArgumentError(f"the type {dtype} cannot be written as MLIR")
    return BUILTIN_TYPES.get(dtype) or f"!tf_type.{dtype.name}"


def spell_dims(shape: PartialShape) -> list[str]:
    return ["*"] if shape.dims is None else ["?" if dim is None else str(dim) for dim in shape.dims]


def spell_bytes(data: bytes) -> str:
    plain = (chr(byte) if 32 <= byte < 127 and byte not in b'"\\' else f"\\{byte:02X}" for byte in data)
    return f'"{"".join(plain)}"'


def spell_float(value: np.generic) -> str:
    """The fewest of 7, 10 and 18 digits that give the value back. Only its bits can spell one that is not finite."""
    number = float(value.item())
    if not math.isfinite(number):
        return f"0x{value.tobytes()[::-1].hex().upper()}"
    return next(text for digits in (6, 9, 17) if type(value)(float(text := f"{number:.{digits}e}")) == value)


def spell_constant(constant: TensorAttr) -> str:
    dtype, array = constant.dtype, constant.array()
    tensor_type = f"tensor<{'x'.join([*spell_dims(PartialShape(constant.shape)), spell_dtype(dtype)])}>"
    if dtype.kind == "quantised":
        return f'#tf_type<tensor_proto : "0x{_mangled(constant).encode().hex().upper()}"> : {tensor_type}'
    if array.size == 0:
        elements = ""
    elif _is_splat(array):
        elements = _element(array.flat[0], dtype)
    elif array.size > _MOST_SPELLED_ELEMENTS and dtype.kind not in ("string", "bool"):
        elements = f'"0x{array.tobytes().hex().upper()}"'
    else:
        rows = [_element(item, dtype) for item in array.flat]
        for size in reversed(array.shape):
            rows = [f"[{', '.join(rows[start : start + size])}]" for start in range(0, len(rows), size)]
        (elements,) = rows
    return f"dense<{elements}> : {tensor_type}"


def _is_splat(array: np.ndarray) -> bool:
    if array.dtype.hasobject:
        return len(set(array.flat)) == 1
    bits = array.reshape(-1).view(np.uint8).reshape(array.size, -1)  # since 0.0 equals -0.0
    return bool((bits == bits[0]).all())


def _element(item: np.generic | bytes, dtype: DType) -> str:
    if not isinstance(item, np.generic):
        return spell_bytes(item)
    if isinstance(item, np.complexfloating):
        return f"({spell_float(item.real)},{spell_float(item.imag)})"
    return spell_float(item) if dtype.is_float else str(item).lower()


def _mangled(constant: TensorAttr) -> str:
    dims = " ".join(f"dim {{ size: {size} }}" for size in constant.shape)
    content = "".join(f"\\{byte:03o}" for byte in constant.array().tobytes())
    return (
        f'{MANGLED_TENSOR}dtype: DT_{constant.dtype.name.upper()} tensor_shape {{ {dims} }} tensor_content: "{content}"'
    )
