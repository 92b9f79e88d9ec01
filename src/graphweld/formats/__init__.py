"""TensorFlow's files: GraphDef, MetaGraph, SavedModel and checkpoints."""

from graphweld.formats.checkpoint import Checkpoint
from graphweld.formats.model_file import ModelFile, Saver, Signature, TensorInfo
from graphweld.formats.reader import parse_graph, read_model
from graphweld.formats.writer import encode_graph, graph_to_text, write_graph

__all__ = [
    "Checkpoint",
    "ModelFile",
    "Saver",
    "Signature",
    "TensorInfo",
    "encode_graph",
    "graph_to_text",
    "parse_graph",
    "read_model",
    "write_graph",
]
