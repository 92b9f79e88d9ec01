"""Flushing subnormal floats to zero, as TensorFlow's CPU kernels do. The mode belongs to a thread."""

from graphweld.backends.llvm.function import Function
from graphweld.backends.llvm.target import Target
from graphweld.backends.llvm.values import I32, I64, VOID, Value

_X86_FLUSH_RESULTS_AND_OPERANDS = 0x8040
_ARM_FLUSH = 1 << 24


def flush_subnormals(f: Function, target: Target) -> Value:
    """Gives the mode to restore."""
    if target.is_x86:
        word = f.stack(4)
        f.call(VOID, "llvm.x86.sse.stmxcsr", word)
        mode = f.load(I32, word)
    else:
        mode = f.call(I64, "llvm.aarch64.get.fpcr")
    set_mode(f, target, mode | (_X86_FLUSH_RESULTS_AND_OPERANDS if target.is_x86 else _ARM_FLUSH))
    return mode


def set_mode(f: Function, target: Target, mode: Value) -> None:
    if target.is_x86:
        word = f.stack(4)
        f.store(mode, word)
        f.call(VOID, "llvm.x86.sse.ldmxcsr", word)
    else:
        f.call(VOID, "llvm.aarch64.set.fpcr", mode)
