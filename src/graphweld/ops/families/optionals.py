"""Optionals, in which a branch hands its intermediate values to its gradient."""

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import Node
from graphweld.ops import elements
from graphweld.ops.context import HostContext
from graphweld.ops.registry import host_op
from graphweld.ops.resources import handle_of
from graphweld.ops.variants import OptionalValue, Typed


@host_op("OptionalNone")
def none(context: HostContext, node: Node) -> np.ndarray:
    return handle_of(OptionalValue(None))


@host_op("OptionalFromValue")
def from_value(context: HostContext, node: Node, components: list[np.ndarray]) -> np.ndarray:
    return handle_of(OptionalValue(tuple(map(Typed, node.input_dtypes(), components))))


@host_op("OptionalHasValue")
def has_value(context: HostContext, node: Node, optional: np.ndarray) -> bool:
    return elements.held(optional, OptionalValue, "optional").components is not None


@host_op("OptionalGetValue")
def get_value(
    context: HostContext,
    node: Node,
    optional: np.ndarray,
    *,
    output_types: tuple[DType, ...],
    output_shapes: tuple[PartialShape, ...],
) -> list[np.ndarray]:
    components = elements.held(optional, OptionalValue, "optional").components
    if components is None:
        raise InvalidArgumentError("the optional has no value")
    if not len(components) == len(output_types) == len(output_shapes):
        raise InvalidArgumentError(
            f"the optional holds {len(components)} tensors, "
            f"but the node lists {len(output_types)} types and {len(output_shapes)} shapes"
        )
    for component, dtype, shape in zip(components, output_types, output_shapes):
        elements.require_dtype("the optional", component.dtype, dtype)
        elements.require_element_shape(shape, component.array.shape)
    return [component.array for component in components]
