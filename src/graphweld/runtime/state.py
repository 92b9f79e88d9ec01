"""What a model keeps between calls."""

import threading
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.shapes import PartialShape
from graphweld.ops.resources import Variable

T = TypeVar("T")


class Epoch:
    """`current` becomes a new object after each write to any variable, so one comparison shows that none changed."""

    __slots__ = ("current",)

    def __init__(self) -> None:
        self.current = object()

    def advance(self) -> None:
        self.current = object()


class NodeCounts(NamedTuple):
    compiled: int = 0
    host: int = 0


class _LastCall(threading.local):
    counts = NodeCounts()


class ModelState:
    def __init__(self) -> None:
        self.variables: dict[str, Variable] = {}
        self.epoch = Epoch()
        self.last_call = _LastCall()
        self.compilations = 0
        self._of_nodes: dict[Hashable, Any] = {}
        self._lock = threading.RLock()

    def variable(self, name: str, dtype: DType, shape: PartialShape) -> Variable:
        return self.variables.get(name) or self.variables.setdefault(
            name, Variable(name, dtype, shape, self.epoch.advance)
        )

    def of_node(self, key: Hashable, create: Callable[[], T]) -> T:
        with self._lock:
            if key not in self._of_nodes:
                self._of_nodes[key] = create()
            return self._of_nodes[key]

    def count_compilation(self) -> None:
        with self._lock:
            self.compilations += 1


def snapshot(variables: Sequence[Variable]) -> tuple[list[int], list[np.ndarray]]:
    """The versions and values that the variables had at one moment."""
    held = []
    try:
        # One order for everybody who holds several locks, so that they cannot deadlock.
        for variable in sorted(variables, key=lambda variable: variable.name):
            variable.lock.acquire()
            held.append(variable.lock)
        return [variable.version for variable in variables], [variable.read() for variable in variables]
    finally:
        for lock in held:
            lock.release()
