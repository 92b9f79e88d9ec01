"""When `_XlaCompile` compiles. These are TensorFlow's rules, and its numbers."""

from collections.abc import Hashable

_MOST_FREE_COMPILES = 10
_LEAST_EXECUTIONS_PER_COMPILE = 50


class Profile:
    """The history of one cluster."""

    def __init__(self) -> None:
        self.executions = 0
        self.compiles = 0
        self.is_megamorphic = False  # it has seen too many signatures for compiling to pay
        self._declined: set[Hashable] = set()

    def count_execution(self) -> None:
        self.executions += 1
        if self.compiles > _MOST_FREE_COMPILES and self.executions < _LEAST_EXECUTIONS_PER_COMPILE * self.compiles:
            self.is_megamorphic = True
            self._declined.clear()

    def should_compile(self, signature: Hashable) -> bool:
        """The answer to a lazy request for which there is no code."""
        if self.is_megamorphic:
            return False
        if self.executions == 1 or signature in self._declined:
            return True
        self._declined.add(signature)
        return False
