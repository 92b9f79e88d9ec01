"""Reading and writing what passes run on, as a GraphDef or as MLIR text."""

import os
from pathlib import Path

from graphweld.core.errors import InvalidArgumentError, ModelFormatError
from graphweld.core.text import quoted
from graphweld.formats import graph_to_text, mlir, read_model, write_graph
from graphweld.formats.files import describe, open_file, replace_file
from graphweld.formats.mlir.spelling import Verbatim
from graphweld.graph import Function, Graph, Library
from graphweld.graph.module import Module
from graphweld.toolkit.driver import fill_in_shapes
from graphweld.toolkit.endpoints import function_to_graph

FilePath = str | os.PathLike[str]
_MLIR_SUFFIX = ".mlir"
_HEAD_BYTES = 4096


def read_graph(path: FilePath) -> Graph:
    """The graph of a GraphDef, a MetaGraph or a SavedModel."""
    return read_model(path).graph


def is_mlir_file(path: FilePath) -> bool:
    path = Path(path)
    if not os.path.isfile(path):
        return False
    with open_file(path) as file:
        return path.suffix == _MLIR_SUFFIX or mlir.looks_like_mlir(file.read(_HEAD_BYTES))


def read_mlir(path: FilePath) -> Module:
    with open_file(Path(path)) as file:
        return decode_mlir(file.read(), describe(Path(path)))


def decode_mlir(data: bytes, source: str) -> Module:
    try:
        return mlir.parse_mlir(data.decode("utf-8-sig"), source)
    except UnicodeDecodeError as error:
        line, column = data.count(b"\n", 0, error.start) + 1, error.start - data.rfind(b"\n", 0, error.start)
        raise ModelFormatError(f"{source}, line {line}, column {column}: this is not UTF-8 text") from None


def to_mlir(subject: Graph | Function | Module) -> str:
    """MLIR text in the `tf` dialect. The shapes that nodes lack are inferred first."""
    module = Module.of(subject)
    fill_in_shapes(module)
    return mlir.print_mlir(module)


def to_graph(subject: Graph | Function | Module) -> Graph:
    """A graph as it is, or a copy of a function with placeholders for its arguments. A module must have one entry."""
    if isinstance(subject, Graph):
        return subject
    module = Module.of(subject)
    if module.is_whole_graph:
        return module.entries[0].body
    if len(module.entries) != 1:
        names = ", ".join(quoted(function.name) for function in module.entries)
        raise InvalidArgumentError(f"a GraphDef has one graph, but these functions are all entries: {names}")
    graph = function_to_graph(module.entries[0])
    if module.is_ordered:
        _drop_mlir_attrs(graph)
    return graph


def to_text(subject: Graph | Function | Module) -> str:
    """A text GraphDef."""
    return graph_to_text(to_graph(subject))


def save(subject: Graph | Function | Module, path: FilePath) -> None:
    """Replace a file. Its name tells the form: `.mlir`, `.pbtxt` for a text GraphDef, or else a binary one."""
    if Path(path).suffix == _MLIR_SUFFIX:
        replace_file(Path(path), to_mlir(subject).encode())
    else:
        write_graph(to_graph(subject), path)


def _drop_mlir_attrs(graph: Graph) -> None:
    """`graph` is a copy, but its functions are not."""
    library = Library()
    for name, original in graph.library.items():
        library[name] = function = original.copy()
        function.body.library = library
        function.attrs = {key: x for key, x in function.attrs.items() if key[:1] == "_" and type(x) is not Verbatim}
    graph.library = library
    for body in (graph, *(function.body for function in library.values())):
        for node in body:
            declared = node.schema.attr_kinds if node.schema else node.attrs
            node.attrs = {
                key: value
                for key, value in node.attrs.items()
                if (key in declared or key[:1] == "_") and type(value) is not Verbatim
            }
