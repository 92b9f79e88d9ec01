"""Takes a workload through its rounds, one process at a time."""

import json
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from benchmarks import store
from benchmarks.answers import WrongAnswerError, check, check_progress, reference_name
from benchmarks.children import ChildError, progress, run_module
from benchmarks.engines import OURS
from benchmarks.results import Result, Round
from benchmarks.workloads import Workload


def run_workload(
    workload: Workload,
    folder: Path,
    engines: Sequence[str],
    rounds: int,
    seconds: float,
    threads: int,
    primed: set[str],
) -> dict[str, Result]:
    """Measure those of `engines` that can run the workload. `primed` holds the peers that have been started before."""
    engines = [engine for engine in engines if engine == OURS or engine in workload.peers]
    if not engines:
        return {}
    results = {engine: Result() for engine in engines}
    for engine, result in results.items():
        with _recording_problems(result):
            store.convert_for(engine, folder)
            # This start is thrown away: it caches the engine's bytecode and its libraries' pages. Graphweld imports
            # other modules for each model, and has no installer that has compiled them all.
            if engine == OURS or engine not in primed:
                progress(f"{folder.name}: priming {engine}")
                measure(engine, workload, folder, threads, 0)
                primed.add(engine)
    for file in filter(Path.is_file, folder.rglob("*")):
        file.read_bytes()  # so that no engine is the one to wait for the disk
    for index in range(rounds):
        # The order turns, so that a drift in the machine's speed falls on no engine in particular.
        shift = index % len(engines)
        for engine in (*engines[shift:], *engines[:shift]):
            if results[engine].problem is None:
                progress(f"{folder.name}: round {index + 1} of {rounds}, {engine}")
                with _recording_problems(results[engine]):
                    results[engine].rounds.append(measure(engine, workload, folder, threads, seconds))
    return results


def measure(engine: str, workload: Workload, folder: Path, threads: int, seconds: float) -> Round:
    with tempfile.TemporaryDirectory() as out:
        started = run_module("benchmarks.worker", engine, folder, threads, seconds, workload.checked_steps, out)
        figures = json.loads(Path(out, "figures.json").read_text())
        error = check_answers(workload, folder, Path(out))
    return Round(first_result=figures.pop("first_result_at") - started, error=error, **figures)


def check_answers(workload: Workload, folder: Path, out: Path) -> float:
    """The worst error among the answers that a worker left in `out`."""
    references = [_arrays(folder / reference_name(step)) for step in range(workload.checked_steps)]
    error = max(check(_arrays(out / f"{step}.npz"), reference) for step, reference in enumerate(references))
    # The last answer too, because a warm call can take a different path from the first.
    last = _arrays(out / "last.npz")
    if workload.trains:
        check_progress(last, references[-1])
        return error
    return max(error, check(last, references[0]))


def _arrays(path: Path) -> dict[str, np.ndarray]:
    with np.load(path) as archive:
        return dict(archive)


@contextmanager
def _recording_problems(result: Result) -> Iterator[None]:
    try:
        yield
    except WrongAnswerError as error:
        result.problem = f"wrong answer: {error}"
        progress(result.problem)
    except ChildError as error:
        result.problem = f"failed: {error}"
        progress(error.log or result.problem)
