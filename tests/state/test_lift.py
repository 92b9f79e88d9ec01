import pytest

from graphweld.passes.bodies import bodies_of, nested_bodies
from graphweld.passes.decompose import decompose_updates
from graphweld.passes.effects import order_effects
from graphweld.passes.handles import resolve_handles
from graphweld.passes.infer import infer_shapes
from graphweld.passes.inline import inline_calls
from graphweld.passes.lift import FINAL, lift_variables
from tests.passes.graphs import assert_listing, building, extracted, listing, only, ops_of, placeholder
from tests.reference import tf
from tests.state.graphs import add, after, assign, handle, read, repeat, when

BEFORE = (inline_calls, infer_shapes, resolve_handles, order_effects, decompose_updates)
PASSES = (*BEFORE, lift_variables)
ONES = [1.0, 1.0]


def variable_ops(function):
    return [op for op in ops_of(function) if "Variable" in op or op == "VarHandleOp"]


def test_reads_take_the_written_value_and_only_the_last_write_is_left():
    with building() as graph:
        x, v = placeholder("x"), handle("v")
        first = assign(v, tf.subtract(read(v, "a"), x, "less"), "first")
        with after(first):
            second = assign(v, tf.add(read(v, "b"), x, "more"), "second")
        with after(second):
            y = read(v, "c")
    assert_listing(
        extracted(graph, [x], [y], passes=PASSES),
        """
        v = VarHandleOp
        v/before = ReadVariableOp v
        a = Identity v/before
        less = Sub a x
        first = _CheckAssignment less ^a
        b = Identity first ^first
        more = AddV2 b x
        second = _CheckAssignment more ^b
        c = Identity second ^second
        v/after = AssignVariableOp v second ^v/before
        return c ^v/after
        """,
    )


def test_a_lone_assignment_stays_and_needs_no_old_value():
    with building() as graph:
        x = placeholder("x")
        write = assign(handle("v"), x, "write")
    function = extracted(graph, [x], [], [write], PASSES)
    assert ops_of(function) == ["AssignVariableOp", "VarHandleOp"]
    assert FINAL in function.body["write"].attrs


def test_a_loop_carries_what_its_condition_reads_and_its_body_assigns():
    with building() as graph:
        v = handle("v")

        def body(i):
            with after(add(v, ONES)):
                return i + 1

        count = tf.compat.v1.while_loop(lambda i: read(v)[0] < 5, body, [0])
    function = extracted(graph, [], [count], passes=PASSES)
    loop, write = only(function, "While"), only(function, "AssignVariableOp")
    assert loop.inputs[-1].node is only(function, "ReadVariableOp")
    assert write.inputs[1] == loop.outputs()[-1]
    assert [variable_ops(body) for body in bodies_of(loop)] == [[], []]


def test_nested_branches_return_what_they_write_and_only_take_what_they_read():
    with building() as graph:
        flag, weight = placeholder("flag", (), tf.bool), handle("weight")
        end = repeat(3, lambda: when(flag, lambda: add(handle("inner"), read(weight))))
    function = extracted(graph, [flag], [end], passes=PASSES)
    assert not any(variable_ops(body) for body in nested_bodies(function))
    assert only(function, "AssignVariableOp").inputs[0].node.attr("shared_name") == "inner"
    assert ops_of(function).count("ReadVariableOp") == 2
    then, otherwise = bodies_of(only(bodies_of(only(function, "While"))[1], "If"))
    assert [len(branch.results) for branch in (then, otherwise)] == [2, 2]
    assert otherwise.results[-1].inputs[0].node.name == "inner/before"


def chosen_handle(flag):
    u, v = handle("u"), handle("v")
    return assign(tf.cond(flag, lambda: u, lambda: v), read(u))


def string_variable(flag):
    text = handle("text", (), tf.string)
    return when(flag, lambda: assign(text, "yes")).op


def written_by_a_condition(flag):
    v = handle("v")

    def condition(i):
        with after(assign(v, ONES)):
            return i < 2

    return tf.compat.v1.while_loop(condition, lambda i: i + 1, [0]).op


@pytest.mark.parametrize("build", [chosen_handle, string_variable, written_by_a_condition])
def test_what_cannot_be_lifted_is_left_alone(build):
    with building() as graph:
        flag = placeholder("flag", (), tf.bool)
        target = build(flag)
    before, lifted = (extracted(graph, [flag], [], [target], passes) for passes in (BEFORE, PASSES))
    assert listing(lifted) == listing(before)
    assert [listing(body) for body in nested_bodies(lifted)] == [listing(body) for body in nested_bodies(before)]
