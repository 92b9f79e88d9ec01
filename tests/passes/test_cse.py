import numpy as np

from graphweld.passes.cse import merge_duplicates
from tests.passes.graphs import assert_listing, building, extracted, ops_of, placeholder, raw, tf

CSE = [merge_duplicates]


def test_equal_chains_become_one():
    with building() as graph:
        x = placeholder("x")
        first, second = (tf.exp(tf.multiply(x, tf.constant(2.0, name="c"), name="m"), name="e") for _ in range(2))
    assert_listing(
        extracted(graph, [x], [first, second], passes=CSE), "c = Const 2.0\nm = Mul x c\ne = Exp m\nreturn e e"
    )


def test_control_users_and_targets_move_to_the_node_that_is_kept():
    with building() as graph:
        x = placeholder("x")
        first, second = tf.exp(x, name="first"), tf.exp(x, name="second")
        with tf.control_dependencies([second]):
            y = tf.sin(x, name="y")
    function = extracted(graph, [x], [y], [first.op, second.op], CSE)
    assert_listing(function, "first = Exp x\ny = Sin x ^first\nreturn y ^first")


def test_attributes_the_order_of_inputs_and_control_inputs_tell_nodes_apart():
    with building() as graph:
        x, y = placeholder("x"), placeholder("y")
        fetches = [raw.LeakyRelu(features=x, alpha=alpha) for alpha in (0.0, -0.0, 0.1)] + [x - y, y - x]
        with tf.control_dependencies([fetches[0]]):
            fetches.append(x - y)
    assert ops_of(extracted(graph, [x, y], fetches, passes=CSE)) == ["LeakyRelu"] * 3 + ["Sub"] * 3


def test_constants_are_compared_by_their_bits_shapes_and_types():
    nan, other_nan = np.array([0x7FC00000, 0x7FC00001], np.uint32).view(np.float32)
    values = [[0.0, 1.0], [-0.0, 1.0], [[0.0, 1.0]], [nan, 1.0], [other_nan, 1.0], [nan, 1.0]]
    with building() as graph:
        fetches = [tf.constant(np.array(value, np.float32)) for value in values]
        fetches += [tf.constant(0), tf.constant(0.0), tf.constant("a"), tf.constant("b"), tf.constant("a")]
    sources = [node.inputs[0] for node in extracted(graph, [], fetches, passes=CSE).results]
    assert [sources.index(source) for source in sources] == [0, 1, 2, 3, 4, 3, 6, 7, 8, 9, 8]


def test_state_placeholders_and_users_of_references_are_never_merged():
    with building() as graph:
        shape, one = tf.constant([2]), tf.constant(1.0)
        variable = raw.VariableV2(shape=(), dtype=tf.float32)
        fetches = []
        for _ in range(2):
            fetches += [raw.RandomUniform(shape=shape, dtype=tf.float32), placeholder("x")]
            fetches += [raw.AssignAdd(ref=variable, value=one), -variable]
    assert ops_of(extracted(graph, [], fetches, passes=CSE)) == ops_of(extracted(graph, [], fetches))
