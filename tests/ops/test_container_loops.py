"""Containers as TensorFlow's own loops, branches and gradients use them."""

import numpy as np
import pytest
import tf_keras

from tests.ops.cases import SUM
from tests.ops.containers import F32, raw, tf
from tests.ops.graphs import Twins
from tests.passes.graphs import building, placeholder


def mapped(x):
    return tf.map_fn(lambda row: tf.sin(row) * x[0], x)


def scanned(x):
    return tf.scan(lambda state, row: tf.tanh(state * row + 1), x, reverse=True)


def folded(x):
    return tf.foldl(lambda state, row: tf.sin(state) + row, x)


def nested(x):
    return tf.map_fn(lambda row: tf.scan(lambda state, item: tf.sin(state) * item, row), x)


def branching(x):
    def step(i, y):
        return i + 1, tf.cond(i % 2 > 0, lambda: tf.sin(y * y), lambda: tf.tanh(y) * x)

    return tf.while_loop(lambda i, y: i < tf.shape(x)[0], step, (0, x))[1]


def collecting(x):
    """How many rows it collects, and how long each is, depends on the data."""

    def step(i, rows):
        return i + 1, rows.write(i, tf.square(x[: i + 1, 0]))

    rows = tf.TensorArray(F32, 0, dynamic_size=True, infer_shape=False, element_shape=[None])
    count = tf.reduce_sum(tf.cast(x[:, 0] < 1, tf.int32))
    return tf.while_loop(lambda i, _: i < count, step, (0, rows))[1].concat()


def rereading(x):
    rows = tf.TensorArray(F32, tf.shape(x)[0], clear_after_read=False).unstack(x)
    return rows.read(0) * rows.read(0) + rows.gather([0, 0])


def samples(*shape):
    return np.random.default_rng(0).normal(size=shape).astype(np.float32)


@pytest.mark.parametrize("old", [False, True], ids=["lists", "arrays"])
@pytest.mark.parametrize("build", [mapped, scanned, folded, nested, branching, collecting, rereading])
def test_values_and_gradients(tmp_path, jit, build, old):
    with building(old_control_flow=old) as graph:
        x = placeholder("x", [None, 3])
        y = build(x)
        gradient = tf.convert_to_tensor(tf.gradients(tf.sin(y), x)[0])
    both = Twins(graph, tmp_path, jit)
    for steps in (4, 1):
        both.agree([y, gradient], {x: samples(steps, 3)}, tolerance=SUM)


def test_a_tape_over_a_function_gives_first_and_second_gradients(twins):
    @tf.function
    def gradients(x):
        with tf.GradientTape() as outer:
            outer.watch(x)
            with tf.GradientTape() as inner:
                inner.watch(x)
                y = tf.function(branching)(x)
            first = inner.gradient(y, x)
        return first, outer.gradient(first, x)

    x = placeholder("x", [3, 2])
    fetches = gradients(x)
    twins().agree(fetches, {x: samples(3, 2)}, tolerance=SUM)


@pytest.mark.parametrize("kind", ["LSTM", "GRU"])
def test_a_recurrent_layer_trains(twins, kind):
    layer = getattr(tf_keras.layers, kind)(4, return_sequences=True)
    layer.build((None, None, 3))

    @tf.function
    def step(x):
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.square(layer(x) - 1))
        for weight, gradient in zip(layer.weights, tape.gradient(loss, layer.weights)):
            weight.assign_sub(0.5 * gradient)
        return loss

    x = placeholder("x", [None, None, 3])
    loss = step(x)
    start = [weight.assign(samples(*weight.shape) / 2, read_value=False) for weight in layer.weights]
    weights = [weight.read_value() for weight in layer.weights]
    both = twins()
    both.agree(targets=start)
    for steps in (5, 5, 2):
        both.agree([loss], {x: samples(2, steps, 3)}, tolerance=SUM)
    both.agree(weights, tolerance=SUM)


def test_a_list_grows_to_whatever_length_the_data_asks_for(twins):
    def step(n, seen):
        return tf.where(n % 2 > 0, 3 * n + 1, n // 2), raw.TensorListPushBack(input_handle=seen, tensor=n)

    start = placeholder("start", [], tf.int32)
    seen = raw.EmptyTensorList(element_shape=tf.zeros([0], tf.int32), max_num_elements=-1, element_dtype=tf.int32)
    _, seen = tf.while_loop(lambda n, _: n > 1, step, (start, seen))
    path = raw.TensorListStack(input_handle=seen, element_shape=-1, element_dtype=tf.int32)
    both = twins()
    for n in (6, 1, 871, 2):
        both.agree([path], {start: n})
