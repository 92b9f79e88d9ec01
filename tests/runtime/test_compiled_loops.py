"""Loops and branches inside clusters."""

import signal
import subprocess
import sys
import time

import numpy as np
import pytest

from tests.models import noise
from tests.reference import tf
from tests.runtime.loops import FLAG, Twins, floats, ints, repeat
from tests.state.graphs import old_control_flow


@pytest.mark.parametrize("jit", ["always", "auto"])
def test_a_stencil_is_one_compilation_for_any_number_of_steps(tmp_path, jit):
    def step(_, u):
        v = tf.pad(u, [[1, 1], [1, 1]])
        return u + 0.1 * (v[:-2, 1:-1] + v[2:, 1:-1] + v[1:-1, :-2] + v[1:-1, 2:] - 4 * u) + 0.01 * tf.tanh(u)

    twins = Twins(tmp_path, lambda u, n: repeat(n, step, u), floats(70, 65), ints(), jit=jit)
    for count in (7, 0, 1, -3):
        twins.agree(noise(70, 65), count)
    assert twins.model.stats.compilations == 1


def test_loops_and_branches_nest(tmp_path):
    def outer(i, x):
        def inner():
            return repeat(i, lambda j, y: tf.cond(j % 2 > 0, lambda: y + x, lambda: tf.sin(y)), x)[0]

        return tf.cond(tf.reduce_sum(x) > 0, inner, lambda: tf.function(tf.abs)(x))

    twins = Twins(tmp_path, lambda x, n: repeat(n, outer, x), floats(None), ints())
    for size, count in ((3, 5), (4, 0), (5, 4), (6, 2)):
        twins.agree(-np.abs(noise(size)), count)
    assert twins.model.stats.compilations == 2


def test_values_that_swap_places_are_carried(tmp_path):
    twins = Twins(tmp_path, lambda x, n: repeat(n, lambda i, a, b, c: (b, a, c), x, -x, x * 2), floats(2), ints())
    for count in (0, 1, 2):
        twins.agree(noise(2), count)


def test_a_case_takes_its_last_branch_by_default(tmp_path):
    def choose(x, index):
        return tf.switch_case(index, [lambda k=k: x * k for k in range(1, 6)])

    twins = Twins(tmp_path, choose, floats(2), ints())
    for index in range(-1, 7):
        twins.agree(noise(2), index)


def test_a_condition_may_be_any_number(tmp_path):
    def choose(x):
        sides = [tf.function(side).get_concrete_function(floats()) for side in (lambda x: 1.0, lambda x: 2.0)]
        return tf.raw_ops.If(cond=x, input=[x], Tout=[tf.float32], then_branch=sides[0], else_branch=sides[1])

    twins = Twins(tmp_path, choose, floats())
    for value in (0.0, -0.5, np.nan):
        twins.agree(value)


def test_a_fed_size_reaches_a_body(tmp_path):
    def sums(x, rows):
        return repeat(3, lambda i, total: total + tf.reduce_max(tf.reshape(x, [rows, -1])[i % rows]), 0.0)

    twins = Twins(tmp_path, sums, floats(12), ints())
    for rows in (2, 3, 4):
        twins.agree(noise(12), rows)


def test_errors_name_the_inner_node(tmp_path):
    def step(i, total, x, limit):
        with tf.control_dependencies([tf.debugging.Assert(i < limit, ["too far:", i], name="guard")]):
            return total + tf.gather(x, i, name="pick")

    twins = Twins(
        tmp_path, lambda x, n, k: repeat(n, lambda i, total: step(i, total, x, k), 0.0), floats(4), ints(), ints()
    )
    twins.refuse(r"pick.*index 4 is not in \[0, 4\)", noise(4), 5, 9)
    twins.refuse(r"guard.*\[too far:\] \[2\]", noise(4), 4, 2)
    twins.agree(noise(4), 4, 4).agree(noise(4), 0, -1)


