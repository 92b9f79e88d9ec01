"""The `opt` command and `run_passes`, on GraphDefs."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest

import graphweld as gw
from graphweld import toolkit
from graphweld.cli import main
from graphweld.toolkit import Scope
from tests.passes.graphs import building, placeholder, v1
from tests.reference import session, tf

X = np.array([0.5, -2], np.float32)
SQUARE = """func.func @f(%x: tensor<2xf32>) -> tensor<2xf32> {
  %0 = "tf.Square"(%x) : (tensor<2xf32>) -> tensor<2xf32>
  %1 = "tf.Identity"(%0) : (tensor<2xf32>) -> tensor<2xf32>
  return %1 : tensor<2xf32>
}
"""


@pytest.fixture
def opt(capsys, tmp_path, monkeypatch):
    """Runs in a scratch folder, and returns standard output and standard error."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments, status=0):
        with pytest.raises(SystemExit) as stop:
            main(["opt", *map(str, arguments)])
        out, err = capsys.readouterr()
        assert (stop.value.code or 0) == status, err
        return out, err

    return run


def training_graph(*, old_control_flow):
    with building(old_control_flow=old_control_flow) as graph:
        x, v = placeholder("x"), v1.Variable([1.0, 2.0], name="v", use_resource=True)
        placeholder("unused")
        looped = tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.square(y) + x), [0, x])[1]
        chosen = tf.cond(x[0] > 0, lambda: tf.add_n([looped, x, x]), lambda: -x)
        called = tf.function(lambda z: tf.ones_like(z) * z)(chosen)
        items = tf.raw_ops.TensorListFromTensor(tensor=called, element_shape=tf.constant([], tf.int32))
        last = tf.raw_ops.TensorListGetItem(input_handle=items, index=1, element_shape=-1, element_dtype=tf.float32)
        tf.identity(called * v + last, name="y")
        tf.add(tf.constant(2) * 3, 1, name="seven")
        tf.unstack(tf.constant([4, 5]) + 1, name="pair")
        tf.group(v.assign_add(x, read_value=False), v.assign_add(x * 2, read_value=False), name="train")
        v1.variables_initializer([v], name="init")
    return graph.as_graph_def()


def results_of(run):
    run([], {}, ["init"])
    run([], {"x:0": X}, ["train"])
    return run(["y:0", "seven:0", "pair:1"], {"x:0": X, "unused:0": X}, [])


def in_tensorflow(graph_def):
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def, name="")
    running = session(graph)
    return lambda fetches, feeds, targets: running.run([fetches, targets], feeds)[0]


def read_binary(path):
    return v1.GraphDef.FromString(path.read_bytes())


# These make the ends of a graph run together, so they are tested on a selection.
_FOR_ONE_RUN = ("lift-variables", "native-cluster", "encapsulate", "build-launch-ops")


@pytest.mark.parametrize("old_control_flow", [False, True])
def test_every_pass_keeps_a_graphs_names_and_answers(opt, tmp_path, old_control_flow):
    graph_def = training_graph(old_control_flow=old_control_flow)
    (tmp_path / "in.pb").write_bytes(graph_def.SerializeToString())
    expected = results_of(in_tensorflow(graph_def))
    together = "inline,functionalise,lower-lists,lower-ops,decompose-resources,fold,cse,clean-up"
    for name in (*(name for name in toolkit.list_passes() if name not in _FOR_ONE_RUN), together):
        opt("in.pb", "--passes", "functionalise," * name.startswith("lower-lists") + name, "--output", "out.pb")
        found = results_of(in_tensorflow(read_binary(tmp_path / "out.pb")))
        for value, wanted in zip(found, expected):
            np.testing.assert_allclose(value, wanted, rtol=1e-6, err_msg=name)


def test_variables_are_ordered_and_lifted_only_within_one_run(opt, tmp_path):
    (tmp_path / "in.pb").write_bytes(training_graph(old_control_flow=False).SerializeToString())
    graph = toolkit.parse_graph(opt("in.pb", "-p", "decompose-resources")[0])
    first, second = graph["train"].control_inputs
    assert first in graph.topological_order([second]) and first not in graph.topological_order([graph["init"]])
    assert "may be run apart" in opt("in.pb", "-p", "lift-variables", status=1)[1]

    opt("in.pb", "--feed", "x", "--target", "train", "-p", "decompose-resources,lift-variables", "-o", "out.pb")
    ops = [node.op for node in toolkit.read_graph("out.pb")]
    assert ops.count("ReadVariableOp") == ops.count("AssignVariableOp") == 1
    model = gw.load("out.pb", jit="off")
    model.variables["v"] = [1, 2]
    model.run([], {"x": X}, targets=["train"])
    assert model.variables["v"].tolist() == [2.5, -4]


