"""Builds a workload's SavedModel, feeds and reference answer: `python -m benchmarks.build WORKLOAD FOLDER`."""

import importlib
import os
import sys
from pathlib import Path

import numpy as np

from benchmarks.answers import require_response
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

    def reference(feeds: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        # Loaded anew each time, so that every answer starts from the saved variables, as an engine's does.
        model = tf.saved_model.load(str(folder / "saved_model"))
        return {name: value.numpy() for name, value in model.signatures["serving_default"](**feeds).items()}

    feeds = built.draw_feeds()
    answer = reference(feeds)
    require_response(answer, reference(built.draw_feeds()))

    # One file a feed: reading an .npz would make the worker import zipfile on the clock.
    (folder / "feeds").mkdir()
    for name, value in feeds.items():
        np.save(folder / "feeds" / f"{name}.npy", value)
    np.savez(folder / "reference.npz", **answer)


if __name__ == "__main__":
    build(WORKLOADS[sys.argv[1]], Path(sys.argv[2]))
