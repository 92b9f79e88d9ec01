"""Deadness, the order of resource ops, devices, scopes, sizes and the three phases."""

import numpy as np
import pytest

from graphweld.cluster import Rule
from graphweld.cluster.summary import summarise
from graphweld.cluster.xla.deadness import Deadness
from graphweld.cluster.xla.frames import find_frames
from graphweld.core.dtypes import bool_, float32, int32, int64
from tests.cluster.xla.building import CPU, GPU, XLA_CPU, Sketch, names_of, numbered

ANY_SIZE = "--tf_xla_min_cluster_size=1"


def formulas(g, *tensors):
    order = g.graph.topological_order()
    deadness = Deadness(order, find_frames(order))
    return [str(deadness.of_tensor(g.graph.tensor(name))) for name in tensors]


def test_the_deadness_of_a_branch():
    g = Sketch()
    g.add("sw", "Switch", g.feed("x"), g.feed("p", bool_))
    g.add("merge", "Merge", "sw:0", "sw:1", N=2)
    g.add("known", "Switch", "x", g.const("yes", True, dtype=bool))
    g.add("inner", "Switch", "sw:1", g.feed("q", bool_))
    g.add("inner_merge", "Merge", "inner:0", "inner:1", N=2)
    g.add("trigger", "ControlTrigger", "^inner_merge")
    assert formulas(g, "sw:0", "sw:1", "merge") == ["~*p:0", "*p:0", "#true"]
    assert formulas(g, "known:0", "inner:1", "inner_merge", "trigger") == ["#false", "(*p:0 & *q:0)", "*p:0", "#true"]


def test_the_deadness_of_a_loop():
    g = Sketch()
    g.loop("frame", g.feed("x"), g.feed("y"))
    recurrence = "{#true,&,*frame/cond:0}<frame>"
    assert formulas(g, "frame/merge0", "frame/merge1", "frame/exit1") == [recurrence, recurrence, "#true"]


def test_nodes_of_different_deadness_stay_apart():
    g = Sketch()
    g.add("sw", "Switch", g.feed("x"), g.feed("p", bool_))
    g.add("j", "AddV2", g.add("a", "Tanh", "x"), "sw:1")
    assert g.cluster(ANY_SIZE) == [{"a"}, {"j"}]
    assert (g.refusal("a", "j").rule, g.refusal("a", "j").sides) == (Rule.DEADNESS, ("#true", "*p:0"))


READ, WRITE, UPDATE = "ReadVariableOp", "AssignVariableOp", "AssignAddVariableOp"


def accesses(first, second, device=""):
    """Two ops on different variables, the second after the first."""
    g = Sketch(device)
    g.feed("x")
    g.add("first", first, g.variable("v"), *["x"] * (first != READ))
    g.add("second", second, g.variable("u"), *["x"] * (second != READ), "^first")
    return g


@pytest.mark.parametrize("ops", [(READ, WRITE), (READ, READ), (WRITE, WRITE), (UPDATE, WRITE), (READ, UPDATE)])
def test_compatible_resource_ops(ops):
    assert accesses(*ops).cluster(ANY_SIZE) == [{"first", "second"}]


@pytest.mark.parametrize("ops", [(WRITE, READ), (WRITE, UPDATE), (UPDATE, READ), (UPDATE, UPDATE)])
def test_incompatible_resource_ops(ops):
    g = accesses(*ops)
    assert g.cluster(ANY_SIZE) == [{"first"}, {"second"}]
    refusal = g.refusal("first", "second")
    assert (refusal.rule, names_of(refusal.path)) == (Rule.RESOURCE_ORDER, ("first", "second"))
    assert accesses(*ops, XLA_CPU).cluster(ANY_SIZE) == [{"first", "second"}]


def test_the_minimum_size():
    g = Sketch()
    g.add("same", "Identity", g.tanhs("three", g.feed("x"), 3))
    g.tanhs("four", "x", 4)
    g.tanhs("left", "x", 2)
    g.tanhs("right", "x", 2)
    assert g.cluster() == [numbered("four", 4)]
    assert g.refusal("three0", "three1", "three2", "same").rule is Rule.TOO_SMALL


def test_the_maximum_size():
    g = Sketch()
    g.tanhs("t", g.feed("x"), 9)
    assert g.cluster("--tf_xla_max_cluster_size=5") == [numbered("t", 4), numbered("t", 9) - numbered("t", 4)]
    assert g.refusal("t3", "t4").rule is Rule.TOO_LARGE


def test_a_size_stays_with_its_operand():
    g = Sketch()
    a = g.tanhs("a", g.feed("x"), 4)
    g.host("k", a)
    g.tanhs("b", g.add("mul", "Mul", "k", g.add("cast", "Cast", g.add("s", "Size", a), SrcT=int32)), 3)
    assert g.cluster() == [{"s", *numbered("a", 4)}, {"cast", "mul", *numbered("b", 3)}]
    assert (g.refusal("s", "cast").rule, names_of(g.refusal("s", "cast").path)) == (Rule.CYCLE, ("a3", "k", "mul"))


