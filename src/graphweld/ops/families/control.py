"""Calls, branches and loops over library functions, and the placeholders that nobody fed."""

from collections.abc import Sequence
from typing import NoReturn

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape, format_shape
from graphweld.core.text import quoted
from graphweld.graph import FunctionRef, Node
from graphweld.ops.context import HostContext
from graphweld.ops.registry import host_op

Arrays = list[np.ndarray]


@host_op("Placeholder", "PlaceholderV2")
def placeholder(context: HostContext, node: Node, *, dtype: DType, shape: PartialShape) -> NoReturn:
    raise InvalidArgumentError(f"must be fed a value of type {dtype} and shape {shape}")


@host_op("PartitionedCall", "StatefulPartitionedCall")
def call(context: HostContext, node: Node, arguments: Arrays, *, f: FunctionRef) -> Arrays:
    require_signature(node, f, node.input_dtypes(), node.output_dtypes())
    return context.call(f, arguments)


@host_op("If", "StatelessIf")
def if_(
    context: HostContext,
    node: Node,
    condition: np.ndarray,
    arguments: Arrays,
    *,
    then_branch: FunctionRef,
    else_branch: FunctionRef,
) -> Arrays:
    branch = then_branch if _is_true(condition) else else_branch
    require_signature(node, branch, node.input_dtypes()[1:], node.output_dtypes())
    return context.call(branch, arguments)


@host_op("Case", "StatelessCase")
def case(
    context: HostContext, node: Node, index: np.ndarray, arguments: Arrays, *, branches: tuple[FunctionRef, ...]
) -> Arrays:
    if not branches:
        raise node.error("has no branches")
    if index.ndim != 0:
        raise InvalidArgumentError(f"the branch index must be a scalar, and has the shape {format_shape(index.shape)}")
    # The last branch is also the default.
    branch = branches[int(index) if 0 <= index < len(branches) else -1]
    require_signature(node, branch, node.input_dtypes()[1:], node.output_dtypes())
    return context.call(branch, arguments)


@host_op("While", "StatelessWhile")
def while_(context: HostContext, node: Node, values: Arrays, *, cond: FunctionRef, body: FunctionRef) -> Arrays:
    carried = node.input_dtypes()
    verdict = node.graph.library.instantiate(cond).result_dtypes
    if len(verdict) != 1:
        raise node.error(f"needs its condition {quoted(cond.name)} to return one value, but it returns {len(verdict)}")
    require_signature(node, cond, carried, verdict)
    require_signature(node, body, carried, carried)
    while _is_true(context.call(cond, values)[0]):
        values = context.call(body, values)
    return values


def _is_true(condition: np.ndarray) -> bool:
    """A scalar is true unless it is zero or an empty string; any other tensor, unless it has no elements."""
    return bool(condition.item()) if condition.ndim == 0 else condition.size > 0


def require_signature(node: Node, reference: FunctionRef, takes: Sequence[DType], returns: Sequence[DType]) -> None:
    function = node.graph.library.instantiate(reference)
    expected, found = (list(takes), list(returns)), (list(function.arg_dtypes), list(function.result_dtypes))
    if expected != found:
        raise node.error(
            f"needs the function {quoted(reference.name)} to take {expected[0]} and return {expected[1]}, "
            f"but it takes {found[0]} and returns {found[1]}"
        )
