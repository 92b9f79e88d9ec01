"""Ops that read files. They reach only the paths that the context allows."""

import os

import numpy as np

from graphweld.core import dtypes as dt
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import check_allocation, format_shape
from graphweld.core.text import quoted
from graphweld.formats import Checkpoint
from graphweld.formats.files import describe, open_file
from graphweld.graph import Node
from graphweld.ops.context import HostContext
from graphweld.ops.families.state import freeze
from graphweld.ops.registry import host_op


@host_op("RestoreV2")
def restore(
    context: HostContext,
    node: Node,
    prefix: np.ndarray,
    tensor_names: np.ndarray,
    shape_and_slices: np.ndarray,
    *,
    dtypes: tuple[DType, ...],
) -> list[np.ndarray]:
    if prefix.size != 1:
        raise InvalidArgumentError(f"needs one checkpoint prefix, and has {prefix.size}")
    if not tensor_names.shape == shape_and_slices.shape == (len(dtypes),):
        raise InvalidArgumentError(
            f"needs {len(dtypes)} names and as many slices, "
            f"and has {format_shape(tensor_names.shape)} and {format_shape(shape_and_slices.shape)}"
        )
    checkpoint = Checkpoint(context.readable_path(prefix.item()))
    for key, dtype in zip(tensor_names, dtypes):
        if (stored := checkpoint.dtype(key)) is not dtype:
            raise InvalidArgumentError(
                f"the tensor {quoted(os.fsdecode(key))} should be {dtype}, "
                f"but is {stored} in the checkpoint {describe(checkpoint.prefix)}"
            )
    # Frozen, so that assigning them to variables copies nothing.
    return [freeze(checkpoint.read(key, spec)) for key, spec in zip(tensor_names, shape_and_slices)]


@host_op("ReadFile")
def read_file(context: HostContext, node: Node, filename: np.ndarray) -> bytes:
    if filename.ndim != 0:
        raise InvalidArgumentError(f"the file name must be a scalar, and has the shape {format_shape(filename.shape)}")
    with open_file(context.readable_path(filename.item())) as file:
        check_allocation(dt.uint8, (os.fstat(file.fileno()).st_size,))
        return file.read()
