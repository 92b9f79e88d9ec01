"""The general executor, on graphs that only it can run and on graphs that it shares with `functionalise`."""

import signal
import threading
import tracemalloc

import numpy as np
import pytest

import graphweld as gw
from graphweld.ops import all_ops
from graphweld.passes.traits import FLOW_OPS
from tests.flow.running import (
    FUNCTIONALISED,
    GENERAL,
    assert_agree,
    close_loop,
    enter,
    floats,
    load,
    loop_variable,
    switch_n,
)
from tests.passes.graphs import building, placeholder, raw, reference_variable, v1
from tests.reference import tf

X = floats(1, 2)
BOTH_WAYS = pytest.mark.parametrize("way", [GENERAL, FUNCTIONALISED])


def flag(name="p"):
    return placeholder(name, None, tf.bool)


def count(name="n"):
    return placeholder(name, (), tf.int32)


def test_flow_ops_are_listed_as_host_ops():
    assert all(all_ops()[name].is_host for name in FLOW_OPS)


def test_merge_tells_which_input_is_alive(tmp_path):
    with building() as graph:
        x, p = placeholder("x"), flag()
        no, yes = raw.Switch(data=x, pred=p)
        merged = raw.Merge(inputs=[yes * 2, -no])
    assert_agree(tmp_path, graph, merged, [{x: X, p: side} for side in (False, True, [True], [])])


def test_switch_n_takes_the_last_side_by_default(tmp_path):
    with building() as graph:
        x, n = placeholder("x"), count()
        merged = raw.Merge(inputs=[side * (k + 2) for k, side in enumerate(switch_n(graph, x, n, 3))])
    assert_agree(tmp_path, graph, merged, [{x: X, n: index} for index in range(-1, 5)])


def test_branches_of_unrelated_predicates_meet(tmp_path):
    with building() as graph:
        x, p, q = placeholder("x"), flag(), flag("q")
        (not_p, if_p), (not_q, if_q) = raw.Switch(data=x, pred=p), raw.Switch(data=x * 3, pred=q)
        merged = raw.Merge(inputs=[if_p + if_q, if_p - not_q, not_p])
    assert_agree(tmp_path, graph, merged, [{x: X, p: a, q: b} for a in (False, True) for b in (False, True)])


def test_dead_control_inputs_kill_all_but_merge_and_trigger(tmp_path):
    with building() as graph:
        x, p = placeholder("x"), flag()
        no, yes = raw.Switch(data=x, pred=p)
        with tf.control_dependencies([tf.identity(yes)]):
            killed, merged, trigger = x * 5, raw.Merge(inputs=[x]).output, raw.ControlTrigger()
        with tf.control_dependencies([trigger, yes.op]):
            triggered = x + 1
        either = raw.Merge(inputs=[killed, no]).output
    assert_agree(tmp_path, graph, [either, merged, triggered], [{x: X, p: side} for side in (False, True)])


@BOTH_WAYS
def test_a_dead_fetch_is_named_and_a_dead_target_is_skipped(tmp_path, way):
    with building() as graph:
        tf.negative(raw.Switch(data=placeholder("x"), pred=flag()).output_true, "y")
    model = load(tmp_path, graph, way)
    np.testing.assert_array_equal(model.run(["y:0"], {"x:0": X, "p:0": True})[0], -X)
    assert model.run([], {"x:0": X, "p:0": False}, targets=["y"]) == []
    with pytest.raises(gw.InvalidArgumentError, match="'y:0' has no value: it is on a branch that is not taken"):
        model.run(["y:0"], {"x:0": X, "p:0": False})


def test_nested_loops_and_a_loop_that_is_dead(tmp_path):
    with building(old_control_flow=True) as graph:
        x, p, n = placeholder("x"), placeholder("p", (), tf.bool), count()

        def outer(i, total):
            return i + 1, v1.while_loop(lambda j, _: j < i, lambda j, y: (j + 1, y * 0.5 + x), [0, total])[1]

        y = tf.cond(p, lambda: v1.while_loop(lambda i, _: i < n, outer, [0, x])[1], lambda: -x)
    assert_agree(tmp_path, graph, [y], [{x: X, p: side, n: trips} for side in (False, True) for trips in (0, 1, 4)])


def test_an_invariant_may_arrive_after_its_loop_has_started(tmp_path):
    with building() as graph:
        x, n = placeholder("x"), count()
        one, limit = enter(tf.constant(1), is_constant=True), enter(n, is_constant=True)
        i, total = loop_variable(tf.constant(0)), loop_variable(x)
        going = raw.LoopCond(input=i < limit)
        (last_i, inner_i), (last_total, inner_total) = (raw.Switch(data=v, pred=going) for v in (i, total))
        close_loop(i, inner_i + one)
        trips = tf.cast(raw.Exit(data=last_i), tf.float32)
        close_loop(total, inner_total + enter(trips, is_constant=True))
        y = raw.Exit(data=last_total)
    assert_agree(tmp_path, graph, [y], [{x: X, n: 0}, {x: X, n: 3}])


