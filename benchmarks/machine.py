"""The hardware and software that a run was measured on."""

import math
import os
import platform
from importlib import metadata
from pathlib import Path

PACKAGES = (
    "graphweld",
    "llvmlite",
    "numpy",
    "tensorflow",
    "tensorflow-cpu",
    "keras",
    "onnxruntime",
    "tf2onnx",
    "openvino",
)


def usable_cpus() -> int:
    """The CPUs in this process's affinity mask, or its cgroup's quota if that is smaller."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(count, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # no cgroup, or a quota of "max"
        return count


def confine_to(threads: int) -> None:
    """Keep this process and its children on `threads` CPUs: TensorFlow and XLA have more than one thread pool."""
    if not hasattr(os, "sched_setaffinity"):
        return
    cpus = sorted(os.sched_getaffinity(0), key=lambda cpu: (_is_second_thread(cpu), cpu))
    os.sched_setaffinity(0, cpus[:threads])


def _is_second_thread(cpu: int) -> bool:
    try:
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    except OSError:
        return False
    return int(siblings.replace("-", ",").split(",")[0]) != cpu


def installed_version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def hardware() -> str:
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    return f"{_processor()}, {usable_cpus()} usable CPUs, {memory:.0f} GiB, {platform.system()} {platform.machine()}"


def versions() -> dict[str, str]:
    found = {package: version for package in PACKAGES if (version := installed_version(package))}
    return {"python": platform.python_version(), **found}


def _processor() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    facts = {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}
    if "model name" not in facts:
        return platform.processor() or "unknown processor"
    # Virtual machines often give only a brand; family and model still identify the core.
    details = [f"{key} {facts[key]}" for key in ("cpu family", "model") if key in facts]
    details += [flag for flag in ("avx2", "avx512f") if flag in facts.get("flags", "").split()]
    return f"{facts['model name']} ({', '.join(details)})" if details else facts["model name"]
