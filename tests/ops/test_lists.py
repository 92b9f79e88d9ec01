"""Tensor lists, against TensorFlow's kernels."""

import numpy as np
import pytest

import graphweld as gw
from tests.ops.containers import F32, assert_agrees, assert_refuses, each, hidden, ints, opaque, ramp, raw, tf
from tests.ops.graphs import load


def empty(shape=-1, most=-1, dtype=F32):
    return opaque(raw.EmptyTensorList(element_shape=ints(shape), max_num_elements=ints(most), element_dtype=dtype))


def reserve(length, shape=-1, dtype=F32):
    return opaque(raw.TensorListReserve(element_shape=ints(shape), num_elements=ints(length), element_dtype=dtype))


def of(value, shape=-1):
    return opaque(raw.TensorListFromTensor(tensor=hidden(value), element_shape=ints(shape)))


def split(value, lengths, shape=-1):
    return opaque(raw.TensorListSplit(tensor=hidden(value), element_shape=ints(shape), lengths=ints(lengths, tf.int64)))


def scatter(value, indices, length=None, shape=-1):
    operands = {"tensor": hidden(value), "indices": ints(indices), "element_shape": ints(shape)}
    if length is None:
        return raw.TensorListScatter(**operands)
    return raw.TensorListScatterV2(**operands, num_elements=ints(length))


def scatter_into(x, value, indices):
    return raw.TensorListScatterIntoExistingList(input_handle=x, tensor=hidden(value), indices=ints(indices))


def put(x, index, item, grow=False):
    return raw.TensorListSetItem(
        input_handle=x, index=ints(index), item=hidden(item), resize_if_index_out_of_bounds=grow
    )


def push(x, item):
    return raw.TensorListPushBack(input_handle=x, tensor=item if tf.is_tensor(item) else hidden(item))


def pop(x, shape=-1, dtype=F32):
    return raw.TensorListPopBack(input_handle=x, element_shape=ints(shape), element_dtype=dtype)


def resize(x, size):
    return raw.TensorListResize(input_handle=x, size=ints(size))


def get(x, index, shape=-1, dtype=F32):
    return raw.TensorListGetItem(input_handle=x, index=ints(index), element_shape=ints(shape), element_dtype=dtype)


def stack(x, shape=-1, dtype=F32, length=-1):
    return raw.TensorListStack(input_handle=x, element_shape=ints(shape), element_dtype=dtype, num_elements=length)


def gather(x, indices, shape=-1):
    return raw.TensorListGather(input_handle=x, indices=ints(indices), element_shape=ints(shape), element_dtype=F32)


def concat(x, shape=-1, lengths=()):
    return raw.TensorListConcatV2(
        input_handle=x, element_shape=ints(shape), leading_dims=ints(lengths, tf.int64), element_dtype=F32
    )


def length(x):
    return raw.TensorListLength(input_handle=x)


def element_shape(x, dtype=tf.int32):
    return raw.TensorListElementShape(input_handle=x, shape_type=dtype)


def join(heads, tails):
    return raw.TensorListConcatLists(input_a=heads, input_b=tails, element_dtype=F32)


def push_batch(lists, value):
    return raw.TensorListPushBackBatch(input_handles=opaque(tf.stack(lists)), tensor=hidden(value))


def add(*terms):
    return raw.AddN(inputs=terms)


def versions_stay():
    first = of(ramp(3, 2))
    second, third, (fourth, _) = put(first, 1, -ramp(2)), push(first, ramp(2)), pop(first)
    return [stack(x) for x in (first, second, third, fourth, push(fourth, -ramp(2)), resize(fourth, 3))]


def nested():
    outer = push(push(empty(dtype=tf.variant), of(ramp(2))), of(ramp(3, 1)))
    doubled, zeros = add(outer, outer), raw.ZerosLike(x=outer)
    inner = [get(x, i, dtype=tf.variant) for x in (outer, doubled, zeros) for i in (0, 1)]
    return [stack(x) for x in (*inner, stack(push(empty(dtype=tf.variant), inner[0]), dtype=tf.variant)[0])]


def of_each_dtype():
    values = [ramp(2, 2, dtype=x.as_numpy_dtype) for x in (tf.int8, tf.int64, tf.bool, tf.half, tf.bfloat16)]
    values += [np.array([b"a", b"b\0"], object), np.array([[b"a"], [b""]], object)]
    return [stack(resize(of(x), 3), dtype=tf.as_dtype(x.dtype)) for x in values]


