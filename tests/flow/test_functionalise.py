"""`functionalise`, before and after."""

import pytest

from graphweld.graph import verify
from graphweld.passes.bodies import bodies_of, functional_nodes
from graphweld.passes.functionalise import functionalise
from graphweld.passes.traits import FLOW_OPS
from tests.flow.running import all_ops, assert_agree, close_loop, converted, enter, floats, loop_variable, switch_n
from tests.passes.graphs import (
    assert_listing,
    building,
    extracted,
    listing,
    only,
    ops_of,
    placeholder,
    raw,
    reference_variable,
    v1,
)
from tests.reference import tf

X = floats(1, 2)


def flag(name="p"):
    return placeholder(name, (), tf.bool)


def test_a_diamond_becomes_an_if(tmp_path):
    with building() as graph:
        x, p = placeholder("x"), flag()
        no, yes = raw.Switch(data=x, pred=p, name="switch")
        y = raw.Merge(inputs=[tf.sin(no, "sin"), tf.multiply(yes, tf.cos(x, "cos"), "mul")], name="merge").output
    function = converted(graph, [x, p], [y])
    assert_listing(
        function,
        """
        cos = Cos x
        switch/selector = EnsureShape p
        switch = StatelessIf switch/selector x cos
        return switch
        """,
    )
    then, otherwise = bodies_of(function.body["switch"])
    assert_listing(then, "mul = Mul x cos\nreturn mul")
    assert_listing(otherwise, "sin = Sin x\nreturn sin")
    assert_agree(tmp_path, graph, [y], [{x: X, p: False}, {x: X, p: True}])


def test_a_frame_becomes_a_while_that_returns_its_invariants_as_they_are(tmp_path):
    with building(old_control_flow=True) as graph:
        x, n = placeholder("x"), placeholder("n", (), tf.int32)
        _, y, _ = v1.while_loop(lambda i, *_: i < n, lambda i, y, z: (i + 1, y * x + z, z), [0, x, x], name="w")
    function = converted(graph, [x, n], [y])
    assert_listing(
        function,
        """
        w/Const = Const 0
        w/while_context = StatelessWhile w/Const x x n x
        return w/while_context:1
        """,
    )
    condition, body = bodies_of(only(function, "StatelessWhile"))
    assert ops_of(condition) == ["EnsureShape", "Less"]
    assert ops_of(body) == ["AddV2", "AddV2", "Const", "Mul"]
    assert [result.inputs[0].node for result in body.results[2:]] == body.args[2:]
    assert_agree(tmp_path, graph, [y], [{x: X, n: 0}, {x: X, n: 3}])


def test_merges_that_hang_off_one_switch_by_control_edges_share_an_if(tmp_path):
    with building() as graph:
        p = flag()
        pivots = [tf.identity(side) for side in raw.Switch(data=p, pred=p)]
        merged = []
        for k in range(5):
            sides = []
            for side, pivot in enumerate(pivots):
                with tf.control_dependencies([pivot]):
                    sides.append(tf.constant(10.0 * k + side))
            merged.append(raw.Merge(inputs=sides).output)
    assert ops_of(converted(graph, [p], merged)) == ["EnsureShape", "StatelessIf"]
    assert_agree(tmp_path, graph, merged, [{p: False}, {p: True}])


def test_a_predicate_that_is_tested_again_is_known(tmp_path):
    with building(old_control_flow=True) as graph:
        x, p = placeholder("x"), flag()
        y = tf.cond(p, lambda: tf.cond(p, lambda: tf.sin(x), lambda: tf.cos(x)), lambda: -x)
    ops = all_ops(converted(graph, [x, p], [y]))
    assert ops.count("If") == 1 and "Cos" not in ops
    assert_agree(tmp_path, graph, [y], [{x: X, p: False}, {x: X, p: True}])


def test_conds_in_a_row_on_one_predicate_stay_apart(tmp_path):
    with building(old_control_flow=True) as graph:
        x, p = placeholder("x"), flag()
        y = tf.exp(tf.cond(p, lambda: tf.sin(x), lambda: -x))
        z = tf.cond(p, lambda: tf.cos(x) + y, lambda: y * y)
    ops = all_ops(converted(graph, [x, p], [z]))
    assert ops.count("If") == 2 and "FakeParam" not in ops
    assert_agree(tmp_path, graph, [z], [{x: X, p: False}, {x: X, p: True}])


