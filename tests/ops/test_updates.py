"""The ops that change variables, against TensorFlow over several steps."""

import inspect

import numpy as np
import pytest

import graphweld as gw
from graphweld.graph import op_schema
from graphweld.ops.updates import APPLY_OPS, PURE_OP_UPDATES, SPARSE_APPLY_OPS
from tests.ops.cases import EXACT, SUM, bools, floats, ints, strings
from tests.reference import tf

raw, v1 = tf.raw_ops, tf.compat.v1

# By the name of the input. No two that one op takes are equal, so a mix-up shows.
SCALARS = {
    "lr": 0.1,
    "alpha": 0.3,
    "rho": 0.85,
    "momentum": 0.7,
    "epsilon": 0.05,
    "lr_power": -0.5,
    "beta1": 0.9,
    "beta2": 0.95,
    "beta1_power": 0.81,
    "beta2_power": 0.6,
    "beta": 0.75,
    "l1": 0.4,
    "l2": 0.2,
    "l2_shrinkage": 0.15,
    "sign_decay": 0.55,
    "logbase": 0.65,
    "global_step": 3,
}
FLAGS = {"use_nesterov": True, "update_slots": False, "multiply_linear_by_lr": True}
SHAPE = (5, 9)


class Store:
    """A variable of the kind that `op` takes, with its initialiser and a read."""

    def __init__(self, op, name, value, is_declared=True):
        dtype, shape = tf.as_dtype(value.dtype), value.shape
        if op.startswith("Resource"):
            self.handle = raw.VarHandleOp(dtype=dtype, shape=shape if is_declared else None, shared_name=name)
            self.initialiser = raw.AssignVariableOp(resource=self.handle, value=value)
            self.read = raw.ReadVariableOp(resource=self.handle, dtype=dtype)
        else:
            self.handle = self.read = raw.VariableV2(dtype=dtype, shape=shape, name=name)
            self.initialiser = raw.Assign(ref=self.handle, value=value).op


def build(op, *inputs, **attrs):
    function = getattr(raw, op)
    made = function(**dict(zip(inspect.signature(function).parameters, inputs)), **attrs)
    return getattr(made, "op", made)


class Optimiser:
    """One optimiser op with a placeholder for every input that is not a variable."""

    def __init__(self, twins, op, dtype=np.float32, shape=SHAPE, slot_shape=None, **attrs):
        self.dtype, self.stores, self.fed = dtype, [], {}
        for seed, argument in enumerate(op_schema(op).inputs):
            if argument.is_ref or (argument.dtype is not None and argument.dtype.kind == "resource"):
                low, high = {"var": (-2, 2), "m": (-1, 1), "linear": (-1, 1), "mg": (-0.3, 0.3)}.get(
                    argument.name, (1, 2)
                )
                size = slot_shape if seed and slot_shape else shape
                value = floats(*size, dtype=dtype, low=low, high=high, seed=seed)
                self.stores.append(Store(op, argument.name, value, is_declared=slot_shape is None))
            else:
                own = {"indices": np.int32, "global_step": np.int64}.get(argument.name, dtype)
                self.fed[argument.name] = v1.placeholder(own)
        self.node = build(op, *(store.handle for store in self.stores), *self.fed.values(), **attrs)
        self.both = twins()
        self.both.agree(targets=[store.initialiser for store in self.stores])

    def feeds(self, gradient, **changes):
        values = {**SCALARS, "grad": gradient, "delta": gradient, **changes}
        return {tensor: values[name] for name, tensor in self.fed.items()}

    def step(self, gradient, **changes):
        self.both.agree(self.node.outputs, self.feeds(gradient, **changes), [self.node], SUM)
        host_nodes = self.both.model.stats.host_nodes
        self.compare()
        return host_nodes

    def refuse(self, message, gradient, **changes):
        self.both.refuse(gw.InvalidArgumentError, message, feeds=self.feeds(gradient, **changes), targets=[self.node])

    def compare(self):
        self.both.agree([store.read for store in self.stores], tolerance=SUM)


def with_attributes(ops):
    for op in ops:
        yield pytest.param(op, {}, id=op)
        for flag in FLAGS.keys() & op_schema(op).attr_kinds.keys():
            yield pytest.param(op, {flag: FLAGS[flag]}, id=f"{op}-{flag}")


@pytest.mark.parametrize(("op", "attrs"), list(with_attributes(APPLY_OPS)))
def test_optimisers(twins, jit, op, attrs):
    optimiser = Optimiser(twins, op, **attrs)
    for seed, changes in enumerate(({}, {"l1": 0.0, "lr_power": -0.7}, {"l1": 3.0, "lr_power": 0.0})):
        host_nodes = optimiser.step(floats(*SHAPE, seed=seed) * bools(*SHAPE, seed=9), **changes)
        assert jit == "off" or host_nodes == 0


