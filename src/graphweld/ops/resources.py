"""Resources: the state that a model keeps between calls."""

import threading
from collections.abc import Callable

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import FailedPreconditionError
from graphweld.core.shapes import PartialShape
from graphweld.core.text import quoted


class Variable:
    """A write replaces the array and never changes it, so a value that was read stays as it is without a lock."""

    def __init__(self, name: str, dtype: DType, shape: PartialShape, on_write: Callable[[], None]) -> None:
        self.name = name
        self.dtype = dtype
        self.shape = shape  # as the graph declares it
        self.version = 0
        self.lock = threading.RLock()  # held across a read and the write that depends on it
        self._on_write = on_write
        self._value: np.ndarray | None = None
        self._why_empty = "has no value: restore a checkpoint, assign it, or run its initialiser"

    @property
    def is_initialised(self) -> bool:
        return self._value is not None

    def read(self) -> np.ndarray:
        value = self._value
        if value is None:
            raise FailedPreconditionError(f"the variable {quoted(self.name)} {self._why_empty}")
        return value

    def write(self, value: np.ndarray) -> None:
        """Take `value` as it is: nobody may change it afterwards."""
        with self.lock:
            self._value = value
            self.version += 1
            self._on_write()

    def clear(self, why: str) -> None:
        """Make reads fail, with `why` completing the sentence "the variable 'v' ..."."""
        with self.lock:
            self._value, self._why_empty = None, why
            self.version += 1
            self._on_write()


def handle_of(resource: object) -> np.ndarray:
    """The scalar tensor that stands for a resource."""
    handle = np.empty((), object)
    handle[()] = resource
    return handle
