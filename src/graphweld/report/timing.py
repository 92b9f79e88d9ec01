"""Measuring calls and memory."""

import resource
import sys
import time
from array import array
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import numpy as np

_FEWEST_CALLS = 5
_MOST_WARM_UP_CALLS = 3


def measure_latency(
    call: Callable[[], object], seconds: float, calls: int | None = None
) -> tuple[int, dict[str, float]]:
    """How many calls were timed, and their times in seconds. Without `calls`, as many as fit in `seconds`."""
    deadline = time.perf_counter() + seconds / 10
    for _ in range(_MOST_WARM_UP_CALLS):
        if time.perf_counter() < deadline:
            call()
    times = array("d")
    end = time.perf_counter()
    deadline = end + seconds
    while len(times) < (calls or _FEWEST_CALLS) or (calls is None and end < deadline):
        start = time.perf_counter()
        call()
        end = time.perf_counter()
        times.append(end - start)
    percentiles = np.percentile(times, [0, 50, 90, 99, 100]).tolist()
    return len(times), dict(zip(("min", "p50", "p90", "p99", "max"), percentiles), mean=sum(times) / len(times))


def peak_memory() -> int:
    """The most resident memory that this process has had, in bytes."""
    # Preferred, because Linux starts `ru_maxrss` at the peak of the parent process.
    with suppress(OSError):
        for line in Path("/proc/self/status").read_text().splitlines():
            if line.startswith("VmHWM:"):
                return int(line.split()[1]) * 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
