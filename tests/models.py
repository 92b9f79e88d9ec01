"""Small models, built by TensorFlow and written to files, with its answers at hand."""

import numpy as np

import graphweld as gw
from graphweld.api.loading import open_model
from graphweld.runtime.options import Options
from tests.reference import session, tf

v1 = tf.compat.v1


class Frozen:
    """The graph that `build` makes, as a GraphDef file."""

    def __init__(self, folder, build):
        with tf.Graph().as_default() as self.graph:
            build()
        folder.mkdir(exist_ok=True)
        self.path = folder / "graph.pb"
        self.path.write_bytes(self.graph.as_graph_def().SerializeToString())

    def load(self, jit="always", **options):
        return open_model(self.path, Options(jit, verify_passes=True, **options))

    def expected(self, fetches, feeds=None):
        with session(self.graph) as reference:
            return reference.run(fetches, feeds)

    def check(self, model, fetches, feeds=None):
        for got, want in zip(model.run(fetches, feeds), self.expected(fetches, feeds), strict=True):
            assert_close(got, want)


def placeholder(name, shape=None, dtype=tf.float32):
    return v1.placeholder(dtype, shape, name)


def named(name, tensor):
    return tf.identity(tensor, name)


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def assert_close(got, want):
    want = np.asarray(want, object if isinstance(want, bytes) else None)
    assert type(got) is np.ndarray
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    if want.dtype.kind == "f" and want.size:
        np.testing.assert_allclose(got, want, rtol=0, atol=1e-5 * np.abs(want[np.isfinite(want)]).max(initial=0))
    else:
        np.testing.assert_array_equal(got, want)


class Perceptron(tf.Module):
    """32-64-64-4, with the variables w0, b0, w1 and so on."""

    def __init__(self):
        sizes = [(32, 64), (64, 64), (64, 4)]
        self.weights = [tf.Variable(noise(*size, seed=i) / 6, name=f"w{i}") for i, size in enumerate(sizes)]
        self.biases = [tf.Variable(noise(size[1], seed=i), name=f"b{i}") for i, size in enumerate(sizes)]

    @tf.function(input_signature=[tf.TensorSpec([None, 32], tf.float32, "x")])
    def predict(self, x):
        for weight, bias in zip(self.weights[:-1], self.biases):
            x = tf.nn.relu(x @ weight + bias)
        return {"y": x @ self.weights[-1] + self.biases[-1]}

    @tf.function(input_signature=[tf.TensorSpec([None], tf.float32, "b"), tf.TensorSpec([None], tf.float32, "a")])
    def combine(self, b, a):
        return {"sum": a + b, "difference": a - b}

    def save(self, folder):
        tf.saved_model.save(self, str(folder), {"serving_default": self.predict, "combine": self.combine})
        self.path = folder
        return self

    def load(self, **options):
        return gw.load(self.path, **options)

    def expected(self, x):
        return self.predict(x)["y"].numpy()