def test_one_merge_may_close_several_choices(tmp_path):
    with building() as graph:
        x, p, n = placeholder("x"), flag(), placeholder("n", (), tf.int32)
        no, yes = raw.Switch(data=x, pred=p)
        first, second, third = switch_n(graph, yes, n, 3)
        merged = raw.Merge(inputs=[second * 2, no, third * 3, first * 4])
    ops = all_ops(converted(graph, [x, p, n], merged))
    assert (ops.count("If"), ops.count("Case")) == (1, 1) and FLOW_OPS.isdisjoint(ops)
    assert_agree(tmp_path, graph, merged, [{x: X, p: side, n: k} for side in (False, True) for k in range(-1, 4)])


def test_the_gradient_of_a_cond_gets_its_values_from_an_earlier_if(tmp_path):
    with building(old_control_flow=True) as graph:
        x, p = placeholder("x"), flag()
        y = tf.cond(p, lambda: tf.exp(tf.sin(x)), lambda: x * x)
        (gradient,) = tf.gradients(tf.reduce_sum(y * y), x)
    ops = all_ops(converted(graph, [x, p], [gradient]))
    assert ops.count("Exp") == 1 and "FakeParam" in ops and FLOW_OPS.isdisjoint(ops)
    assert_agree(tmp_path, graph, [gradient], [{x: X, p: False}, {x: X, p: True}])


@pytest.mark.parametrize("use_resource", [False, True])
def test_effects_in_a_branch_are_its_control_outputs(tmp_path, use_resource):
    with building(old_control_flow=True) as graph:
        x, p, v = placeholder("x"), flag(), v1.Variable([0.0, 0.0], name="v", use_resource=use_resource)
        step = tf.cond(p, lambda: tf.group(v1.assign_add(v, x)), tf.no_op)
        with tf.control_dependencies([step]):
            y = v.read_value() + 0.0
        setup = v1.global_variables_initializer()
    then, otherwise = bodies_of(only(converted(graph, [x, p], [y]), "If"))
    assert [node.op.removesuffix("VariableOp") for node in then.control_outputs] == ["AssignAdd"]
    assert [str(dtype) for dtype in then.arg_dtypes] == ["resource", "float32"]
    assert not otherwise.control_outputs
    assert_agree(tmp_path, graph, [y], [{x: X, p: side} for side in (True, False, True)], setup=[setup])


