"""Rewriting a `Slice` so that its code depends on the size of the result, and not on where it begins."""

from collections.abc import Sequence

import numpy as np

from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla.constants import CONSTANT_INPUTS
from graphweld.cluster.xla.devices import Device, parse_device
from graphweld.core.dtypes import DType, int32, int64
from graphweld.graph import AttrValue, Graph, Node, Output, TensorAttr, check_node


def make_slices_static(graph: Graph) -> dict[Node, Node]:
    """Returns the replacement of each `Slice` that is rewritten."""
    slices = [node for node in graph if node.op == "Slice" and CLUSTER_ATTR in node.attrs]
    return {node: _Rewrite(node).replace(sizes) for node in slices if (sizes := _sizes(node)) is not None}


def _sizes(node: Node) -> list[int] | None:
    check_node(node)
    _, begin, size = node.inputs
    if begin.node.op == "Const" or size.node.op != "Const":
        return None
    value = size.node.typed_attr("value", "tensor")
    return value.array().tolist() if len(value.shape) == 1 and np.all(value.array() >= -1) else None


class _Rewrite:
    def __init__(self, node: Node) -> None:
        self._node = node
        self._host = str((parse_device(node.device) or Device()).host)
        self._vectors: dict[int, Output] = {}

    def replace(self, sizes: list[int]) -> Node:
        old, graph = self._node, self._node.graph
        tensor, begin, size = old.inputs
        begin, size = self._widen("begin", begin), self._widen("size", size)
        if -1 in sizes:
            size = self._size(tensor, begin, sizes)
        attrs: dict[str, AttrValue] = {"T": old.attr("T"), "Index": int64, CONSTANT_INPUTS: ("size",)}
        new = self._add("Slice", "static_shaped_slice", [tensor, begin, size], attrs).node
        new.device = old.device
        for before in old.control_inputs:
            graph.add_control_edge(before, new)
        graph.replace_all_uses(old.output(), new.output())
        graph.replace_control_uses(old, new)
        graph.remove(old)
        return new

    def _size(self, tensor: Output, begin: Output, sizes: list[int]) -> Output:
        shape = self._add("Shape", "input_shape", [tensor], {"T": self._node.attr("T"), "out_type": int64})
        pieces = []
        for axis, size in enumerate(sizes):
            if size >= 0:
                pieces.append(self._vector(size))
                continue
            start, end = self._item("begin", begin, axis), self._item("input_shape", shape, axis)
            pieces.append(self._add("Sub", f"slice_size_{axis}", [end, start], {"T": int64}))
        if len(pieces) == 1:
            return pieces[0]
        inputs = [*pieces, self._constant("concat_axis", 0, int32)]
        return self._add("ConcatV2", "slice_size", inputs, {"N": len(pieces), "T": int64, "Tidx": int32})

    def _item(self, name: str, vector: Output, index: int) -> Output:
        inputs = [vector, self._vector(index), self._vector(1)]
        return self._add("Slice", f"{name}_{index}", inputs, {"T": int64, "Index": int64})

    def _widen(self, name: str, tensor: Output) -> Output:
        dtype = self._node.attr("Index")
        return tensor if dtype is int64 else self._add("Cast", f"{name}_s64", [tensor], {"SrcT": dtype, "DstT": int64})

    def _vector(self, value: int) -> Output:
        if value not in self._vectors:
            self._vectors[value] = self._constant(f"const_{value}", [value], int64)
        return self._vectors[value]

    def _constant(self, name: str, value: int | list[int], dtype: DType) -> Output:
        constant = self._add("Const", name, (), {"dtype": dtype, "value": TensorAttr.of(np.array(value), dtype)})
        # These keep the constant in the loop or the branch that the old size was in.
        for before in self._node.inputs[2].node.control_inputs:
            self._node.graph.add_control_edge(before, constant.node)
        return constant

    def _add(self, op: str, name: str, inputs: Sequence[Output], attrs: dict[str, AttrValue]) -> Output:
        old = self._node
        attrs[CLUSTER_ATTR] = old.attrs[CLUSTER_ATTR]
        return old.graph.add(op, f"{old.name}/static_shaped_slice/{name}", inputs, attrs, device=self._host).output()
