"""`load` and `Model`. Import them from `graphweld`: the modules in here are private."""

from graphweld.api.loading import load
from graphweld.api.model import Model

__all__ = ["Model", "load"]
