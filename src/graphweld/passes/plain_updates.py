"""Decomposing updates into TensorFlow's own ops only, as its pass does.

The runtime's decomposition also checks shapes, with ops of its own. Here those checks go, so an operand of the wrong
shape is broadcast where the update would have failed.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from graphweld.core import dtypes
from graphweld.graph import Function, Node
from graphweld.graph.annotations import subtypes_of
from graphweld.passes.decompose import decompose_updates
from graphweld.passes.formulas import NodeWriter
from graphweld.passes.traits import has_flow

# TensorFlow has no pure op for these.
_KEPT = frozenset({"ResourceScatterMul", "ResourceScatterDiv"})


def decompose_plainly(functions: Sequence[Function]) -> None:
    """`functions` lists each body before the function that runs it. Updates of legacy references stay."""
    with _hidden([node for function in functions for node in function.body if _must_stay(node)]):
        for function in functions:
            decompose_updates(function)
            for node in () if has_flow(function.body) else function.body:
                node.attrs.pop("_variable", None)
                if node.op == "_CheckUpdate":
                    for output, source in zip(node.outputs(), node.inputs):
                        function.body.replace_all_uses(output, source)
                    function.body.remove(node)
                elif node.op == "_ScatterRows":
                    _spell_scatter(node)
                elif node.op == "VariableShape":
                    _spell_shape(node)


def _must_stay(node: Node) -> bool:
    return node.op in _KEPT or any(node.input_refs()[:1])


@contextmanager
def _hidden(nodes: Sequence[Node]) -> Iterator[None]:
    """Meanwhile the nodes look like custom ops, which no pass rewrites."""
    ops = [node.op for node in nodes]
    for node in nodes:
        node.op = f" {node.op}"
    try:
        yield
    finally:
        for node, op in zip(nodes, ops):
            node.op = op


def _spell_scatter(node: Node) -> None:
    (value, indices, updates), w, int32 = node.inputs, NodeWriter(node), dtypes.int32
    dtype, index_type = node.attr("T"), node.attr("Tindices")
    column = w.value("Reshape", indices, w.const([-1, 1], int32), T=index_type)
    if indices.shape.dims is None or len(indices.shape.dims) != 1 or not updates.shape.dims:
        # The updates may be a scalar, and the indices may have any rank.
        zero, one = w.const(0, int32), w.const([1], int32)
        row = w.value("Slice", w.value("Shape", value, T=dtype), one, w.const([-1], int32), T=int32, Index=int32)
        leading = w.value("Shape", indices, T=index_type)
        count = w.value("Reshape", w.value("Size", indices, T=index_type), one, T=int32)
        spread = w.value("BroadcastTo", updates, w.value("ConcatV2", leading, row, zero, N=2, T=int32), T=dtype)
        updates = w.value("Reshape", spread, w.value("ConcatV2", count, row, zero, N=2, T=int32), T=dtype)
    node.graph.set_inputs(node, [value, column, updates])
    node.op, node.attrs = f"TensorScatter{node.attr('combine')}", {"T": dtype, "Tindices": index_type}


def _spell_shape(node: Node) -> None:
    """The op does not say what type the variable is, but its handle may."""
    if held := subtypes_of(node.inputs[0]):
        read = NodeWriter(node, list(node.control_inputs)).value("ReadVariableOp", *node.inputs, dtype=held[0].dtype)
        node.graph.set_inputs(node, [read])
        node.op, node.attrs = "Shape", {"T": held[0].dtype, "out_type": node.attr("out_type")}