def test_a_fetch_still_runs_the_updates_that_were_lifted(opt, tmp_path):
    with building() as graph:
        v, x = v1.Variable([1.0, 2.0], name="v", use_resource=True), placeholder("x")
        with tf.control_dependencies([v.assign_add(x).op, v.assign_add(x).op]):
            tf.negative(x, name="y")
    (tmp_path / "in.pb").write_bytes(graph.as_graph_def().SerializeToString())
    opt("in.pb", "--feed", "x", "--fetch", "y", "-p", "decompose-resources,lift-variables,clean-up", "-o", "out.pb")
    model = gw.load("out.pb", jit="off")
    model.variables["v"] = [1, 2]
    assert model.run(["y"], {"x": X})[0].tolist() == [-0.5, 2]
    assert model.variables["v"].tolist() == [2, -2]


def test_feeds_and_fetches_select_and_keep_their_names(opt, tmp_path):
    with building() as graph:
        hidden = tf.exp(placeholder("x"), name="hidden")
        tf.unstack(tf.identity(tf.square(hidden), name="y"), name="parts")
    (tmp_path / "in.pbtxt").write_text(str(graph.as_graph_def()))
    selection = ["--feed", "hidden", "--fetch", "y", "--fetch", "parts:1", "-p", "lower-ops,clean-up"]
    text, _ = opt("in.pbtxt", *selection)
    assert {node.op for node in toolkit.parse_graph(text)} == {"Placeholder", "Mul", "Identity", "Unpack"}
    opt("in.pbtxt", *selection, "-o", "out.pb")
    y, part = in_tensorflow(read_binary(tmp_path / "out.pb"))(["y:0", "parts:1"], {"hidden:0": X}, [])
    assert (y.tolist(), part) == ([0.25, 4], 4)


def test_a_graph_becomes_mlir_that_tensorflow_accepts(opt, tmp_path):
    (tmp_path / "in.pb").write_bytes(training_graph(old_control_flow=True).SerializeToString())
    selection = ["in.pb", "--feed", "x", "--fetch", "y", "--format", "mlir"]
    assert "The pass 'functionalise'" in opt(*selection, status=1)[1]
    text, _ = opt(*selection, "-p", "functionalise")
    assert "@main(%arg0: tensor<2xf32>)" in text
    assert '"tf.While"' in tf.mlir.experimental.run_pass_pipeline(text, "")


def test_an_op_with_several_lists_becomes_mlir_that_tensorflow_accepts():
    with building() as graph:
        tf.io.parse_example(placeholder("x", [2], tf.string), {"a": tf.io.VarLenFeature(tf.int64)})
    text = toolkit.to_mlir(toolkit.parse_graph(graph.as_graph_def().SerializeToString()))
    assert "num_sparse = 1" in tf.mlir.experimental.run_pass_pipeline(text, "")


def test_each_stage_goes_to_standard_error(opt, tmp_path):
    (tmp_path / "square").write_text(SQUARE)
    out, err = opt("square", "--passes", "lower-ops, clean-up", "--print-after-all")
    _, lowered, cleaned = err.split("// ----- after ")
    assert lowered.startswith("lower-ops") and '"tf.Mul"' in lowered and '"tf.Identity"' in lowered
    assert cleaned == f"clean-up -----\n{out}\n" and '"tf.Identity"' not in out
    assert json.loads(opt("square", "-p", "lower-ops,clean-up", "--json")[0])["text"] == out
    assert opt("square", "-p", "lower-ops,clean-up", "-o", "out.mlir") == ("", "")
    assert (tmp_path / "out.mlir").read_text() == out


def test_standard_input(opt, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SQUARE.encode())))
    assert '"tf.Mul"(%arg0, %arg0)' in opt("-", "-p", "lower-ops")[0]


