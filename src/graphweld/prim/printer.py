"""Writes a program as text that `parser` reads back exactly.

    func[n, k>=0](%x: f32[n,4], %w: weight f32[4,k]):
      %0 = dot %x, %w from "dense/MatMul"
      %1 = reduce %0 axes=[1] combine=add
      %2 = const f32[2] [1.5,nan]
      return %1, %2

The brackets after `func` declare the symbols; each is at least one unless it says otherwise. A constant lists its
elements in row-major order, a complex one as two floats. `from` names the graph node that a value was built for.

A loop names the values that it carries after `as`. Two blocks follow it, and `then` and `otherwise` follow an `if`.
A block reads outer values by their names.

      %3 = while %x as %4
        condition:
          %5 = lt %4, %limit
          return %5
        body:
          %6 = add %4, %4
          return %6
      %7 = result %3 index=0
"""

import itertools
import json
from collections import ChainMap
from collections.abc import Iterator, Sequence

import numpy as np

from graphweld.core.dim import Symbol
from graphweld.core.dtypes import DType
from graphweld.core.shapes import format_shape
from graphweld.prim import primitives as p
from graphweld.prim.ir import Program, Tensor
from graphweld.prim.verifier import symbols_of

BLOCKS = {p.while_: ("condition", "body"), p.if_: ("then", "otherwise")}
_PREFIXES = {"float": "f", "int": "i", "uint": "u", "complex": "c"}


def format_program(program: Program, param_names: Sequence[str] | None = None) -> str:
    """`param_names` are identifiers, and default to p0, p1, ..."""
    given = [f"p{place}" for place in range(len(program.params))] if param_names is None else param_names
    names = {param: f"%{name}" for param, name in zip(program.params, given, strict=True)}
    declared = ", ".join(map(_declaration, symbols_of(program)))
    params = ", ".join(f"{names[x]}: {'weight ' if x.params['weight'] else ''}{_type(x)}" for x in program.params)
    header = f"func{f'[{declared}]' if declared else ''}({params}):"
    fresh = (f"%{number}" for number in itertools.count())
    return "\n".join([header, *_block(program, ChainMap(names), fresh, "  ")]) + "\n"


def short_name(dtype: DType) -> str:
    if dtype.name == "bfloat16":
        return "bf16"
    return f"{_PREFIXES[dtype.kind]}{8 * dtype.itemsize}" if dtype.kind in _PREFIXES else dtype.name


def _block(program: Program, names: ChainMap[Tensor, str], fresh: Iterator[str], indent: str) -> Iterator[str]:
    def listed(values: Sequence[Tensor]) -> str:
        return ", ".join(names[x] for x in values)

    for node in program.nodes():
        if node in names:
            continue
        if node.op is not p.check:
            names[node] = next(fresh)
        words = [f"{names[node]} =" if node in names else "", node.op.name]
        if node.op is p.while_:
            carried = node.params["body"].params
            names.update(zip(carried, fresh))
            words += [listed(node.inputs[: len(carried)]), "as", listed(carried)]
        elif node.op is p.if_:
            words.append(names[node.inputs[0]])
        elif node.value is not None:
            words += [_type(node), f"[{','.join(_elements(node.value, node.dtype))}]"]
        else:
            words += [listed(node.inputs), *(f"{key}={_param(value)}" for key, value in sorted(node.params.items()))]
        if node.origin:
            words += ["from", json.dumps(node.origin)]
        yield indent + " ".join(filter(None, words))
        for label in BLOCKS.get(node.op, ()):
            yield f"{indent}  {label}:"
            yield from _block(node.params[label], names.new_child(), fresh, indent + "    ")
    yield f"{indent}return {listed(program.results)}".rstrip()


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
