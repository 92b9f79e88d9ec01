"""Writes schedules as LLVM text: one function for each distinct kernel, and an entry that launches them in order."""

from collections.abc import Sequence

from graphweld.backends.llvm import abi, float_mode
from graphweld.backends.llvm.function import Function, Module
from graphweld.backends.llvm.indexing import Indexer
from graphweld.backends.llvm.kernels.base import LEAST_PARALLEL_WORK, Kernel, Planner, Writer
from graphweld.backends.llvm.kernels.loops import Check
from graphweld.backends.llvm.schedule import Launch, Schedule
from graphweld.backends.llvm.values import I8, I32, I64, PTR, VOID, Value

# LLVM's time grows faster than a function's length, so the launches are spread over several.
_LAUNCHES_A_FUNCTION = 32
_CLUSTER_PARAMS = (PTR, PTR, PTR)
_KERNEL_PARAMS = (PTR, I64, I64)


def kernel_names(schedules: Sequence[Schedule]) -> dict[Kernel, tuple[str, int]]:
    """Each distinct kernel's name and number of buffers."""
    found: dict[Kernel, tuple[str, int]] = {}
    for launch in (launch for schedule in schedules for launch in schedule.launches):
        found.setdefault(launch.kernel, (f"graphweld_{launch.kind.replace(' ', '_')}_{len(found)}", len(launch.slots)))
    return found


def write_kernel(module: Module, planner: Planner, kernel: Kernel, name: str, buffer_count: int) -> None:
    f = Function(module, name, _KERNEL_PARAMS)
    arguments, first_task, end_task = f.params
    pointers = [f.load(PTR, f.advance(arguments, i, PTR)) for i in range(abi.FIRST_BUFFER_ARGUMENT + buffer_count)]
    indexer = Indexer(f, list(planner.sizes), pointers[abi.SIZES_ARGUMENT])
    writer = Writer(indexer, pointers[abi.FIRST_BUFFER_ARGUMENT :], pointers[abi.CONTEXT_ARGUMENT])
    if kernel.partition.tasks == 1:
        kernel.write(writer, 0)
    else:
        with f.loop(first_task, end_task) as task:
            kernel.write(writer, indexer.name(task.counter))
    f.finish()


def write_entry(
    module: Module, planner: Planner, schedule: Schedule, name: str, kernels: dict[Kernel, tuple[str, int]]
) -> None:
    launches = schedule.launches
    f = Function(module, f"{name}_all", _CLUSTER_PARAMS, I32)
    checks = 0
    for first in range(0, len(launches), _LAUNCHES_A_FUNCTION):
        part = _Launcher(Function(module, f"{name}_{first}", _CLUSTER_PARAMS, I32), planner, schedule)
        for launch in launches[first : first + _LAUNCHES_A_FUNCTION]:
            kernel_name, _ = kernels[launch.kernel]
            module.declare(kernel_name, VOID, _KERNEL_PARAMS)
            part.launch(launch, part.f.address_of(kernel_name))
            if isinstance(launch.kernel, Check):
                checks += 1
                part.f.return_if(~part.context_word(abi.FAILED).equals(0), checks)
        part.f.finish(0)
        status = f.call(I32, f.address_of(part.f.name), *f.params)
        f.return_if(~status.equals(0), status)
    f.finish(0)

    entry = Function(module, name, _CLUSTER_PARAMS, I32)
    mode = float_mode.flush_subnormals(entry, planner.target)
    status = entry.call(I32, entry.address_of(f.name), *entry.params)
    float_mode.set_mode(entry, planner.target, mode)
    entry.finish(status)


class _Launcher:
    def __init__(self, f: Function, planner: Planner, schedule: Schedule) -> None:
        self.f = f
        self._places = schedule.places
        self._context, self._buffers, sizes = f.params
        self._ix = Indexer(f, list(planner.sizes), sizes)
        most = abi.FIRST_BUFFER_ARGUMENT + max(len(launch.slots) for launch in schedule.launches)
        self._arguments = f.stack(8 * most)
        self._pass(abi.CONTEXT_ARGUMENT, self._context)
        self._pass(abi.SIZES_ARGUMENT, sizes)

    def context_word(self, word: int) -> Value:
        return self.f.load(I64, self.f.advance(self._context, word, I64))

    def launch(self, launch: Launch, function: Value) -> None:
        f, kernel = self.f, launch.kernel
        for number, (tensor, start) in enumerate(launch.slots, abi.FIRST_BUFFER_ARGUMENT):
            entry, offset = self._places[tensor]
            base = f.load(PTR, f.advance(self._buffers, entry, PTR))
            self._pass(number, self._ix.address(base, I8, offset + start * tensor.dtype.itemsize))
        tasks = self._ix.value(kernel.partition.tasks)

        def serially() -> None:
            f.call(VOID, function, self._arguments, f.const(I64, 0), tasks)

        def in_parallel() -> None:
            parallel_for, pool = (f.load(PTR, f.advance(self._context, w, I64)) for w in (abi.PARALLEL_FOR, abi.POOL))
            f.call(VOID, parallel_for, pool, function, self._arguments, tasks)

        if kernel.partition.tasks == 1:
            serially()
        elif isinstance(kernel.work, int):
            in_parallel()
        else:
            is_large = self._ix.value(kernel.work) >= LEAST_PARALLEL_WORK
            with f.when(is_large):
                in_parallel()
            with f.when(~is_large):
                serially()

    def _pass(self, number: int, pointer: Value) -> None:
        self.f.store(pointer, self.f.advance(self._arguments, number, PTR))
