"""Shorthand for graphs with variables."""

from contextlib import contextmanager

from tests.passes.graphs import raw, v1
from tests.reference import tf


def handle(name, shape=(2,), dtype=tf.float32, node=None):
    return raw.VarHandleOp(dtype=dtype, shape=shape, shared_name=name, name=node or name)


def read(variable, name=None, dtype=tf.float32):
    return raw.ReadVariableOp(resource=variable, dtype=dtype, name=name)


def assign(variable, value, name=None, **attrs):
    return raw.AssignVariableOp(resource=variable, value=value, name=name, **attrs)


def add(variable, value, name=None):
    return raw.AssignAddVariableOp(resource=variable, value=value, name=name)


def after(*ops):
    return tf.control_dependencies(ops)


@contextmanager
def old_control_flow():
    v1.disable_control_flow_v2()
    try:
        yield
    finally:
        v1.enable_control_flow_v2()


def repeat(count, effect, name=None):
    """A loop that runs the op that `effect` builds `count` times."""

    def body(i):
        with after(effect()):
            return i + 1

    return v1.while_loop(lambda i: i < count, body, [0], name=name)


def when(flag, effect, name=None):
    def then():
        with after(effect()):
            return tf.constant(1)

    return tf.cond(flag, then, lambda: tf.constant(0), name=name)
