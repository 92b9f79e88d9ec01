import numpy as np
import pytest

import graphweld as gw
from graphweld.backends import llvm
from graphweld.runtime import policy
from tests.models import assert_close, named, noise, placeholder, tf


def compilations(graph, model, calls):
    """The running count after each call, whose answer is checked."""
    counts = []
    for feeds in calls:
        graph.check(model, ["y:0"], feeds)
        counts.append(model.stats.compilations)
    return counts


def only_cluster(model):
    (plan,) = model._executor.plans.values()
    (step,) = plan.cluster_steps
    return step.compiled


def test_a_perceptron_is_compiled_on_its_first_call_and_once_more_for_all_other_batches(perceptron):
    model = perceptron.load()
    for batch, count in [(1, 1), (1, 1), (3, 2), (17, 2), (1, 2), (2, 2)]:
        x = noise(batch, 32)
        assert_close(model.signatures["serving_default"](x=x)["y"], perceptron.expected(x))
        assert (model.stats.compilations, model.stats.host_nodes) == (count, 0)
        assert model.stats.compiled_nodes >= 8


def test_only_the_axes_that_changed_become_symbols(frozen):
    graph = frozen(lambda: named("y", tf.reduce_sum(placeholder("x", [None, None]), 1)))
    model = graph.load()
    shapes = [(2, 3), (4, 3), (5, 3), (5, 6), (7, 8), (0, 8), (0, 9), (9, 9)]
    assert compilations(graph, model, [{"x:0": noise(*shape)} for shape in shapes]) == [1, 2, 2, 3, 3, 4, 4, 4]
    assert only_cluster(model).compiled_for == ["[2,3]", "[s0,3]", "[s0,s1]", "[0,s1]"]


def test_axes_share_a_symbol_until_they_differ(frozen):
    graph = frozen(lambda: named("y", placeholder("a", [None]) * placeholder("b", [None])))
    model = graph.load()
    calls = [{"a:0": noise(a), "b:0": noise(b, seed=1)} for a, b in [(2, 2), (3, 3), (9, 9), (4, 1), (6, 1), (1, 5)]]
    assert compilations(graph, model, calls) == [1, 2, 2, 3, 3, 4]
    assert only_cluster(model).compiled_for[1] == "[s0] [s0]"


def test_code_is_not_used_outside_its_guards(frozen):
    graph = frozen(lambda: named("y", tf.squeeze(placeholder("x", [None, 2])) + 1))
    calls = [{"x:0": noise(rows, 2)} for rows in (2, 3, 4, 1, 5)]
    assert compilations(graph, graph.load(), calls) == [1, 2, 2, 3, 3]


def test_a_rejected_call_is_told_its_own_numbers_and_leaves_no_trace(frozen):
    graph = frozen(lambda: named("y", placeholder("a", [None]) + placeholder("b", [None])))
    model = graph.load()
    assert compilations(graph, model, [{"a:0": noise(2), "b:0": noise(2)}]) == [1]
    with pytest.raises(gw.InvalidArgumentError, match=r"\[3\] and \[4\]"):
        model.run(["y"], {"a": noise(3), "b": noise(4)})
    assert compilations(graph, model, [{"a:0": noise(5), "b:0": noise(5)}]) == [2]
    assert only_cluster(model).compiled_for[1] == "[s0] [s0]"


def test_fed_sizes_become_symbols_unless_negative(frozen):
    graph = frozen(lambda: named("y", tf.reshape(placeholder("x", [24]) * 2, placeholder("to", [2], tf.int32))))
    calls = [{"x:0": noise(24), "to:0": to} for to in ([2, 12], [3, 8], [4, 6], [-1, 6], [-1, 2])]
    assert compilations(graph, graph.load(), calls) == [1, 2, 2, 3, 3]


def test_a_fed_axis_joins_the_key(frozen):
    graph = frozen(lambda: named("y", tf.reduce_max(placeholder("x", [3, 3]), placeholder("axis", [], tf.int32))))
    model, axis, x = graph.load(), np.zeros((), np.int32), noise(3, 3)
    for value, count in [(0, 1), (1, 2), (0, 2)]:
        axis[...] = value
        assert compilations(graph, model, [{"x:0": x, "axis:0": axis}]) == [count]


def every_rank(count):
    return [{"x:0": noise(*[1] * rank, 5000)} for rank in range(count)]


