"""Runs a program with NumPy. It is the meaning that every back end must match."""

from collections.abc import Mapping, Sequence

import numpy as np

from graphweld.core.dim import Symbol, evaluate
from graphweld.prim.emitter import evaluate_node
from graphweld.prim.ir import Program, Tensor


def interpret(
    program: Program, arguments: Sequence[np.ndarray], sizes: Mapping[Symbol, int] | None = None
) -> list[np.ndarray]:
    values: dict[Tensor, np.ndarray] = dict(zip(program.params, arguments, strict=True))
    for node in program.nodes():
        if node not in values:
            operands = [values[operand] for operand in node.inputs]
            values[node] = evaluate_node(node, operands, lambda dim: evaluate(dim, sizes or {}))
    return [values[result] for result in program.results]