ACCEPTED = {
    "versions_stay": versions_stay,
    "nested": nested,
    "dtypes": of_each_dtype,
    "unset_is_zero": lambda: [get(reserve(2, [3]), 1), get(reserve(2, [-1, 2]), 0, [3, -1]), pop(reserve(1), [2])[1]],
    "unset_is_like_the_others": lambda: [f(put(reserve(3), 1, ramp(2))) for f in (stack, lambda x: get(x, 0))],
    "ragged": lambda: [get(push(of(ramp(1, 2)), ramp(3, 1)), i) for i in (0, 1)],
    "grow": lambda: [stack(put(of(ramp(2)), i, 9.0, grow=True)) for i in (0, 2, 40, 1100)],
    "shrink_forgets": lambda: [stack(resize(resize(of(ramp(70)), n), 80), []) for n in (0, 1, 32, 33, 69)],
    "capacity_is_for_pushes": lambda: [length(push(empty(most=1), 1.0)), length(resize(empty(most=1), 3))],
    "stack_nothing": lambda: [stack(empty([2, 3])), stack(empty([-1, 3]), [2, -1]), stack(of(ramp(3, 0)), length=3)],
    "element_shape": lambda: [
        element_shape(x, dtype)
        for x in (empty(), empty([]), of(ramp(1, 2, 3), [-1, 3]))
        for dtype in (tf.int32, tf.int64)
    ],
    "gather": lambda: [gather(put(reserve(3), 2, ramp(2)), [2, 0, 2]), gather(reserve(1), [], [4])],
    "gather_from_ragged": lambda: gather(push(of(ramp(2, 2)), ramp(3)), [1, 0]),
    "scatter": lambda: [stack(scatter(ramp(3, 2), [4, 0, 4], n)) for n in (None, -1, 7)],
    "scatter_nothing": lambda: [length(scatter(ramp(0, 2), [], n)) for n in (None, 3)],
    "scatter_into": lambda: stack(scatter_into(of(ramp(2, 2)), -ramp(3, 2), [3, 0, 2])),
    "split_and_concat": lambda: [concat(x := split(ramp(5, 2), [2, 0, 3], [-1, 2])), get(x, 1), get(x, 2)],
    "concat_unset": lambda: [
        concat(reserve(2, [3, 2])),
        concat(put(reserve(3), 1, ramp(2, 2))),
        concat(put(reserve(3), 1, ramp(2, 2)), lengths=[1, 2, 4]),
        concat(empty([-1, 2])),
    ],
    "old_concat": lambda: raw.TensorListConcat(input_handle=split(ramp(3, 2), [1, 2]), element_dtype=F32),
    "join": lambda: [
        stack(join(of(ramp(2)), put(reserve(3), 1, 5.0))),
        stack(join(tf.stack([of(ramp(1)), of(ramp(2))]), tf.stack([empty(), of(ramp(3))]))[1]),
    ],
    "push_batch": lambda: [stack(x) for x in tf.unstack(push_batch([empty(), of(ramp(1, 2))], ramp(2, 2)), 2)],
    "add": lambda: [stack(x := add(of(ramp(40, 2)), put(reserve(40, [2]), 1, ramp(2)), reserve(40))), element_shape(x)],
    "zeros_like": lambda: [stack(raw.ZerosLike(x=x)) for x in (put(reserve(3), 1, ramp(2)), reserve(2, [1]))],
}

