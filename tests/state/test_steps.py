"""What calls that write variables return, raise and leave behind."""

import gc

import numpy as np
import pytest

import graphweld as gw
from graphweld.api.call import Call
from graphweld.runtime.executor import MOST_PLANS
from tests.models import named, placeholder, tf, v1
from tests.passes.graphs import raw
from tests.reference import session
from tests.state.graphs import add, after, assign, handle, old_control_flow, read, repeat, when

pytestmark = pytest.mark.parametrize("jit", ["off", "always"])
X = np.array([1, 2], np.float32)


def loaded(graph, jit, **values):
    model = graph.load(jit)
    for name, value in values.items():
        model.variables[name] = value
    return model


def held(model, name):
    """The array that a variable holds at present."""
    return model._executor.state.variables[name].borrow()


def last_step(model):
    return [*model._executor.plans.values()][-1].cluster_steps[-1]


def old_and_new(size):
    v, w = handle("v", [size]), handle("w", [size])
    old = read(v, "old")
    with after(old):
        step = add(v, tf.ones(size), "step")
    with after(step):
        read(v, "new")
        assign(w, old, "keep")
    named("doubled", 2 * read(v))


@pytest.mark.parametrize("size", [2, 5000])
def test_a_value_that_was_read_never_changes(frozen, jit, size):
    zeros = np.zeros(size, np.float32)
    model = loaded(frozen(lambda: old_and_new(size)), jit, v=zeros, w=zeros)
    seen = []
    for count in range(0, 12, 3):
        seen += [(count, model._executor.state.snapshot()["v"]), (count, model.variables["v"])]
        seen.append((2 * count, *model.run(["doubled:0"])))
        seen += zip((count, count + 1), model.run(["old:0", "new:0"]))
        model.run([], targets=["keep"])
        seen.append((count + 1, model._executor.state.snapshot()["w"]))
        model.run([], targets=["step"])
        seen.append((count + 1, model.variables["w"]))
    for expected, value in seen:
        np.testing.assert_array_equal(value, zeros + expected)
    assert not zeros.any()


def test_a_step_is_one_native_call_that_updates_in_place(frozen, jit):
    def build():
        x, v, weight = placeholder("x", [2]), handle("v"), handle("weight")
        with after(repeat(3, lambda: add(v, x * read(weight))), assign(handle("last"), x)):
            read(v, "y")

    model = loaded(frozen(build), jit, v=[0, 0], weight=[1, 10], last=[0, 0])
    results = [model.run(["y:0"], {"x:0": X})[0]]
    array, version = held(model, "v"), model._executor.state.variables["v"].version
    results += [model.run(["y:0"], {"x:0": X})[0] for _ in range(2)]
    model.variables["weight"] = [0, 1]
    results += model.run(["y:0"], {"x:0": X})
    assert [y.tolist() for y in results] == [[3, 60], [6, 120], [9, 180], [9, 186]]
    assert model.variables["last"].tolist() == [1, 2]
    assert model._executor.state.variables["v"].version > version
    if jit == "always":
        assert held(model, "v") is array
        assert (model.stats.host_nodes, model.stats.compilations) == (0, 1)
        assert [variable.name for variable in last_step(model)._weights] == ["weight"]


def test_a_new_value_that_the_step_also_uses_is_not_copied_out(frozen, jit):
    def build():
        velocity = handle("velocity")
        following = read(velocity) * 0.5 + placeholder("x", [2])
        with after(assign(velocity, following), add(handle("v"), following)):
            tf.no_op("step")

    model = loaded(frozen(build), jit, velocity=[2, 4], v=[1, 1])
    model.run([], {"x:0": X}, targets=["step"])
    np.testing.assert_array_equal([model.variables["velocity"], model.variables["v"]], [[2, 4], [3, 5]])
    if jit == "always":
        assert len(last_step(model).cluster.outputs) == 2


def test_a_warm_step_skips_the_executor(frozen, jit, monkeypatch):
    model = loaded(frozen(lambda: add(handle("v"), placeholder("x", [2]) * 2, "step")), jit, v=[0, 0])
    model.run([], {"x:0": X}, targets=["step"])
    if jit == "always":
        monkeypatch.delattr(Call, "_convert_and_run")
    for _ in range(3):
        model.run([], {"x:0": X}, targets=["step"])
    assert model.variables["v"].tolist() == [8, 16]


