import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations

import numpy as np
import pytest

import graphweld as gw
from graphweld.runtime.executor import MOST_PLANS
from tests.models import assert_close, named, noise, placeholder, session, tf, v1

every_mode = pytest.mark.parametrize("jit", ["off", "auto", "always"])


def test_clusters_run_around_where(frozen):
    def build():
        x = placeholder("x", [8])
        named("y", tf.exp(tf.gather(x, tf.where(tf.tanh(x) > 0.5)[:, 0])) * 2)

    graph = frozen(build)
    model = graph.load()
    for positives, count in [(3, 2), (5, 3), (7, 3), (0, 4)]:
        graph.check(model, ["y:0"], {"x:0": np.where(np.arange(8) < positives, 1, -1) + noise(8) / 10})
        assert (model.stats.host_nodes, model.stats.compilations) == (1, count)


@pytest.mark.parametrize("jit", ["off", "always"])
def test_clusters_run_around_multinomial_whose_stream_continues_across_fetches(frozen, jit):
    def build():
        v1.set_random_seed(7)
        drawn = tf.random.categorical(placeholder("x", [2, 9]) * 0.5, 6, seed=3)
        named("a", drawn * 10)
        named("b", drawn + 1)

    graph, feeds = frozen(build), {"x:0": noise(2, 9)}
    model = graph.load(jit)
    with session(graph.graph) as reference:
        for fetch in ("a:0", "a:0", "b:0", "a:0"):
            assert_close(model.run([fetch], feeds)[0], reference.run(fetch, feeds))
    if jit == "always":
        assert (model.stats.host_nodes, model.stats.compiled_nodes) == (1, 2)


@every_mode
def test_a_loop_runs_its_functions(frozen, jit):
    def build():
        step = tf.function(lambda x, n: tf.while_loop(lambda i, _: i < n, lambda i, y: (i + 1, y * 2 + 1), (0, x))[1])
        named("y", step(placeholder("x", [3]), placeholder("n", [], tf.int32)))

    graph = frozen(build)
    model, work = graph.load(jit), []
    for n in (1, 4):
        graph.check(model, ["y:0"], {"x:0": noise(3), "n:0": n})
        work.append(model.stats.host_nodes)
    assert work[0] < work[1] if jit == "off" else work == [0, 0]


@every_mode
def test_returned_arrays_are_private(frozen, jit):
    def build():
        x = placeholder("x", [2, 2])
        named("same", x)
        named("view", tf.reshape(x, [4]))
        named("constant", tf.constant([1.0, 2.0]))
        named("read", tf.Variable([0.0, 0.0], name="v"))
        named("computed", x + 1)
        named("spread", tf.broadcast_to(x, [3, 2, 2]))

    model, x = frozen(build).load(jit), np.array([[1, 2], [3, 4]], np.float32)
    model.variables["v"] = [5, 6]
    everything = ["x", "same", "view", "constant", "read", "computed", "computed", "spread"]
    for fetches in (everything, ["view", "read", "computed"], ["computed", "computed"]):
        first = model.run(fetches, {"x": x})
        before = [array.copy() for array in first]
        second = model.run(fetches, {"x": x})
        assert not any(np.shares_memory(a, b) for a, b in combinations([x, *first, *second], 2))
        for array in (*first, *second):
            array[...] = -1
        for got, want in zip(model.run(fetches, {"x": x}), before):
            assert_close(got, want)
    assert (x.tolist(), model.variables["v"].tolist()) == ([[1, 2], [3, 4]], [5, 6])


@every_mode
def test_a_variable_does_not_keep_the_array_that_was_fed(frozen, jit):
    model = frozen(lambda: tf.group(tf.Variable([0.0], name="v").assign(placeholder("x", [1])), name="set")).load(jit)
    x = np.ones(1, np.float32)
    assert model.run([], {"x": x}, targets=["set"]) == []
    x[0] = 9
    assert model.variables["v"].tolist() == [1]


