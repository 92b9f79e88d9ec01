"""The policy that decides as TensorFlow's XLA auto-clustering does."""

from graphweld.cluster.xla.flags import XlaFlags

__all__ = ["XlaFlags"]
