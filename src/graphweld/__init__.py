"""Graphweld compiles and runs TensorFlow graphs without TensorFlow."""

from typing import TYPE_CHECKING

from graphweld.core.errors import (
    Error,
    FailedPreconditionError,
    InvalidArgumentError,
    ModelFormatError,
    ResourceExhaustedError,
    UnsupportedOpError,
)

__version__ = "0.1.0"

__all__ = [
    "Error",
    "FailedPreconditionError",
    "InvalidArgumentError",
    "Model",
    "ModelFormatError",
    "ResourceExhaustedError",
    "UnsupportedOpError",
    "__version__",
    "load",
]

if TYPE_CHECKING:
    from graphweld.api import Model, load
else:

    def __getattr__(name: str) -> object:
        # NumPy and protobuf are imported when a model is first wanted, not with the package.
        if name in ("Model", "load"):
            from graphweld import api

            return getattr(api, name)
        raise AttributeError(f"module 'graphweld' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return __all__
