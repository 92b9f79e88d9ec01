"""The primitive IR: a small set of pure tensor operations that every op is written over."""

from graphweld.prim.builder import Builder
from graphweld.prim.ir import NotCompilableError, Primitive, Program, Tensor, TensorType

__all__ = ["Builder", "NotCompilableError", "Primitive", "Program", "Tensor", "TensorType"]
