"""Comparing compiled control flow with TensorFlow's."""

import pytest

import graphweld as gw
from tests.models import Frozen, named
from tests.reference import tf


class Twins:
    """The graph of `function`, with a placeholder for each spec, in TensorFlow and in Graphweld."""

    def __init__(self, folder, function, *specs, jit="always"):
        def build():
            results = function(*(tf.compat.v1.placeholder(x.dtype, x.shape, f"x{i}") for i, x in enumerate(specs)))
            self.fetches = [named(f"y{i}", y).name for i, y in enumerate(tf.nest.flatten(results))]

        self.frozen = Frozen(folder, build)
        self.model = self.frozen.load(jit)

    def agree(self, *feeds, whole=True):
        self.frozen.check(self.model, self.fetches, _by_name(feeds))
        if whole:
            assert self.model.stats.host_nodes == 0
        return self

    def agree_on_the_host(self, *feeds):
        assert self.agree(*feeds, whole=False).model.stats.host_nodes > 0

    def refuse(self, pattern, *feeds):
        with pytest.raises(tf.errors.OpError):
            self.frozen.expected(self.fetches, _by_name(feeds))
        with pytest.raises(gw.InvalidArgumentError, match=pattern):
            self.model.run(self.fetches, _by_name(feeds))


def _by_name(feeds):
    return {f"x{i}:0": value for i, value in enumerate(feeds)}


def floats(*shape):
    return tf.TensorSpec(shape, tf.float32)


def ints(*shape):
    return tf.TensorSpec(shape, tf.int32)


FLAG = tf.TensorSpec([], tf.bool)


def repeat(count, step, *initial, **options):
    """`step(i, *values)` for each `i` below `count`. The shapes of the values are left open."""
    invariants = [tf.TensorShape([]), *[tf.TensorShape(None)] * len(initial)]
    return tf.while_loop(
        lambda i, *_: i < count,
        lambda i, *values: [i + 1, *tf.nest.flatten(step(i, *values))],
        [tf.constant(0), *initial],
        invariants,
        **options,
    )[1:]
