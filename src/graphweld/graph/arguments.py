"""From what a person writes in a call of `Scope.op` to a node's inputs and attributes."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.core.text import quoted, suggest
from graphweld.graph.attrs import AttrValue, FunctionRef, TensorAttr
from graphweld.graph.function import Function
from graphweld.graph.graph import Graph
from graphweld.graph.node import Node, Output
from graphweld.graph.schema import OpSchema, op_names, op_schema

AddConstant = Callable[[dict[str, AttrValue]], Output]


def as_dtype(value: Any) -> DType:
    """A `DType`, its name, or a NumPy type."""
    if isinstance(value, DType):
        return value
    try:
        return dtypes.from_name(value) if isinstance(value, str) else dtypes.from_numpy(np.dtype(value))
    except (KeyError, TypeError):
        raise InvalidArgumentError(f"{value!r} is not a type of tensor") from None


def constant_of(value: Any, dtype: Any = None) -> TensorAttr:
    """Without `dtype`, an array keeps its type, and Python's numbers get 32 bits unless they need more."""
    if isinstance(value, TensorAttr):
        return value
    try:
        array = np.asarray(value)
    except ValueError as error:
        raise InvalidArgumentError(f"the value is not a tensor: {error}") from None
    found = as_dtype(array.dtype)
    if found is dtypes.string:
        array = np.asarray(value, object)  # NumPy's own strings drop trailing zero bytes
        if not all(isinstance(item, str | bytes) for item in array.flat):
            raise InvalidArgumentError(f"a constant cannot be made of {value!r}")
    if dtype is None and not isinstance(value, np.ndarray | np.generic):
        fits = found is dtypes.int64 and np.array_equal(array, array.astype(np.int32))
        dtype = dtypes.int32 if fits else dtypes.float32 if found is dtypes.float64 else found
    wanted = found if dtype is None else as_dtype(dtype)
    if wanted is not found and array.size and not _converts(array, wanted):
        raise InvalidArgumentError(f"a constant of {wanted} cannot hold {value!r}")
    return TensorAttr.of(array, wanted)


def _converts(array: np.ndarray, dtype: DType) -> bool:
    if array.dtype.hasobject or dtype.numpy.hasobject or array.dtype.kind == "c":
        return array.dtype.kind == "c" and dtype.kind == "complex"
    with np.errstate(invalid="ignore"):
        return dtype.kind in ("float", "complex") or np.array_equal(array, array.astype(dtype.numpy))


def bind_arguments(
    graph: Graph, op: str, inputs: Sequence[Any], attrs: Mapping[str, Any], add_constant: AddConstant
) -> tuple[list[Output], dict[str, AttrValue]]:
    """The inputs and attributes of a node of a built-in op, or of a call of a library function by its name."""
    schema = op_schema(op)
    if schema is None and op not in graph.library:
        raise InvalidArgumentError(f"there is no such op or function.{suggest(op, [*op_names(), *graph.library])}")
    for name in attrs:
        if schema and name not in schema.attr_kinds and not name.startswith("_"):
            raise InvalidArgumentError(f"it has no attribute {quoted(name)}.{suggest(name, schema.attr_kinds)}")
    kinds = schema.attr_kinds if schema else {}
    values = {name: _attr_value(graph, value, kinds.get(name, "")) for name, value in attrs.items()}

    def tensor(item: Any, dtype: Any) -> Output:
        if not isinstance(item, Node | Output):
            value = constant_of(item, dtype)
            return add_constant({"value": value, "dtype": value.dtype})
        source = _output_of(item)
        if source.node not in graph:
            raise InvalidArgumentError(f"its input {quoted(source.name)} is not in this graph")
        return source

    if schema is None:
        return [tensor(item, None) for item in inputs], values
    return _bind_inputs(schema, inputs, values, tensor), values


def _bind_inputs(
    schema: OpSchema, inputs: Sequence[Any], attrs: dict[str, AttrValue], tensor: Callable[[Any, Any], Output]
) -> list[Output]:
    if len(inputs) != len(schema.inputs):
        names = ", ".join(f"[{x.name}]" if x.is_list else x.name for x in schema.inputs)
        raise InvalidArgumentError(f"it takes {len(schema.inputs)} inputs ({names}), but was given {len(inputs)}")
    groups = []
    for argument, given in zip(schema.inputs, inputs):
        if argument.is_list and (isinstance(given, Output) or not isinstance(given, list | tuple)):
            raise InvalidArgumentError(f"its input {quoted(argument.name)} must be a list")
        groups.append(list(given) if argument.is_list else [given])
        # Tensors settle the types first, so that a plain number takes the type of the tensor beside it.
        for item in groups[-1]:
            if argument.type_attr and isinstance(item, Node | Output):
                attrs.setdefault(argument.type_attr, _output_of(item).dtype)
    sources = []
    for argument, group in zip(schema.inputs, groups):
        bound = []
        for item in group:
            bound.append(tensor(item, argument.dtype or attrs.get(argument.type_attr)))
            if argument.type_attr:
                attrs.setdefault(argument.type_attr, bound[-1].dtype)
        if argument.number_attr:
            attrs.setdefault(argument.number_attr, len(bound))
        if argument.type_list_attr:
            attrs.setdefault(argument.type_list_attr, tuple(source.dtype for source in bound))
        sources += bound
    return sources


def _output_of(item: Node | Output) -> Output:
    return item.output() if isinstance(item, Node) else item


def _attr_value(graph: Graph, value: Any, kind: str) -> AttrValue:
    if kind == "shape" and (value is None or isinstance(value, list | tuple)):
        return PartialShape(None if value is None else tuple(None if dim in (None, -1) else int(dim) for dim in value))
    if kind == "tensor":
        return constant_of(value)
    if isinstance(value, list | tuple):
        return tuple(_attr_value(graph, item, kind.removeprefix("list(").removesuffix(")")) for item in value)
    if kind == "type":
        return as_dtype(value)
    if isinstance(value, Function):
        if graph.library.setdefault(value.name, value) is not value:
            raise InvalidArgumentError(f"the library has another function named {quoted(value.name)}")
        return FunctionRef(value.name)
    if kind == "func" and isinstance(value, str):
        return FunctionRef(value)
    if isinstance(value, bytes):
        return value.decode("utf-8", "surrogateescape")
    value = value.item() if isinstance(value, np.generic) else value
    return float(value) if kind == "float" and type(value) is int else value
