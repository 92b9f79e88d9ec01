from pathlib import Path

import numpy as np
import pytest

import graphweld as gw
from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import check_node, verify
from graphweld.passes.bodies import bodies_of, nested_bodies
from graphweld.passes.functionalise import functionalise
from graphweld.passes.lower_lists import lower_tensor_arrays, lower_tensor_lists
from graphweld.runtime.executor import Executor
from graphweld.runtime.options import Options
from graphweld.runtime.plan import Plan
from tests.ops.containers import F32, after, ramp
from tests.passes.graphs import assert_listing, building, extracted, only, ops_of, placeholder, raw, session, tf

LISTS, ARRAYS = [lower_tensor_lists], [functionalise, lower_tensor_arrays]


def reserve(length, shape=-1, dtype=F32):
    return raw.TensorListReserve(element_shape=shape, num_elements=length, element_dtype=dtype, name="reserve")


def of(x):
    return raw.TensorListFromTensor(tensor=x, element_shape=-1, name="list")


def put(x, index, item, grow=False):
    return raw.TensorListSetItem(input_handle=x, index=index, item=item, resize_if_index_out_of_bounds=grow, name="set")


def get(x, index, dtype=F32):
    return raw.TensorListGetItem(input_handle=x, index=index, element_shape=-1, element_dtype=dtype, name="get")


def push(x, item):
    return raw.TensorListPushBack(input_handle=x, tensor=item)


def stack(x, dtype=F32):
    return raw.TensorListStack(input_handle=x, element_shape=-1, element_dtype=dtype, name="stack")


def empty():
    return raw.EmptyTensorList(element_shape=-1, max_num_elements=-1, element_dtype=F32)


def all_ops(function):
    return {op for member in (function, *nested_bodies(function)) for op in ops_of(member)}


def run(function, *values):
    for member in (function, *nested_bodies(function)):
        verify(member)
        for node in member.body:
            check_node(node)
    executor = Executor(function.body, Options(jit="off"), Path())
    return executor.run(Plan(function.copy(), executor.state, executor.options), [np.asarray(x) for x in values])


def assert_same_answers(graph, function, feeds, fetches):
    with session(graph) as reference:
        expected = reference.run(fetches, feeds)
    for found, wanted in zip(run(function, *feeds.values()), expected, strict=True):
        if found.dtype == object:
            np.testing.assert_array_equal(found, wanted, strict=True)
        else:
            np.testing.assert_allclose(found, wanted, rtol=1e-5, atol=1e-6, strict=True)


def test_getting_gathers_and_stacking_forwards():
    with building() as graph:
        x, i = placeholder("x", [2, 3]), placeholder("i", [], tf.int32)
        items = of(x)
        fetches = [get(items, i), stack(items)]
    function = extracted(graph, [x, i], fetches, passes=LISTS)
    assert_listing(
        function,
        """
        list = Identity x
        get/Const = Const 0
        get = GatherV2 list i get/Const
        stack = Identity list
        return get stack
        """,
    )
    assert_same_answers(graph, function, {x: ramp(2, 3), i: np.int32(1)}, fetches)


def test_an_unknown_element_shape_comes_from_the_item_that_is_set():
    with building() as graph:
        x, i = placeholder("x", [3]), placeholder("i", [], tf.int32)
        y = stack(put(reserve(2), i, x))
    function = extracted(graph, [x, i], [y], passes=LISTS)
    assert [function.body[name].op for name in ("reserve", "set", "stack")] == ["Fill", "ConcatV2", "Identity"]
    assert [source.node.op for source in function.body["set"].inputs] == ["SplitV", "ExpandDims", "SplitV", "Const"]
    assert_same_answers(graph, function, {x: ramp(3), i: np.int32(1)}, [y])
    for index in (-2, -1, 2, 3):
        with pytest.raises(gw.InvalidArgumentError):
            run(function, ramp(3), np.int32(index))


def loop_with_map(*others, step=lambda *others: others):
    def body(i, total, table, *others):
        return i + 1, total + i, raw.TensorMapInsert(input_handle=table, key=i, value=total), *step(*others)

    _, _, table, *others = tf.while_loop(lambda i, *_: i < 2, body, (0, 0, raw.EmptyTensorMap(), *others))
    return raw.TensorMapSize(input_handle=table), *others