def test_a_host_node_between_two_candidates():
    g = Sketch()
    g.add("C", "MatMul", g.const("A", np.eye(4)), g.host("B", "A"))
    assert g.cluster() == []
    assert names_of(g.refusal("A", "C").path) == ("A", "B", "C")


def test_a_loop_counts_as_one_node_on_a_cycle():
    g = Sketch()
    g.loop("loop", g.feed("x"), g.add("before", "Tanh", "x"))
    g.add("after", "AddV2", "before", "loop/exit0")
    g.cluster()
    assert names_of(g.refusal("before", "after").path) == ("before", "loop/enter1", "loop/exit0", "after")


@pytest.mark.parametrize(
    ("step", "dtype", "is_counter"), [(np.int64(1), int64, True), (np.float32(1), float32, False), ([1], int64, False)]
)
def test_a_counter_update_lets_the_weights_go_first(step, dtype, is_counter):
    g = Sketch()
    g.add("other", UPDATE, g.variable("w"), g.feed("x"))
    one = g.const("one", step, dtype=dtype.numpy, _XlaCompile=False)
    g.add("count", UPDATE, g.variable("n", dtype), one, dtype=dtype)
    g.add("work", "Tanh", "x", "^other", "^count")
    g.cluster(f"{ANY_SIZE} --tf_xla_max_cluster_size=2")
    # There is room for one of the two, and the later node is offered first unless it is a counter.
    assert g["work"].attrs["_XlaCluster"] == g["other" if is_counter else "count"].attrs["_XlaCluster"]


def test_a_fill_that_only_outsiders_use():
    g = Sketch()
    g.host("user", g.add("fill", "Fill", g.feed("dims", int32), g.tanhs("t", g.feed("x"), 4)))
    assert g.cluster() == [numbered("t", 4)]
    assert g.refusal("fill").rule is Rule.FILL_USED_OUTSIDE


@pytest.mark.parametrize(
    ("first", "second", "count"), [(CPU, GPU, 1), (GPU, GPU[:-1] + "1", 2), (CPU, CPU[:-1] + "1", 2), (CPU, XLA_CPU, 2)]
)
def test_two_devices(first, second, count):
    g = Sketch(first)
    g.tanhs("b", g.tanhs("a", g.feed("x"), 4), 4, device=second)
    assert len(g.cluster("--tf_xla_cpu_global_jit")) == count
    assert count == 1 or (g.refusal("a3", "b0").rule, g.refusal("a3", "b0").sides) == (Rule.DEVICES, (first, second))


def test_a_resource_op_must_be_on_the_chosen_device():
    g = Sketch(CPU)
    g.tanhs("t", g.add("read", READ, g.variable("v")), 4, device=GPU)
    assert g.cluster("--tf_xla_cpu_global_jit") == [numbered("t", 4)]


def test_an_input_from_another_device_keeps_the_other_inputs_out():
    g = Sketch(GPU)
    g.const("far", 1, device=GPU[:-1] + "1")
    g.add("sum", "AddV2", g.tanhs("t", g.feed("x"), 4), "far")
    assert g.cluster() == [numbered("t", 4)]
    assert (g.refusal("t3", "sum").rule, names_of(g.refusal("t3", "sum").path)) == (Rule.INPUT_DEVICE, ("far", "sum"))


def test_explicit_scopes_count_only_without_global_jit():
    def graph():
        g = Sketch()
        g.add("a", "Tanh", g.feed("x"), _XlaCompile=True, _XlaScope="one")
        g.add("b", "Tanh", "a", _XlaCompile=True, _XlaScope="two")
        g.add("unscoped", "Tanh", "b", _XlaCompile=True)
        g.add("must", "Tanh", "x", _XlaMustCompile=True)
        return g

    assert graph().cluster() == [{"a", "b", "unscoped"}, {"must"}]
    g = graph()
    assert g.cluster("--tf_xla_auto_jit=0") == [{"a"}, {"b", "unscoped"}]
    assert (g.refusal("a", "b").rule, g.refusal("a", "b").sides) == (Rule.SCOPES, ("'one'", "'two'"))


def test_the_summary():
    g = Sketch()
    g.add("result", "_Retval", g.tanhs("t", g.add("x", "_Arg", index=0), 4), index=0)
    g.cluster()
    assert summarise(g.graph) == (
        "Clustered nodes: 4\nUnclustered nodes: 2\nNumber of clusters: 1\n\n"
        "unclustered size 2\n _Arg 1\n _Retval 1\ncluster 0 size 4\n Tanh 4\n"
    )
