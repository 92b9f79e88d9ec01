"""The stacks that carry a loop's values to its gradient. Only its handle keeps one alive, so it ends with the call."""

from dataclasses import dataclass, field

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.ops import elements
from graphweld.ops.context import HostContext
from graphweld.ops.registry import host_op
from graphweld.ops.resources import handle_of


@dataclass(eq=False)
class Stack:
    name: str
    dtype: DType
    capacity: int  # no limit if negative
    items: list[np.ndarray] = field(default_factory=list)
    is_closed: bool = False


def _open(handle: np.ndarray, dtype: DType) -> Stack:
    stack = elements.held(handle, Stack, "stack")
    if stack.is_closed:
        raise InvalidArgumentError(f"the stack {quoted(stack.name)} has been closed")
    elements.require_dtype("the stack", stack.dtype, dtype)
    return stack


@host_op("StackV2")
def create(context: HostContext, node: Node, capacity: np.ndarray, *, elem_type: DType, stack_name: str) -> np.ndarray:
    return handle_of(Stack(stack_name or node.name, elem_type, elements.integer(capacity, "the greatest size")))


@host_op("StackPushV2")
def push(context: HostContext, node: Node, handle: np.ndarray, item: np.ndarray) -> np.ndarray:
    stack = _open(handle, node.attr("T"))
    if len(stack.items) == stack.capacity:
        raise InvalidArgumentError(f"the stack {quoted(stack.name)} is full: it may hold {stack.capacity} elements")
    stack.items.append(item)
    return item


@host_op("StackPopV2")
def pop(context: HostContext, node: Node, handle: np.ndarray, *, elem_type: DType) -> np.ndarray:
    stack = _open(handle, elem_type)
    if not stack.items:
        raise InvalidArgumentError(f"the stack {quoted(stack.name)} is empty")
    return stack.items.pop()


@host_op("StackCloseV2")
def close(context: HostContext, node: Node, handle: np.ndarray) -> None:
    stack = elements.held(handle, Stack, "stack")
    stack.is_closed = True
    stack.items.clear()
