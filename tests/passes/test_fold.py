import numpy as np
import pytest

from graphweld.core.errors import InvalidArgumentError
from graphweld.passes.fold import fold_constants
from graphweld.passes.infer import infer_shapes
from tests.passes.graphs import (
    ALL_PASSES,
    assert_listing,
    assert_runs_as_tensorflow,
    building,
    extracted,
    only,
    ops_of,
    placeholder,
    precedes,
    raw,
    tf,
    v1,
)

FOLD = [infer_shapes, fold_constants]


def test_small_constants_fold_and_feeds_do_not():
    with building() as graph:
        x = placeholder("x")
        y = tf.multiply(x, tf.add(tf.constant([1.0, 2.0]) * 3, 1, name="scale"), name="y")
    assert_listing(extracted(graph, [x], [y], passes=FOLD), "scale = Const [4.0, 7.0]\ny = Mul x scale\nreturn y")


def test_each_used_output_becomes_a_constant():
    with building() as graph:
        _, second, third = tf.unstack(tf.constant([1, 2, 3]), name="parts")
    assert_listing(
        extracted(graph, [], [second, third], passes=FOLD),
        """
        parts/output_1 = Const 2
        parts/output_2 = Const 3
        return parts/output_1 parts/output_2
        """,
    )


def test_host_kernels_fold_unless_they_are_stateful():
    with building() as graph:
        where = tf.where(tf.constant([False, True]), name="where")
        noise = raw.RandomUniform(shape=[2], dtype=tf.float32)
    assert_listing(extracted(graph, [], [where], passes=FOLD), "where = Const [[1]]\nreturn where")
    assert "RandomUniform" in ops_of(extracted(graph, [], [noise], passes=FOLD))


def test_large_tensors_are_neither_made_nor_worked_on():
    with building() as graph:
        filled = raw.Fill(dims=[1000, 1000], value=1.0)
        total = tf.reduce_sum(tf.constant(np.ones((100, 100), np.float32)), [0, 1])
    assert ops_of(extracted(graph, [], [filled, total], passes=FOLD)) == ["Const"] * 4 + ["Fill", "Sum"]


def test_a_node_that_raises_is_left_for_the_run():
    with building() as graph:
        y = raw.FloorDiv(x=1, y=0)
    assert ops_of(extracted(graph, [], [y], passes=FOLD)) == ["Const", "Const", "FloorDiv"]


def test_known_shapes_fold_and_partly_known_ones_do_not():
    with building() as graph:
        x, partly = placeholder("x", (2, 3)), placeholder("partly", (None, 3))
        fetches = [raw.Shape(input=x, name="shape"), raw.Size(input=x, name="size")]
        fetches += [raw.Rank(input=partly, name="rank"), raw.Shape(input=partly, name="unknown")]
    assert_listing(
        extracted(graph, [x, partly], fetches, passes=FOLD),
        """
        shape = Const [2, 3]
        size = Const 6
        rank = Const 2
        unknown = Shape partly
        return shape size rank unknown
        """,
    )


def test_a_node_whose_shape_was_folded_still_runs_since_it_may_fail():
    with building() as graph:
        x, indices = placeholder("x"), placeholder("indices", (3,), tf.int32)
        y = raw.Shape(input=raw.Gather(params=x, indices=indices, name="gather"), name="y")
    assert_listing(
        extracted(graph, [x, indices], [y], passes=FOLD), "gather = Gather x indices\ny = Const [3]\nreturn y ^gather"
    )


def test_a_folded_value_keeps_the_order_of_effects():
    with building() as graph:
        variable = tf.Variable(1.0)
        with tf.control_dependencies([variable.assign(2.0, read_value=False)]):
            late = tf.constant(3.0)
        second = variable.assign_add(tf.identity(late * 2) + 1, read_value=False)
    function = extracted(graph, [], [], [second], FOLD)
    update = only(function, "AssignAddVariableOp")
    assert update.inputs[1].node.attr("value").array() == 7
    assert precedes(only(function, "AssignVariableOp"), update)


@pytest.mark.parametrize(("condition", "ops"), [(True, ["Neg"]), (False, ["Assert", "Const", "Const", "Neg"])])
def test_only_a_passing_assert_disappears(condition, ops):
    with building() as graph:
        x = placeholder("x")
        with tf.control_dependencies([raw.Assert(condition=condition, data=["message"])]):
            y = -x
    assert ops_of(extracted(graph, [x], [y], passes=FOLD)) == ops


def test_what_an_assert_guards_stays_behind_it():
    with building() as graph:
        x, ok = placeholder("x"), placeholder("ok", (), tf.bool)
        with tf.control_dependencies([tf.group(raw.Assert(condition=ok, data=[ok], name="check"))]):
            guarded = tf.identity(x)
        y = tf.negative(tf.stop_gradient(guarded), name="y")
    assert_listing(extracted(graph, [x, ok], [y], passes=FOLD), "check = Assert ok ok\ny = Neg x ^check\nreturn y")


def test_a_wide_no_op_stays_so_that_edges_do_not_multiply():
    with building() as graph:
        variables = [tf.Variable(1.0) for _ in range(10)]
        with tf.control_dependencies([tf.group([v.assign(2.0, read_value=False) for v in variables])]):
            reads = [v.read_value() for v in variables]
    function = extracted(graph, [], reads, passes=FOLD)
    assert len(only(function, "NoOp").control_inputs) == 10
    assert sum(len(node.control_inputs) for node in function.body) == 20


