"""The LLVM back end: a program of primitives becomes fused, vectorised, threaded machine code."""

from collections.abc import Callable, Mapping

from graphweld.backends.llvm import codegen, jit
from graphweld.backends.llvm.executable import Executable
from graphweld.backends.llvm.function import Module
from graphweld.backends.llvm.kernels.base import Planner
from graphweld.backends.llvm.layout import lay_out
from graphweld.backends.llvm.schedule import schedule
from graphweld.backends.llvm.target import Target, host_target
from graphweld.core.dim import Symbol
from graphweld.core.dtypes import COMPILABLE
from graphweld.prim import Program
from graphweld.prim.hoist import prepared_values
from graphweld.prim.ir import post_order

__all__ = ["compile_program"]

# Small modules keep LLVM's peak memory low and let progress be shown; each costs a millisecond or two.
_KERNELS_A_MODULE = 8


def compile_program(
    program: Program,
    *,
    threads: int,
    sizes: Mapping[Symbol, int],
    progress: Callable[[int, int], None] | None = None,
    updates: Mapping[int, int] | None = None,
    target: Target | None = None,
) -> Executable:
    """`sizes` lists the program's symbols, in the order in which `bind` takes them, with values to tune for.

    `updates` maps the position of a result to that of a parameter, whose array the result is written into. Nothing is
    written there until every check has passed and every loop has ended.
    """
    if foreign := {x.dtype for x in post_order((*program.checks, *program.results))} - COMPILABLE:
        raise TypeError(f"compiled code cannot hold {foreign.pop()}")
    planner = Planner(target or host_target(), threads, dict(sizes))
    program = lay_out(program, planner)
    prepared = prepared_values(program)
    replaced = {result: program.params[param] for result, param in (updates or {}).items()}
    schedules = {
        "graphweld_prepare": schedule(planner, Program((), tuple(prepared))),
        "graphweld_run": schedule(planner, program, set(prepared), replaced),
    }
    kernels = codegen.kernel_names(list(schedules.values()))
    pending = list(kernels.items())
    objects = []
    for first in range(0, len(pending), _KERNELS_A_MODULE):
        if progress is not None:
            progress(first, len(pending))
        module = Module(planner.target)
        for kernel, (name, buffer_count) in pending[first : first + _KERNELS_A_MODULE]:
            codegen.write_kernel(module, planner, kernel, name, buffer_count)
        objects.append(jit.compile_object(module.text(), planner.target))
    module = Module(planner.target)
    for name, entry in schedules.items():
        codegen.write_entry(module, planner, entry, name, kernels)
    objects.append(jit.compile_object(module.text(), planner.target))
    if progress is not None:
        progress(len(pending), len(pending))
    return Executable(planner, program.params, jit.load(objects, schedules), schedules)
