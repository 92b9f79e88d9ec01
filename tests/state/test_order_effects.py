import pytest

from graphweld.passes.bodies import bodies_of, nested_bodies
from graphweld.passes.effects import order_effects
from graphweld.passes.handles import resolve_handles
from graphweld.passes.inline import inline_calls
from tests.passes.graphs import assert_listing, building, extracted, listing, only, placeholder, precedes
from tests.reference import tf
from tests.state.graphs import add, after, assign, handle, read, repeat, when

PASSES = (inline_calls, resolve_handles, order_effects)


def test_open_reads_go_first_and_writes_go_in_turn():
    with building() as graph:
        x, v = placeholder("x"), handle("v")
        writes = [add(v, x, "first"), add(v, x, "second")]
        old = read(v, "old")
    assert_listing(
        extracted(graph, [x], [old], writes, PASSES),
        """
        v = VarHandleOp
        old = ReadVariableOp v
        first = AssignAddVariableOp v x ^old
        second = AssignAddVariableOp v x ^first
        return old ^first ^second
        """,
    )


def test_an_order_that_is_implied_through_a_merge_gets_no_edge():
    with building() as graph:
        x, v, w = placeholder("x"), handle("v"), handle("w")
        with after(tf.group(assign(v, x), assign(w, x))):
            writes = [add(v, x), add(w, x)]
    assert listing(extracted(graph, [x], [], writes, PASSES)) == listing(extracted(graph, [x], [], writes))


def test_a_read_that_waits_for_one_write_still_precedes_another_variables():
    with building() as graph:
        x, v, w = placeholder("x"), handle("v"), handle("w")
        write = assign(v, x, "write")
        with after(assign(w, x)):
            old = read(v, "old")
    body = extracted(graph, [x], [old], [write], PASSES).body
    assert precedes(body["old"], body["write"])


def test_two_reads_that_each_wait_for_the_others_write_make_no_cycle():
    with building() as graph:
        x, v, w = placeholder("x"), handle("v"), handle("w")
        with after(assign(v, x, "write_v")):
            from_w = read(w, "read_w")
        with after(assign(w, x, "write_w")):
            from_v = read(v, "read_v")
    body = extracted(graph, [x], [from_v, from_w], passes=PASSES).body
    assert precedes(body["read_w"], body["write_w"]) and precedes(body["write_v"], body["read_v"])


@pytest.mark.parametrize(
    "wrap", [lambda effect: repeat(3, effect), lambda effect: when(tf.random.normal([]) > 0, effect)]
)
def test_one_variable_passed_twice_is_one_inside_the_body(wrap):
    with building() as graph:
        v, twin = handle("v"), tf.identity(handle("v", node="twin"))
        end = wrap(lambda: tf.group(add(v, [1.0, 1.0], "first"), add(twin, [2.0, 2.0], "second")))
        old = read(twin, "old")
    function = extracted(graph, [], [end, old], passes=PASSES)
    (holder,) = (node for node in function.body if bodies_of(node))
    (body,) = (body for body in bodies_of(holder) if any(node.op == "VarHandleOp" for node in body.body))
    first, second = (node for node in body.body if node.op == "AssignAddVariableOp")
    assert first.inputs[0] == second.inputs[0] == only(body, "VarHandleOp").output()
    assert precedes(first, second) or precedes(second, first)
    assert precedes(function.body["old"], holder)
    assert all(dtype.kind != "resource" for body in nested_bodies(function) for dtype in body.arg_dtypes)


def test_a_handle_that_a_branch_chooses_is_ordered_with_both_candidates_and_no_other():
    with building() as graph:
        x, flag = placeholder("x"), placeholder("flag", (), tf.bool)
        u, v, w = handle("u"), handle("v"), handle("w")
        write = add(tf.cond(flag, lambda: u, lambda: v), x, "write")
        reads = [read(variable, f"read_{variable.op.name}") for variable in (u, v, w)]
    body = extracted(graph, [x, flag], reads, [write], PASSES).body
    assert [precedes(body[f"read_{name}"], body["write"]) for name in "uvw"] == [True, True, False]


def test_a_long_chain_gets_one_edge_for_each_write():
    with building() as graph:
        x, variables = placeholder("x"), [handle(f"v{i}") for i in range(20)]
        writes = [add(variable, x) for _ in range(100) for variable in variables]
    function = extracted(graph, [x], [], writes, PASSES)
    assert sum(len(node.control_inputs) for node in function.body) == len(writes) - len(variables)