def test_a_loop_that_carries_a_map_keeps_its_signature_and_functions():
    with building() as graph:
        fetches = [*loop_with_map(), stack(of(ramp(2)))]
    before = only(extracted(graph, [], fetches), "StatelessWhile")
    assert only(extracted(graph, [], fetches, passes=LISTS), "StatelessWhile").attrs == before.attrs


@pytest.mark.parametrize(
    ("step", "shape"), [(lambda x: [put(x, 0, get(x, 1))], (2, 3)), (lambda x: [push(x, get(x, 0))], None)]
)
def test_a_carried_list_enters_as_a_tensor_beside_a_map(step, shape):
    with building() as graph:
        x = placeholder("x", [2, 3])
        size, items = loop_with_map(of(x), step=step)
        fetches = [size, stack(items)]
    function = extracted(graph, [x], fetches)
    loop = only(function, "StatelessWhile")
    originals, types = bodies_of(loop), loop.attr("T")
    lower_tensor_lists(function)
    assert types[-2:] == (dtypes.variant, dtypes.variant) == originals[1].arg_dtypes[-2:]
    assert loop.attr("T") == (*types[:-1], dtypes.float32) == bodies_of(loop)[0].arg_dtypes
    assert loop.attr("output_shapes")[-1] == PartialShape(shape)
    assert_same_answers(graph, function, {x: ramp(2, 3)}, fetches)


def resizing(x):
    grown = raw.TensorListResize(input_handle=of(x), size=5)
    rest, last = raw.TensorListPopBack(input_handle=push(push(empty(), x), -x), element_shape=-1, element_dtype=F32)
    cut = raw.TensorListResize(input_handle=grown, size=1)
    return (
        stack(grown),
        stack(cut),
        stack(rest),
        last,
        stack(put(cut, 3, x[0], True)),
        raw.TensorListLength(input_handle=grown),
    )


def scattering(x):
    lists = [raw.TensorListScatterV2(tensor=x[:2], indices=[3, 0], element_shape=-1, num_elements=n) for n in (-1, 6)]
    lists.append(raw.TensorListScatterIntoExistingList(input_handle=reserve(1), tensor=x[:2], indices=[1, 0]))
    picked = raw.TensorListGather(input_handle=lists[0], indices=[3, 1], element_shape=-1, element_dtype=F32)
    joined = raw.TensorListConcatV2(input_handle=lists[1], element_shape=-1, leading_dims=[], element_dtype=F32)
    return *map(stack, lists), picked, *joined


def adding(x):
    total = raw.AddN(inputs=[reserve(tf.shape(x)[0]), of(x), put(reserve(tf.shape(x)[0]), 1, x[0])])
    return stack(total), stack(raw.ZerosLike(x=total))


def computed_element_shapes(x):
    partial = reserve(2, [-1, 3])
    lists = reserve(2, tf.shape(x)), put(reserve(2, tf.shape(x) * [0, 1] - [1, 0]), 0, x), put(partial, 1, x)
    return *map(stack, lists), raw.TensorListElementShape(input_handle=partial, shape_type=tf.int64)


def choosing(x):
    @tf.function
    def choose(items, item):
        return tf.cond(tf.shape(x)[0] > 2, lambda: put(items, 0, item), lambda: push(items, item))

    words = stack(choose(of(tf.constant(["a", "b"])), tf.constant("c")), tf.string)
    return stack(choose(of(x), x[1])), stack(choose(of(x[:, 0]), x[1, 1])), words


def mapping(x):
    return tf.map_fn(lambda row: tf.scan(lambda total, item: total * item, row), x)


def collecting(x):
    rows = tf.TensorArray(F32, 0, dynamic_size=True)

    def step(i, rows):
        return i + 1, tf.cond(i > 0, lambda: rows.write(i, x + rows.read(i - 1)), lambda: rows.write(i, x))

    rows = tf.while_loop(lambda i, _: i < tf.shape(x)[0], step, (0, rows))[1]
    return rows.size(), rows.stack()


def collecting_once(x):
    rows = tf.TensorArray(F32, 0, dynamic_size=True, clear_after_read=False)
    rows = tf.while_loop(lambda i, _: i < tf.shape(x)[0], lambda i, y: (i + 1, y.write(i, x * x[i])), (0, rows))[1]
    return rows.size(), rows.stack(), rows.concat(), rows.read(1)


def recurring(x):
    def step(state, row):
        return tf.tanh(tf.matmul(state, tf.ones([3, 3])) + row)

    return tf.scan(step, x, tf.zeros_like(x))


BOTH_KINDS = [mapping, collecting_once, recurring]


