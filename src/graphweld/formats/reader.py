"""Opening a model, whatever kind of file or folder it is."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from graphweld.core.errors import ModelFormatError
from graphweld.formats import foreign, meta_graph, table
from graphweld.formats.checkpoint_paths import exact_prefix
from graphweld.formats.files import LARGEST_MESSAGE, describe, open_file
from graphweld.formats.graph_def import decode_graph
from graphweld.formats.messages import HEAD_BYTES, decode_message
from graphweld.formats.model_file import ModelFile
from graphweld.graph import Graph

_VARIABLE_OPS = frozenset({"Variable", "VariableV2", "VarHandleOp"})


def read_model(path: str | os.PathLike[str], tags: Iterable[str] | None = None) -> ModelFile:
    """Read a SavedModel, a MetaGraph or a GraphDef. `tags` picks among the graphs of a SavedModel."""
    file = _graph_file(Path(path))
    source = describe(file)
    name, message = _read_message(file)
    file = file.absolute()
    if name == "GraphDef":
        if os.path.isdir(path):
            raise ModelFormatError(f"{source} holds a GraphDef, not a SavedModel. Open the file, not its folder.")
        return ModelFile("graph_def", file, file.parent, decode_graph(message, source))
    if name == "MetaGraphDef":
        return _read_meta_graph(message, file, source)
    return _read_saved_model(meta_graph.choose_meta_graph(message.meta_graphs, tags, source), file, source)


def parse_graph(data: bytes | str, source: str = "the graph") -> Graph:
    """Decode a GraphDef that is in memory, as binary or text. `source` is what errors call it."""
    name, message = decode_message(data.encode() if isinstance(data, str) else data, source)
    if name != "GraphDef":
        raise ModelFormatError(f"{source} is a {name}, not a GraphDef")
    return decode_graph(message, source)


def _graph_file(path: Path) -> Path:
    if os.path.isdir(path):
        for name in foreign.SAVED_MODEL_NAMES:
            if os.path.lexists(path / name):
                return path / name
        raise foreign.folder_error(path)
    if not os.path.lexists(path) and (not os.path.exists(path.parent) or os.access(path.parent, os.X_OK)):
        raise foreign.missing_error(path)
    return path


def _read_message(path: Path) -> tuple[str, Any]:
    source = describe(path)
    with open_file(path) as file:
        # Recognise other formats before reading what may be gigabytes. A checkpoint's data file has no mark to go by.
        foreign.reject_by_magic(os.pread(file.fileno(), HEAD_BYTES, 0), source)
        size = os.fstat(file.fileno()).st_size
        is_table = os.pread(file.fileno(), len(table.MAGIC), max(0, size - len(table.MAGIC))) == table.MAGIC
        if is_table or re.search(r"\.data-\d{5}-of-\d{5}$", path.name):
            raise foreign.checkpoint_error(path)
        if size > LARGEST_MESSAGE:
            raise ModelFormatError(f"{source} has {size:,} bytes, and {foreign.EXPECTED} has less than 2 GiB")
        return decode_message(file.read(size), source)


def _read_meta_graph(proto: Any, file: Path, source: str) -> ModelFile:
    graph = decode_graph(proto.graph_def, source)
    prefix = file.with_name(re.sub(r"(?<=.)(\.meta\b[^/]*|\.[^.]*)$", "", file.name))
    return ModelFile(
        "meta_graph",
        file,
        file.parent,
        graph,
        tuple(proto.meta_info_def.tags),
        meta_graph.decode_signatures(proto, graph, source),
        meta_graph.decode_saver(proto, graph),
        exact_prefix(prefix),
    )


def _read_saved_model(proto: Any, file: Path, source: str) -> ModelFile:
    graph = decode_graph(proto.graph_def, source)
    saver = meta_graph.decode_saver(proto, graph)
    prefix = file.parent / "variables" / "variables"
    checkpoint = exact_prefix(prefix)
    if saver and not checkpoint and any(node.op in _VARIABLE_OPS for node in graph):
        missing = Path(f"{prefix}.index") if os.path.isdir(prefix.parent) else prefix.parent
        raise ModelFormatError(
            f"{source} has variables, but {describe(missing)}, which holds their values, does not exist. "
            "Copy the whole SavedModel folder."
        )
    return ModelFile(
        "saved_model",
        file,
        file.parent,
        graph,
        tuple(proto.meta_info_def.tags),
        meta_graph.decode_signatures(proto, graph, source),
        saver,
        checkpoint,
        meta_graph.decode_assets(proto, graph, file.parent, source),
        meta_graph.decode_init_op(proto, graph, source),
    )
