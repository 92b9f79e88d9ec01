"""Updates split into reads, arithmetic and assignments. `ops/test_updates.py` runs every op through the pass."""

import numpy as np

from graphweld.passes.bodies import bodies_of
from graphweld.passes.decompose import decompose_updates
from graphweld.passes.infer import infer_shapes
from graphweld.passes.references import make_reads_explicit
from tests.ops.graphs import load
from tests.passes.graphs import (
    after,
    assert_listing,
    building,
    extracted,
    only,
    ops_of,
    placeholder,
    precedes,
    raw,
    reference_variable,
)
from tests.reference import tf

PASSES = (infer_shapes, decompose_updates)


def handle(name, shape=(2,), dtype=tf.float32):
    return raw.VarHandleOp(dtype=dtype, shape=shape, shared_name=name, name=name)


def read(variable, name="read"):
    return raw.ReadVariableOp(resource=variable, dtype=tf.float32, name=name)


def test_an_update_keeps_its_place_in_the_order():
    with building() as graph:
        v, x = handle("v"), placeholder("x")
        with tf.control_dependencies([raw.AssignVariableOp(resource=v, value=x, name="first")]):
            update = raw.AssignSubVariableOp(resource=v, value=x, name="update")
        with tf.control_dependencies([update]):
            result = read(v)
    assert_listing(
        extracted(graph, [x], [result], passes=PASSES),
        """
        v = VarHandleOp
        first = AssignVariableOp v x
        update/ReadVariableOp = ReadVariableOp v ^first
        update/Sub = Sub update/ReadVariableOp x
        update = AssignVariableOp v update/Sub
        read = ReadVariableOp v ^update
        return read
        """,
    )


def test_slots_are_written_after_every_read_and_before_the_variable():
    with building() as graph:
        fed = {"lr": placeholder("lr", ()), "grad": placeholder("g"), "momentum": placeholder("mu", ())}
        step = raw.ResourceApplyKerasMomentum(var=handle("v"), accum=handle("a"), name="s", **fed)
    assert_listing(
        extracted(graph, fed.values(), [], [step], PASSES),
        """
        v = VarHandleOp
        a = VarHandleOp
        s/ReadVariableOp = ReadVariableOp v
        s/ReadVariableOp_1 = ReadVariableOp a
        s/Mul = Mul s/ReadVariableOp_1 mu
        s/Mul_1 = Mul g lr
        s/Sub = Sub s/Mul s/Mul_1
        s/AddV2 = AddV2 s/ReadVariableOp s/Sub
        s/AssignVariableOp = AssignVariableOp a s/Sub ^s/ReadVariableOp ^s/ReadVariableOp_1
        s = AssignVariableOp v s/AddV2 ^s/AssignVariableOp
        return ^s
        """,
    )


def test_worked_examples(tmp_path):
    with building() as graph:
        u, v, a = (handle(name, ()) for name in "uva")
        raw.AssignSubVariableOp(resource=u, value=1.0, name="subtract")
        raw.ResourceApplyKerasMomentum(var=v, accum=a, lr=0.1, grad=2.0, momentum=0.9, name="step")
        tf.group([raw.AssignVariableOp(resource=x, value=y) for x, y in ((u, 5.0), (v, 1.0), (a, 0.5))], name="start")
    model = load(graph, tmp_path, "always")
    model.run([], targets=["start"])
    model.run([], targets=["subtract", "step"])
    np.testing.assert_allclose([model.variables[name] for name in "uav"], [4, 0.25, 1.25], rtol=1e-6)


def test_shapes_that_are_not_known_to_fit_are_checked():
    with building() as graph:
        x = placeholder("x", (None,))
        update = raw.AssignAddVariableOp(resource=handle("v"), value=x, name="u")
    assert_listing(
        extracted(graph, [x], [], [update], PASSES),
        """
        v = VarHandleOp
        u/ReadVariableOp = ReadVariableOp v
        u/CheckUpdate = _CheckUpdate u/ReadVariableOp x
        u/AddV2 = AddV2 u/CheckUpdate u/CheckUpdate:1
        u = AssignVariableOp v u/AddV2
        return ^u
        """,
    )


def test_the_read_waits_for_a_write_that_only_the_operand_waits_for():
    with building() as graph:
        v, x = handle("v"), placeholder("x")
        with tf.control_dependencies([raw.AssignVariableOp(resource=v, value=x, name="first")]):
            late = x * 2
        update = raw.AssignAddVariableOp(resource=v, value=late)
    function = extracted(graph, [x], [], [update], PASSES)
    assert precedes(function.body["first"], only(function, "ReadVariableOp"))


def test_a_reference_op_keeps_its_output():
    with building() as graph:
        indices, x = placeholder("i", (1,), tf.int32), placeholder("x", (1,))
        v = reference_variable("v", [1.0, 2.0])
        result = tf.negative(raw.ScatterAdd(ref=v, indices=indices, updates=x, name="u"), name="y")
    function = extracted(graph, [indices, x], [result], passes=PASSES)
    assert_listing(
        function,
        """
        v = VariableV2
        u/ReadVariableOp = ReadVariableOp v
        u/ScatterRows = _ScatterRows u/ReadVariableOp i x
        u = Assign v u/ScatterRows
        y = Neg u
        return y
        """,
    )
    function = extracted(graph, [indices, x], [result], passes=(make_reads_explicit, *PASSES))
    assert precedes(function.body["u"], function.body["y"].inputs[0].node)


def test_gathers_and_shapes_become_reads():
    with building() as graph:
        v, indices = handle("v"), placeholder("i", (3,), tf.int32)
        results = [
            raw.ResourceGather(resource=v, indices=indices, dtype=tf.float32, name="g"),
            raw.VariableShape(input=v, name="s"),
        ]
    assert_listing(
        extracted(graph, [indices], results, passes=PASSES),
        """
        v = VarHandleOp
        g/ReadVariableOp = ReadVariableOp v
        g/Const = Const 0
        g = GatherV2 g/ReadVariableOp i g/Const
        s/ReadVariableOp = ReadVariableOp v
        s = Shape s/ReadVariableOp
        return g s
        """,
    )


def counting_loop(v):
    def step(i):
        with tf.control_dependencies([raw.AssignAddVariableOp(resource=v, value=[1.0, 1.0])]):
            return [i + 1]

    return tf.while_loop(lambda i: i < 3, step, [0])[0]


def test_bodies_are_decomposed_in_copies():
    with building() as graph:
        count = counting_loop(handle("v"))
    function = extracted(graph, [], [count])
    _, original = bodies_of(only(function, "While"))
    _, body = bodies_of(only(after(PASSES, function), "While"))
    assert "AssignAddVariableOp" in set(ops_of(original)) - set(ops_of(body))
    assert {"ReadVariableOp", "AssignVariableOp"} <= set(ops_of(body))


def test_updates_among_frames_stay_whole():
    with building(old_control_flow=True) as graph:
        count = counting_loop(handle("v"))
    assert "AssignAddVariableOp" in ops_of(extracted(graph, [], [count], passes=PASSES))
