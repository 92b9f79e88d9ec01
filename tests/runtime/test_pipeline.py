import pytest

import graphweld as gw
from graphweld.graph import Function, Graph
from graphweld.runtime.options import Options
from graphweld.runtime.pipeline import GRAPH_PASSES, LIFTING_PASSES, ORDER, Pass, run_passes
from tests.models import named, noise, placeholder, tf

NAMES = [entry.name for entry in (*GRAPH_PASSES, *LIFTING_PASSES)]
# The tests of control flow run with and without `functionalise`.
OPTIONAL = [entry.name for entry in GRAPH_PASSES if not entry.required and entry.name != "functionalise"]


def empty_function():
    return Function("f", Graph(), [], [])


def test_the_table_meets_its_constraints():
    assert len(set(NAMES)) == len(NAMES)
    for rule in ORDER:
        assert NAMES.index(rule.first) < NAMES.index(rule.then), rule.why


def test_a_crash_names_its_pass():
    with pytest.raises(gw.Error, match=r"the pass 'shaky' failed.*ZeroDivisionError") as caught:
        run_passes(empty_function(), Options(), [Pass("shaky", lambda function: 1 / 0)])
    assert isinstance(caught.value.__cause__, ZeroDivisionError)


def test_verification_blames_the_pass_that_broke_the_graph():
    passes = [Pass("fine", lambda function: None), Pass("careless", lambda function: function.body.add("_Arg", "x"))]
    run_passes(empty_function(), Options(), passes)
    with pytest.raises(gw.Error, match=r"'careless'.*_Arg"):
        run_passes(empty_function(), Options(verify_passes=True), passes)


def test_a_required_pass_cannot_be_disabled():
    with pytest.raises(ValueError, match="inline"):
        run_passes(empty_function(), Options(disabled_passes=frozenset({"inline"})))


def redundant():
    x = placeholder("x", [None, 3, 4])
    twice = tf.function(lambda value: tf.tanh(value) + tf.tanh(value))
    flat = tf.reshape(twice(x), tf.stack([tf.shape(x)[0], tf.constant(3) * 4]))
    named("y", tf.reduce_sum(flat * (tf.constant(2.0) + 1.0), tf.constant(2) - 1))


@pytest.mark.parametrize("jit", ["off", "always"])
@pytest.mark.parametrize("disabled", [*([name] for name in OPTIONAL), OPTIONAL])
def test_optional_passes_save_work_and_keep_answers(frozen, disabled, jit):
    graph = frozen(redundant)
    work = []
    for model in (graph.load(jit), graph.load(jit, disabled_passes=frozenset(disabled))):
        graph.check(model, ["y:0"], {"x:0": noise(2, 3, 4)})
        work.append(model.stats.host_nodes + model.stats.compiled_nodes)
    assert work[0] < work[1]
