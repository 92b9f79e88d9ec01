"""Everything that the author of a pass needs. `docs/passes.md` describes it; `graphweld.testing` has the matchers."""

from graphweld.cluster.summary import summarise
from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.shapes import PartialShape
from graphweld.formats import parse_graph
from graphweld.formats.mlir import parse_mlir
from graphweld.graph import Function, FunctionRef, Graph, Node, Output, TensorAttr, graph_to_function, verify
from graphweld.graph.module import Module
from graphweld.graph.scope import Scope
from graphweld.toolkit.clustering import mark_clusters
from graphweld.toolkit.driver import run_passes
from graphweld.toolkit.endpoints import select
from graphweld.toolkit.files import read_graph, read_mlir, save, to_graph, to_mlir, to_text
from graphweld.toolkit.registry import list_passes

__all__ = [
    "DType",
    "Function",
    "FunctionRef",
    "Graph",
    "Module",
    "Node",
    "Output",
    "PartialShape",
    "Scope",
    "TensorAttr",
    "dtypes",
    "graph_to_function",
    "list_passes",
    "mark_clusters",
    "parse_graph",
    "parse_mlir",
    "read_graph",
    "read_mlir",
    "run_passes",
    "save",
    "select",
    "summarise",
    "to_graph",
    "to_mlir",
    "to_text",
    "verify",
]
