"""The error for faults of Graphweld's own."""

from graphweld.core.errors import Error
from graphweld.core.text import printable


class InternalError(Error):
    """A pass or the compiler failed on a model that may well be valid. The original exception is the cause."""


def summarise(error: BaseException) -> str:
    return printable(" ".join(f"{type(error).__name__}: {error}".split()))
