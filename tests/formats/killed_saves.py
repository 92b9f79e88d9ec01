"""`killed_saves.py FOLDER LINKS`: save over a copy of FOLDER/start, once for each step at which a save can be killed.

Copy number n, FOLDER/n, is left by a process killed before its nth call on the file system. The last one is complete.
"""

import errno
import itertools
import os
import shutil
import signal
import sys
from pathlib import Path

import numpy as np

from graphweld.core import dtypes
from graphweld.formats.bundle_writer import Saved, write_checkpoint

NEW = {"a": np.arange(5000.0), "b": -np.arange(7.0)}


def save(prefix):
    write_checkpoint(prefix, [Saved(key, dtypes.float64, value) for key, value in NEW.items()])


def die_at(step):
    calls = itertools.count()

    def on_event(event, _):
        if event in ("open", "os.rename", "os.link", "os.remove", "fsync") and next(calls) == step:
            os.kill(os.getpid(), signal.SIGKILL)

    sys.addaudithook(on_event)
    os.fsync = lambda descriptor: sys.audit("fsync")


def refuse_link(*_):
    raise OSError(errno.EPERM, "no hard links here")


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    save(folder / "imports/model")
    if sys.argv[2] == "False":
        os.link = refuse_link
    for step in itertools.count():
        copy = shutil.copytree(folder / "start", folder / str(step))
        if (child := os.fork()) == 0:
            die_at(step)
            save(copy / "model")
            os._exit(0)
        if (status := os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])) != -signal.SIGKILL:
            print(step + 1)
            sys.exit(status)
