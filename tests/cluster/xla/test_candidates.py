"""Compile-time constants, and the nodes that may enter a cluster."""

import numpy as np
import pytest

from graphweld.cluster import Rule
from graphweld.cluster.xla.constants import ConstantAnalysis
from graphweld.core.dtypes import bool_, float32, int32, resource, string, variant
from graphweld.core.shapes import PartialShape
from graphweld.graph import FunctionRef
from tests.cluster.xla.building import CPU, XLA_CPU, Sketch, names_of, numbered


def needed(g):
    return set(names_of(ConstantAnalysis().nodes(g.graph)))


def test_a_needed_value_spreads_backwards_as_far_as_a_shape():
    g = Sketch()
    g.add("r1", "Reshape", g.feed("x"), g.add("sum", "Add", g.feed("a", int32), g.feed("b", int32), T=int32))
    g.add("r2", "Reshape", "x", g.add("shape", "Shape", g.feed("y")))
    assert needed(g) == {"sum", "a", "b", "shape"}


def test_identity_n_is_followed_by_slot_and_an_attribute_overrides_the_op():
    g = Sketch()
    g.add("both", "IdentityN", g.feed("a", int32), g.feed("b", int32), T=(int32, int32))
    g.add("slice", "Slice", g.feed("x"), "both:0", "both:1", Index=int32, _XlaCompileTimeConstantInputs=("size",))
    assert needed(g) == {"b"}


def test_branches_need_what_either_needs_and_loops_only_what_stays_unchanged():
    g = Sketch()
    types = (float32, int32, int32)
    first = g.function("first", types, lambda f: [f.add("r", "Reshape", "arg0", "arg1")])
    second = g.function("second", types, lambda f: [f.add("r", "Reshape", "arg0", "arg2")])
    inputs = g.feed("p", bool_), g.feed("x"), g.feed("a", int32), g.feed("b", int32)
    g.add("if", "If", *inputs, Tin=types, then_branch=FunctionRef(first), else_branch=FunctionRef(second))

    def body(f):
        twice = f.add("r2", "Reshape", f.add("r1", "Reshape", "arg0", "arg1"), "arg2")
        return twice, f.add("same", "Identity", "arg1", T=int32), f.add("changed", "Neg", "arg2", T=int32)

    cond = FunctionRef(g.function("cond", types, lambda f: [f.add("test", "IsNan", "arg0")]))
    inputs = "x", g.feed("c", int32), g.feed("d", int32)
    g.add("while", "While", *inputs, T=types, cond=cond, body=FunctionRef(g.function("body", types, body)))
    assert needed(g) == {"a", "b", "c"}


@pytest.mark.parametrize("device", [XLA_CPU, CPU])
def test_a_call_that_writes_a_variable(device):
    g = Sketch(device)

    def body(f):
        f.add("write", "AssignVariableOp", "arg0", "arg1")
        return ["arg1"]

    g.add("A", g.function("assign", (resource, float32), body), g.variable("v"), g.feed("x"))
    g.tanhs("tanh", "A", 3)
    if device == XLA_CPU:
        assert g.cluster() == [{"A", *numbered("tanh", 3)}]
    else:
        assert g.cluster() == []
        assert (g.refusal("A").rule, names_of(g.refusal("A").path)) == (Rule.BODY, ("A", "write"))


def test_a_rejected_function_gives_its_call_stack():
    g = Sketch()
    inner = g.function("inner", (float32,), lambda f: [f.host("check", "arg0")])
    g.add("call", g.function("outer", (float32,), lambda f: [f.add("nested", inner, "arg0")]), g.feed("x"))
    g.add("lost", "PartitionedCall", "x", Tin=(float32,), Tout=(float32,), f=FunctionRef("missing"))
    g.cluster()
    assert names_of(g.refusal("call").path) == ("call", "nested", "check")
    assert "'outer', which runs node 'check' (CheckNumerics) in the function 'inner'" in g.refusal("call").detail
    assert "'missing' cannot be instantiated" in g.refusal("lost").detail


@pytest.mark.parametrize(("depth", "count"), [(50, 1), (51, 0)])
def test_calls_nest_fifty_deep(depth, count):
    g, callee = Sketch(), "Tanh"
    for level in range(depth):
        callee = g.function(f"f{level}", (float32,), lambda f, callee=callee: [f.add("call", callee, "arg0")])
    g.add("call", callee, g.feed("x"))
    assert len(g.cluster("--tf_xla_min_cluster_size=1")) == count


def test_random_numbers_stay_outside():
    g = Sketch()
    g.add("random", "RandomUniform", g.feed("shape", int32), T=int32)
    g.tanhs("t", g.add("sum", "AddV2", "random", "random"), 4)
    assert g.cluster() == [{"sum", *numbered("t", 4)}]
    assert g.refusal("random").rule is Rule.EXCLUDED_OP


def test_each_reason_is_recorded():
    g = Sketch()
    g.add("arg", "_Arg", index=0)
    g.add("off", "Tanh", "arg", _XlaCompile=False)
    g.add("callee_off", g.function("f", (float32,), lambda f: ["arg0"], _XlaCompile=False), "arg")
    g.add("allocated", "Tanh", "arg", _scoped_allocator=(0, 1))
    g.add("join", "Add", g.const("text", b"a", dtype=object), "text", T=string)
    g.add("alias", "Identity", g.add("ref", "VariableV2", shape=PartialShape(())))
    g.add("list", "ZerosLike", g.feed("v", variant), T=variant)
    g.add("slow", "MatrixInverse", "arg")
    g.add("unique", "Unique", "arg")
    g.add("where", "Where", "arg", T=float32)
    g.add("reshape", "Reshape", "arg", g.add("size", "ReadVariableOp", g.variable("w", int32), dtype=int32))
    g.loop("loop", "arg")
    g.const("step", 1, "^loop/body0")
    g.add("unwanted", "Sin", "arg")
    g.cluster("--tf_xla_cluster_exclude_ops=Where", keep_out=lambda node: "not wanted" if node.op == "Sin" else None)
    expected = {
        "arg": Rule.BOUNDARY,
        **dict.fromkeys(["off", "callee_off"], Rule.MARKED_OFF),
        **dict.fromkeys(["text", "join", "w", "loop/merge0", "loop/cond", "loop/exit0"], Rule.NO_XLA_KERNEL),
        **dict.fromkeys(["allocated", "alias", "list", "slow", "unique", "where"], Rule.EXCLUDED_OP),
        "size": Rule.STATEFUL_CONSTANT,
        "loop/body0": Rule.LOOP_CONSTANT,
        "unwanted": Rule.KEPT_OUT,
    }
    assert {name: g.refusal(name).rule for name in expected} == expected
    assert names_of(g.refusal("size").path) == ("size", "reshape")


def test_fuel_and_the_list_of_ops():
    def graph():
        g = Sketch()
        g.add("product", "MatMul", g.tanhs("t", g.const("c", np.eye(4)), 5), "t4")
        return g

    assert graph().cluster("--tf_xla_clustering_fuel=5") == [{"c", *numbered("t", 4)}]
    assert graph().cluster("--tf_xla_ops_to_cluster=PW") == [{"c", *numbered("t", 5)}]
    assert graph().cluster("--tf_xla_ops_to_cluster=Tanh,MatMul") == [{"product", *numbered("t", 5)}]
