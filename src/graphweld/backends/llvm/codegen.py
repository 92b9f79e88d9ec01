"""Writes schedules as LLVM text: one function for each distinct kernel, and an entry that launches them in order."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from graphweld.backends.llvm import abi, float_mode
from graphweld.backends.llvm.function import Function, Module
from graphweld.backends.llvm.indexing import Indexer
from graphweld.backends.llvm.kernels.base import LEAST_PARALLEL_WORK, Kernel, Planner, Writer
from graphweld.backends.llvm.ordering import Buffer
from graphweld.backends.llvm.schedule import Control, Launch, Schedule
from graphweld.backends.llvm.values import I8, I32, I64, PTR, VOID, Value
from graphweld.core.dim import Dim

# LLVM's time grows faster than a function's length, so the steps are spread over several.
_STEPS_A_FUNCTION = 32
_CLUSTER_PARAMS = (PTR, PTR, PTR)
_KERNEL_PARAMS = (PTR, I64, I64)


def kernel_names(schedules: Sequence[Schedule]) -> dict[Kernel, tuple[str, int]]:
    """Each distinct kernel's name and number of buffers."""
    found: dict[Kernel, tuple[str, int]] = {}
    for launch in (launch for schedule in schedules for launch in schedule.launches):
        found.setdefault(
            launch.kernel, (f"graphweld_{launch.kind.replace(' ', '_')}_{len(found)}", len(launch.arguments))
        )
    return found


def write_kernel(module: Module, planner: Planner, kernel: Kernel, name: str, buffer_count: int) -> None:
    f = Function(module, name, _KERNEL_PARAMS)
    arguments, first_task, end_task = f.params
    context, sizes, *buffers = (f.load(PTR, f.advance(arguments, i, PTR)) for i in range(2 + buffer_count))
    indexer = Indexer(f, list(planner.sizes), sizes)
    writer = Writer(indexer, buffers, context)
    if kernel.partition.tasks == 1:
        kernel.write(writer, 0)
    else:
        with f.loop(first_task, end_task) as task:
            kernel.write(writer, indexer.name(task.counter))
    f.finish()


def write_entry(
    module: Module, planner: Planner, schedule: Schedule, name: str, kernels: dict[Kernel, tuple[str, int]]
) -> None:
    steps = _Entry(module, planner, name, kernels).write_steps(schedule.steps)
    f = Function(module, name, _CLUSTER_PARAMS, I32)
    mode = float_mode.flush_subnormals(f, planner.target)
    status = f.call(I32, f.address_of(steps), *f.params)
    float_mode.set_mode(f, planner.target, mode)
    f.finish(status)


@dataclass
class _Entry:
    module: Module
    planner: Planner
    name: str
    kernels: dict[Kernel, tuple[str, int]]
    numbers: Iterator[int] = field(default_factory=itertools.count)

    def write_steps(self, steps: Sequence[Launch | Control]) -> str:
        """The name of a new function, with a cluster's parameters, that runs `steps`."""
        f = Function(self.module, f"{self.name}_{next(self.numbers)}", _CLUSTER_PARAMS, I32)
        launcher = _Launcher(f, self)
        if len(steps) > _STEPS_A_FUNCTION:
            size = max(_STEPS_A_FUNCTION, -(-len(steps) // _STEPS_A_FUNCTION))
            for first in range(0, len(steps), size):
                launcher.run(steps[first : first + size])
        else:
            for step in steps:
                if isinstance(step, Launch):
                    launcher.launch(step)
                else:
                    launcher.control(step)
        f.finish(0)
        return f.name


class _Launcher:
    def __init__(self, f: Function, entry: _Entry) -> None:
        self.f = f
        self._entry = entry
        self._context, self._buffers, self._sizes = f.params
        self._ix = Indexer(f, list(entry.planner.sizes), self._sizes)

    def run(self, steps: Sequence[Launch | Control]) -> None:
        status = self.f.call(I32, self.f.address_of(self._entry.write_steps(steps)), *self.f.params)
        self.f.return_if(~status.equals(0), status)

    def control(self, step: Control) -> None:
        f, (first, second) = self.f, step.blocks
        if not step.is_loop:
            taken = self._holds(step.predicate)
            with f.when(taken):
                self.run(first)
            with f.when(~taken):
                self.run(second)
            return
        with f.repeat() as again:
            f.return_if(~f.atomic_load(f.load(PTR, self._context_word(abi.STOP))).equals(0), abi.STOPPED)
            self.run(first)
            again.append(self._holds(step.predicate))
            with f.when(again[0]):
                self.run(second)

    def launch(self, launch: Launch) -> None:
        f, kernel = self.f, launch.kernel
        name, _ = self._entry.kernels[kernel]
        f.module.declare(name, VOID, _KERNEL_PARAMS)
        pointers = [self._context, self._sizes, *(self._address(*argument) for argument in launch.arguments)]
        arguments = f.stack(8 * len(pointers))
        for number, pointer in enumerate(pointers):
            f.store(pointer, f.advance(arguments, number, PTR))
        tasks = self._ix.value(kernel.partition.tasks)

        def serially() -> None:
            f.call(VOID, f.address_of(name), arguments, f.const(I64, 0), tasks)

        def in_parallel() -> None:
            parallel_for, pool = (f.load(PTR, self._context_word(word)) for word in (abi.PARALLEL_FOR, abi.POOL))
            f.call(VOID, parallel_for, pool, f.address_of(name), arguments, tasks)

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
        if launch.failure:
            f.return_if(~f.load(I64, self._context_word(abi.FAILED)).equals(0), launch.failure)

    def _context_word(self, word: int) -> Value:
        return self.f.advance(self._context, word, I64)

    def _address(self, buffer: Buffer, offset: Dim) -> Value:
        base = self.f.load(PTR, self.f.advance(self._buffers, buffer.entry, PTR))
        return self._ix.address(base, I8, buffer.offset + offset)

    def _holds(self, predicate: Buffer) -> Value:
        return ~self.f.load(I8, self._address(predicate, 0)).equals(0)
