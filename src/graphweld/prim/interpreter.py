"""Runs a program with NumPy. It is the meaning that every back end must match."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphweld.core.dim import Symbol, evaluate
from graphweld.prim import primitives as p
from graphweld.prim.emitter import evaluate_node
from graphweld.prim.ir import Program, Tensor


def interpret(
    program: Program, arguments: Sequence[np.ndarray], sizes: Mapping[Symbol, int] | None = None
) -> list[np.ndarray]:
    return _run(program, arguments, {}, sizes or {})


def _run(
    program: Program, arguments: Sequence[np.ndarray], outer: Mapping[Tensor, Any], sizes: Mapping[Symbol, int]
) -> list[np.ndarray]:
    values: dict[Tensor, Any] = {x: outer[x] for x in program.captures} | dict(
        zip(program.params, arguments, strict=True)
    )
    for node in program.nodes()[len(program.params) :]:
        operands = [values[operand] for operand in node.inputs]
        if node.op is p.while_:
            condition, body = node.programs
            values[node] = operands[: len(body.params)]
            while _run(condition, values[node], values, sizes)[0]:
                values[node] = _run(body, values[node], values, sizes)
        elif node.op is p.if_:
            values[node] = _run(node.params["then" if operands[0] else "otherwise"], (), values, sizes)
        elif node.op is p.result:
            values[node] = operands[0][node.params["index"]]
        else:
            values[node] = evaluate_node(node, operands, lambda dim: evaluate(dim, sizes))
    return [values[result] for result in program.results]