@pytest.mark.parametrize(("dtype", "shape"), [(np.float64, ()), (np.float16, (33,)), (np.float32, (0, 2))], ids=str)
@pytest.mark.parametrize("op", ["ResourceApplyAdam", "ApplyMomentum"])
def test_other_types_and_shapes(twins, op, dtype, shape):
    optimiser = Optimiser(twins, op, dtype, shape)
    for seed in range(2):
        optimiser.step(floats(*shape, dtype=dtype, seed=seed))


@pytest.mark.parametrize("op", ["ResourceApplyKerasMomentum", "ApplyAdam", "ApplyGradientDescent"])
def test_optimisers_do_not_broadcast(twins, op):
    optimiser = Optimiser(twins, op)
    for shape in ((9,), (), (1, 9), (2, 5, 9)):
        optimiser.refuse(r"the variable 'var' has the shape \[5,9\], but the gradient", floats(*shape))
    optimiser.refuse("the variable 'var', lr must have rank 0", floats(*SHAPE), lr=floats(9), alpha=floats(9))
    optimiser.compare()


@pytest.mark.parametrize("op", ["ResourceApplyMomentum", "ResourceSparseApplyMomentum"])
def test_a_slot_has_the_shape_of_its_variable(twins, op):
    optimiser = Optimiser(twins, op, slot_shape=(1, 9))
    optimiser.refuse(r"'var' has the shape \[5,9\], but a slot has the shape \[1,9\]", floats(*SHAPE), indices=[0] * 5)


@pytest.mark.parametrize("op", ["ResourceSparseApplyFtrlV2", "ApplyProximalAdagrad", "SparseApplyProximalAdagrad"])
def test_rates_and_regularisers_have_limits(twins, op):
    optimiser = Optimiser(twins, op)
    for name, value in {"lr": 0.0, "l1": -1.0, "l2": np.nan, "l2_shrinkage": -1.0, "lr_power": 0.5}.items():
        if name in optimiser.fed:
            optimiser.refuse(f"{name} must", floats(*SHAPE), indices=[0] * 5, **{name: value})
    optimiser.compare()


def test_ftrl_allows_a_rate_of_zero_where_it_does_not_divide(twins):
    Optimiser(twins, "SparseApplyFtrl", multiply_linear_by_lr=True).step(floats(1, 9), indices=[2], lr=0.0)


def test_dense_ftrl_has_no_limits(twins):
    Optimiser(twins, "ResourceApplyFtrl").step(floats(*SHAPE), l1=-1.0, lr_power=0.5)


@pytest.mark.parametrize("jit", ["off"])
@pytest.mark.parametrize(("op", "attrs"), list(with_attributes(SPARSE_APPLY_OPS)))
def test_sparse_optimisers(twins, op, attrs):
    optimiser = Optimiser(twins, op, **attrs)
    for indices in ([3, 0], [4, 1, 4, 0, 4, 1], []):
        optimiser.step(floats(len(indices), 9), indices=indices)


@pytest.mark.parametrize("op", ["ResourceSparseApplyAdagrad", "SparseApplyFtrl"])
def test_sparse_optimisers_on_vectors_and_with_bad_rows(twins, op):
    optimiser = Optimiser(twins, op, shape=(5,))
    optimiser.step(floats(3), indices=[2, 0, 2])
    for index in (5, -1):
        optimiser.refuse(rf"'var'.*the index {index} is not in \[0, 5\)", floats(2), indices=[index, 0])
    optimiser.refuse("'var'.*the gradient for 2 rows", floats(3), indices=[1, 0])
    optimiser.refuse("must be a vector", floats(1), indices=[[1]])
    optimiser.compare()


def test_a_sparse_update_leaves_earlier_reads_alone(twins):
    op = "ResourceSparseApplyMomentum"
    var, accum = Store(op, "var", floats(3, 2)), Store(op, "accum", floats(3, 2, seed=1))
    with tf.control_dependencies([var.read]):
        update = build(op, var.handle, accum.handle, 0.1, floats(1, 2), [1], 0.9)
    with tf.control_dependencies([update]):
        late = var.read * 2
    both = twins()
    both.agree(targets=[var.initialiser, accum.initialiser])
    for _ in range(3):
        both.agree([late], tolerance=SUM)


class Scatter:
    def __init__(self, twins, op, value, index_type=np.int32, **attrs):
        self.store = Store(op, "table", value)
        self.indices, self.updates = v1.placeholder(index_type), v1.placeholder(tf.as_dtype(value.dtype))
        self.node = build(op, self.store.handle, self.indices, self.updates, **attrs)
        self.both = twins()
        self.both.agree(targets=[self.store.initialiser])

    def step(self, indices, updates):
        self.both.agree(self.node.outputs, {self.indices: indices, self.updates: updates}, [self.node], EXACT)
        host_nodes = self.both.model.stats.host_nodes
        self.both.agree([self.store.read])
        return host_nodes

    def refuse(self, message, indices, updates):
        feeds = {self.indices: indices, self.updates: updates}
        self.both.refuse(gw.InvalidArgumentError, message, feeds=feeds, targets=[self.node])


