"""Preparing a graph that has TensorFlow's lazy launch ops for the other passes."""

from graphweld.graph import Function, FunctionRef


def lower_launch_ops(function: Function) -> None:
    """`_XlaMerge` is a `Merge` to the executor. The call beside an `_XlaRun` must not be inlined and compiled."""
    for node in function.body:
        if node.op == "_XlaMerge":
            node.op, node.attrs = "Merge", {"T": node.attr("T"), "N": 2}
        elif node.op == "StatefulPartitionedCall":
            callee = node.attrs.get("f")
            if isinstance(callee, FunctionRef) and "_XlaNumConstantArgs" in callee.attrs:
                node.op = "_InterpretedCall"
