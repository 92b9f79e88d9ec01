"""Writes a program as text that `parser` reads back exactly.

    func[n, k>=0](%x: f32[n,4], %w: weight f32[4,k]):
      %0 = dot %x, %w from "dense/MatMul"
      %1 = reduce %0 axes=[1] combine=add
      %2 = const f32[2] [1.5,nan]
      return %1, %2

The brackets after `func` declare the symbols; each is at least one unless it says otherwise. A constant lists its
elements in row-major order, a complex one as two floats. `from` names the graph node that a value was built for.
"""

import json
from collections.abc import Sequence

import numpy as np

from graphweld.core.dim import Symbol
from graphweld.core.dtypes import DType
from graphweld.core.shapes import format_shape
from graphweld.prim import primitives as p
from graphweld.prim.ir import Program, Tensor
from graphweld.prim.verifier import symbols_of

_PREFIXES = {"float": "f", "int": "i", "uint": "u", "complex": "c"}


def format_program(program: Program, param_names: Sequence[str] | None = None) -> str:
    """`param_names` are identifiers, and default to p0, p1, ..."""
    given = [f"p{place}" for place in range(len(program.params))] if param_names is None else param_names
    names = {param: f"%{name}" for param, name in zip(program.params, given, strict=True)}
    declared = ", ".join(map(_declaration, symbols_of(program)))
    params = ", ".join(f"{names[x]}: {'weight ' if x.params['weight'] else ''}{_type(x)}" for x in program.params)
    lines = [f"func{f'[{declared}]' if declared else ''}({params}):"]
    for node in program.nodes()[len(program.params) :]:
        words = [node.op.name, ", ".join(names[x] for x in node.inputs)]
        if node.value is not None:
            words += [_type(node), f"[{','.join(_elements(node.value, node.dtype))}]"]
        words += [f"{key}={_param(value)}" for key, value in sorted(node.params.items())]
        if node.origin:
            words += ["from", json.dumps(node.origin)]
        if node.op is not p.check:
            names[node] = f"%{len(names) - len(program.params)}"
            words = [names[node], "=", *words]
        lines.append("  " + " ".join(filter(None, words)))
    lines.append(f"  return {', '.join(names[x] for x in program.results)}".rstrip())
    return "\n".join(lines) + "\n"


def short_name(dtype: DType) -> str:
    if dtype.name == "bfloat16":
        return "bf16"
    return f"{_PREFIXES[dtype.kind]}{8 * dtype.itemsize}" if dtype.kind in _PREFIXES else dtype.name


def _declaration(symbol: Symbol) -> str:
    return symbol.name if symbol.bounds[0] == 1 else f"{symbol.name}>={symbol.bounds[0]}"


def _type(x: Tensor) -> str:
    return short_name(x.dtype) + format_shape(x.shape)


def _param(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{','.join(map(_param, value))}]"
    if isinstance(value, str):
        return json.dumps(value)
    return short_name(value) if isinstance(value, DType) else str(value)


def _elements(array: np.ndarray, dtype: DType) -> list[str]:
    flat = array.flatten()
    if dtype.kind == "string":
        return [json.dumps(item.decode("latin-1")) for item in flat]
    if dtype.kind == "bool":
        return ["true" if item else "false" for item in flat]
    if dtype.kind in ("float", "complex"):
        return [_float(item) for item in (flat if dtype.is_float else flat.view(flat.real.dtype))]
    return [str(item) for item in flat]


def _float(number: np.generic) -> str:
    """A decimal where that reads back as the same bits, and otherwise, as for a NaN's sign or payload, the bits."""
    with np.errstate(all="ignore"):
        text = str(number)
        if np.array(float(text)).astype(number.dtype).tobytes() == number.tobytes():
            return text
    return hex(np.array(number).view(f"u{number.itemsize}").item())
