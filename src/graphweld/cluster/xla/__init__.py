"""The policy that decides as TensorFlow's XLA auto-clustering does."""

from graphweld.cluster.xla.flags import XlaFlags
from graphweld.cluster.xla.pipeline import auto_cluster

__all__ = ["XlaFlags", "auto_cluster"]
