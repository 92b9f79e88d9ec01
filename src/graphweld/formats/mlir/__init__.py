"""MLIR text in the `tf` dialect. xDSL is an optional dependency, and is imported only when text is read or written."""

import importlib.util
import re

from graphweld.core.errors import FailedPreconditionError
from graphweld.graph.module import Module

__all__ = ["looks_like_mlir", "parse_mlir", "print_mlir"]

_START = re.compile(rb'\s*(//|module\b|func\.func\b|builtin\.module\b|"(builtin|func)\.|[#!]\w+ = (loc\(|tensor<|!))')


def looks_like_mlir(head: bytes) -> bool:
    return _START.match(head) is not None


def parse_mlir(text: str, source: str = "the MLIR text") -> Module:
    """`source` is what errors call the text."""
    _require_xdsl()
    from graphweld.formats.mlir.reader import read_module

    return read_module(text, source)


def print_mlir(module: Module) -> str:
    """Tensors get the shapes that their nodes have now."""
    _require_xdsl()
    from graphweld.formats.mlir.writer import write_module

    return write_module(module)


def _require_xdsl() -> None:
    if importlib.util.find_spec("xdsl") is None:
        raise FailedPreconditionError("MLIR text needs xDSL, which is missing. Run: pip install 'graphweld[mlir]'")