def test_references_pass_through_switches_merges_and_loops(tmp_path):
    with building() as graph:
        p, n = flag(), count()
        a, b = reference_variable("a", [1.0, 2.0]), reference_variable("b", [10.0, 20.0])
        sides = [raw.RefSwitch(data=v._ref(), pred=p)[side] for side, v in enumerate((a, b))]
        entered = raw.RefEnter(data=raw.RefMerge(inputs=sides).output, frame_name="loop")
        chosen, i = raw.RefMerge(inputs=[entered, entered]).output, loop_variable(tf.constant(0))
        one, step, limit = (enter(value, is_constant=True) for value in (tf.constant(1), tf.constant(X), n))
        going = raw.LoopCond(input=i < limit)
        close_loop(i, raw.Switch(data=i, pred=going).output_true + one)
        last, inner = raw.RefSwitch(data=chosen, pred=going)
        chosen.op._update_input(1, raw.RefNextIteration(data=raw.AssignAdd(ref=inner, value=step)))
        y = raw.RefExit(data=last) * 1.0
        setup = v1.global_variables_initializer()
    calls = [{p: side, n: trips} for trips in (2, 0, 1) for side in (False, True)]
    assert_agree(tmp_path, graph, [y], calls, setup=[setup])


@BOTH_WAYS
def test_a_tensor_inside_a_loop_is_neither_fetched_nor_fed(tmp_path, way):
    with building(old_control_flow=True) as graph:
        y = v1.while_loop(lambda i: i < 3, lambda i: tf.add(i * i, 1, name="next"), [0], name="loop")
    model = load(tmp_path, graph, way)
    with pytest.raises(gw.InvalidArgumentError, match="cannot fetch 'loop/next:0': it is in the loop 'loop/"):
        model.run(["loop/next:0"], {})
    with pytest.raises(gw.InvalidArgumentError, match="inside a loop cannot be fed"):
        model.run([y.name], {"loop/mul:0": 1})


@BOTH_WAYS
@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda x: raw.Exit(data=x), "no `Enter` leads to it"),
        (lambda x: raw.NextIteration(data=x), "no `Enter` leads to it"),
        (lambda x: raw.Exit(data=enter(x, "a") + enter(x, "b")), "different frames: .* 'a' and .* 'b'"),
        (lambda x: raw.Exit(data=enter(x) + tf.sin(x)), "different frames: .* outside every loop"),
    ],
)
def test_malformed_frames_are_reported(tmp_path, way, build, complaint):
    with building() as graph:
        y = build(placeholder("x"))
    with pytest.raises(gw.InvalidArgumentError, match=complaint):
        load(tmp_path, graph, way).run([y.name], {"x:0": X})


def test_a_long_loop_holds_the_values_of_one_iteration(tmp_path):
    with building(old_control_flow=True) as graph:
        x = placeholder("x", [100_000])
        _, y = v1.while_loop(lambda i, _: i < 500, lambda i, y: (i + 1, y + x), [0, x])
    model, feeds = load(tmp_path, graph), {"x:0": np.ones(100_000, np.float32)}
    tracemalloc.start()
    try:
        (result,) = model.run([y.name], feeds)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result == 501).all()
    assert peak < 20 * result.nbytes


@BOTH_WAYS
def test_conds_nest_deeper_than_functions_can(tmp_path, way):
    with building() as graph:
        y, n, skipped = placeholder("x"), count(), []
        for depth in range(150):
            no, y = raw.Switch(data=y, pred=n > depth)
            skipped.append(no)
        for no in reversed(skipped):
            y = raw.Merge(inputs=[no, y + 1]).output
    (result,) = load(tmp_path, graph, way).run([y.name], {"x:0": X, "n:0": 120})
    np.testing.assert_array_equal(result, X + 120)


def test_ctrl_c_stops_an_endless_loop(tmp_path):
    with building(old_control_flow=True) as graph:
        n = count()
        y = v1.while_loop(lambda i: i < n, lambda i: tf.minimum(i + 1, 5), [0])
    model = load(tmp_path, graph)
    assert model.run([y.name], {"n:0": 3}) == [3]
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, signal.raise_signal, [signal.SIGINT]).start()
            model.run([y.name], {"n:0": 9})
    finally:
        signal.signal(signal.SIGINT, previous)
    assert model.run([y.name], {"n:0": 4}) == [4]
