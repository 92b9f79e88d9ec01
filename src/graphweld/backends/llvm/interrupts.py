"""Lets Ctrl-C reach a compiled loop.

Python's handler cannot run during a native call. For that time a native handler takes its place and sets a flag that
loops poll. The call then ends with nothing written, and the signal is raised again for Python.
"""

import ctypes
import signal
import threading
from collections.abc import Callable
from functools import cache

from graphweld.backends.llvm import abi, jit
from graphweld.backends.llvm.function import Function, Module
from graphweld.backends.llvm.target import Target
from graphweld.backends.llvm.values import I32, I64

_set_handler = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.c_int, ctypes.c_void_p)(("PyOS_setsig", ctypes.pythonapi))


@cache
def _handler(target: Target) -> tuple[int, ctypes.c_int64]:
    module = Module(target)
    module.definitions.append("@graphweld_interrupted = global i64 0")
    f = Function(module, "graphweld_interrupt", (I32,))
    f.store(f.const(I64, 1), f.address_of("graphweld_interrupted"))
    f.finish()
    library = jit.load([jit.compile_object(module.text(), target)], [f.name, "graphweld_interrupted"])
    library.detach()
    return library[f.name], ctypes.c_int64.from_address(library["graphweld_interrupted"])


def call_interruptibly(target: Target, context: ctypes.Array, call: Callable[[], int]) -> int:
    """The status of `call`. If the program's own handler of the signal raises nothing, the call starts again."""
    context[abi.STOP] = ctypes.addressof(context) + 8 * abi.FAILED  # any word that stays zero
    if threading.current_thread() is not threading.main_thread() or not callable(signal.getsignal(signal.SIGINT)):
        return call()
    handler, flag = _handler(target)
    context[abi.STOP] = ctypes.addressof(flag)
    while True:
        flag.value = 0
        previous = _set_handler(signal.SIGINT, handler)
        try:
            status = call()
        finally:
            _set_handler(signal.SIGINT, previous)
        if flag.value:
            signal.raise_signal(signal.SIGINT)
        if status != abi.STOPPED:
            return status
