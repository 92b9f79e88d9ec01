"""Temporary and destroyed variables, against TensorFlow."""

import graphweld as gw
from tests.ops.containers import F32, after, ramp, raw, tf


def temporary():
    return raw.TemporaryVariable(shape=[2], dtype=F32, var_name="total")


def test_a_temporary_variable_starts_afresh_in_each_call(twins):
    x = tf.compat.v1.placeholder(F32, [2])
    total = raw.AssignAdd(ref=raw.Assign(ref=temporary(), value=x), value=x * x)
    result = raw.DestroyTemporaryVariable(ref=total, var_name="total")
    both = twins()
    for scale in (1, 2):
        both.agree([result], {x: scale * ramp(2)})
    assert not both.model.variables


def test_only_a_temporary_variable_of_that_name_is_destroyed(twins):
    result = raw.DestroyTemporaryVariable(ref=raw.Assign(ref=temporary(), value=ramp(2)), var_name="other")
    twins().refuse(gw.FailedPreconditionError, "no temporary variable 'other'", [result])


def test_a_destroyed_variable_has_no_value_until_it_is_assigned(twins):
    handle = raw.VarHandleOp(dtype=F32, shape=[2], shared_name="v")
    assign, read = raw.AssignVariableOp(resource=handle, value=ramp(2)), raw.ReadVariableOp(resource=handle, dtype=F32)
    destroy, insist = (raw.DestroyResourceOp(resource=handle, ignore_lookup_error=flag) for flag in (True, False))
    is_left = after(destroy, lambda: raw.VarIsInitializedOp(resource=handle))
    both = twins()
    for _ in range(2):
        both.agree(targets=[assign])
        both.agree([read])
        both.agree([is_left])
        both.refuse(gw.FailedPreconditionError, "'v' has been destroyed", [read])
        both.agree(targets=[destroy])
        both.refuse(gw.FailedPreconditionError, "'v'", targets=[insist])
