"""The ops that have a host kernel and also compile, by tracing: their lists and TensorArrays exist only meanwhile.

A definition here raises `NotCompilableError` for whatever a dense buffer cannot stand for, and the host kernel runs.
"""

import importlib
from collections.abc import Callable
from typing import Any, TypeVar

from graphweld.core import dtypes
from graphweld.graph import Node
from graphweld.ops.registry import OpDefinition

F = TypeVar("F", bound=Callable[..., Any])

# The runtime traces these itself, since they hold functions.
_FUNCTIONAL_OPS = frozenset(kind + op for kind in ("", "Stateless") for op in ("If", "Case", "While"))
# Gradients apply these to lists as well as to numbers.
_LIST_ARITHMETIC = frozenset({"AddN", "ZerosLike"})
_MODULES = {"TensorList": "tracing_lists", "TensorArray": "tracing_arrays", "FakeParam": "families.flow"}
_TRACED: dict[str, OpDefinition] = {}


def traced(*names: str, **traits: Any) -> Callable[[F], F]:
    """As `op`, but inputs and results may also be `Items` and `TracedArray`."""

    def register(function: F) -> F:
        _TRACED.update({name: OpDefinition(name, function, **traits) for name in names})
        return function

    return register


def find_traced(node: Node) -> OpDefinition | None:
    if node.op in _LIST_ARITHMETIC:
        return _find(f"TensorList{node.op}") if node.attrs.get("T") is dtypes.variant else None
    return _find(node.op)


def is_traced(op: str) -> bool:
    return op in _FUNCTIONAL_OPS or _find(op) is not None


def _find(name: str) -> OpDefinition | None:
    if name not in _TRACED:
        for stem, module in _MODULES.items():
            if stem in name:
                importlib.import_module(f"graphweld.ops.{module}")
    return _TRACED.get(name)
