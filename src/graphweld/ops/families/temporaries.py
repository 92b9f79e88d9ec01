"""Variables that end: those that last for one call, and those that a graph destroys."""

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import FailedPreconditionError
from graphweld.core.shapes import PartialShape
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.ops.context import HostContext
from graphweld.ops.families.state import variable_of
from graphweld.ops.registry import host_op
from graphweld.ops.resources import Variable, handle_of


class _Temporary(Variable):
    """No part of the model's state: only its handle keeps it alive."""

    is_destroyed = False


@host_op("TemporaryVariable")
def temporary(context: HostContext, node: Node, *, dtype: DType, shape: PartialShape, var_name: str) -> np.ndarray:
    return handle_of(_Temporary(var_name or node.name, dtype, shape, on_write=lambda: None))


@host_op("DestroyTemporaryVariable")
def destroy_temporary(context: HostContext, node: Node, handle: np.ndarray, *, var_name: str) -> np.ndarray:
    variable = variable_of(handle)
    if not isinstance(variable, _Temporary) or variable.name != var_name or variable.is_destroyed:
        raise FailedPreconditionError(f"there is no temporary variable {quoted(var_name)} to destroy")
    variable.is_destroyed = True
    return variable.read()


@host_op("DestroyResourceOp")
def destroy_resource(context: HostContext, node: Node, handle: np.ndarray, *, ignore_lookup_error: bool) -> None:
    variable = variable_of(handle)
    if not ignore_lookup_error:
        variable.borrow()
    variable.clear("has been destroyed")
