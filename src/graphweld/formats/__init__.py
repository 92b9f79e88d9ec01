"""TensorFlow's files: GraphDef, MetaGraph, SavedModel and checkpoints."""

from graphweld.formats.checkpoint import Checkpoint
from graphweld.formats.model_file import ModelFile, Saver, Signature, TensorInfo
from graphweld.formats.reader import parse_graph, read_model

__all__ = ["Checkpoint", "ModelFile", "Saver", "Signature", "TensorInfo", "parse_graph", "read_model"]