def scatters(pure_op):
    return [op for op, update in PURE_OP_UPDATES.items() if update.op.startswith(pure_op)]


@pytest.mark.parametrize("op", scatters("_ScatterRows"))
def test_scatter_rows(twins, jit, op):
    scatter = Scatter(twins, op, floats(5, 9))
    host_nodes = scatter.step([4, 0, 4, 2, 4], floats(5, 9, seed=1))
    assert jit == "off" or host_nodes == 0
    scatter.refuse(r"index 5 is not in \[0, 5\), the rows of the variable 'table'", [5, 0, 1, 1, 1], floats(5, 9))
    scatter.step([[1, 3], [1, 0]], 1.5)


@pytest.mark.parametrize("op", ["ResourceScatterUpdate", "ScatterSub"])
def test_scatter_shapes(twins, op):
    scatter = Scatter(twins, op, ints(5, 2, dtype=np.int64), np.int64)
    for indices, shape in ((3, (2,)), ([[1], [1]], (2, 1, 2)), ([], (0, 2))):
        scatter.step(indices, ints(*shape))
    scatter.refuse(r"'table' has the shape \[5,2\].*need the shape \[2,2\]", [0, 1], ints(4))
    scatter.refuse("index -1 is not", [-1], ints(1, 2))


@pytest.mark.parametrize("value", [strings(3), bools(3)], ids=str)
def test_scatter_update_takes_any_type(twins, value):
    Scatter(twins, "ResourceScatterUpdate", value).step([2, 0], value[:2])


def test_integer_division_by_repeated_divisors(twins):
    scatter = Scatter(twins, "ResourceScatterDiv", np.int32([2**31 - 1, -100, 7]))
    scatter.step([0, 1, 0, 1], [65536, 3, 65537, -4])
    scatter.refuse("division by zero", [2], [0])


@pytest.mark.parametrize("op", scatters("TensorScatter"))
def test_scatter_nd(twins, jit, op):
    scatter = Scatter(twins, op, floats(3, 4, 2))
    host_nodes = scatter.step([[1, 2], [0, 0], [1, 2]], floats(3, 2))
    assert jit == "off" or host_nodes == 0
    scatter.refuse(r"\[0,4\] is outside the sizes \[3,4\] of the variable 'table'", [[0, 4]] * 3, floats(3, 2))


def test_scatter_nd_with_ignored_indices(twins):
    scatter = Scatter(twins, "ResourceScatterNdAdd", floats(3, 2), bad_indices_policy="IGNORE")
    scatter.step([[2], [0], [7], [2]], floats(4, 2))
    scatter.refuse("'table'.*the updates need the shape", [[1]], floats(1, 3))


def test_strided_slice_assign(twins, jit):
    op, value, start = "ResourceStridedSliceAssign", v1.placeholder(tf.float32), v1.placeholder(tf.int32, [2])
    store = Store(op, "grid", floats(5, 9))
    node = build(op, store.handle, start, [0, 0], [2, -3], value, end_mask=1)
    both = twins()
    both.agree(targets=[store.initialiser])
    for begin, shape in (([1, 8], (2, 3)), ([0, -4], (2,)), ([2, 2], ())):
        both.agree(feeds={start: begin, value: floats(*shape)}, targets=[node])
        assert jit == "off" or both.model.stats.host_nodes == 0
        both.agree([store.read])
    feeds = {start: [1, 8], value: floats(3, 3)}
    both.refuse(gw.InvalidArgumentError, r"the slice of the variable 'grid' has the shape \[2,3\]", (), feeds, [node])


@pytest.mark.parametrize("op", ["CountUpTo", "ResourceCountUpTo"])
def test_count_up_to(twins, op):
    store = Store(op, "epochs", np.array(1, np.int64))
    count = build(op, store.handle, limit=3, **({"T": tf.int64} if op != "CountUpTo" else {})).outputs
    both = twins()
    both.refuse(gw.FailedPreconditionError, "the variable 'epochs'", count)
    both.agree(targets=[store.initialiser])
    for _ in range(2):
        both.agree(count)
    both.refuse(gw.InvalidArgumentError, "'epochs' has reached its limit of 3", count)
    both.agree([store.read])


def test_an_uninitialised_slot_is_named(twins):
    op = "ResourceApplyMomentum"
    var, accum = Store(op, "var", floats(3)), Store(op, "accum", floats(3))
    node = build(op, var.handle, accum.handle, 0.1, floats(3), 0.9)
    both = twins()
    both.agree(targets=[var.initialiser])
    both.refuse(gw.FailedPreconditionError, "the variable 'accum'", targets=[node])
    both.agree([var.read])