def test_a_branch_fails_only_if_it_is_taken(tmp_path):
    with building(old_control_flow=True) as graph:
        x, i = placeholder("x"), placeholder("i", (), tf.int32)
        # The second failure needs nothing but constants, and the third has no consumer.
        y = tf.cond(i < 3, lambda: tf.gather(x, i), lambda: tf.constant(7.0))
        z = tf.cond(tf.equal(i, 4), lambda: tf.constant(1) // tf.constant(0), lambda: i)
        check = tf.Assert(tf.not_equal(i, 5), [x])
    assert FLOW_OPS.isdisjoint(all_ops(converted(graph, [x, i], [y, z], [check])))
    assert_agree(tmp_path, graph, [y, z], [{x: X, i: k} for k in range(1, 7)], [check])


def test_the_body_of_a_loop_does_not_run_once_more_than_it_should(tmp_path):
    with building(old_control_flow=True) as graph:
        x, n = placeholder("x"), placeholder("n", (), tf.int32)

        def body(i, total):
            return i + 1, total + tf.gather(x, i) * tf.gather(x, n - 1)

        _, y = v1.while_loop(lambda i, _: i < n, body, [0, 0.0])
    assert_agree(tmp_path, graph, [y], [{x: X, n: k} for k in range(4)])


def test_an_effect_in_the_condition_runs_once_more_than_the_body(tmp_path):
    with building(old_control_flow=True) as graph:
        n, v = placeholder("n", (), tf.int32), reference_variable("v", 0)
        trips = v1.while_loop(lambda i: i + 0 * v1.assign_add(v, 1) < n, lambda i: i + 1, [0], parallel_iterations=1)
        with tf.control_dependencies([trips]):
            y = v.read_value() + 0
        setup = v1.global_variables_initializer()
    assert all_ops(converted(graph, [n], [y])).count("While") == 1
    assert_agree(tmp_path, graph, [y], [{n: 0}, {n: 3}], setup=[setup])


def test_random_streams_go_on_across_calls_and_fetches(tmp_path):
    with building(old_control_flow=True) as graph:
        p = flag()
        y = tf.cond(p, lambda: tf.random.uniform([2], seed=1, name="noise"), lambda: tf.zeros([2]))
    then, _ = bodies_of(only(converted(graph, [p], [y]), "If"))
    assert only(then, "RandomUniform").name == "cond/noise/RandomUniform"
    assert_agree(tmp_path, graph, [y], [{p: side} for side in (True, False, True)])


def conditional_result(x, p):
    return -raw.Switch(data=x, pred=p).output_true


def racing_inputs(x, p):
    return raw.Merge(inputs=[raw.Switch(data=x, pred=p).output_true, -x]).output


def unrelated_predicates(x, p):
    (not_p, if_p), (not_q, if_q) = raw.Switch(data=x, pred=p), raw.Switch(data=x, pred=x[0] > 0)
    return raw.Merge(inputs=[if_p + if_q, if_p + not_q, not_p]).output


def loop_without_a_condition(x, p):
    return raw.Exit(data=-enter(x))


def random_number_shared_by_condition_and_body(x, p):
    y, shape = loop_variable(x), enter(tf.constant([2]), is_constant=True)
    noise = raw.RandomUniform(shape=shape, dtype=tf.float32)
    going = raw.LoopCond(input=raw.All(input=y < noise, axis=enter(tf.constant(0), is_constant=True)))
    last, inner = raw.Switch(data=y, pred=going)
    close_loop(y, inner + noise)
    return raw.Exit(data=last)


@pytest.mark.parametrize(
    "build",
    [
        conditional_result,
        racing_inputs,
        unrelated_predicates,
        loop_without_a_condition,
        random_number_shared_by_condition_and_body,
    ],
)
def test_what_cannot_be_proved_is_left_alone(build):
    with building() as graph:
        x, p = placeholder("x"), flag()
        y = build(x, p)
    function = extracted(graph, [x, p], [y])
    before = listing(function)
    functionalise(function)
    assert listing(function) == before
    assert not function.body.library


def test_a_long_chain_of_conds_needs_no_recursion():
    with building() as graph:
        y, p = placeholder("x"), flag()
    function = extracted(graph, [y, p], [y])
    body, (x, p) = function.body, (arg.output() for arg in function.args)
    attrs = {"T": x.dtype}
    for _ in range(2000):
        switch = body.add("Switch", "switch", [x, p], attrs)
        sides = [switch.output(0), body.add("Neg", "neg", [switch.output(1)], attrs).output()]
        x = body.add("Merge", "merge", sides, {**attrs, "N": 2}).output()
    body.set_input(function.results[0], 0, x)
    functionalise(function)
    verify(function)
    assert len(functional_nodes(function)) == 2000


def test_a_loop_sees_its_own_updates_of_a_reference_variable(tmp_path):
    with building(old_control_flow=True) as graph:
        n, v = placeholder("n", (), tf.int32), reference_variable("v", 0.0)

        def body(i, total):
            with tf.control_dependencies([i, total]):
                update = v1.assign_add(v, 1.0)
            with tf.control_dependencies([update]):
                total += tf.cond(i > 0, lambda: v * 2.0, lambda: -v)
            return i + 1, total

        _, y = v1.while_loop(lambda i, _: i < n, body, [0, 0.0], parallel_iterations=1)
    assert_agree(tmp_path, graph, [y], [{n: 4}, {n: 0}, {n: 2}], setup=[v.initializer])


def test_a_loop_sees_an_update_that_it_waits_for(tmp_path):
    with building(old_control_flow=True) as graph:
        x, v = placeholder("x"), reference_variable("v", [1.0, 1.0])
        with tf.control_dependencies([v1.assign_add(v, x)]):
            start = -x
        _, y = v1.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * v), [0, start])
    assert_agree(tmp_path, graph, [y], [{x: X}, {x: X}], setup=[v.initializer])


def test_a_variable_that_changes_only_after_a_loop_is_read_before_it():
    with building(old_control_flow=True) as graph:
        x, v = placeholder("x"), reference_variable("v", [1.0, 1.0])
        _, y = v1.while_loop(lambda i, _: i < 2, lambda i, y: (i + 1, y * v), [0, x])
        step = v1.assign_add(v, y)
    assert "StatelessWhile" in ops_of(converted(graph, [x], [], [step.op]))


def test_a_function_without_flow_ops_is_not_touched():
    with building() as graph:
        x = placeholder("x")
        y = tf.identity(-x)
    function = extracted(graph, [x], [y])
    nodes = list(function.body)
    functionalise(function)
    assert list(function.body) == nodes
