"""Variables of both kinds."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphweld as gw
from graphweld.core import dtypes
from graphweld.graph.attrs import aligned_empty
from graphweld.ops.families.state import freeze, frozen
from tests.ops.cases import floats, ints, strings
from tests.ops.graphs import load
from tests.reference import tf

raw, v1 = tf.raw_ops, tf.compat.v1


def handle(dtype=tf.float32, shape=None, name="v", **attrs):
    return raw.VarHandleOp(dtype=dtype, shape=shape, shared_name=name, **attrs)


@pytest.mark.parametrize("value", [floats(2, 3), floats(), floats(0, 2), ints(9, dtype=np.int64), strings(3)], ids=str)
def test_a_resource_variable_keeps_its_value(twins, value):
    dtype = tf.as_dtype(value.dtype)
    v, x = handle(dtype), v1.placeholder(dtype)
    assign, read = raw.AssignVariableOp(resource=v, value=x), raw.ReadVariableOp(resource=v, dtype=dtype)
    ready, shape = raw.VarIsInitializedOp(resource=v), raw.VariableShape(input=v, out_type=tf.int64)
    hint = raw.DisableCopyOnRead(resource=v)
    both = twins()
    both.agree([ready])
    for fetch in (read, shape):
        both.refuse(gw.FailedPreconditionError, "the variable 'v'", [fetch])
    both.agree(feeds={x: value}, targets=[assign])
    both.agree([ready, read, shape], targets=[hint])


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32])
def test_resource_updates_accumulate(twins, dtype):
    v, x = handle(dtype, [3]), v1.placeholder(dtype)
    assign = raw.AssignVariableOp(resource=v, value=x)
    add, subtract = raw.AssignAddVariableOp(resource=v, value=x), raw.AssignSubVariableOp(resource=v, value=x * x)
    read = raw.ReadVariableOp(resource=v, dtype=dtype)
    both = twins()
    both.refuse(gw.FailedPreconditionError, "the variable 'v'", feeds={x: ints(3, dtype=dtype)}, targets=[add])
    for seed, update in enumerate((assign, add, subtract, add)):
        both.agree(feeds={x: ints(3, dtype=dtype, seed=seed)}, targets=[update])
        both.agree([read])
    both.refuse(gw.InvalidArgumentError, r"'v' has the shape \[3\].*\[1\]", feeds={x: [1]}, targets=[add])
    both.agree([read])


def test_a_read_is_not_changed_by_a_later_write(twins):
    v = handle(shape=[2])
    assign = raw.AssignVariableOp(resource=v, value=[1.0, 2.0])
    before = raw.ReadVariableOp(resource=v, dtype=tf.float32)
    with tf.control_dependencies([before]):
        add = raw.AssignAddVariableOp(resource=v, value=[10.0, 10.0])
    with tf.control_dependencies([add]):
        after, late_use = raw.ReadVariableOp(resource=v, dtype=tf.float32), before * 2
    both = twins()
    both.agree(targets=[assign])
    for _ in range(2):
        both.agree([before, after, late_use])


def test_handles_with_one_shared_name_are_one_variable(twins):
    assign = raw.AssignVariableOp(resource=handle(), value=4.0)
    read = raw.ReadVariableOp(resource=handle(), dtype=tf.float32)
    other = raw.VarIsInitializedOp(resource=handle(name="w"))
    both = twins()
    both.agree(targets=[assign])
    both.agree([read, other])


def test_a_resource_variable_changes_shape_unless_validated(twins):
    v, x = handle(), v1.placeholder(tf.float32)
    free, strict = (raw.AssignVariableOp(resource=v, value=x, validate_shape=flag) for flag in (False, True))
    doubled = raw.ReadVariableOp(resource=v, dtype=tf.float32) * 2
    both = twins()
    for assign, value in ((strict, floats(2)), (free, floats(3, 1)), (free, floats(4))):
        both.agree(feeds={x: value}, targets=[assign])
        both.agree([doubled])
    both.refuse(gw.InvalidArgumentError, r"'v' has the shape \[4\]", feeds={x: floats(2)}, targets=[strict])


def test_a_declared_shape_always_holds(graph, tmp_path):
    """Stricter than TensorFlow, whose answers are undefined once a variable contradicts its declaration."""
    raw.AssignVariableOp(resource=handle(shape=[None, 2]), value=v1.placeholder(tf.float32, name="x"), name="assign")
    with pytest.raises(gw.InvalidArgumentError, match=r"'v' has the shape \[\?,2\].*\[2,3\]"):
        load(graph, tmp_path).run([], {"x:0": floats(2, 3)}, targets=["assign"])


def test_a_variable_keeps_its_dtype(graph, tmp_path, jit):
    v = handle()
    raw.AssignVariableOp(resource=v, value=1.0, name="assign")
    raw.AssignVariableOp(resource=v, value=2.0, name="misfit")
    raw.ReadVariableOp(resource=v, dtype=tf.float32, name="read")
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if node.name in ("misfit", "read"):
            node.attr["dtype"].type = tf.int32.as_datatype_enum
        elif node.name == "misfit/value":
            node.attr["dtype"].type = tf.int32.as_datatype_enum
            node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(2))
    model = load(graph_def, tmp_path, jit)
    model.run([], targets=["assign"])
    with pytest.raises(gw.InvalidArgumentError, match="'v' is float32, but the value is int32"):
        model.run([], targets=["misfit"])
    with pytest.raises(gw.InvalidArgumentError, match="reads int32 from a variable of float32"):
        model.run(["read:0"])


@pytest.mark.parametrize(
    ("indices", "batch_dims"), [(2, 0), ([[3, 0], [1, 1]], 0), (ints(0), 0), (ints(4, 2, low=0, high=5), 1)], ids=str
)
def test_resource_gather(twins, indices, batch_dims):
    v, picks = handle(), v1.placeholder(tf.int32)
    assign = raw.AssignVariableOp(resource=v, value=floats(4, 5, 3))
    rows = raw.ResourceGather(resource=v, indices=picks, dtype=tf.float32, batch_dims=batch_dims)
    both = twins()
    both.agree(targets=[assign])
    both.agree([rows], {picks: indices})
    both.refuse(gw.InvalidArgumentError, "the index 20 is not in", [rows], {picks: [0, 20, 0, 0]})


def test_reference_variables(twins):
    v, x = raw.VariableV2(shape=[3], dtype=tf.float32, name="v"), v1.placeholder(tf.float32)
    assign, add, subtract = (update(ref=v, value=x) for update in (raw.Assign, raw.AssignAdd, raw.AssignSub))
    chained = raw.AssignAdd(ref=subtract, value=x * 3) + 1
    ready, doubled = raw.IsVariableInitialized(ref=v), v * 2
    both = twins()
    both.agree([ready])
    both.refuse(gw.FailedPreconditionError, "the variable 'v'", [doubled])
    both.refuse(gw.FailedPreconditionError, "the variable 'v'", [add], {x: floats(3)})
    for seed, update in enumerate((assign, add, subtract, chained)):
        both.refuse(gw.Error, r"'v' has the shape \[3\].*\[2\]", [update], {x: floats(2)})
        both.agree([update], {x: ints(3, dtype=np.float32, seed=seed)})
        both.agree([v, ready, doubled])


@pytest.mark.parametrize(("op", "shape"), [("VariableV2", None), ("Variable", [])])
def test_a_reference_variable_of_unknown_shape(twins, op, shape):
    v, x = getattr(raw, op)(shape=shape, dtype=tf.int32), v1.placeholder(tf.int32)
    assign, size = raw.Assign(ref=v, value=x, validate_shape=False), raw.Shape(input=v)
    both = twins()
    for value in (ints(2), ints(3, 4)):
        both.agree([assign], {x: value})
        both.agree([v, size])


def test_a_variable_does_not_follow_the_array_that_was_fed(graph, tmp_path):
    v = handle()
    raw.AssignVariableOp(resource=v, value=v1.placeholder(tf.float32, name="x"), name="assign")
    raw.ReadVariableOp(resource=v, dtype=tf.float32, name="read")
    model, source = load(graph, tmp_path), aligned_empty(dtypes.float32, (4,))
    for fed in (source, np.broadcast_to(source, (4,))):  # the second is a read-only view
        source[:] = 1
        model.run([], {"x:0": fed}, targets=["assign"])
        source[:] = 2
        assert model.run(["read:0"])[0].tolist() == [1, 1, 1, 1]


def test_frozen_memory_is_shared():
    array = freeze(aligned_empty(dtypes.float32, (4, 4)))
    assert frozen(array, dtypes.float32) is array
    assert frozen(array.T, dtypes.float32).flags.c_contiguous


def test_concurrent_updates_are_all_counted(graph, tmp_path):
    v = handle(tf.int32, [20000])
    raw.AssignVariableOp(resource=v, value=np.zeros(20000, np.int32), name="clear")
    raw.AssignAddVariableOp(resource=v, value=np.ones(20000, np.int32), name="count")
    model = load(graph, tmp_path)
    model.run([], targets=["clear"])
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: model.run([], targets=["count"]), range(400)))
    assert set(model.variables["v"].tolist()) == {400}
