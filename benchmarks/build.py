"""Builds a workload's SavedModel, feeds and reference answers: `python -m benchmarks.build WORKLOAD FOLDER`."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.answers import reference_name, require_response
from benchmarks.workloads import WORKLOADS, Workload


def build(workload: Workload, folder: Path) -> None:
    # The reference is TensorFlow without oneDNN, Grappler or XLA. These two are read at import.
    os.environ.update(TF_ENABLE_ONEDNN_OPTS="0", KERAS_BACKEND="tensorflow")
    import tensorflow as tf

    tf.config.optimizer.set_jit(False)
    tf.config.optimizer.set_experimental_options({"disable_meta_optimizer": True})

    builder = getattr(importlib.import_module(f"benchmarks.models.{workload.module}"), workload.name)
    built = builder(np.random.default_rng(0))
    built.save(folder / "saved_model")

    def reference(feeds: dict[str, np.ndarray], steps: int) -> list[dict[str, np.ndarray]]:
        # Loaded anew each time, so that every answer starts from the saved variables, as an engine's does.
        model = tf.saved_model.load(str(folder / "saved_model"))
        signature = model.signatures["serving_default"]
        return [{name: value.numpy() for name, value in signature(**feeds).items()} for _ in range(steps)]

    feeds = built.draw_feeds()
    answers = reference(feeds, workload.checked_steps)
    if workload.trains:
        # A loss is a single mean: another batch moves it little, and by chance sometimes not at all.
        others = [reference(built.draw_feeds(), 1)[0] for _ in range(3)]
        require_response(answers[0], max(others, key=lambda other: abs(other["loss"] - answers[0]["loss"])), margin=50)
    else:
        require_response(answers[0], reference(built.draw_feeds(), 1)[0])

    # One file a feed: reading an .npz would make the worker import zipfile on the clock.
    (folder / "feeds").mkdir()
    for name, value in feeds.items():
        np.save(folder / "feeds" / f"{name}.npy", value)
    for step, answer in enumerate(answers):
        np.savez(folder / reference_name(step), **answer)


if __name__ == "__main__":
    build(WORKLOADS[sys.argv[1]], Path(sys.argv[2]))
