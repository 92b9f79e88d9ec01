"""Resources: the state that a model keeps between calls."""

from collections.abc import Callable

import numpy as np

from graphweld.core.dtypes import DType
from graphweld.core.errors import FailedPreconditionError
from graphweld.core.shapes import PartialShape
from graphweld.core.text import quoted
from graphweld.graph.attrs import aligned_empty


class Variable:
    """A value that `read` has returned never changes: only an array that nobody else has seen is updated in place.

    Whoever calls a method holds the variable's lock, which the runtime takes for a whole call.
    """

    def __init__(
        self, name: str, dtype: DType, shape: PartialShape, on_write: Callable[[], None], bit: int = 0
    ) -> None:
        self.name = name
        self.dtype = dtype
        self.shape = shape  # as the graph declares it
        self.bit = bit  # stands for the variable in a set of those to lock
        self.version = 0
        self._on_write = on_write
        self._value: np.ndarray | None = None
        self._is_private = False  # nobody else holds the array
        self._why_empty = "has no value: restore a checkpoint, assign it, or run its initialiser"

    @property
    def is_initialised(self) -> bool:
        return self._value is not None

    def read(self) -> np.ndarray:
        if self._is_private:
            self._is_private = False
            freeze(self.borrow())
        return self.borrow()

    def borrow(self) -> np.ndarray:
        """The value, for a caller who keeps neither it nor a view of it once the lock is released."""
        value = self._value
        if value is None:
            raise FailedPreconditionError(f"the variable {quoted(self.name)} {self._why_empty}")
        return value

    def for_update(self) -> np.ndarray:
        """`borrow`, for a caller who may change the array. That counts as a write, whether or not it happens."""
        self.version += 1
        self._on_write()
        if not self._is_private:
            self._value = aligned_copy(self.borrow(), self.dtype)
            self._is_private = True
        return self._value  # type: ignore[return-value]

    def write(self, value: np.ndarray, *, is_private: bool = False) -> None:
        """Take `value` as it is: nobody may change it afterwards. A private one is contiguous, and handed over."""
        self._value, self._is_private = value, is_private
        self.version += 1
        self._on_write()

    def clear(self, why: str) -> None:
        """Make reads fail, with `why` completing the sentence "the variable 'v' ..."."""
        self._value, self._is_private, self._why_empty = None, False, why
        self.version += 1
        self._on_write()


def freeze(array: np.ndarray) -> np.ndarray:
    """Make an array that nobody else can write to read-only, together with the arrays that it is a view of."""
    view: object = array
    while isinstance(view, np.ndarray):
        view.flags.writeable = False
        view = view.base
    return array


def aligned_copy(array: np.ndarray, dtype: DType) -> np.ndarray:
    copy = aligned_empty(dtype, array.shape)
    copy[...] = array
    return copy


def handle_of(resource: object) -> np.ndarray:
    """The scalar tensor that stands for a resource."""
    handle = np.empty((), object)
    handle[()] = resource
    return handle