def test_auto_interprets_a_cluster_that_keeps_recompiling(frozen, monkeypatch):
    monkeypatch.setattr(policy, "MOST_EXECUTABLES", 3)
    graph = frozen(lambda: named("y", -placeholder("x")))
    model = graph.load("auto")
    assert compilations(graph, model, every_rank(5)) == [1, 2, 3, 3, 3]
    assert model.stats.compiled_nodes == 0 < model.stats.host_nodes
    assert "compiled 3 times" in only_cluster(model).why_interpreted
    assert compilations(graph, model, every_rank(1)) == [3]
    assert model.stats.host_nodes == 0


def test_always_keeps_compiling_but_keeps_few_executables(frozen, monkeypatch):
    monkeypatch.setattr(policy, "MOST_EXECUTABLES", 2)
    graph = frozen(lambda: named("y", -placeholder("x")))
    assert compilations(graph, graph.load(), every_rank(3) + every_rank(1)) == [1, 2, 3, 4]


def test_auto_compiles_a_trivial_cluster_once_it_has_run_often(frozen, monkeypatch):
    monkeypatch.setattr(policy, "NODES_INTERPRETED_BEFORE_COMPILING", 6)
    graph = frozen(lambda: tf.add(placeholder("x", [None]) * 2, 1, "y"))
    assert compilations(graph, graph.load("auto"), [{"x:0": noise(3)}] * 5) == [0, 0, 0, 1, 1]
    assert compilations(graph, graph.load("auto"), [{"x:0": noise(3)}, {"x:0": noise(9000)}]) == [0, 1]


@pytest.fixture
def broken_compiler(monkeypatch):
    def crash(*arguments, **keywords):
        raise NotImplementedError("no such kernel")

    monkeypatch.setattr(llvm, "compile_program", crash)


def test_auto_falls_back_with_one_warning_when_compiling_fails(perceptron, broken_compiler):
    model = perceptron.load()
    with pytest.warns(RuntimeWarning, match="interpreted.*no such kernel") as warned:
        for x in (noise(1, 32), noise(2, 32)):
            assert_close(model.signatures["serving_default"](x)["y"], perceptron.expected(x))
    assert len(warned) == 1
    assert model.stats.compilations == model.stats.compiled_nodes == 0 < model.stats.host_nodes
    assert "no such kernel" in only_cluster(model).why_interpreted


def test_always_raises_when_compiling_fails(perceptron, broken_compiler):
    with pytest.raises(gw.Error, match="no such kernel"):
        perceptron.load(jit="always").signatures["serving_default"](noise(1, 32))


def test_weights_are_prepared_again_only_when_one_of_them_changes(frozen, monkeypatch):
    prepared, compile_program = [], llvm.compile_program

    class Counting:
        def __init__(self, *arguments, **keywords):
            self.executable = compile_program(*arguments, **keywords)

        def prepare(self, weights):
            prepared.append(len(weights))
            return self.executable.prepare(weights)

    def build():
        scale, calls, _ = (tf.Variable(1.0, name=name) for name in ("scale", "calls", "unrelated"))
        with tf.control_dependencies([calls.assign_add(1.0)]):
            named("y", placeholder("x", [2]) * scale * calls)

    monkeypatch.setattr(llvm, "compile_program", Counting)
    model = frozen(build).load()
    model.variables["scale"], model.variables["calls"] = 10, 0
    assert [model.run(["y"], {"x": [1, 2]})[0].tolist() for _ in range(2)] == [[10, 20], [20, 40]]
    model.variables["unrelated"] = 5
    assert model.run(["y"], {"x": [1, 2]})[0].tolist() == [30, 60]
    assert prepared == [1]
    model.variables["scale"] = -1
    assert model.run(["y"], {"x": [1, 2]})[0].tolist() == [-4, -8]
    assert (prepared, model.stats.compilations) == ([1, 1], 1)


def test_a_variable_with_a_new_shape_gets_new_code(frozen):
    model = frozen(lambda: named("y", tf.Variable([0.0], shape=[None], name="v") * placeholder("x", []))).load()
    for value in ([1, 2], [1, 2, 3]):
        model.variables["v"] = value
        assert model.run(["y"], {"x": np.array(2, np.float32)})[0].tolist() == [2 * item for item in value]