def test_values_are_freed_after_their_last_use(frozen):
    def build():
        x = placeholder("x")
        for _ in range(40):
            x = tf.sin(x)
        named("y", x)

    model, x = frozen(build).load("off"), noise(250_000)
    model.run(["y"], {"x": x})
    tracemalloc.start()
    try:
        model.run(["y"], {"x": x})
        assert tracemalloc.get_traced_memory()[1] < 8 * x.nbytes
    finally:
        tracemalloc.stop()


def test_plans_are_shared_and_bounded(frozen):
    def build():
        total = placeholder("a", [2]) - placeholder("b", [2])
        for i in range(MOST_PLANS + 5):
            named(f"y{i}", total)

    graph = frozen(build)
    model, a, b = graph.load(), noise(2), noise(2, seed=1)
    for feeds in ({"a:0": a, "b:0": b}, {"b": b, "a": a}) * 2:
        assert_close(model.run(["y0"], feeds)[0], a - b)
    assert model.stats.compilations == 1
    model = graph.load("off")
    for i in range(MOST_PLANS + 5):
        assert_close(model.run([f"y{i}"], {"a": a, "b": b})[0], a - b)
    assert len(model._executor.plans) == MOST_PLANS


@pytest.mark.parametrize("jit", ["off", "always"])
def test_concurrent_calls_get_their_own_answers(perceptron, jit):
    model = perceptron.load(jit=jit, threads=2)
    inputs = [noise(1 + i % 3, 32, seed=i) for i in range(120)]
    with ThreadPoolExecutor(6) as pool:
        results = list(pool.map(model.signatures["serving_default"], inputs))
    for x, result in zip(inputs, results):
        assert_close(result["y"], perceptron.expected(x))
    assert model.stats.compilations == (2 if jit == "always" else 0)
    assert model.stats.compiled_nodes == model.stats.host_nodes == 0  # this thread has made no call


@pytest.mark.parametrize("jit", ["off", "always"])
def test_calls_see_whole_values_while_a_variable_is_assigned(frozen, jit):
    model = frozen(lambda: named("y", tf.Variable(tf.zeros(64), name="v") + placeholder("x", [64]))).load(jit)
    model.variables["v"] = zeros = np.zeros(64, np.float32)
    stop = threading.Event()

    def watch():
        latest = 0
        while not stop.is_set():
            (y,) = model.run(["y"], {"x": zeros})
            assert latest <= y.min() == y.max()
            latest = y[0]

    with ThreadPoolExecutor(2) as pool:
        watchers = [pool.submit(watch) for _ in range(2)]
        try:
            for value in range(1, 100):
                model.variables["v"] = zeros + value
                assert model.run(["y"], {"x": zeros})[0][0] == value
        finally:
            stop.set()
        for watcher in watchers:
            watcher.result()


def test_concurrent_increments_are_all_counted(frozen):
    model = frozen(lambda: tf.group(tf.Variable(0, name="n").assign_add(1), name="step")).load("auto")
    model.variables["n"] = 0
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.run([], targets=["step"]), range(200)))
    assert model.variables["n"] == 200


def test_files_are_read_only_from_the_folder_or_where_the_caller_points(frozen, tmp_path):
    outside, folder = tmp_path / "frozen.txt", tmp_path / "frozen"
    paths = {"inside": folder / "a", "outside": outside, "climbing": folder / ".." / outside.name, "link": folder / "l"}

    def build():
        for name, path in paths.items():
            named(name, tf.io.read_file(str(path)))
        named("fed", tf.io.read_file(placeholder("path", [], tf.string)))

    model = frozen(build).load("auto")
    outside.write_text("private")
    paths["inside"].write_text("shipped")
    paths["link"].symlink_to(outside)
    assert model.run(["inside"])[0].item() == b"shipped"
    assert model.run(["fed"], {"path": str(outside)})[0].item() == b"private"
    for name in ("outside", "climbing", "link"):
        with pytest.raises(gw.InvalidArgumentError, match="may not read"):
            model.run([name])
