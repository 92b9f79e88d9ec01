"""Cloned constants, scopes, static-shaped slices and partial declustering."""

import numpy as np
import pytest

from graphweld.cluster import Rule
from graphweld.core.dtypes import float32, int32
from tests.cluster.xla.building import CPU, GPU, Sketch, names_of, numbered

ANY_SIZE = "--tf_xla_min_cluster_size=1"
NEW = "slice/static_shaped_slice/"


def inputs(node):
    return [source.node.name.removeprefix(NEW) for source in node.inputs]


def two_sums(size, device=""):
    g = Sketch(device)
    g.add("add2", "AddV2", g.add("add1", "AddV2", g.feed("in"), g.const("const", np.ones(size), "^in")), "const")
    return g


@pytest.mark.parametrize("device", ["", GPU])
def test_the_last_consumer_keeps_a_small_constant(device):
    g = two_sums(15, device)
    g.cluster()
    assert (inputs(g["add1"])[1], inputs(g["add2"])[1]) == ("const/clone_0", "const")
    assert (g["const/clone_0"].device, names_of(g["const/clone_0"].control_inputs)) == (device or CPU, ("in",))


def test_the_constants_that_stay_shared():
    large, without_jit, in_place = two_sums(16), two_sums(1), two_sums(1)
    in_place.add("update", "InplaceAdd", "in", in_place.feed("i", int32), "in")
    for g, flags in ((large, ""), (without_jit, "--tf_xla_auto_jit=0"), (in_place, "")):
        g.cluster(flags)
        assert inputs(g["add1"])[1] == inputs(g["add2"])[1] == "const"


def test_a_control_consumer_gains_a_copy_only_once():
    g = Sketch()
    g.const("c", 1)
    g.add("c/clone_0", "NoOp", "^c")
    g.add("user", "Neg", "c")
    g.cluster("--tf_xla_clustering_fuel=0")
    assert (names_of(g["c/clone_0"].control_inputs), inputs(g["user"])) == (("c", "c/clone_1"), ["c/clone_2"])
    g.add("second", "NoOp", "^c", device=CPU)
    count = len(g.graph)
    g.cluster()  # placed and cloned, as a dump is
    assert len(g.graph) == count


def test_stages_get_scopes():
    g = Sketch()
    g.add("shared", "Tanh", g.feed("x"))
    g.add("put", "Stage", g.add("X", "Tanh", "shared"), dtypes=(float32,))
    g.add("put_again", "Stage", "shared", dtypes=(float32,))
    g.add("Y", "Tanh", g.add("get", "Unstage", dtypes=(float32,)))
    assert g.cluster(ANY_SIZE) == [{"shared"}, {"X"}, {"Y"}]
    assert [g[name].attrs["_XlaInternalScope"] for name in ("X", "Y", "shared")] == ["_0", "_2", "_0&_1"]


def sliced(size):
    g = Sketch(GPU)
    g.feed("input"), g.feed("begin", int32), g.add("earlier", "NoOp", _XlaCompile=False)
    size = g.feed("size", int32) if size is None else g.const("size", size, "^earlier", dtype=np.int32)
    g.tanhs("t", g.add("slice", "Slice", "input", "begin", size, "^earlier", Index=int32), 3)
    return g


def test_a_slice_comes_to_depend_on_its_size_alone():
    g = sliced([-1, 500])
    g.cluster()
    new = g["t0"].inputs[0].node
    assert (new.name, new.device, names_of(new.control_inputs)) == (NEW + "static_shaped_slice", GPU, ("earlier",))
    assert (new.attrs["_XlaCompileTimeConstantInputs"], new.attrs["_XlaCluster"]) == (("size",), "cluster_0")
    assert inputs(new) == ["input", "begin_s64", "slice_size"]
    size = g[NEW + "slice_size"]
    assert (size.op, size.device, inputs(size)) == ("ConcatV2", CPU, ["slice_size_0", "const_500", "concat_axis"])
    assert inputs(g[NEW + "slice_size_0"]) == ["input_shape_0", "begin_0"]
    assert names_of(g[NEW + "const_500"].control_inputs) == ("earlier",)


def test_a_single_size_needs_no_concatenation_and_its_begin_leaves():
    g = sliced([-1])
    g.cluster()
    assert inputs(g[NEW + "static_shaped_slice"])[2] == "slice_size_0"
    assert not any(node.op == "ConcatV2" for node in g.graph)
    assert g.refusal(NEW + "begin_s64").rule is Rule.AVOIDS_RECOMPILING


@pytest.mark.parametrize(("size", "flags"), [([-8, 500], ""), (None, ""), ([-1, 500], "--tf_xla_min_cluster_size=9")])
def test_the_slices_that_stay(size, flags):
    g = sliced(size)
    g.cluster(flags)
    assert inputs(g["t0"]) == ["slice"]


def test_a_shape_computed_from_outside_leaves():
    g = Sketch()
    shape = g.add("F1", "Neg", g.add("F0", "Neg", g.feed("outside", int32), T=int32), T=int32)
    g.add("t", "Tanh", g.add("reshape", "Reshape", g.feed("x"), shape))
    assert g.cluster() == [{"reshape", "t"}]
    assert names_of(g.refusal("F0").path) == ("F0", "reshape")


def test_a_shape_computed_from_inside_stays():
    g = Sketch()
    shape = g.add("F", "Neg", g.add("shape", "Shape", g.add("clustered", "Tanh", g.feed("x"))), T=int32)
    g.add("reshape", "Reshape", "x", shape)
    assert g.cluster() == [{"clustered", "shape", "F", "reshape"}]


def test_the_shape_of_an_outsider_leaves():
    g = Sketch()
    g.tanhs("t", g.add("cast", "Cast", g.add("size", "Size", g.feed("x")), SrcT=int32), 2)
    assert g.cluster() == [{"cast", *numbered("t", 2)}]
    assert g.refusal("size").rule is Rule.SHAPE_OF_OUTSIDER


@pytest.mark.parametrize("is_used_inside", [False, True])
def test_a_host_value_is_made_again_outside(is_used_inside):
    g = Sketch(GPU)
    g.add("sum", "AddV2", g.add("shape", "Shape", g.tanhs("t", g.feed("x"), 4)), "shape", T=int32)
    g.add("random", "RandomUniform", "sum", T=int32)
    inside = {"sum", g.add("cast", "Cast", "sum", SrcT=int32)} if is_used_inside else set()
    assert g.cluster() == [{"shape", *numbered("t", 4), *inside}]
    assert (inputs(g["random"]), "sum" in g.graph) == (["sum/declustered"], is_used_inside)
    assert g.refusal("sum/declustered").rule is Rule.AVOIDS_COPY
