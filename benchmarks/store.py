"""Keeps built and converted workloads in `.work/`, and makes them again when the code that made them has changed."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from benchmarks.children import progress, run_module
from benchmarks.convert import CONVERTERS
from benchmarks.machine import installed_version
from benchmarks.workloads import Workload

HERE = Path(__file__).resolve().parent
WORK = HERE / ".work"


def built(workload: Workload) -> Path:
    """The folder with the workload's `saved_model/`, `feeds/` and `reference.npz`."""
    folder = WORK / workload.name

    def build() -> None:
        progress(f"{workload.name}: building")
        if folder.exists():
            shutil.rmtree(folder)  # with its conversions
        folder.mkdir(parents=True)
        run_module("benchmarks.build", workload.name, folder)

    sources = (HERE / "build.py", *sorted(HERE.glob("models/*.py")))
    refresh(folder / "build.stamp", f"{fingerprint(*sources)} {workload.checked_steps}", build)
    return folder


def convert_for(engine: str, folder: Path) -> None:
    if engine not in CONVERTERS:
        return

    def convert() -> None:
        progress(f"{folder.name}: converting for {engine}")
        run_module("benchmarks.convert", engine, folder)

    package, _ = CONVERTERS[engine]
    refresh(folder / f"{engine}.stamp", f"{fingerprint(HERE / 'convert.py')} {installed_version(package)}", convert)


def fingerprint(*sources: Path) -> str:
    return hashlib.sha256(b"\0".join(source.read_bytes() for source in sources)).hexdigest()


def refresh(stamp: Path, key: str, make: Callable[[], None]) -> None:
    """Call `make` unless it has already finished under this `key`."""
    if stamp.exists() and stamp.read_text() == key:
        return
    stamp.unlink(missing_ok=True)  # an interrupted `make` must not pass for the older, finished one
    make()
    stamp.write_text(key)
