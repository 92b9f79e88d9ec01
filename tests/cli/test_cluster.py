from pathlib import Path

import numpy as np
import pytest

import graphweld as gw
from graphweld.formats import read_model
from tests.cli.test_commands import command  # noqa: F401
from tests.corpus import CORPUS, needs_corpus
from tests.models import assert_close, noise, placeholder, session, tf

# ruff: noqa: F811

policies = pytest.mark.parametrize("policy", ["native", "xla"])

SUMMARY = """\
Clustered nodes: 4
Unclustered nodes: 2
Number of clusters: 1

unclustered size 2
 _Arg 1
 _Retval 1
cluster 0 size 4
 Tanh 4
"""


def chain():
    x = placeholder("x")
    for name in "abcy":
        x = tf.tanh(x, name)
    tf.sin(x, "unused")


def members(listing):
    return [set(cluster["nodes"]) for cluster in listing["clusters"]]


@policies
def test_the_summary_of_a_selection(command, frozen, policy):
    options = ["--policy", policy, "--feed", "x", "--fetch", "y", "--summary", "--output", "out.pbtxt"]
    assert command("cluster", frozen(chain).path, *options) == SUMMARY
    assert {node.name: node.attrs.get("_XlaCluster") for node in read_model("out.pbtxt").graph} == {
        **dict.fromkeys("abcy", "cluster_0"),
        **dict.fromkeys(["_arg_x_0_0", "_retval_y_0_0"]),
    }
    assert "already clustered" in command("cluster", "out.pbtxt", "--policy", policy, status=1)


@needs_corpus
def test_the_largest_golden_summary(command):
    stem = CORPUS / "clustering" / "opens2s_gnmt_mixed_precision"
    printed = command("cluster", f"{stem}.pbtxt.gz", "--policy", "xla", "--summary")
    assert printed == stem.with_suffix(".golden_summary").read_text()


@policies
def test_keeping_out(command, frozen, policy):
    options = [frozen(chain).path, "--policy", policy, "--json"]
    assert members(command("cluster", *options)) == [{*"abcy", "unused"}]
    assert members(command("cluster", *options, "--keep-out", "un*")) == [set("abcy")]
    assert members(command("cluster", *options, "--keep-out-op", "Sin")) == [set("abcy")]
    assert "matches no node" in command("cluster", *options, "--keep-out", "absent", status=1)


def test_flags(command, frozen):
    options = [frozen(chain).path, "--policy", "xla", "--xla-flags"]
    assert "0 of 6 nodes are in 0 clusters" in command("cluster", *options, "--tf_xla_min_cluster_size=6")
    assert "no XLA flag 'tf_xla_fast'" in command("cluster", *options, "--tf_xla_fast", status=1)
    assert "needs --policy xla" in command("cluster", options[0], "--xla-flags", "--tf_xla_auto_jit=1", status=1)
    command("cluster", *options, "--tf_xla_enable_lazy_compilation=false", "--stage", "launched", "-o", "out.pb")
    assert {node.op for node in read_model("out.pb").graph} == {"Placeholder", "_XlaCompile", "_XlaRun", "Identity"}


@policies
@pytest.mark.parametrize("stage", ["marked", "encapsulated", "launched"])
def test_both_runtimes_run_a_whole_written_file(command, frozen, policy, stage):
    original = frozen(chain)
    command("cluster", original.path, "--policy", policy, "--stage", stage, "--output", "out.pb")
    feeds = {"x:0": noise(3)}
    original.check(gw.load("out.pb"), ["unused:0"], feeds)
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(tf.compat.v1.GraphDef.FromString(Path("out.pb").read_bytes()), name="")
    with session(imported) as reference:
        assert_close(reference.run("unused:0", feeds), original.expected("unused:0", feeds))


def test_a_signature_is_clustered_across_its_calls(command, perceptron):
    listing = command("cluster", perceptron.path, "--signature", "serving_default", "--json")
    assert [cluster["ops"]["MatMul"] for cluster in listing["clusters"]] == [3]
    assert "Did you mean 'combine'?" in command("cluster", perceptron.path, "-s", "combin", status=1)


@policies
def test_a_target_keeps_its_name(command, frozen, policy):
    def step():
        variable = tf.Variable(0.0, name="v")
        change = tf.tanh(tf.sin(tf.cos(variable.read_value())))
        tf.group(variable.assign_add(change, read_value=False), name="train")

    command("cluster", frozen(step).path, "--policy", policy, "--target", "train", "--stage", "launched", "-o", "o.pb")
    model = gw.load("o.pb")
    model.variables["v"] = 1
    model.run([], targets=["train"])
    assert_close(model.variables["v"], np.float32(1 + np.tanh(np.sin(np.cos(1)))))


def node(name, op, *inputs):
    return (
        f'node {{ name: "{name}" op: "{op}" input: {list(inputs)} attr {{ key: "T" value {{ type: DT_FLOAT }} }} }}\n'
    )


@policies
def test_custom_ops_stay_outside(command, policy):
    chained = [node(name, "Tanh", source) for name, source in zip("abcd", ["odd:3", *"abc"])]
    Path("g.pbtxt").write_text("".join([node("odd", "Custom"), *chained, node("end", "Custom", "d")]))
    listing = command("cluster", "g.pbtxt", "--policy", policy, "--stage", "launched", "-o", "out.pb", "--json")
    assert members(listing) == [set("abcd")]
    assert read_model("out.pb").graph["end"].inputs[0].node.op == "_XlaMerge"


@policies
@pytest.mark.parametrize(
    ("text", "message"),
    [
        (node("a", "Tanh", "b") + node("b", "Tanh", "a"), "has a cycle"),
        (node("a", "Tanh", "gone"), "'a' has the input 'gone', which does not exist"),
        (node("a", "NoOp") * 2, "two nodes are named 'a'"),
        (node("a", "NoOp") + "node { nome: 1 }", "line 2, column 8"),
    ],
)
def test_bad_graphs(command, policy, text, message):
    Path("g.pbtxt").write_text(text)
    assert message in command("cluster", "g.pbtxt", "--policy", policy, "--output", "out.pb", status=1)
    assert not Path("out.pb").exists()


def test_ops_hides_those_that_only_passes_make(command):
    listed = {op for ops in command("ops", "--json").values() for op in ops}
    assert {"_XlaRun", "_SwitchN"} <= listed
    assert listed.isdisjoint({"_DrawRandom", "_CheckAssignment", "_InterpretedCall"})