def test_identity_n_is_bypassed_and_its_unused_inputs_still_run():
    with building() as graph:
        x = placeholder("x")
        y, *_ = tf.identity_n([tf.exp(x, name="a"), tf.sin(x, name="b"), tf.cos(x, name="c")])
    assert_listing(extracted(graph, [x], [y], passes=FOLD), "a = Exp x\nb = Sin x\nc = Cos x\nreturn a ^b ^c")


def test_an_if_is_inlined_once_its_predicate_folds(tmp_path):
    with building() as graph:
        x = placeholder("x", (None, 3))

        def narrow():
            return tf.cond(tf.shape(x)[1] > 1, tf.function(lambda: tf.exp(x), autograph=False), lambda: tf.cos(x))

        y = tf.cond(raw.Rank(input=x) < 3, narrow, lambda: tf.sin(x))
    assert {"Exp", "Sin", "Cos", "StatelessIf"} & set(ops_of(extracted(graph, [x], [y], passes=ALL_PASSES))) == {"Exp"}
    assert_runs_as_tensorflow(tmp_path, graph, {x: np.ones((2, 3))}, [y])


@pytest.mark.parametrize(("training", "ops"), [(False, ["Neg"]), (True, ["Const", "Mul", "Neg"])])
def test_a_learning_phase_that_is_not_fed_picks_one_side(tmp_path, training, ops):
    with building(old_control_flow=True) as graph:
        x = placeholder("x")
        phase = v1.placeholder_with_default(training, ())
        y = -v1.cond(phase, lambda: x * 2, lambda: x)
    assert ops_of(extracted(graph, [x], [y], passes=FOLD)) == ops
    assert {"Switch", "Merge"} <= set(ops_of(extracted(graph, [x, phase], [y], passes=FOLD)))
    assert_runs_as_tensorflow(tmp_path, graph, {x: [1, 2]}, [y])


@pytest.mark.parametrize("predicate", [False, True])
def test_deadness_follows_control_edges_and_sets_the_merges_index(tmp_path, predicate):
    with building() as graph:
        sides = []
        for value, side in zip([10, 20], raw.Switch(data=0, pred=predicate)):
            with tf.control_dependencies([tf.identity(side)]):
                sides.append(tf.constant(value))
        merged = raw.Merge(inputs=sides)
    assert ops_of(extracted(graph, [], merged, passes=FOLD)) == ["Const", "Const"]
    assert_runs_as_tensorflow(tmp_path, graph, {}, merged)


def test_an_effect_that_only_the_dead_side_reads_still_happens(tmp_path):
    with building(old_control_flow=True) as graph:
        variable = tf.Variable(1.0)
        bumped = tf.identity(variable.assign_add(1.0))
        step = v1.cond(tf.constant(False), lambda: variable.assign(100.0) + bumped, lambda: tf.constant(0.0))
        y = variable.read_value()
    assert_runs_as_tensorflow(tmp_path, graph, {}, [y], setup=[variable.initializer, step.op])


def test_a_loop_on_the_dead_side_goes_and_a_live_one_stays():
    with building(old_control_flow=True) as graph:
        x = placeholder("x", ())

        def loop():
            return v1.while_loop(lambda x: x < 10, lambda x: x + 1, [x])

        dead, live = (v1.cond(tf.constant(predicate), loop, lambda: -x) for predicate in (False, True))
    assert ops_of(extracted(graph, [x], [dead], passes=FOLD)) == ["Neg"]
    function = extracted(graph, [x], [live], passes=FOLD)
    assert {"Enter", "Merge", "LoopCond", "Switch", "NextIteration", "Exit"} <= set(ops_of(function))
    # A control edge is what puts a constant into the loop's frame.
    assert all(node.control_inputs for node in function.body if node.op == "Const")


def test_a_value_folded_under_an_open_switch_stays_on_its_side():
    with building() as graph:
        x, predicate = placeholder("x"), placeholder("predicate", (), tf.bool)
        off, on = raw.Switch(data=x, pred=predicate, name="switch")
        y, _ = raw.Merge(inputs=[raw.Size(input=off, name="size"), raw.Rank(input=on, name="rank")], name="y")
    assert_listing(
        extracted(graph, [x, predicate], [y], passes=FOLD),
        """
        switch = Switch x predicate
        switch/side_0 = Identity switch
        switch/side_1 = Identity switch:1
        size = Const 2 ^switch/side_0
        rank = Const 1 ^switch/side_1
        y = Merge size rank
        return y
        """,
    )


def test_a_merge_of_inputs_that_are_always_live_takes_the_first():
    with building() as graph:
        a, b = placeholder("a"), placeholder("b")
        y, _ = raw.Merge(inputs=[a, b])
    assert_listing(extracted(graph, [a, b], [y], passes=FOLD), "return a")


def test_fetching_the_dead_side_is_an_error_and_targeting_it_is_not():
    with building() as graph:
        dead = tf.negative(raw.Switch(data=1.0, pred=True)[0], name="dead")
    assert_listing(extracted(graph, [], [], [dead.op], FOLD), "return")
    with pytest.raises(InvalidArgumentError, match="'dead:0' has no value"):
        extracted(graph, [], [dead], passes=FOLD)
