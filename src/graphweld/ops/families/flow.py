"""TensorFlow 1's control flow. These kernels say what a node makes; `runtime.dataflow` decides where it goes.

A dead tensor is None.
"""

from collections.abc import Sequence

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import format_shape
from graphweld.graph import Node
from graphweld.ops.context import HostContext
from graphweld.ops.registry import host_op
from graphweld.ops.tracing import traced
from graphweld.prim import Builder, Tensor

Token = np.ndarray | None


@host_op("Switch", "RefSwitch")
def switch(context: HostContext, node: Node, data: np.ndarray, predicate: np.ndarray) -> list[Token]:
    return [None, data] if _scalar(predicate, "predicate") else [data, None]


@host_op("_SwitchN")
def switch_n(context: HostContext, node: Node, data: np.ndarray, index: np.ndarray, *, num_outs: int) -> list[Token]:
    taken = side_taken(_scalar(index, "output index"), num_outs)
    return [data if side == taken else None for side in range(num_outs)]


@host_op("Merge", "RefMerge")
def merge(context: HostContext, node: Node, inputs: Sequence[Token]) -> list[Token]:
    index = next(index for index, token in enumerate(inputs) if token is not None)
    return [inputs[index], np.array(index, np.int32)]


@host_op("Enter", "RefEnter", "Exit", "RefExit", "NextIteration", "RefNextIteration", "LoopCond", "RefIdentity")
def forward(context: HostContext, node: Node, data: np.ndarray) -> list[Token]:
    return [data]


@host_op("ControlTrigger")
def control_trigger(context: HostContext, node: Node) -> list[Token]:
    return []


@host_op("FakeParam")
def fake_param(context: HostContext, node: Node, *, dtype: DType) -> np.ndarray:
    """What one branch returns in the place of a value that only the other has. Nothing reads it."""
    return np.empty(0, dtype.numpy)


@traced("FakeParam")
def traced_fake_param(b: Builder, *, dtype: DType) -> Tensor:
    return b.const(np.empty(0, dtype.numpy), dtype)


def side_taken(selector: int, sides: int) -> int:
    """The last side is also the default."""
    return selector if 0 <= selector < sides else sides - 1


def _scalar(selector: np.ndarray, role: str) -> int:
    if selector.ndim:
        raise InvalidArgumentError(f"the {role} must be a scalar, and has the shape {format_shape(selector.shape)}")
    return int(selector)
