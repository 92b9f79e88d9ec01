"""Make TensorFlow dump its clustering decisions. It reads its flags once, so the graphs run in a child process.

The child imports a module and calls one of its generators, which yields the name of each case before running it.
"""

import importlib
import os
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

from graphweld.formats import parse_graph

FLAGS = "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"
ROOT = Path(__file__).resolve().parents[3]


def dump(cases, folder, flags=FLAGS):
    """Run `cases`, named as `module:function`, and leave the dumps of each in a folder of its name."""
    environment = {
        **os.environ,
        # Only the decisions are wanted, so the clusters are interpreted and never compiled.
        "TF_XLA_FLAGS": f"{flags} --tf_xla_clustering_debug --tf_xla_always_defer_compilation",
        "TF_DUMP_GRAPH_PREFIX": str(folder),
        "TF_DUMP_GRAPH_FMT": "BIN",
        "TF_CPP_VMODULE": "encapsulate_subgraphs_pass=1",
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "TF_ENABLE_ONEDNN_OPTS": "0",
    }
    command = [sys.executable, "-m", "tests.cluster.xla.watch", cases]
    finished = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-4000:]


def session(graph=None):
    import tensorflow as tf

    config = tf.compat.v1.ConfigProto(allow_soft_placement=True, device_count={"CPU": 2})
    config.inter_op_parallelism_threads = -1  # one graph is optimised at a time, so the dumps come in order
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    config.graph_options.optimizer_options.opt_level = tf.compat.v1.OptimizerOptions.L0
    return tf.compat.v1.Session(graph=graph, config=config)


def stages(folder):
    """Each graph of a case that was marked: its file's name, and the graph before marking and before encapsulation."""

    def graphs(stem):
        files = [file for file in folder.iterdir() if re.fullmatch(rf"{stem}(_\d+)?\.pb", file.name)]
        files.sort(key=lambda file: (len(file.name), file.name))
        return [(file.name, parse_graph(file.read_bytes(), str(file))) for file in files if file.stat().st_size]

    # Encapsulation also sees the graphs that marking skipped, so the two series are matched by their nodes.
    afterwards = defaultdict(list)
    for _, graph in graphs("encapsulate_subgraphs_before"):
        afterwards[_original_names(graph)].append(graph)
    for name, graph in graphs("before_mark_for_compilation"):
        yield name, graph, afterwards[_original_names(graph)].pop(0)


def _original_names(graph):
    return frozenset(node.name.split("/static_shaped_slice/")[0].removesuffix("/declustered") for node in graph)


def partition(graph):
    """The names in each cluster, and those outside, in a form that does not depend on the clusters' numbers."""
    members = defaultdict(list)
    for node in graph:
        members[node.attrs.get("_XlaCluster")].append(node.name)
    return sorted(members.pop(None, [])), sorted(sorted(names) for names in members.values())


def main():
    module, function = sys.argv[1].split(":")
    root = Path(os.environ["TF_DUMP_GRAPH_PREFIX"])
    for name in getattr(importlib.import_module(module), function)():
        (root / name).mkdir(parents=True)
        os.environ["TF_DUMP_GRAPH_PREFIX"] = str(root / name)


if __name__ == "__main__":
    main()
