"""Keeping nodes out of clusters, and the explicit marks, under the native policy."""

import random

import numpy as np
import pytest

import graphweld as gw
from graphweld.cluster import Rule
from graphweld.cluster.keep_out import KeepOut
from graphweld.graph import Graph
from tests.cluster.checks import clustered
from tests.models import Frozen, Perceptron, assert_close, named, noise, placeholder, tf
from tests.passes.graphs import building, extracted

jit_scope = tf.xla.experimental.jit_scope


def marked(tensor, **attrs):
    for name, value in attrs.items():
        field = {"b": value} if isinstance(value, bool) else {"s": value.encode()}
        tensor.op._set_attr(name, tf.compat.v1.AttrValue(**field))
    return tensor


def hosts(model, **request):
    reasons = model.explain(**request).overview.host_reasons
    return {name: reason.rule for reason in reasons for name in reason.nodes}


def chain():
    named("y", tf.exp(tf.sin(tf.tanh(placeholder("x", [4]), name="a"), name="block/b"), name="c"))


@pytest.mark.parametrize(
    ("pattern", "name", "matches"),
    [
        ("dense", "dense", True),
        ("dense", "dense/MatMul", True),
        ("dense/", "dense/MatMul", True),
        ("dense", "dense_1/MatMul", False),
        ("MatMul", "dense/MatMul", False),
        ("*/MatMul", "model/dense/MatMul", True),
        ("dense_[12]", "dense_2/MatMul", True),
        ("a.b", "axb", False),
        ("Dense", "dense", False),
    ],
)
def test_a_glob_matches_a_name_or_a_scope(pattern, name, matches):
    assert (KeepOut((pattern,))(Graph().add("Tanh", name)) is not None) == matches


@pytest.mark.parametrize("choice", [{"keep_out": "block"}, {"keep_out": ["*/b"]}, {"keep_out_ops": ["Sin"]}])
def test_a_node_that_is_kept_out_runs_on_the_host(tmp_path, choice):
    frozen = Frozen(tmp_path, chain)
    model = gw.load(frozen.path, jit="always", **choice)
    frozen.check(model, ["y:0"], {"x:0": noise(4)})
    assert (model.stats.compiled_nodes, model.stats.host_nodes) == (2, 1)
    assert hosts(model, fetches=["y"]) == {"block/b": "kept-out"}
    assert hosts(model, fetches=["y"], policy="xla")["block/b"] == "kept-out"


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"keep_out": ["a", "b"]}, r"'b' out of clusters: it matches no node. Did you mean '\*/b'"),
        ({"keep_out": ["a:0"]}, "Did you mean 'a'"),
        ({"keep_out": ["blokc/b"]}, "Did you mean 'block/b'"),
        ({"keep_out_ops": ["Tahn"]}, "no node has it. Did you mean 'Tanh'"),
        ({"keep_out": [3]}, "keep_out must be a string or a list of strings"),
    ],
)
def test_a_choice_that_matches_nothing_is_an_error(tmp_path, choice, message):
    with pytest.raises(gw.InvalidArgumentError, match=message):
        gw.load(Frozen(tmp_path, chain).path, **choice)


def test_nodes_of_called_functions_are_kept_out(tmp_path):
    module, x = Perceptron().save(tmp_path), noise(2, 32)
    model = gw.load(tmp_path, keep_out="*/Relu_1")
    assert_close(model.signatures["serving_default"](x)["y"], module.predict(x)["y"].numpy())
    assert [name.rpartition("/")[2] for name in hosts(model)] == ["Relu_1"]
    assert not gw.load(tmp_path, keep_out_ops="StatefulPartitionedCall").explain().overview.clusters


def test_a_node_in_a_loop_keeps_the_loop_out(tmp_path):
    def build():
        step = lambda i, y: [i + 1, tf.sin(tf.tanh(y, name="inner"))]  # noqa: E731
        named("y", tf.while_loop(lambda i, _: i < 3, step, [0, placeholder("x", [4])], name="loop")[1])

    frozen = Frozen(tmp_path, build)
    model = gw.load(frozen.path, keep_out_ops=["Tanh"])
    frozen.check(model, ["y:0"], {"x:0": noise(4)})
    assert hosts(model, fetches=["y"]) == {"loop": "body"}
    assert hosts(model, fetches=["y"], policy="xla")["loop"] == "kept-out"


def test_what_replaces_an_update_or_a_random_op_stays_out(tmp_path):
    def build():
        total = tf.Variable(1.0, name="total")
        update = total.assign_add(tf.tanh(placeholder("x", []), name="step/tanh"), name="step", read_value=False)
        with tf.control_dependencies([update]):
            named("y", total.read_value())
        tf.raw_ops.RandomUniform(shape=[3], dtype=tf.float32, seed=1, seed2=2, name="noise")

    frozen = Frozen(tmp_path, build)
    model = gw.load(frozen.path, jit="always", keep_out_ops=["AssignAddVariableOp", "RandomUniform"])
    model.variables["total"] = np.float32(1)
    assert_close(model.run(["y"], {"x": 0.5})[0], np.float32(1 + np.tanh(0.5)))
    assert model.explain(fetches=["y"]).overview.clusters[0].ops == {"Tanh": 1}
    assert any(name.endswith("/AddV2") for name in hosts(model, fetches=["y"]))
    frozen.check(model, ["noise:0"])
    assert hosts(model, fetches=["noise"])["noise"] == "kept-out"


