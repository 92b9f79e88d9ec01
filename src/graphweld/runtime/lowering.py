"""A cluster's nodes as one program of primitives."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dim import Dim
from graphweld.core.guards import Assumptions
from graphweld.graph import Function, Node, Output
from graphweld.ops import find_op, lower
from graphweld.prim import Builder, Program, Tensor

Bound = Sequence[tuple[Node, np.ndarray]]


@dataclass(frozen=True)
class Arguments:
    """The `_Arg` nodes of a cluster with one call's values, by the way in which each enters the program."""

    data: Bound  # parameters
    weights: Bound  # parameters that the prepare program may work on
    sizes: Bound  # constants, whose elements may be symbols
    static: Bound  # constants

    def flat_sizes(self) -> list[int]:
        """Everything that could become a symbol."""
        found = [size for _, array in self.data for size in array.shape]
        return found + [size for _, array in self.sizes for size in array.reshape(-1).tolist()]

    def layout(self) -> tuple[object, ...]:
        """Calls with equal layouts have flat sizes whose positions mean the same."""
        return tuple(array.ndim for _, array in self.data), tuple(array.shape for _, array in self.sizes)

    def form(self) -> tuple[object, ...]:
        """All that the program depends on, apart from the flat sizes."""
        return (
            self.layout(),
            tuple(array.dtype for _, array in self.data),
            tuple((array.dtype, array.shape) for _, array in self.weights),
            tuple((array.shape, array.tobytes()) for _, array in self.static),
        )


def lower_cluster(function: Function, arguments: Arguments, dims: Sequence[Dim], assumptions: Assumptions) -> Program:
    """`dims` stands in for the arguments' flat sizes. Decisions about symbols are added to `assumptions`."""
    b = Builder(assumptions)
    remaining = iter(dims)
    values: dict[Output, Tensor] = {}
    for node, array in arguments.data:
        values[node.output()] = b.param(dtypes.from_numpy(array.dtype), list(islice(remaining, array.ndim)))
    for node, array in arguments.weights:
        values[node.output()] = b.param(dtypes.from_numpy(array.dtype), array.shape, weight=True)
    for node, array in arguments.sizes:
        elements = np.array(list(islice(remaining, array.size)), object).reshape(array.shape)
        values[node.output()] = b.const(elements, dtypes.from_numpy(array.dtype))
    for node, array in arguments.static:
        values[node.output()] = b.const(array.copy())  # the caller may change its own array later

    for node in function.body.topological_order():
        if node.op == "Const":
            b.origin = repr(node)
            constant = node.attr("value")
            values[node.output()] = b.const(constant.array(), constant.dtype)
        elif node.op not in ("_Arg", "_Retval", "NoOp"):
            definition = find_op(node.op)
            assert definition is not None and not definition.is_host, f"{node!r} cannot be in a cluster"
            results = lower(b, definition, node, [values[source] for source in node.inputs])
            values.update((node.output(index), result) for index, result in enumerate(results))
    return b.program([values[node.inputs[0]] for node in function.results])
