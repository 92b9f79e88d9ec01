"""Encapsulation and launch ops, on graphs that are marked by hand."""

import pytest

import graphweld as gw
from graphweld.cluster.launch_calls import CONSTANT_COUNT, GUARANTEED, RESOURCE_COUNT, encapsulate_clusters
from graphweld.cluster.launch_ops import build_launch_ops
from tests.cluster.launch.graphs import marked
from tests.models import placeholder, tf


def edges(graph):
    return sorted(f"{x.name}>{node.name}:{i}" for node in graph for i, x in enumerate(node.inputs))


def two_sums():
    x = placeholder("x")
    add1 = tf.add(x, x, "add1")
    tf.multiply(add1, tf.add(add1, add1, "add2"), "mul")


def test_each_distinct_tensor_crosses_once():
    graph = marked(two_sums, cluster1="add1", cluster2="add2")
    encapsulate_clusters(graph)
    assert sorted(node.name for node in graph) == ["cluster1", "cluster2", "mul", "x"]
    assert edges(graph) == ["cluster1:0>cluster2:0", "cluster1:0>mul:0", "cluster2:0>mul:1", "x:0>cluster1:0"]
    assert [arg.name for arg in graph.library["cluster2"].args] == ["add1_0_arg"]


@pytest.mark.parametrize(("member", "expected"), [("add1", [True, True]), ("mul", [True, None])])
def test_guaranteed_constants(member, expected):
    def build():
        g1, g2 = (tf.raw_ops.GuaranteeConst(input=placeholder(name)) for name in "ab")
        tf.multiply(tf.add(g1, g2, "add1"), tf.add(g1, tf.constant(1.0)), "mul")

    graph = marked(build, c=member)
    encapsulate_clusters(graph)
    assert [arg.attrs.get(GUARANTEED) for arg in graph.library["c"].args] == expected


def test_a_constant_resource_is_an_error():
    def build():
        shape = tf.raw_ops.ReadVariableOp(resource=tf.Variable([1], name="v").handle, dtype=tf.int32, name="read")
        tf.reshape(placeholder("x"), shape, "y")

    with pytest.raises(gw.InvalidArgumentError, match="needs the value of the resource 'v:0'"):
        encapsulate_clusters(marked(build, c="read y"))


def test_marks_that_cannot_be_calls():
    with pytest.raises(gw.ModelFormatError, match="cycle"):
        encapsulate_clusters(marked(two_sums, c="add1 mul"))
    with pytest.raises(gw.InvalidArgumentError, match=r"'x' .* cannot be in a function"):
        encapsulate_clusters(marked(two_sums, c="x add1"))
    with pytest.raises(gw.InvalidArgumentError, match="the reference 'v:0' cannot enter or leave 'c'"):
        encapsulate_clusters(marked(lambda: tf.compat.v1.Variable(1, name="v", use_resource=False), c="v/Assign"))


def test_a_function_never_takes_the_name_of_an_op():
    graph = marked(two_sums, Mul="add1")
    encapsulate_clusters(graph)
    assert (graph["Mul"].is_call, graph["mul"].is_call) == (True, False)


@pytest.mark.parametrize(("constants", "resources"), [(-1, 0), (0, -1), (1, 1)])
def test_impossible_argument_counts(constants, resources):
    graph = marked(two_sums, c="add1")
    encapsulate_clusters(graph)
    graph["c"].attrs |= {CONSTANT_COUNT: constants, RESOURCE_COUNT: resources}
    with pytest.raises(gw.InvalidArgumentError, match=f"has 1 inputs, so {constants} cannot be constants"):
        build_launch_ops(graph)


def test_an_xla_device_is_always_strict():
    graph = marked(two_sums, c="add1")
    graph["add1"].device = "/job:localhost/replica:0/task:0/device:XLA_CPU:0"
    encapsulate_clusters(graph)
    build_launch_ops(graph, lazy=True)
    assert sorted(node.op for node in graph) == ["AddV2", "Mul", "Placeholder", "_XlaCompile", "_XlaRun"]
    assert graph["c_1/xla_compile"].attr("must_compile") is True
