"""Calls that lie under raw control flow, or hold some."""

from tests.flow.running import assert_agree, floats
from tests.passes.graphs import building, placeholder, raw, v1
from tests.reference import tf

X = floats(1, 2)


def library_function(build, *dtypes):
    """A function whose conds and loops are raw: `tf.function` would make `If` and `While` of them."""
    from tensorflow.python.framework.function import Defun

    return Defun(*dtypes)(build)


def test_a_call_in_a_branch_or_a_loop_runs_as_often_as_they_do(tmp_path):
    with building(old_control_flow=True) as graph:
        p, n = placeholder("p", (), tf.bool), placeholder("n", (), tf.int32)
        calls = v1.Variable(0, name="calls", use_resource=True)

        @tf.function(autograph=False)
        def counted():
            calls.assign_add(1)
            return tf.constant(2)

        first = tf.cond(p, counted, lambda: tf.constant(1))
        last = v1.while_loop(lambda i: i < n, lambda i: i + counted(), [first], parallel_iterations=1)
        with tf.control_dependencies([last]):
            total = calls.read_value()
    feeds = [{p: side, n: limit} for side in (False, True) for limit in (0, 6)]
    assert_agree(tmp_path, graph, [last, total], feeds, setup=[calls.initializer])


def test_two_calls_of_a_function_with_a_loop_have_frames_of_their_own(tmp_path):
    with building(old_control_flow=True) as graph:

        def power(x, n):
            return v1.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * x), [0, x])[1]

        raise_to = library_function(power, tf.float32, tf.int32)
        x, p, n = placeholder("x"), placeholder("p", (), tf.bool), placeholder("n", (), tf.int32)
        y = raise_to(raise_to(x, n), n + 1) + tf.cond(p, lambda: raise_to(-x, n), lambda: x)
    assert [node for f in graph.as_graph_def().library.function for node in f.node_def if node.op == "Enter"]
    assert_agree(tmp_path, graph, [y], [{x: X, p: side, n: k} for side in (False, True) for k in (0, 2)])


def test_a_call_outlives_its_dead_effects_and_comes_after_its_live_ones(tmp_path):
    with building(old_control_flow=True) as graph:

        def maybe_add(handle, p, x):
            raw.AssignAddVariableOp(resource=handle, value=raw.Switch(data=x, pred=p).output_true)
            with tf.control_dependencies([raw.ControlTrigger()]):
                return tf.constant([5.0, 6.0])

        call = library_function(maybe_add, tf.resource, tf.bool, tf.float32)
        x, p, q = placeholder("x"), placeholder("p", (), tf.bool), placeholder("q", (), tf.bool)
        v = v1.Variable([0.0, 0.0], name="v", use_resource=True)
        y = tf.cond(q, lambda: call(v.handle, p, x), lambda: x)
        with tf.control_dependencies([y]):
            total = v.read_value()
    feeds = [{x: X, p: a, q: b} for a in (True, False) for b in (True, False)]
    assert_agree(tmp_path, graph, [y, total], feeds, setup=[v.initializer])
