"""Graphs of several nodes, loaded in Graphweld and in TensorFlow side by side."""

import numpy as np
import pytest

import graphweld as gw
from tests.ops.cases import EXACT
from tests.ops.harness import assert_agrees
from tests.reference import session, tf


def load(graph, folder, jit="off"):
    path = folder / "graph.pb"
    path.write_bytes((graph.as_graph_def() if isinstance(graph, tf.Graph) else graph).SerializeToString())
    return gw.load(path, jit=jit, cache=False)


class Twins:
    """A finished graph in both runtimes. Every call goes to both, so their states stay in step."""

    def __init__(self, graph, folder, jit):
        self.model = load(graph, folder, jit)
        self.session = session(graph)

    def ours(self, fetches=(), feeds=None, targets=()):
        named = {tensor.name: value for tensor, value in (feeds or {}).items()}
        return self.model.run([x.name for x in fetches], named, targets=[node.name for node in targets])

    def agree(self, fetches=(), feeds=None, targets=(), tolerance=EXACT):
        expected, _ = self.session.run([list(fetches), list(targets)], feeds)
        results = self.ours(fetches, feeds, targets)
        for actual, wanted in zip(results, expected, strict=True):
            assert_agrees(actual, np.asarray(wanted, object if isinstance(wanted, bytes) else None), tolerance)
        return results

    def refuse(self, error, message, fetches=(), feeds=None, targets=()):
        with pytest.raises(tf.errors.OpError):
            self.session.run([list(fetches), list(targets)], feeds)
        with pytest.raises(error, match=message):
            self.ours(fetches, feeds, targets)
