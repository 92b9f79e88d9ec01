"""Flags, placement, and the graphs that are refused."""

import pytest

import graphweld as gw
from graphweld.cluster.xla import XlaFlags
from graphweld.core import dtypes
from tests.cluster.xla.building import CPU, GPU, Sketch, numbered


def chain(device=""):
    g = Sketch(device)
    g.tanhs("t", g.feed("x"), 4)
    return g


def test_flags_are_read():
    text = " --tf_xla_cpu_global_jit=false --tf_xla_min_cluster_size=2\n--tf_xla_ops_to_cluster='PW,MatMul' "
    expected = XlaFlags(cpu_global_jit=False, min_cluster_size=2, ops_to_cluster=("PW", "MatMul"))
    assert XlaFlags.parse(f"{text} --tf_xla_clustering_debug") == expected
    assert XlaFlags.parse("").auto_jit == 2


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("--tf_xla_min_clustr_size=2", "no XLA flag 'tf_xla_min_clustr_size'. Did you mean 'tf_xla_min_cluster_size'"),
        ("tf_xla_auto_jit=2", "has the form --name"),
        ("--tf_xla_min_cluster_size", "needs a value"),
        ("--tf_xla_min_cluster_size=two", "needs an integer, but found 'two'"),
        ("--tf_xla_cpu_global_jit=perhaps", "needs true or false"),
        ("--tf_xla_auto_jit='2", "no closing quotation"),
        ("--tf_xla_cluster_exclude_ops=Tanh", "accepts only 'Where'"),
        ("--tf_xla_ops_to_cluster=Tanhh", "names 'Tanhh'.*Did you mean 'Tanh'"),
    ],
)
def test_a_bad_flag(text, message):
    with pytest.raises(gw.InvalidArgumentError, match=message):
        chain().cluster(text)


@pytest.mark.parametrize(
    ("device", "flags", "is_clustered"),
    [
        ("", "", True),
        ("", "--tf_xla_cpu_global_jit=false", False),
        ("", "--tf_xla_auto_jit=-1", False),
        ("", "--tf_xla_auto_jit=single-gpu(2)", False),
        ("/gpu:0", "--tf_xla_auto_jit=single-gpu(2)", True),
        ("/device:TPU:0", "", False),
        ("/device:XLA_CPU:0", "--tf_xla_auto_jit=0", True),
    ],
)
def test_where_compilation_is_on(device, flags, is_clustered):
    assert chain(device).cluster(flags) == [numbered("t", 4)] * is_clustered


def test_beside_a_gpu_the_cpu_needs_its_flag():
    for flags, count in (("", 0), ("--tf_xla_cpu_global_jit", 1)):
        g = chain(CPU)
        g.add("elsewhere", "NoOp", device=GPU)
        assert len(g.cluster(flags)) == count


def test_placement():
    g = Sketch()
    g.add("asked", "Tanh", g.feed("x"), device="/gpu:1")
    g.add("free", "Tanh", "x")
    g.add("colocated", "Tanh", "x", _class=("loc:@asked",))
    g.add("no_gpu_kernel", "AsString", "x", device="/gpu:1")
    g.add("no_such_gpu", "Tanh", "x", device="/gpu:8")
    g.add("shape", "Shape", "asked")
    g.add("read", "ReadVariableOp", g.variable("v"), device="/cpu:0")
    g.add("sum", "Neg", g.const("constant", 1), device="/gpu:2")
    g.cluster()
    assert {node.name: node.device.removeprefix(CPU[:-5]) for node in g.graph} == {
        **dict.fromkeys(["x", "free", "no_such_gpu"], "GPU:0"),
        **dict.fromkeys(["asked", "colocated", "shape"], "GPU:1"),
        **dict.fromkeys(["constant", "sum"], "GPU:2"),
        **dict.fromkeys(["no_gpu_kernel", "read", "v"], "CPU:0"),
    }


def test_a_partial_device_name_yields_to_a_fuller_one():
    g = Sketch()
    g.tanhs("b", g.tanhs("a", g.feed("x"), 2, device="/job:worker/task:3/gpu:0"), 2, device="/device:GPU:0")
    assert g.cluster() == [numbered("a", 2) | numbered("b", 2)]


def test_a_malformed_device_name():
    with pytest.raises(gw.ModelFormatError, match=r"node 'x'.*malformed device name '/gpu=0'"):
        chain("/gpu=0").cluster()


def test_an_already_clustered_graph():
    g = chain()
    g.cluster()
    with pytest.raises(gw.InvalidArgumentError, match="already clustered, as node 't0'"):
        g.cluster()


def test_a_cyclic_graph():
    g = chain()
    g.graph.add_control_edge(g["t2"], g["t1"])
    with pytest.raises(gw.ModelFormatError, match="cycle that is not a loop: 't1' -> 't2' -> 't1'"):
        g.cluster()


def test_inputs_from_two_frames():
    g = chain()
    g.loop("loop", "x")
    g.add("mixed", "AddV2", "x", "loop/body0")
    with pytest.raises(gw.ModelFormatError, match=r"'mixed'.*different frames"):
        g.cluster()


def test_a_graph_for_the_tpu_is_left_alone():
    g = chain()
    g.add("program", "TPUExecute", g.feed("key", dtypes.string), Targs=(), Tresults=())
    assert g.cluster() == []