def test_the_list(opt):
    assert [line.split()[0] for line in opt("--list")[0].splitlines()] == list(toolkit.list_passes())
    assert json.loads(opt("--list", "--json")[0]) == toolkit.list_passes()


@pytest.mark.parametrize(
    ("content", "arguments", "complaint"),
    [
        (SQUARE, ["-p", "fold,lower-op"], "there is no pass 'lower-op'. Did you mean 'lower-ops'?"),
        (SQUARE, ["--fetch", "x"], "are for a GraphDef"),
        (SQUARE, ["--xla-flags", "--tf_xla_nothing"], "there is no XLA flag"),
        (SQUARE + SQUARE.replace("@f", "@g"), ["-o", "out.pb"], "are all entries: 'f', 'g'"),
        (SQUARE.replace("(%0)", "(%0"), [], "'input', line 3, column 25"),
        ("// \xff\n", [], "line 1, column 4: this is not UTF-8"),
        ('node { name: "a" op: "NoOp" }', ["--feed", "a"], "nothing is selected"),
        ('node { name: "a" op: "NoOp" input: "^a" }', ["-p", "prune"], "cycle"),
        ('node { name: "a" op: "Neg" }', ["-p", "fold"], "node 'a' (Neg) lacks the attribute 'T'"),
        ('node { name: "a" op: "NoOp" }\nnode { nam: 1 }', [], "line 2, column"),
    ],
)
def test_a_mistake_gets_a_message(opt, tmp_path, content, arguments, complaint):
    (tmp_path / "input").write_bytes(content.encode("latin-1"))
    out, err = opt("input", *arguments, status=1)
    assert not out and complaint in err


def chain(length=5):
    s = Scope()
    tensor = s.placeholder("float32", [2], name="x")
    for _ in range(length):
        tensor = s.op("Tanh", tensor)
    return s.graph


@pytest.mark.parametrize("policy", ["native", "xla"])
def test_marking_under_either_policy(policy):
    (members,) = toolkit.mark_clusters(chain(), policy).values()
    assert [node.op for node in members] == ["Tanh"] * 5
    assert not toolkit.mark_clusters(chain(), policy, keep_out_ops=["Tanh"])


@pytest.mark.parametrize("policy", ["native", "xla"])
def test_from_marks_to_launch_ops(opt, policy):
    toolkit.save(chain(), "in.pb")
    passes = f"{policy}-cluster,encapsulate,build-launch-ops"
    opt("in.pb", "--feed", "x", "--fetch", "Tanh_4", "-p", passes, "-o", "out.pb")
    assert {"_XlaCompile", "_XlaRun"} <= {node.op for node in toolkit.read_graph("out.pb")}
    expected = np.tanh(np.tanh(np.tanh(np.tanh(np.tanh(X)))))
    np.testing.assert_allclose(gw.load("out.pb", jit="off").run(["Tanh_4"], {"x": X})[0], expected, rtol=1e-5)


def test_xla_flags_reach_the_pass():
    graph = chain()
    toolkit.run_passes(graph, "xla-cluster", xla_flags="--tf_xla_min_cluster_size=6")
    assert "Number of clusters: 0" in toolkit.summarise(graph)


def test_ones_own_pass_sees_callees_first_and_is_verified():
    graph, seen = toolkit.parse_graph(training_graph(old_control_flow=False).SerializeToString()), []
    toolkit.run_passes(graph, [lambda function: seen.append(function.name)])
    assert seen[-1] == "main" and sorted(seen[:-1]) == sorted(graph.library)

    def careless(function):
        function.body["Tanh_1"].inputs[0] = function.body["x"].output()

    with pytest.raises(AssertionError, match=r"after the pass 'careless'.* stale use"):
        toolkit.run_passes(chain(), [careless])


def test_a_graph_is_edited_in_place_even_by_a_pass_that_builds_another():
    graph = toolkit.parse_graph(training_graph(old_control_flow=True).SerializeToString())
    toolkit.run_passes(graph, "functionalise")
    toolkit.verify(graph)
    assert "y" in graph and not any(node.op == "Switch" for node in graph)


def test_xdsl_is_imported_only_for_mlir():
    script = "import sys, graphweld.toolkit, graphweld.testing, graphweld.cli.commands; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout.split()
    assert not {"xdsl", "llvmlite", "tensorflow", "pytest"} & set(modules)
