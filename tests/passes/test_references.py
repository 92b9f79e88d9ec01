import pytest

from graphweld.core.errors import InvalidArgumentError
from graphweld.passes.references import make_reads_explicit
from tests.passes.graphs import (
    ALL_PASSES,
    assert_listing,
    assert_runs_as_tensorflow,
    building,
    extracted,
    only,
    ops_of,
    placeholder,
    precedes,
    raw,
    reference_variable,
    tf,
    v1,
)

PASS = [make_reads_explicit]


def variable_and_initialiser(value=1.0):
    variable = raw.VariableV2(shape=(), dtype=tf.constant(value).dtype, name="v")
    return variable, raw.Assign(ref=variable, value=value).op


def test_a_variable_that_is_not_written_is_read_once():
    with building() as graph:
        v, _ = variable_and_initialiser()
        y = tf.add(tf.identity(v), tf.negative(v, name="neg"), name="y")
    assert_listing(
        extracted(graph, [], [y, v], passes=PASS),
        """
        v = VariableV2
        v/value = ReadVariableOp v
        neg = Neg v/value
        y = AddV2 v/value neg
        return y v/value
        """,
    )


def test_resource_variables_are_left_alone():
    with building() as graph:
        y = tf.identity(tf.Variable(1.0).read_value())
    assert ops_of(extracted(graph, [], [y], passes=PASS)) == ops_of(extracted(graph, [], [y]))


def test_an_identity_shares_the_buffer_so_a_later_consumer_sees_the_update(tmp_path):
    with building() as graph:
        v, initialiser = variable_and_initialiser()
        alias = tf.identity(v)
        before = tf.negative(alias, name="before")
        with tf.control_dependencies([before]):
            update = raw.AssignAdd(ref=v, value=before, name="update")
        with tf.control_dependencies([update]):
            later = tf.exp(alias, name="later")
    assert_listing(
        extracted(graph, [], [later], passes=PASS),
        """
        v = VariableV2
        v/value = ReadVariableOp v
        before = Neg v/value
        update = AssignAdd v before ^v/value
        v/value_1 = ReadVariableOp v ^update
        later = Exp v/value_1 ^update
        return later
        """,
    )
    assert_runs_as_tensorflow(tmp_path, graph, {}, [before, later], setup=[initialiser], calls=2)


def test_the_read_waits_for_the_consumers_other_inputs(tmp_path):
    with building() as graph:
        v, initialiser = variable_and_initialiser()
        y = tf.identity(v) * tf.negative(raw.AssignAdd(ref=v, value=2.0))
    assert_runs_as_tensorflow(tmp_path, graph, {}, [y], setup=[initialiser], calls=2)


def test_a_fetched_reference_shows_every_update_of_the_run(tmp_path):
    with building() as graph:
        v, initialiser = variable_and_initialiser()
        first = raw.AssignAdd(ref=v, value=2.0)
        computed = first * 1
        with tf.control_dependencies([computed]):
            second = raw.AssignSub(ref=first, value=10.0)
    assert_runs_as_tensorflow(tmp_path, graph, {}, [v, first, computed, second], setup=[initialiser], calls=2)


def test_a_read_with_no_order_comes_before_the_write():
    with building() as graph:
        v, _ = variable_and_initialiser()
        update, y = raw.AssignAdd(ref=v, value=2.0), tf.negative(v)
    function = extracted(graph, [], [y], [update.op], ALL_PASSES)
    assert precedes(only(function, "ReadVariableOp"), only(function, "AssignAdd"))


def test_an_identity_as_a_target_runs_what_it_waits_for_and_reads_nothing():
    with building() as graph:
        v, initialiser = variable_and_initialiser()
        with tf.control_dependencies([initialiser]):
            target = tf.identity(v).op
    assert ops_of(extracted(graph, [], [], [target], ALL_PASSES)) == ["Assign", "Const", "VariableV2"]


@pytest.mark.parametrize("training", [False, True])
def test_references_pass_through_switches(tmp_path, training):
    with building(old_control_flow=True) as graph:
        v = reference_variable("v", 1.0)
        flag = v1.placeholder_with_default(training, ())
        y = v1.cond(flag, lambda: v1.assign_add(v, 2.0) * 3, lambda: v * 5)
    assert_runs_as_tensorflow(tmp_path, graph, {}, [y], setup=[v.initializer], calls=3)


def test_a_read_on_one_side_of_a_switch_stays_there():
    with building(old_control_flow=True) as graph:
        y = reference_variable("v", 1.0).initialized_value()
    function = extracted(graph, [], [y], passes=ALL_PASSES)
    assert precedes(only(function, "IsVariableInitialized"), only(function, "ReadVariableOp"))


def test_a_variable_can_be_switched_on_itself():
    with building() as graph:
        v, initialiser = variable_and_initialiser(True)
        with tf.control_dependencies([initialiser]):
            _, y = raw.RefSwitch(data=v, pred=tf.identity(v))
    function = extracted(graph, [], [y], passes=PASS)
    assert {user.op for user, _ in function.body["v"].uses()} == {"Assign", "ReadVariableOp"}
    assert [source.node.op for source in only(function, "Switch").inputs] == ["ReadVariableOp"] * 2


def test_a_loop_reads_through_the_handle_that_entered_its_frame():
    with building(old_control_flow=True) as graph:
        v = reference_variable("v", 1.0)
        y = v1.while_loop(lambda x: x < 10, lambda x: x + v1.assign_add(v, 1.0), [placeholder("x", ())])
    function = extracted(graph, [], [y], passes=ALL_PASSES)
    read, update = only(function, "ReadVariableOp"), only(function, "AssignAdd")
    assert read.inputs[0] == update.inputs[0] == only(function, "RefEnter").output()
    assert update in read.control_inputs


def test_a_fed_variable_cannot_be_assigned_but_can_be_passed_on():
    with building() as graph:
        v, initialiser = variable_and_initialiser()
        alias = raw.RefIdentity(input=v)
    assert ops_of(extracted(graph, [v], [alias], passes=PASS)) == ["Identity"]
    with pytest.raises(InvalidArgumentError, match="needs a variable, but 'v:0' is a plain value"):
        extracted(graph, [v], [], [initialiser], PASS)
