"""Scenarios for containers: functions that build a graph and return its fetches, or the one that must fail."""

import numpy as np
import pytest

import graphweld as gw
from tests.reference import tf

raw = tf.raw_ops
F32 = tf.float32


def ramp(*shape, dtype=np.float32):
    return np.arange(1, np.prod(shape, dtype=int) + 1).reshape(shape).astype(dtype)


def hidden(value, dtype=None):
    """A constant of which TensorFlow knows nothing while it builds the graph, so that its kernels give the verdict."""
    value = tf.constant(value, dtype)
    return tf.compat.v1.placeholder_with_default(value, None)


def ints(value, dtype=tf.int32):
    return hidden(np.array(value, dtype.as_numpy_dtype))


def opaque(tensor):
    """The tensor without what TensorFlow has inferred about its contents."""
    return tf.compat.v1.placeholder_with_default(tensor, None)


def after(earlier, build):
    with tf.control_dependencies([earlier]):
        return build()


def each(scenarios):
    return pytest.mark.parametrize("scenario", scenarios.values(), ids=scenarios)


def assert_agrees(twins, scenario):
    fetches = tf.nest.flatten(scenario())
    both = twins()
    both.agree(fetches)
    both.agree(fetches)  # nothing is left over from the first call


def assert_refuses(twins, scenario):
    message, build = scenario
    ends = tf.nest.flatten(build())
    twins().refuse(gw.InvalidArgumentError, message, targets=[getattr(end, "op", end) for end in ends])