def test_a_loop_runs_for_its_checks_alone(tmp_path):
    def checked(x):
        (done,) = repeat(3, lambda i, y: tf.debugging.check_numerics(y * y, "squared"), x)
        with tf.control_dependencies([done]):
            return x + 1

    twins = Twins(tmp_path, checked, floats())
    twins.agree(2.0).refuse("squared", 1e10)


@pytest.mark.parametrize("kind", ["then", "else", "loop"])
def test_code_that_cannot_work_fails_only_if_it_runs(tmp_path, kind):
    def function(x, runs):
        def wrong(*_):
            return tf.reshape(x, [7], name="wrong")

        if kind == "loop":
            return repeat(tf.cast(runs, tf.int32), wrong, x)
        return tf.cond(runs, wrong, lambda: -x) if kind == "then" else tf.cond(~runs, lambda: -x, wrong)

    twins = Twins(tmp_path, function, floats(None), FLAG)
    twins.agree(noise(3), False).refuse("wrong.*cannot reshape", noise(3), True)
    twins.agree(noise(7), True)


def test_branches_of_different_shapes_compile_if_sizes_choose(tmp_path):
    twins = Twins(tmp_path, lambda x: tf.cond(tf.size(x) > 3, lambda: x[:3], lambda: tf.tile(x, [2])), floats(None))
    for size in (5, 2, 6, 3):
        twins.agree(noise(size))


def test_changing_shapes_are_left_to_the_host(tmp_path):
    def grow(x, n):
        return repeat(n, lambda i, y: tf.concat([y, tf.exp(y[-1:])], 0), x)

    twins = Twins(tmp_path / "loop", grow, floats(None), ints())
    twins.agree_on_the_host(noise(2), 2)
    assert twins.model.stats.compiled_nodes > 0
    twins = Twins(tmp_path / "branch", lambda x, c: tf.cond(c, lambda: x[1:], lambda: x), floats(None), FLAG)
    for flag in (True, False):
        twins.agree_on_the_host(noise(3), flag)


def test_only_the_node_that_cannot_be_compiled_is_left_to_the_host(tmp_path):
    def trim(x, flag):
        for _ in range(2):
            x = tf.tanh(tf.exp(x) * 0.5 - 1)
            x = tf.cond(flag, lambda x=x: x[1:], lambda x=x: x)
        return tf.sin(x) + 1

    twins = Twins(tmp_path, trim, floats(None), FLAG)
    for size, flag in [(4, True), (4, False), (7, True)]:
        twins.agree_on_the_host(noise(size), flag)
        assert twins.model.stats.host_nodes == 2


def test_a_small_loop_is_never_too_small_to_compile(tmp_path):
    Twins(tmp_path, lambda x, n: repeat(n, lambda _, y: tf.cos(y), x), floats(2), ints(), jit="auto").agree(noise(2), 9)


@pytest.mark.parametrize("size, is_compiled", [(2, False), (100, True)])
def test_the_work_in_a_branch_counts_towards_compiling(tmp_path, size, is_compiled):
    def spread(x, flag):
        return tf.cond(flag, lambda: tf.reduce_sum(tf.sin(x[:, None] * x)), lambda: x[0])

    twins = Twins(tmp_path, spread, floats(size), FLAG, jit="auto").agree(noise(size), True, whole=False)
    assert (twins.model.stats.host_nodes == 0) == is_compiled


def test_the_gradient_of_old_style_branches_compiles(tmp_path):
    def gradient(x, first, second):
        def inner():
            y = tf.exp(x[1:])
            return tf.cond(second, lambda: tf.reduce_sum(tf.tanh(y) * y), lambda: tf.reduce_sum(tf.sin(y * y)))

        with old_control_flow():
            return tf.gradients(tf.square(tf.cond(first, inner, lambda: tf.reduce_sum(tf.sigmoid(x) * x))), x)

    twins = Twins(tmp_path, gradient, floats(None), FLAG, FLAG)
    for size, first, second in [(3, True, True), (3, True, False), (3, False, True), (5, True, False)]:
        twins.agree(noise(size), first, second)


