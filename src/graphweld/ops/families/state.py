"""Variables, of both kinds. A legacy reference is a handle too, so the two share their kernels."""

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape, format_shape
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.graph.attrs import ALIGNMENT, aligned_empty
from graphweld.ops.context import HostContext
from graphweld.ops.families.gathering import checked_gather
from graphweld.ops.operands import normal_axis
from graphweld.ops.registry import host_op, op
from graphweld.ops.resources import Variable, handle_of
from graphweld.prim import Builder, Tensor

VARIABLE_OPS = frozenset({"VarHandleOp", "VariableV2", "Variable"})
# Defined on the variable's value, which whoever applies them passes in place of the handle.
VARIABLE_READERS = frozenset({"ReadVariableOp", "ResourceGather"})

# The shared name by which TensorFlow marks a resource that is shared with nothing.
_ANONYMOUS = "cd2c89b7-88b7-44c8-ad83-06c2a9158347"


def declaration(node: Node) -> tuple[str, DType, PartialShape]:
    """The name, dtype and shape of the variable that one of `VARIABLE_OPS` stands for."""
    shared_name, shape = node.typed_attr("shared_name", "string"), node.typed_attr("shape", "shape")
    if node.op == "Variable" and shape.dims == ():
        shape = PartialShape()  # this op is older than the difference between a scalar and an unknown shape
    name = node.name if shared_name in ("", _ANONYMOUS) else shared_name
    return name, node.typed_attr("dtype", "type"), shape


def variable_of(handle: np.ndarray) -> Variable:
    resource = handle.item() if handle.size == 1 else None
    if not isinstance(resource, Variable):
        raise InvalidArgumentError("needs a variable, and was given another tensor")
    return resource


def freeze(array: np.ndarray) -> np.ndarray:
    """Make an array that nobody else can write to read-only, together with the arrays that it is a view of."""
    view: object = array
    while isinstance(view, np.ndarray):
        view.flags.writeable = False
        view = view.base
    return array


def frozen(array: np.ndarray, dtype: DType) -> np.ndarray:
    """The value of `array` in aligned memory that never changes: the array itself if it is such, else a copy."""
    owner: object = array
    while isinstance(owner, np.ndarray) and not owner.flags.writeable:
        owner = owner.base
    if (owner is None or isinstance(owner, bytes)) and array.flags.c_contiguous and not array.ctypes.data % ALIGNMENT:
        return array
    copy = aligned_empty(dtype, array.shape)
    copy[...] = array
    return freeze(copy)


@host_op(*VARIABLE_OPS)
def variable_handle(context: HostContext, node: Node) -> np.ndarray:
    return handle_of(context.variable(*declaration(node)))


@host_op("VarIsInitializedOp", "IsVariableInitialized")
def is_initialised(context: HostContext, node: Node, handle: np.ndarray) -> bool:
    return variable_of(handle).is_initialised


@host_op("VariableShape")
def variable_shape(context: HostContext, node: Node, handle: np.ndarray) -> np.ndarray:
    return np.array(variable_of(handle).read().shape, np.int64)


@host_op("DisableCopyOnRead")
def disable_copy_on_read(context: HostContext, node: Node, handle: np.ndarray) -> None:
    # Reads never copy, since a write replaces the array.
    variable_of(handle)


@op("ReadVariableOp")
def read_variable(b: Builder, value: Tensor, *, dtype: DType) -> Tensor:
    if value.dtype.numpy != dtype.numpy:
        raise InvalidArgumentError(f"reads {dtype} from a variable of {value.dtype}")
    return value


@op("ResourceGather")
def gather_from_variable(b: Builder, value: Tensor, indices: Tensor, *, dtype: DType, batch_dims: int) -> Tensor:
    axis = normal_axis(batch_dims, indices.rank) if batch_dims < 0 else batch_dims
    return checked_gather(b, read_variable(b, value, dtype=dtype), indices, axis, axis)


@host_op("AssignVariableOp")
def assign_variable(
    context: HostContext, node: Node, handle: np.ndarray, value: np.ndarray, *, validate_shape: bool
) -> None:
    variable = _target(node, handle)
    # Shape inference relies on the declaration, so it holds even where the node does not ask for validation.
    _require_shape(variable, variable.shape, value)
    with variable.lock:
        if validate_shape and variable.is_initialised:
            _require_shape(variable, PartialShape(variable.read().shape), value)
        variable.write(frozen(value, variable.dtype))


@host_op("Assign")
def assign(
    context: HostContext, node: Node, handle: np.ndarray, value: np.ndarray, *, validate_shape: bool
) -> np.ndarray:
    variable = _target(node, handle)
    with variable.lock:
        if validate_shape:
            expected = PartialShape(variable.read().shape) if variable.is_initialised else variable.shape
            _require_shape(variable, expected, value)
        variable.write(frozen(value, variable.dtype))
    return handle


@host_op("AssignAddVariableOp", "AssignAdd")
def assign_add(context: HostContext, node: Node, handle: np.ndarray, value: np.ndarray) -> list[np.ndarray]:
    return _update(node, handle, np.add, value)


@host_op("AssignSubVariableOp", "AssignSub")
def assign_sub(context: HostContext, node: Node, handle: np.ndarray, value: np.ndarray) -> list[np.ndarray]:
    return _update(node, handle, np.subtract, value)


def _update(node: Node, handle: np.ndarray, combine: np.ufunc, value: np.ndarray) -> list[np.ndarray]:
    variable = _target(node, handle)
    if variable.dtype.kind not in ("int", "uint", "float", "complex"):
        raise InvalidArgumentError(f"cannot do arithmetic on the {variable.dtype} variable {quoted(variable.name)}")
    with variable.lock, np.errstate(all="ignore"):
        current = variable.read()
        _require_shape(variable, PartialShape(current.shape), value)
        updated = aligned_empty(variable.dtype, current.shape)
        combine(current, value, out=updated)
        variable.write(freeze(updated))
    return [handle for _ in node.output_dtypes()]


def _target(node: Node, handle: np.ndarray) -> Variable:
    variable, dtype = variable_of(handle), node.input_dtypes()[1]
    if dtype is not variable.dtype:
        raise InvalidArgumentError(
            f"the variable {quoted(variable.name)} is {variable.dtype}, but the value is {dtype}"
        )
    return variable


def _require_shape(variable: Variable, expected: PartialShape, value: np.ndarray) -> None:
    if not expected.admits(value.shape):
        raise InvalidArgumentError(
            f"the variable {quoted(variable.name)} has the shape {expected}, "
            f"but the value has the shape {format_shape(value.shape)}"
        )
