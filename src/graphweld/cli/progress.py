"""The line that shows a long compilation is under way."""

import sys
import time
from collections.abc import Callable
from typing import Self, TextIO

_QUIET_SECONDS = 0.5
_CLEAR_LINE = "\r\x1b[K"


class ProgressLine:
    """On a terminal it is redrawn in place and erased at the end; elsewhere it is one plain line."""

    def __init__(self, stream: TextIO | None = None, clock: Callable[[], float] = time.monotonic) -> None:
        self._stream = stream or sys.stderr
        self._clock = clock
        self._start: float | None = None
        self._is_shown = False

    def update(self, done: int, total: int) -> None:
        if self._start is None:
            self._start = self._clock()
        if self._clock() - self._start < _QUIET_SECONDS:
            return
        if self._stream.isatty():
            self._write(f"{_CLEAR_LINE}compiling" + (f": {done} of {total} kernels" if total else ""))
        elif not self._is_shown:
            self._write(f"compiling {total} kernels...\n" if total > 1 else "compiling...\n")
        self._is_shown = True

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._is_shown and self._stream.isatty():
            self._write(_CLEAR_LINE)

    def _write(self, text: str) -> None:
        self._stream.write(text)
        self._stream.flush()
