"""Mistakes that take more than one op to make: identities that floats break, and failures lost in fusion."""

import numpy as np
import pytest

import graphweld as gw
from tests.ops.cases import SUM, ULP, floats, specials
from tests.reference import tf

v1 = tf.compat.v1

FALSE_IDENTITIES = {
    "log of exp": lambda x: tf.math.log(tf.exp(x)),
    "exp of log": lambda x: tf.exp(tf.math.log(x)),
    "difference from itself": lambda x: tf.exp(x) - tf.exp(x),
    "ratio to itself": lambda x: x / x,
    "times zero": lambda x: tf.exp(x) * 0.0,
    "root of a square": lambda x: tf.sqrt(x * x),
    "square of a root": lambda x: tf.square(tf.sqrt(x)),
    "added and taken away": lambda x: (x + 1e20) - 1e20,
    "scaled up and down": lambda x: x * 1e30 * 1e-30,
    "equal to itself": lambda x: tf.equal(x, x),
    "not less": lambda x: tf.logical_not(x < 1.0),
    "through float16": lambda x: tf.cast(tf.cast(x, tf.float16), tf.float32),
    "through bfloat16": lambda x: tf.cast(tf.cast(x, tf.bfloat16), tf.float32),
    "through int32": lambda x: tf.cast(tf.cast(x, tf.int32), tf.float32),
}


@pytest.mark.parametrize("formula", FALSE_IDENTITIES)
def test_overflow_and_rounding_are_not_simplified_away(twins, formula):
    x = v1.placeholder(tf.float32, [None])
    y = FALSE_IDENTITIES[formula](x)
    twins().agree([y], {x: np.append(specials(), np.float32([100, -200, 3.3, 7e4, 1e25]))}, tolerance=ULP)


def test_a_nan_survives_the_activation_after_a_product(twins):
    x, value = v1.placeholder(tf.float32, [None, 5]), floats(4, 5)
    value[1, 2], value[2, 0] = np.nan, np.inf
    hidden = x @ floats(5, 33) + floats(33)
    results = [tf.nn.relu(hidden), tf.nn.relu6(hidden), tf.reduce_max(tf.nn.relu(hidden), 1), tf.argmax(hidden, 1)]
    twins().agree(results, {x: value}, tolerance=SUM)


def test_a_model_that_has_seen_rows_takes_none(twins):
    x = v1.placeholder(tf.float32, [None, 3])
    hidden = tf.tanh(x @ floats(3, 4))
    results = [hidden, tf.reduce_max(hidden, 0), tf.reduce_mean(hidden, 0), tf.matmul(x, hidden, transpose_a=True) + 1]
    both = twins()
    for rows in (2, 5, 0, 1):
        both.agree(results, {x: floats(rows, 3)}, tolerance=SUM)


def test_a_size_that_depends_on_data_is_found_in_every_call(twins):
    x = v1.placeholder(tf.float32, [6])
    count = tf.size(tf.where(x > 0))
    results = [x[:count] * 2, tf.reduce_sum(tf.boolean_mask(x, x > 0)), tf.fill([count, 2], 1.5)]
    both = twins()
    for shift in (0, 3, -3, 0.5):
        both.agree(results, {x: floats(6) + np.float32(shift)}, tolerance=SUM)


def label_loss(labels):
    return tf.raw_ops.SparseSoftmaxCrossEntropyWithLogits(features=floats(3, 4), labels=labels)[1]


@pytest.mark.parametrize(
    ("fallible", "bad", "message"),
    [
        (lambda i: tf.gather(floats(4), i), 4, "the index 4"),
        (lambda i: 12 // i, 0, "by zero"),
        (label_loss, -1, "the label -1"),
    ],
    ids=["gather", "division", "cross-entropy"],
)
def test_an_element_that_is_thrown_away_still_fails_the_call(twins, fallible, bad, message):
    i = v1.placeholder(tf.int32, [3])
    first = fallible(i)[:1] * 2
    both = twins()
    both.refuse(gw.InvalidArgumentError, message, [first], {i: [1, 2, bad]})
    both.agree([first], {i: [1, 2, 3]}, tolerance=SUM)


@pytest.mark.parametrize("take", [lambda x, i: x[:, i], lambda x, i: x[::-1, i : i + 2]], ids=["index", "window"])
def test_the_gradient_of_a_slice_moves_with_a_loop(twins, take):
    x = v1.placeholder(tf.float32, [3, 6])

    def add_gradient(i, total):
        return i + 1, total * 2 + tf.gradients(tf.square(take(total, i)), total)[0]

    _, result = tf.while_loop(lambda i, _: i < 4, add_gradient, [0, x])
    twins().agree([result], {x: floats(3, 6)}, tolerance=SUM)


@pytest.mark.parametrize("last", [tf.tanh, lambda x: x @ floats(15, 9)], ids=["map", "product"])
def test_a_long_chain_of_shuffles_compiles(twins, last):
    y = x = v1.placeholder(tf.float32, [None, 210])
    for columns in (35, 21, 14) * 10:
        y = tf.transpose(tf.reshape(y, [-1, 210 // columns, columns]), [0, 2, 1])
    y, both = last(y), twins()
    for rows in (2, 3):
        both.agree([y], {x: floats(rows, 210)}, tolerance=SUM)


def test_arithmetic_on_a_size_wraps_round(twins):
    x = v1.placeholder(tf.float32, [None])
    size = tf.shape(x)[0]
    large, wide = size * 2**29, tf.cast(size, tf.int64) * 2**61
    results = [large // 2**28, large > 0, tf.cast(large, tf.int64), size + (2**31 - 4) > 0, wide // 2**60]
    both = twins()
    for count in (1, 2, 3, 5, 9, 2):
        both.agree(results, {x: floats(count)})


def test_an_infinite_factor_stays_out_of_the_weights(twins):
    x = v1.placeholder(tf.float32, [None, 5])
    y = (x @ floats(5, 70) + floats(70)) * np.float32([np.inf, 2, -np.inf, 0, 1] * 14)
    twins().agree([y], {x: floats(9, 5)}, tolerance=SUM)


def test_a_size_that_doubles_in_length_at_each_step_compiles(twins):
    y = x = v1.placeholder(tf.float32, [None])
    for _ in range(24):
        y = tf.concat([y[::2], y[1::2]], 0)
    both = twins()
    for count in (40, 37):
        both.agree([y], {x: floats(count)})