REFUSED = {
    "scalar_shape": ("must be -1", lambda: empty(3)),
    "matrix_shape": ("must be a vector", lambda: reserve(1, [[1]])),
    "negative_size": ("below -1", lambda: reserve(1, [-2])),
    "negative_length": ("negative", lambda: reserve(-1)),
    "vector_length": ("scalar", lambda: reserve([1, 1])),
    "vector_capacity": ("scalar", lambda: empty(most=[1, 1])),
    "from_scalar": ("scalar", lambda: of(1.0)),
    "from_other_shape": (r"\[3\], but one has \[2\]", lambda: of(ramp(2, 2), [3])),
    "not_a_list": ("no tensor list", lambda: length(raw.OptionalNone())),
    "several_lists": ("one tensor list", lambda: length(opaque(tf.stack([empty(), empty()])))),
    "get_past_end": ("index 2 is not in a list of 2", lambda: get(of(ramp(2)), 2)),
    "get_negative": ("index -1", lambda: get(of(ramp(2)), -1)),
    "get_dtype": ("int32, but the list holds float32", lambda: get(of(ramp(2)), 0, dtype=tf.int32)),
    "get_unset": ("not fully known", lambda: get(reserve(2, [-1]), 0)),
    "get_unset_among_ragged": ("do not agree", lambda: get(push(push(reserve(1), ramp(1)), ramp(2)), 0)),
    "set_past_end": ("index 2", lambda: put(reserve(2), 2, 1.0)),
    "set_negative": ("index -1", lambda: put(reserve(2), -1, 1.0)),
    "set_shape": ("shape", lambda: put(reserve(2, [2]), 0, ramp(3))),
    "set_dtype": ("holds float32", lambda: put(reserve(2), 0, 1)),
    "push_full": ("full", lambda: push(push(empty(most=1), 1.0), 2.0)),
    "push_shape": ("shape", lambda: push(empty([-1]), 1.0)),
    "push_dtype": ("holds float32", lambda: push(empty(), 1)),
    "pop_empty": ("empty", lambda: pop(empty([]))),
    "pop_unset": ("never set", lambda: pop(resize(of(ramp(1)), 2))),
    "resize_negative": ("negative", lambda: resize(empty(), -1)),
    "stack_unknown": ("not fully known", lambda: stack(empty([-1]))),
    "stack_unset": ("not fully known", lambda: stack(reserve(2))),
    "stack_ragged": ("shape", lambda: stack(push(of(ramp(1, 2)), ramp(1)))),
    "stack_other_shape": ("shape", lambda: stack(of(ramp(1, 2)), [3])),
    "stack_length": ("3 elements", lambda: stack(of(ramp(2)), length=3)),
    "gather_past_end": ("index 2", lambda: gather(of(ramp(2)), [0, 2])),
    "gather_negative": ("index -1", lambda: gather(of(ramp(2)), [-1])),
    "gather_unset": ("not fully known", lambda: gather(put(reserve(2), 0, 1.0), [1])),
    "scatter_past_end": ("index 2", lambda: scatter(ramp(1), [2], 2)),
    "scatter_negative": ("negative", lambda: scatter(ramp(1), [-1])),
    "scatter_length": ("at least -1", lambda: scatter(ramp(1), [0], -2)),
    "scatter_count": ("1 indices for 2 rows", lambda: scatter(ramp(2), [0])),
    "scatter_shape": ("shape", lambda: scatter(ramp(1, 2), [0], shape=[3])),
    "scatter_into_count": ("1 indices for 2 rows", lambda: scatter_into(empty(), ramp(2), [0])),
    "split_short": ("add up to 2", lambda: split(ramp(3), [1, 1])),
    "split_negative": ("negative", lambda: split(ramp(3), [-1, 4])),
    "split_to_scalars": ("scalars", lambda: split(ramp(3), [3], [])),
    "concat_scalars": ("scalar", lambda: concat(of(ramp(2)))),
    "concat_ragged": ("do not agree", lambda: concat(push(of(ramp(1, 2, 2)), ramp(2, 3)))),
    "concat_first_size": ("shape", lambda: concat(split(ramp(3), [1, 2]), [2])),
    "concat_unknown_length": ("never set", lambda: concat(resize(split(ramp(3), [1, 2]), 3))),
    "concat_unknown_rows": ("not fully known", lambda: concat(empty())),
    "join_shapes": ("must be the same", lambda: join(empty([2]), empty([-1]))),
    "push_batch_count": ("3 rows for 2 lists", lambda: push_batch([empty(), empty()], ramp(3))),
    "add_lengths": ("2 and 3 elements", lambda: add(reserve(2), reserve(3))),
    "add_dtypes": ("float32 and int32", lambda: add(reserve(2), reserve(2, dtype=tf.int32))),
    "add_shapes": ("shapes", lambda: add(of(ramp(2, 1)), of(ramp(2, 2)))),
    "add_kinds": ("only two lists", lambda: add(empty(), raw.EmptyTensorMap())),
}


@each(ACCEPTED)
def test_answers(twins, scenario):
    assert_agrees(twins, scenario)


@each(REFUSED)
@pytest.mark.parametrize("jit", ["off"])
def test_refusals(twins, scenario):
    assert_refuses(twins, scenario)


def test_a_huge_list_costs_nothing_until_it_is_stacked(graph, tmp_path):
    huge = put(reserve(2**31 - 1, [1000]), 2**31 - 2, ramp(1000))
    item, everything = get(huge, 2**31 - 2), stack(huge)
    model = load(graph, tmp_path)
    np.testing.assert_array_equal(model.run([item.name], {})[0], ramp(1000))
    with pytest.raises(gw.ResourceExhaustedError):
        model.run([everything.name], {})
