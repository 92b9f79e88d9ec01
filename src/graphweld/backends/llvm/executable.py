"""Loaded code, and the calls into it."""

import ctypes
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NoReturn, cast

import numpy as np

from graphweld.backends.llvm import abi
from graphweld.backends.llvm.kernels.base import Planner
from graphweld.backends.llvm.kernels.loops import reported_values
from graphweld.backends.llvm.pool import thread_pool
from graphweld.backends.llvm.schedule import Control, Launch, Schedule
from graphweld.backends.llvm.target import Target
from graphweld.core import dtypes
from graphweld.core.dim import Symbol, evaluate
from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError, ResourceExhaustedError
from graphweld.core.shapes import check_allocation
from graphweld.graph.attrs import ALIGNMENT, aligned_empty
from graphweld.prim import Tensor
from graphweld.prim.reference import failure_message

_ENTRY = ctypes.CFUNCTYPE(ctypes.c_int32, ctypes.c_void_p, ctypes.c_void_p, ctypes.c_void_p)  # releases the GIL
# Asking NumPy for an array's address takes longer than copying this many bytes to or from a known one.
_MOST_STAGED_BYTES = 8192


def _allocate(dtype: DType, shape: Sequence[int]) -> np.ndarray:
    try:
        return aligned_empty(dtype, shape)
    except MemoryError:
        raise ResourceExhaustedError(f"out of memory for a compiled cluster's {dtype}{list(shape)}") from None


class _Frame:
    """Everything that one call writes to. A call borrows a frame, so calls can be concurrent."""

    def __init__(self, entry: "_Entry") -> None:
        self.context = (ctypes.c_uint64 * abi.CONTEXT_WORDS)(*entry.pool)
        self.buffers = (ctypes.c_uint64 * (1 + len(entry.schedule.results) + len(entry.schedule.inputs)))()
        self.sizes = (ctypes.c_int64 * max(1, len(entry.symbols)))()
        self.addresses = tuple(ctypes.c_void_p(ctypes.addressof(x)) for x in (self.context, self.buffers, self.sizes))
        self.arena = np.empty(0, np.uint8)
        self.set_up_for: object = None
        # For each argument and result, its entry in `buffers` and the small array that it is copied through, if any.
        self.arguments: list[tuple[int, int, np.ndarray | None]] = []
        self.results: list[tuple[int, np.ndarray | None, tuple[int, ...], np.dtype]] = []
        self.updates: list[tuple[int, int]] = []  # the positions of a result and of the argument that it overwrites


class _Entry:
    """One exported function."""

    def __init__(self, planner: Planner, library: Any, name: str, schedule: Schedule) -> None:
        self.library = library  # unloads the code when dropped
        self.function: Callable[..., int] = _ENTRY(library[name])
        self.schedule = schedule
        self.symbols = list(planner.sizes)
        parallel = any(launch.kernel.partition.tasks != 1 for launch in schedule.launches)
        self.pool = thread_pool(planner.target, planner.threads) if parallel and planner.threads > 1 else (0, 0)
        if any(isinstance(step, Control) and step.is_loop for step in schedule.all_steps()):
            self.function = partial(_call_with_loops, self.function, planner.target)
        self.idle_frames: list[_Frame] = []


def _call_with_loops(function: Callable[..., int], target: Target, *addresses: ctypes.c_void_p) -> int:
    from graphweld.backends.llvm.interrupts import call_interruptibly

    context = (ctypes.c_uint64 * abi.CONTEXT_WORDS).from_address(cast(int, addresses[0].value))
    return call_interruptibly(target, context, partial(function, *addresses))