def test_variables_swap_and_share_a_value_without_sharing_an_array(frozen, jit):
    def build():
        u, v, w = handle("u"), handle("v"), handle("w")
        first, second = read(u), read(v) + 1
        tf.group(assign(u, second), assign(v, first), assign(w, second), name="swap")
        add(u, X, "step")

    model = loaded(frozen(build), jit, u=[1, 2], v=[30, 40], w=[0, 0])
    for target in ["swap", "step", "swap", "swap", "step"]:
        model.run([], targets=[target])
    assert [model.variables[name].tolist() for name in "uvw"] == [[34, 46], [2, 3], [33, 44]]


def test_a_variable_without_a_declared_shape_can_grow(frozen, jit):
    def build():
        v, count = handle("v", None), handle("count", ())
        grow = repeat(2, lambda: assign(v, tf.concat([read(v), [read(count)]], 0)))
        tf.group(assign(v, tf.concat([read(v), [7.0]], 0)), add(count, 1.0), name="once")
        tf.group(grow, name="loop")

    model = loaded(frozen(build), jit, v=[], count=0)
    for target in ["once", "once", "once", "loop", "once"]:
        model.run([], targets=[target])
    assert jit == "off" or "(While)" in last_step(model).compiled.why_interpreted
    assert model.variables["v"].tolist() == [7, 7, 7, 3, 3, 7]
    assert model.variables["count"] == 4


def test_an_uninitialised_variable_matters_only_where_it_is_read(frozen, jit):
    def build():
        flag, count = placeholder("flag", (), tf.bool), handle("count")
        with after(add(count, X)):
            named("y", tf.cond(flag, lambda: read(handle("missing")), lambda: read(count)))

    model = loaded(frozen(build), jit, count=[0, 0])
    assert model.run(["y:0"], {"flag:0": False})[0].tolist() == [1, 2]
    with pytest.raises(gw.FailedPreconditionError, match="the variable 'missing' has no value"):
        model.run(["y:0"], {"flag:0": True})
    model.variables["missing"] = [5, 6]
    assert model.run(["y:0"], {"flag:0": True})[0].tolist() == [5, 6]
    assert model.variables["count"].tolist() == [3, 6]
    assert jit == "off" or model.stats.host_nodes == 0


def test_a_variable_can_initialise_itself_on_first_use(frozen, jit):
    def build():
        v = handle("v")
        with after(when(~raw.VarIsInitializedOp(resource=v), lambda: assign(v, X * 10))):
            step = add(v, X)
        with after(step):
            read(v, "y")

    model = frozen(build).load(jit)
    assert [model.run(["y:0"])[0].tolist() for _ in range(3)] == [[11, 22], [12, 24], [13, 26]]


def overwritten(write):
    with after(write()):
        return assign(handle("v"), X)


@pytest.mark.parametrize(
    "build",
    [
        lambda x: assign(handle("v"), x),
        lambda x: add(handle("v"), x),
        lambda x: assign(handle("v"), tf.concat([read(handle("v")), x], 0)[2:]),
        lambda x: assign(handle("v", None), x, validate_shape=True),
        lambda x: overwritten(lambda: assign(handle("v"), x)),
        lambda x: overwritten(lambda: repeat(2, lambda: assign(handle("v"), x))),
        lambda x: when(x[0] > 0, lambda: assign(handle("v"), x)),
        lambda x: raw.Assign(ref=raw.VariableV2(shape=[2], dtype=tf.float32, name="v"), value=x),
    ],
)
def test_a_value_of_the_wrong_shape_names_the_variable(frozen, jit, build):
    graph = frozen(lambda: (tf.group(build(placeholder("x", None)), name="step"), handle("v", node="outside")))
    model = loaded(graph, jit, v=[8, 9])
    with pytest.raises(gw.InvalidArgumentError, match=r"'v'.*\[2\].*\[1\]"):
        model.run([], {"x:0": X[:1]}, targets=["step"])
    assert model.variables["v"].tolist() == [8, 9]
    model.run([], {"x:0": X}, targets=["step"])
    assert model.variables["v"].tolist() != [8, 9]


def test_a_wrong_shape_in_a_branch_that_is_not_taken_is_harmless(frozen, jit):
    def build():
        flag, x, v = placeholder("flag", (), tf.bool), placeholder("x"), handle("v")
        with after(when(flag, lambda: assign(v, x))):
            read(v, "y")

    model = loaded(frozen(build), jit, v=[8, 9])
    assert model.run(["y:0"], {"flag:0": False, "x:0": X[:1]})[0].tolist() == [8, 9]
    assert model.run(["y:0"], {"flag:0": True, "x:0": X})[0].tolist() == [1, 2]


