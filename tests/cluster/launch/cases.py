"""Graphs for TensorFlow to encapsulate and launch. The child process runs them; the tests build them again."""

from typing import NamedTuple

import numpy as np

from tests.reference import tf

v1 = tf.compat.v1


class Call(NamedTuple):
    fetches: list[str]
    feeds: dict[str, np.ndarray]
    targets: tuple[str, ...] = ()


X = {"x:0": np.array([0.5, -1, 2, 0.25], np.float32)}


def fed():
    return v1.placeholder(tf.float32, [None], "x")


def on_host(x):
    return tf.debugging.check_numerics(x, "")


def chain(x):
    return tf.tanh(tf.sin(tf.cos(tf.nn.softsign(x))))


def two_clusters():
    first = chain(fed())
    second = chain(first * on_host(first))
    tf.identity(on_host(second) * first, "y")
    return Call(["y:0", first.name], X)


def every_kind_of_argument():
    x, shape = fed(), v1.placeholder(tf.int32, [2], "Shape/1")
    variable = tf.Variable(2.0, name="v")
    with tf.control_dependencies([on_host(x)]):
        scaled = chain(x * variable)
    y = tf.reshape(scaled, shape, "y")
    with tf.control_dependencies([variable.assign_add(tf.reduce_sum(y), read_value=False)]):
        after = on_host(scaled)
    return Call([y.name, after.name], {**X, "Shape/1:0": np.array([2, 2], np.int32)})


def guaranteed_constants():
    x = fed()
    first, second = (tf.raw_ops.GuaranteeConst(input=on_host(x)) for _ in range(2))
    y = chain(first * on_host(second) + on_host(x) + on_host(tf.constant(1.0)))
    return Call([y.name], X)


def references():
    x, variable = fed(), v1.Variable(3.0, use_resource=False, name="v")
    before = on_host(chain(x))
    unrelated = chain(on_host(x))
    return Call([chain(before * variable).name, unrelated.name], X)


def branch_and_loop():
    v1.disable_control_flow_v2()
    try:
        x = fed()
        y = tf.cond(tf.reduce_sum(x) > 0, lambda: chain(x), lambda: chain(-x))
        _, z = tf.while_loop(lambda i, _: i < 3, lambda i, z: (i + 1, chain(z)), [0, y])
    finally:
        v1.enable_control_flow_v2()
    return Call([z.name], X)


CASES = {
    build.__name__: build
    for build in (two_clusters, every_kind_of_argument, guaranteed_constants, references, branch_and_loop)
}


def built(name):
    """The graph, its initialiser and the call."""
    with tf.Graph().as_default() as graph:
        call = CASES[name]()
        return graph, v1.global_variables_initializer(), call


def run_all():
    from tests.cluster.xla.watch import session

    for name in CASES:
        graph, initialiser, call = built(name)
        with session(graph) as running:
            yield f"{name}-initialiser"
            running.run(initialiser)
            yield name
            running.run(call.fetches, call.feeds)
