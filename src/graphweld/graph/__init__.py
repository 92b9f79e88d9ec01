"""The mutable graph, its functions and the schemas of its ops. Knows no wire format."""

from graphweld.graph.attrs import AttrValue, FunctionRef, TensorAttr
from graphweld.graph.check import check_node, verify
from graphweld.graph.function import Function, Library
from graphweld.graph.graph import Graph, split_tensor_name
from graphweld.graph.node import Node, Output
from graphweld.graph.schema import OpSchema, op_schema
from graphweld.graph.to_function import FunctionNames, argument_name, graph_to_function

__all__ = [
    "AttrValue",
    "Function",
    "FunctionNames",
    "FunctionRef",
    "Graph",
    "Library",
    "Node",
    "OpSchema",
    "Output",
    "TensorAttr",
    "argument_name",
    "check_node",
    "graph_to_function",
    "op_schema",
    "split_tensor_name",
    "verify",
]