def test_a_node_that_is_marked_off_runs_on_the_host(tmp_path):
    def build():
        x = tf.tanh(placeholder("x", [4]))
        with jit_scope(compile_ops=False):
            x = tf.sin(x, name="off")
        named("y", tf.exp(x))

    frozen = Frozen(tmp_path, build)
    model = frozen.load()
    frozen.check(model, ["y:0"], {"x:0": noise(4)})
    assert hosts(model, fetches=["y"]) == {"off": "marked-off"}


@pytest.mark.parametrize(
    ("compute", "compilations"),
    [
        (tf.tanh, 0),
        (lambda x: marked(tf.tanh(x), _XlaCompile=True), 1),
        (tf.function(lambda x: tf.tanh(x), jit_compile=True, autograph=False), 1),
        (tf.function(lambda x: tf.tanh(x), jit_compile=False, autograph=False), 0),
    ],
)
def test_a_marked_cluster_compiles_however_small(tmp_path, compute, compilations):
    model = Frozen(tmp_path, lambda: named("y", compute(placeholder("x", [4])))).load("auto")
    assert_close(model.run(["y"], {"x": noise(4)})[0], np.tanh(noise(4)))
    assert model.stats.compilations == compilations


def test_a_marked_group_is_kept_below_the_minimum_size():
    with building() as graph:
        x = placeholder("x", [4])
        plain, forced = tf.tanh(x), marked(tf.sin(x), _XlaMustCompile=True)
    assert not clustered(extracted(graph, [x], [plain], (), []), min_size=4).clusters
    assert len(clustered(extracted(graph, [x], [forced], (), []), min_size=4).clusters) == 1


def test_scopes_stay_apart_and_equal_ones_join():
    with building() as graph:
        x = placeholder("x", [4])
        a, b, c = (marked(tf.sin(x, name=name), _XlaScope=scope) for name, scope in ("aA", "bB", "cA"))
        y = tf.add(a, b, name="free")
    clustering = clustered(extracted(graph, [x], [y, c], (), []))
    assert [{node.name for node in cluster.nodes} for cluster in clustering.clusters] == [{"a", "c"}, {"b", "free"}]
    assert [(refusal.rule, refusal.sides) for refusal in clustering.refusals] == [(Rule.SCOPES, ("'A'", "'B'"))]


@pytest.mark.parametrize("seed", range(25))
def test_random_scopes_never_share_a_cluster(seed):
    choose = random.Random(seed)
    with building() as graph:
        tensors = [placeholder("x", [4])]
        for _ in range(25):
            attrs = choose.choice([{}, {}, {"_XlaCompile": False}, *({"_XlaScope": scope} for scope in "ABC")])
            tensors.append(marked(choose.choice(tensors) + choose.choice(tensors), **attrs))
    for cluster in clustered(extracted(graph, tensors[:1], tensors[1:], (), [])).clusters:
        assert len({node.attrs.get("_XlaScope") for node in cluster.nodes} - {None}) <= 1
        assert not any("_XlaCompile" in node.attrs for node in cluster.nodes)


def test_sizes_and_updates_cross_scopes(tmp_path):
    def build():
        total = tf.Variable(tf.zeros([3]), name="total")
        x = marked(tf.tanh(placeholder("x", [None, 3])), _XlaScope="A")
        rows = marked(tf.shape(x)[0], _XlaScope="A")
        flat = marked(tf.reshape(x, [rows * 3]), _XlaScope="B")
        update = total.assign_add(marked(flat[:3] * total + 1, _XlaScope="A"))
        named("y", marked(update + tf.reduce_sum(flat), _XlaScope="B"))

    model, total = Frozen(tmp_path, build).load(), np.ones(3, np.float32)
    model.variables["total"] = total
    for rows in (2, 5, 4):
        x = np.tanh(noise(rows, 3))
        total = total + x[0] * total + 1
        assert_close(model.run(["y"], {"x": noise(rows, 3)})[0], total + x.sum())
    assert_close(model.variables["total"], total)
    assert len(model.explain(fetches=["y"]).overview.clusters) == 4


def test_a_list_stays_in_one_cluster_whatever_its_scopes(tmp_path):
    def build():
        items = marked(
            tf.raw_ops.TensorListFromTensor(tensor=placeholder("x", [2, 3]), element_shape=[3]), _XlaScope="A"
        )
        item = tf.raw_ops.TensorListGetItem(input_handle=items, index=1, element_shape=[3], element_dtype=tf.float32)
        named("y", marked(item, _XlaScope="B"))

    frozen = Frozen(tmp_path, build)
    model = frozen.load()
    frozen.check(model, ["y:0"], {"x:0": noise(2, 3)})
    assert model.stats.host_nodes == 0
