"""Back ends turn a program of primitives into an executable. This module is what the runtime sees of them."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np

# Takes the parameters that are not weights, in order, with exactly their dtypes and shapes but any strides. Returns
# fresh arrays that the caller owns. Safe to call from many threads at once. A failed check raises
# InvalidArgumentError, naming the node.
Runner = Callable[[Sequence[np.ndarray]], list[np.ndarray]]


class Prepared(Protocol):
    """An executable together with what it derived from one set of weights."""

    def bind(self, sizes: Sequence[int]) -> Runner:
        """Fix the values of the program's symbols. A runner is small; keep it while these sizes recur."""


class Executable(Protocol):
    @property
    def kernels(self) -> Sequence["KernelInfo"]:
        """The kernels of one call, in the order in which they run."""

    def prepare(self, weights: Sequence[np.ndarray]) -> Prepared:
        """Run the prepare program on the weight parameters, which must not change afterwards."""


class KernelInfo(Protocol):
    @property
    def kind(self) -> str: ...

    @property
    def origins(self) -> tuple[str, ...]:
        """The graph nodes whose work it does."""