class Runner:
    """Calls an entry with fixed sizes and with fixed arrays for every input except the `arguments`."""

    def __init__(
        self, entry: _Entry, arguments: Sequence[Tensor], fixed: Mapping[Tensor, np.ndarray], sizes: Sequence[int]
    ) -> None:
        self._entry, self._arguments, self._fixed = entry, arguments, fixed
        self._sizes: dict[Symbol, int] = dict(zip(entry.symbols, sizes))
        self._identity = object()  # a frame that held the runner itself would keep old weights alive
        for result in entry.schedule.results:
            check_allocation(result.dtype, self._shape(result))

    def __call__(self, arrays: Sequence[np.ndarray]) -> list[np.ndarray]:
        entry = self._entry
        try:
            frame = entry.idle_frames.pop()
        except IndexError:
            frame = _Frame(entry)
        if frame.set_up_for is not self._identity:
            self._set_up(frame)
        held = []
        for position, number, stage in frame.arguments:
            if stage is None:
                held.append(np.ascontiguousarray(arrays[position]))
                frame.buffers[number] = held[-1].ctypes.data
            else:
                stage[...] = arrays[position]
        results: list[Any] = [None] * len(entry.schedule.results)
        for number, stage, shape, dtype in frame.results:
            if stage is None:
                results[number - 1] = result = np.empty(shape, dtype)
                frame.buffers[number] = result.ctypes.data
        if status := entry.function(*frame.addresses):
            self._fail(frame, status)
        for number, stage, _, _ in frame.results:
            if stage is not None:
                results[number - 1] = stage.copy()
        for result_position, position in frame.updates:
            results[result_position] = arrays[position]
        entry.idle_frames.append(frame)
        return results

    def run_once(self, results: Sequence[np.ndarray]) -> None:
        """Call an entry that has no arguments and no checks, writing to `results`, and keep no memory afterwards."""
        frame = _Frame(self._entry)
        self._set_up(frame)
        frame.buffers[1 : 1 + len(results)] = [result.ctypes.data for result in results]
        self._entry.function(*frame.addresses)

    def _shape(self, tensor: Tensor) -> tuple[int, ...]:
        return tuple(evaluate(size, self._sizes) for size in tensor.shape)

    def _set_up(self, frame: _Frame) -> None:
        schedule = self._entry.schedule

        def stage(number: int, tensor: Tensor) -> np.ndarray | None:
            if evaluate(tensor.size, self._sizes) * tensor.dtype.itemsize > _MOST_STAGED_BYTES:
                return None
            array = aligned_empty(tensor.dtype, self._shape(tensor))
            frame.buffers[number] = array.ctypes.data
            return array

        arena_bytes = evaluate(schedule.arena_bytes, self._sizes)
        if frame.arena.size < arena_bytes:
            frame.arena = _allocate(dtypes.uint8, [arena_bytes])
        frame.buffers[0] = frame.arena.ctypes.data
        frame.sizes[: len(self._sizes)] = list(self._sizes.values())
        fresh = [(position + 1, x) for position, x in enumerate(schedule.results) if position not in schedule.updates]
        frame.results = [(number, stage(number, x), self._shape(x), x.dtype.numpy) for number, x in fresh]
        positions = {tensor: position for position, tensor in enumerate(self._arguments)}
        frame.updates = [(result, positions[x]) for result, x in schedule.updates.items()]
        overwritten = set(schedule.updates.values())
        frame.arguments = []
        for number, x in enumerate(schedule.inputs, 1 + len(schedule.results)):
            if x in positions:
                frame.arguments.append((positions[x], number, None if x in overwritten else stage(number, x)))
            else:
                frame.buffers[number] = self._fixed[x].ctypes.data
        frame.set_up_for = self._identity

    def _fail(self, frame: _Frame, status: int) -> NoReturn:
        check = self._entry.schedule.checks[status - 1]
        values = [
            np.frombuffer(bytes(frame.context), value.dtype.numpy, 1, 8 * word)[0]
            for word, value in enumerate(reported_values(check), abi.FAILED_VALUES)
        ]
        message = failure_message(check.params["message"], values)
        frame.context[abi.FAILED] = 0
        self._entry.idle_frames.append(frame)
        raise InvalidArgumentError(f"{check.origin}: {message}" if check.origin else message)


class Prepared:
    def __init__(self, entry: _Entry, arguments: Sequence[Tensor], fixed: Mapping[Tensor, np.ndarray]) -> None:
        self._entry, self._arguments, self._fixed = entry, arguments, fixed

    def bind(self, sizes: Sequence[int]) -> Runner:
        return Runner(self._entry, self._arguments, self._fixed, sizes)


class Executable:
    def __init__(
        self, planner: Planner, params: Sequence[Tensor], library: Any, schedules: Mapping[str, Schedule]
    ) -> None:
        self._prepare, self._run = (_Entry(planner, library, *named) for named in schedules.items())
        self._weights = [x for x in params if x.params["weight"]]
        self._arguments = [x for x in params if not x.params["weight"]]

    @property
    def kernels(self) -> Sequence[Launch]:
        return self._run.schedule.launches

    def prepare(self, weights: Sequence[np.ndarray]) -> Prepared:
        known = dict(zip(self._weights, weights, strict=True))

        def arrays_for(entry: _Entry) -> dict[Tensor, np.ndarray]:
            found = {x: known.get(x, x.value) for x in entry.schedule.inputs}
            return {x: np.ascontiguousarray(array) for x, array in found.items() if array is not None}

        # One block holds all that is prepared, so that it can be backed by huge pages.
        values = self._prepare.schedule.results
        sizes = [-(-cast(int, x.size) * x.dtype.itemsize // ALIGNMENT) * ALIGNMENT for x in values]
        parts = np.split(_allocate(dtypes.uint8, [sum(sizes)]), np.cumsum(sizes, dtype=np.int64))[:-1]
        Runner(self._prepare, (), arrays_for(self._prepare), ()).run_once(parts)
        known.update(zip(values, parts))
        return Prepared(self._run, self._arguments, arrays_for(self._run))