@pytest.mark.parametrize("shape", [[None, 3], None], ids=["ranked", "unranked"])
@pytest.mark.parametrize(
    ("build", "passes"),
    [(build, LISTS) for build in (resizing, scattering, adding, computed_element_shapes, choosing, collecting)]
    + [(build, passes) for build in BOTH_KINDS for passes in (LISTS, ARRAYS)],
)
def test_the_dense_form_gives_tensorflows_answers(build, passes, shape):
    with building(old_control_flow=passes is ARRAYS) as graph:
        x = placeholder("x", shape)
        fetches = tf.nest.flatten(build(x))
    function = extracted(graph, [x], fetches, passes=passes)
    assert not [op for op in all_ops(function) if "TensorList" in op or "TensorArray" in op]
    for rows in (2, 3):
        assert_same_answers(graph, function, {x: ramp(rows, 3) / 8}, fetches)


def test_elements_that_turn_out_to_differ_fail_even_if_the_first_is_empty():
    with building() as graph:
        x, y = placeholder("x", None), placeholder("y", None)
        first = get(push(push(empty(), x), y), 0)
    function = extracted(graph, [x, y], [first], passes=LISTS)
    for shapes in [((0, 2), (3, 2)), ((2, 3), (3, 2))]:
        with pytest.raises(gw.InvalidArgumentError):
            run(function, *(ramp(*shape) for shape in shapes))


def through_an_optional(x):
    kept = raw.OptionalFromValue(components=[of(x)])
    return stack(raw.OptionalGetValue(optional=kept, output_types=[tf.variant], output_shapes=[[]])[0])


@pytest.mark.parametrize(
    ("reason", "build"),
    [
        ("Optional", through_an_optional),
        ("do not agree", lambda x: get(push(push(empty(), x), x[:1]), 0)),
        ("TensorListSplit", lambda x: get(raw.TensorListSplit(tensor=x, element_shape=-1, lengths=[0, 2]), 1)),
        ("elements are of variant", lambda x: stack(get(put(reserve(1, dtype=tf.variant), 0, of(x)), 0, tf.variant))),
    ],
)
def test_a_list_without_a_dense_form_is_an_error_or_passes_through(reason, build):
    with building() as graph:
        x = placeholder("x")
        fetches = [raw.TensorListLength(input_handle=of(x)), build(x)]
    function = extracted(graph, [x], fetches)
    before = ops_of(function)
    with pytest.raises(gw.InvalidArgumentError, match=f"no dense form: .*{reason}"):
        lower_tensor_lists(function)
    assert ops_of(function) == before
    lower_tensor_lists(function, pass_through=True)
    assert "TensorListLength" not in ops_of(function)
    assert_same_answers(graph, function, {x: ramp(2)}, fetches)


def test_the_flow_of_a_tensor_array_becomes_its_contents():
    with building(old_control_flow=True) as graph:
        x = placeholder("x", [3])
        y = tf.TensorArray(F32, 2, name="array").write(1, x, name="write").read(1, name="read")
    function = extracted(graph, [x], [y], passes=ARRAYS)
    read = function.body["read"]
    assert (read.op, read.inputs[0].node.op) == ("GatherV2", "ConcatV2")
    assert_same_answers(graph, function, {x: ramp(3)}, [y])


def reading_through_an_old_flow(x):
    rows = tf.TensorArray(F32, 1, element_shape=[2])
    return after(rows.write(0, x).flow, lambda: rows.read(0))


def dropping_a_flow_in_a_loop(x):
    rows = tf.TensorArray(F32, 2, element_shape=[2])
    count = tf.while_loop(lambda i: i < 2, lambda i: after(rows.write(i, x).flow, lambda: i + 1), [0])
    return rows.read(tf.nest.flatten(count)[0] - 1)


@pytest.mark.parametrize(
    "build",
    [reading_through_an_old_flow, dropping_a_flow_in_a_loop, lambda x: tf.gradients(tf.map_fn(tf.sin, x), x)[0]],
)
def test_a_tensor_array_that_is_used_as_mutable_state_stays(build):
    with building(old_control_flow=True) as graph:
        x = placeholder("x")
        y = build(x)
    function = extracted(graph, [x], [y], passes=[functionalise])
    with pytest.raises(gw.InvalidArgumentError, match="no dense form"):
        lower_tensor_arrays(function)
    lower_tensor_arrays(function, pass_through=True)
    assert_same_answers(graph, function, {x: ramp(2)}, [y])
