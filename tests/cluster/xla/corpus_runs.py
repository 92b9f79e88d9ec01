"""The recorded runs of the corpus, for TensorFlow to cluster."""

import base64
import contextlib
import json

import numpy as np

from tests.cluster.xla.watch import session
from tests.corpus import CORPUS

CASES = sorted(path.parent for path in CORPUS.glob("*/*/runs.json"))


def runs():
    from tests.reference import tf

    for folder in CASES:
        yield folder.name
        case = json.loads((folder / "runs.json").read_text())
        arrays = np.load(folder / "arrays.npz")
        with tf.Graph().as_default(), session() as running:
            signatures = _load(tf.compat.v1, running, folder, case)
            for run in case["runs"]:
                feeds = {name: _tensor(entry, arrays) for name, entry in run["feeds"].items()}
                fetches = [*run["fetches"], *run.get("targets", ())]
                if signature := signatures.get(run.get("signature", "")):
                    feeds = {signature.inputs[key].name: value for key, value in feeds.items()}
                    fetches = [signature.outputs[key].name for key in fetches]
                with contextlib.suppress(*[tf.errors.InvalidArgumentError] * run.get("raises", False)):
                    running.run(fetches, feeds)


def _load(v1, running, folder, case):
    path = folder / case["path"]
    if path.is_dir():
        return v1.saved_model.load(running, case["tags"], str(path)).signature_def
    if "checkpoint" in case:
        meta = v1.MetaGraphDef.FromString(path.read_bytes())
        meta.meta_info_def.tensorflow_version = "1.0"  # the loader cannot parse some old versions
        saver = v1.train.import_meta_graph(meta, clear_devices=True).saver_def
        running.run(saver.restore_op_name, {saver.filename_tensor_name: str(folder / case["checkpoint"])})
        running.run(v1.tables_initializer())
    else:
        v1.import_graph_def(v1.GraphDef.FromString(path.read_bytes()), name="")
    return {}


def _tensor(entry, arrays):
    if "strings" not in entry:
        return arrays[entry["array"]]
    return np.array([base64.b64decode(text) for text in entry["strings"]], object).reshape(entry["shape"])
