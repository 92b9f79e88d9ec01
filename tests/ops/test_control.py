"""Calls, branches and loops."""

import numpy as np
import pytest

import graphweld as gw
from tests.ops.cases import floats
from tests.ops.graphs import load
from tests.reference import tf

raw, v1 = tf.raw_ops, tf.compat.v1
FLOATS, INTEGER = tf.TensorSpec(None, tf.float32), tf.TensorSpec([], tf.int32)


def function(body, *specs):
    return tf.function(body, autograph=False).get_concrete_function(*specs or [FLOATS])


@pytest.mark.parametrize("op", ["PartitionedCall", "StatefulPartitionedCall"])
def test_call(twins, op):
    x = v1.placeholder(tf.float32)
    results = getattr(raw, op)(args=[x], Tout=[tf.float32] * 2, f=function(lambda x: (x + 1, -x)))
    twins().agree(results, {x: floats(2, 3)})


@pytest.mark.parametrize("op", ["If", "StatelessIf"])
@pytest.mark.parametrize(
    ("dtype", "conditions"),
    [
        (tf.bool, [True, False, [False], []]),
        (tf.float32, [0.0, -0.5, np.nan]),
        (tf.int32, [0, 7]),
        (tf.string, [b"", b"0"]),
    ],
    ids=["bool", "float", "int", "string"],
)
def test_if(twins, op, dtype, conditions):
    condition, x = v1.placeholder(dtype), v1.placeholder(tf.float32)
    branches = {"then_branch": function(lambda x: x * 2), "else_branch": function(lambda x: x[:1])}
    results = getattr(raw, op)(cond=condition, input=[x], Tout=[tf.float32], **branches)
    both = twins()
    for value in conditions:
        both.agree(results, {condition: value, x: floats(3)})


@pytest.mark.parametrize("op", ["Case", "StatelessCase"])
def test_case_takes_the_last_branch_by_default(twins, op):
    index, x = v1.placeholder(tf.int32), v1.placeholder(tf.float32)
    branches = [function(body) for body in (lambda x: x + 1, lambda x: x * 2, lambda x: -x)]
    results = getattr(raw, op)(branch_index=index, input=[x], Tout=[tf.float32], branches=branches)
    both = twins()
    for value in (0, 1, 2, 3, -2):
        both.agree(results, {index: value, x: floats(3)})
    both.refuse(gw.InvalidArgumentError, "must be a scalar", results, {index: [0, 1], x: floats(3)})


@pytest.mark.parametrize("op", ["While", "StatelessWhile"])
def test_a_loop_may_change_shapes(twins, op):
    count, x = v1.placeholder(tf.int32, []), v1.placeholder(tf.float32)
    condition = function(lambda n, x: n > 0, INTEGER, FLOATS)
    body = function(lambda n, x: (n - 1, tf.concat([x, x[-1:] * 2], 0)), INTEGER, FLOATS)
    results = getattr(raw, op)(input=[count, x], cond=condition, body=body)
    both = twins()
    for value in (0, 1, 4):
        both.agree(results, {count: value, x: floats(2)})


def test_only_the_chosen_branch_has_effects(twins):
    counter, flag = tf.Variable(0), v1.placeholder(tf.bool, [])

    def count_three_times():
        return tf.while_loop(lambda i: i < 3, lambda i: [i + 1 + 0 * counter.assign_add(10)], [0])[0]

    result = tf.function(lambda flag: tf.cond(flag, count_three_times, lambda: -1), autograph=False)(flag)
    read = counter.read_value()
    both = twins()
    both.agree(targets=[counter.initializer])
    for value in (True, False, True):
        both.agree([result], {flag: value})
        both.agree([read])


def test_a_branch_of_the_wrong_type_is_named(graph, tmp_path):
    good, bad = function(lambda x: x), function(lambda x: tf.cast(x, tf.int32))
    flag = v1.placeholder(tf.bool, name="flag")
    raw.If(cond=flag, input=[1.0], Tout=[tf.float32], then_branch=good, else_branch=bad, name="choice")
    with pytest.raises(gw.ModelFormatError, match=r"'choice'.*return \[float32\].*returns \[int32\]"):
        load(graph, tmp_path).run(["choice:0"], {"flag:0": False})


@pytest.mark.parametrize("op", ["Placeholder", "PlaceholderV2"])
def test_a_placeholder_must_be_fed(graph, tmp_path, op):
    tf.negative(v1.placeholder(tf.float32, [2], name="x"), name="y")
    graph_def = graph.as_graph_def()
    graph_def.node[0].op = op
    model = load(graph_def, tmp_path)
    assert model.run(["y:0"], {"x:0": [1, 2]})[0].tolist() == [-1, -2]
    with pytest.raises(gw.InvalidArgumentError, match="'x"):
        model.run(["y:0"])