def test_the_gradient_of_a_slice_may_lie_anywhere(tmp_path):
    twins = Twins(tmp_path, lambda x, i: tf.gradients(tf.sin(x[i, 1:]), x), floats(4, 3), ints())
    for index in (0, 3, -2):
        twins.agree(noise(4, 3), index)
    assert twins.model.stats.compilations == 1


@pytest.mark.parametrize(
    "pick",
    [
        lambda x, i: x[i],
        lambda x, i: x[:, i],
        lambda x, i: x[..., tf.newaxis, i],
        lambda x, i: x[i, 1 : tf.shape(x)[1]],
        lambda x, i: x[i, -i],
        lambda x, i: tf.slice(x, [i, 1], [2, -1]),
        lambda x, i: tf.slice(x, [i, i], [1, 2]),
    ],
)
def test_a_slice_may_lie_anywhere(tmp_path, pick):
    def both(x, at):
        index = tf.reduce_sum(at)
        return pick(x, index), repeat(2, lambda i, total: total + tf.reduce_sum(pick(x, index - 1 + i)), 0.0)

    twins, x = Twins(tmp_path, both, floats(None, None), ints(None)), noise(4, 4)
    twins.agree(x, [1]).agree(x, [2])
    twins.refuse("outside axis|cannot take", x, [4])
    twins.refuse("outside axis|cannot take", x, [-5])
    assert twins.model.stats.compilations == 1


def test_a_negative_index_counts_from_the_end(tmp_path):
    Twins(tmp_path, lambda x: repeat(4, lambda i, y: y * 2 + x[-1 - i], 0.0), floats(4)).agree(noise(4))


@pytest.mark.parametrize(
    ("count", "window"),
    [
        (lambda n: n - 2, lambda x, i: x[i : i + 3]),
        (lambda n: n // 3, lambda x, i: x[i * 3 : (i + 1) * 3]),
        (lambda n: n - 2, lambda x, i: x[tf.size(x) - i - 3 : tf.size(x) - i]),
        (lambda n: 3, lambda x, i: x[i : i + (tf.size(x) - 2)]),
        (lambda n: n - 4, lambda x, i: repeat(3, lambda j, y: y + tf.reduce_sum(x[i + j : i + j + 3]), 0.0)),
    ],
    ids=["sliding", "blocks", "backwards", "long", "nested"],
)
@pytest.mark.parametrize("overrun", [0, 1])
def test_a_moving_window_compiles_unless_it_is_cut_short(tmp_path, count, window, overrun):
    def total(x):
        return repeat(count(tf.size(x)) + overrun, lambda i, y: y * 0.5 + tf.reduce_sum(window(x, i)), 0.0)

    twins = Twins(tmp_path, total, floats(None))
    for size in (7, 8, 10):
        twins.agree(noise(size), whole=not overrun)


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_ctrl_c_stops_a_compiled_loop(tmp_path):
    def endless(x, limit):
        return tf.while_loop(lambda y: y < limit, lambda y: [tf.sin(y) + 0.5], [x])

    twins = Twins(tmp_path, endless, floats(), floats())
    script = """
import signal, sys
import graphweld as gw
signal.signal(signal.SIGINT, signal.default_int_handler)
model = gw.load(sys.argv[1], jit="always")
model.run(["y0:0"], {"x0:0": 0, "x1:0": 1})
try:
    print(model.stats.host_nodes, flush=True)
    model.run(["y0:0"], {"x0:0": 0, "x1:0": 2})
except KeyboardInterrupt:
    print("stopped", *model.run(["y0:0"], {"x0:0": 0, "x1:0": 0.25}))
"""
    with subprocess.Popen(
        [sys.executable, "-c", script, twins.frozen.path], stdout=subprocess.PIPE, text=True
    ) as child:
        try:
            assert child.stdout.readline() == "0\n"
            time.sleep(0.5)  # for the call to be under way
            child.send_signal(signal.SIGINT)
            assert child.communicate(timeout=30)[0] == "stopped 0.5\n"
        finally:
            child.kill()