def test_a_failed_step_is_undone_unless_it_is_interpreted(frozen, jit):
    def build():
        with after(add(handle("v"), X)):
            raw.Assert(condition=placeholder("fine", (), tf.bool), data=["not fine"], name="step")

    model = loaded(frozen(build), jit, v=[0, 0])
    model.run([], {"fine:0": np.array(True)}, targets=["step"])
    with pytest.raises(gw.InvalidArgumentError, match="not fine"):
        model.run([], {"fine:0": np.array(False)}, targets=["step"])
    assert model.variables["v"].tolist() == ([2, 4] if jit == "off" else [1, 2])


def test_a_reference_can_change_shape_and_is_fetched_as_it_ends_up(frozen, jit):
    def build():
        v = v1.Variable(X, name="v", use_resource=False)
        longer = v1.assign(v, tf.concat([v, [3.0]], 0), validate_shape=False, name="longer")
        v1.assign(longer, longer * 2, name="doubled")

    graph = frozen(build)
    model = graph.load(jit)
    model.run([], targets=["v/Assign"])
    with session(graph.graph) as reference:
        reference.run("v/Assign")
        for _ in range(3):
            np.testing.assert_array_equal(model.run(["doubled:0"]), reference.run(["doubled:0"]))


def test_random_streams_are_no_variables(frozen, jit):
    graph = frozen(lambda: named("y", tf.random.uniform([2], seed=1) + read(handle("v"))))
    model = loaded(graph, jit, v=X)
    assert model.run(["y:0"])[0].tolist() != model.run(["y:0"])[0].tolist()
    assert list(model.variables) == list(model._executor.state.snapshot()) == ["v"]


def test_a_dumped_function_takes_variables_and_feeds_as_arguments(tmp_path, jit):
    float32 = "value { type: DT_FLOAT }"
    (tmp_path / "graph.pbtxt").write_text(f"""
        node {{ name: "v" op: "_Arg" attr {{ key: "T" value {{ type: DT_RESOURCE }} }}
               attr {{ key: "index" value {{ i: 0 }} }}
               attr {{ key: "_handle_dtypes" value {{ list {{ type: DT_FLOAT }} }} }}
               attr {{ key: "_handle_shapes" value {{ list {{ shape {{ dim {{ size: 2 }} }} }} }} }} }}
        node {{ name: "x" op: "_Arg" attr {{ key: "T" {float32} }} attr {{ key: "index" value {{ i: 1 }} }} }}
        node {{ name: "add" op: "AssignAddVariableOp" input: ["v", "x"] attr {{ key: "dtype" {float32} }} }}
        node {{ name: "new" op: "ReadVariableOp" input: ["v", "^add"] attr {{ key: "dtype" {float32} }} }}
        node {{ name: "y" op: "_Retval" input: "new" attr {{ key: "T" {float32} }}
               attr {{ key: "index" value {{ i: 0 }} }} }}
    """)
    model = gw.load(tmp_path / "graph.pbtxt", jit=jit)
    with pytest.raises(gw.InvalidArgumentError, match=r"'v'.*\[2\]"):
        model.variables["v"] = [1, 2, 3]
    model.variables["v"] = [10, 20]
    model.run([], {"x:0": X}, targets=["y"])
    assert model.run(["y:0"], {"x:0": X})[0].tolist() == [12, 24]
    assert jit == "off" or model.stats.host_nodes == 0


def test_the_bodies_of_a_dropped_plan_leave_the_library(frozen, jit):
    def build():
        end = repeat(2, lambda: add(handle("v"), X))
        for index in range(2 * MOST_PLANS):
            named(f"y{index}", end)

    executor = frozen(build).load(jit)._executor
    sizes = []
    for index in range(2 * MOST_PLANS):
        executor.plan([], [executor.graph.tensor(f"y{index}")], [])
        if index % MOST_PLANS == MOST_PLANS - 1:
            gc.collect()
            sizes.append(len(executor.graph.library))
    assert sizes[0] == sizes[1]


@pytest.mark.parametrize("in_loop", [False, True])
def test_a_reference_is_updated_in_a_branch_that_folds_away(frozen, jit, in_loop):
    def build():
        v = v1.Variable(X, name="v", use_resource=False)

        def branch():
            return tf.cond(v1.placeholder_with_default(True, ()), lambda: v1.assign_add(v, v * 2) * 1, lambda: v * 1)

        def body(i, y):
            with after(y):
                y = branch()
            with after(y):
                return i + 1, y

        with old_control_flow():
            named("y", v1.while_loop(lambda i, y: i < 1, body, [0, X])[1] if in_loop else branch())

    model = loaded(frozen(build), jit, v=X)
    assert [model.run(["y:0"])[0].tolist() for _ in range(2)] == [[3, 6], [9, 18]]
    assert jit == "off" or model.stats.host_nodes == 0
