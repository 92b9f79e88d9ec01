"""TensorFlow's ops: one module a family, each loaded when a graph first needs it."""

from graphweld.ops.context import HostContext
from graphweld.ops.registry import OpDefinition, all_ops, blame, find_op, host_op, lower, op, run_on_host

__all__ = ["HostContext", "OpDefinition", "all_ops", "blame", "find_op", "host_op", "lower", "op", "run_on_host"]
