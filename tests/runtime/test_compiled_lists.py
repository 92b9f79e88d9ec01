"""Tensor lists and TensorArrays inside clusters."""

import numpy as np
import pytest

from tests.models import noise
from tests.reference import tf
from tests.runtime.loops import FLAG, Twins, floats, ints, repeat

raw = tf.raw_ops
FLOAT = {"element_dtype": tf.float32}


def reserve(length, shape=-1):
    return raw.TensorListReserve(element_shape=shape, num_elements=length, **FLOAT)


def set_item(items, index, item):
    return raw.TensorListSetItem(input_handle=items, index=index, item=item, name="set")


def stack(items, shape=-1, **attrs):
    return raw.TensorListStack(input_handle=items, element_shape=shape, **FLOAT, **attrs)


def test_map_and_scan(tmp_path):
    def function(x):
        squares = tf.map_fn(lambda row: tf.map_fn(tf.square, row), x)
        return squares, tf.scan(lambda total, row: tf.tanh(total) + row, x, reverse=True), tf.foldl(tf.maximum, x)

    twins = Twins(tmp_path, function, floats(None, None))
    for shape in ((4, 3), (5, 2), (1, 70), (80, 4)):
        twins.agree(noise(*shape))
    assert twins.model.stats.compilations == 2


@pytest.mark.parametrize("shape", [-1, [-1], [3]])
def test_unwritten_items_are_zeros_once_anything_gives_their_shape(tmp_path, shape):
    def function(x, n):
        (items,) = repeat(n, lambda i, items: set_item(items, 2 * i, x + tf.cast(i, tf.float32)), reserve(4, shape))
        return stack(items), raw.TensorListGetItem(input_handle=items, index=1, element_shape=-1, **FLOAT)

    twins = Twins(tmp_path, function, floats(None), ints())
    twins.agree(noise(3), 1).agree(noise(3), 2).refuse(r"set.*index 4 is not in \[0, 4\)", noise(3), 3)
    if shape == [3]:
        twins.agree(noise(3), 0).refuse("must have the shape", noise(2), 1)
    else:
        twins.refuse("no item has been written", noise(3), 0)


def test_a_loop_over_nothing(tmp_path):
    Twins(tmp_path, lambda x: tf.map_fn(tf.exp, x), floats(None, 3)).agree(noise(0, 3))


def test_a_list_is_a_value(tmp_path):
    def function(x, flag, indices):
        old = raw.TensorListFromTensor(tensor=x, element_shape=[-1])
        new = tf.cond(flag, lambda: old, lambda: set_item(old, 1, -x[0]))
        fresh = reserve(raw.TensorListLength(input_handle=old))
        fresh = tf.cond(flag, lambda: fresh, lambda: set_item(fresh, 0, x[1]))
        picked = raw.TensorListGather(input_handle=new, indices=indices, element_shape=-1, **FLOAT)
        return stack(old), picked, stack(fresh, [2]), raw.TensorListElementShape(input_handle=new, shape_type=tf.int64)

    twins = Twins(tmp_path, function, floats(3, 2), FLAG, ints(3))
    twins.agree(noise(3, 2), True, [1, 1, 0]).agree(noise(3, 2), False, [2, 1, 0])
    twins.refuse("index -1", noise(3, 2), True, [0, -1, 0])


def test_items_of_different_shapes_are_left_to_the_host(tmp_path):
    def function(x, i):
        items = set_item(set_item(reserve(2), 0, x), 1, x[1:])
        return raw.TensorListGetItem(input_handle=items, index=i, element_shape=-1, **FLOAT)

    Twins(tmp_path, function, floats(3), ints()).agree_on_the_host(noise(3), 1)


def push(items, item):
    return raw.TensorListPushBack(input_handle=items, tensor=item)


def pop(items):
    return raw.TensorListPopBack(input_handle=items, element_shape=-1, **FLOAT)


def empty(most):
    return raw.EmptyTensorList(element_shape=-1, max_num_elements=most, **FLOAT)


def test_pushing_and_popping_up_to_a_maximum(tmp_path):
    def function(x, pushes, pops):
        def take(_, items, total):
            rest, item = pop(items)
            return rest, total * 0.5 + item

        (items,) = repeat(pushes, lambda i, items: push(items, x * tf.cast(i, tf.float32)), push(empty(4), x))
        items, total = repeat(pops, take, items, tf.zeros_like(x))
        return total, raw.TensorListLength(input_handle=items), stack(pop(push(push(empty(-1), x), -x))[0])

    twins = Twins(tmp_path, function, floats(2), ints(), ints())
    twins.agree(noise(2), 3, 4).agree(noise(2), 2, 1).agree(noise(2), 0, 0)
    twins.refuse("full", noise(2), 4, 0)
    twins.refuse("empty", noise(2), 1, 3)


def test_pushed_constants_are_known_only_while_they_are_all_one(tmp_path):
    def function(n, flag):
        def fill(i, items):
            return push(items, tf.cond(flag & (i > 0), lambda: 2.0, lambda: 1.0))

        def take(_, items, total):
            rest, item = pop(items)
            return rest, total * 10 + item

        starts = [empty(5), push(empty(5), 3.0)]
        filled = [repeat(n, step, x)[0] for x in starts for step in (fill, lambda _, items: push(items, 1.0))]
        return [repeat(raw.TensorListLength(input_handle=x), take, x, 0.0)[1] for x in filled]

    Twins(tmp_path, function, ints(), FLAG).agree(3, True).agree(0, False)


@pytest.mark.parametrize("most", [-1, 5])
def test_stacking_a_list_that_a_loop_pushed_to_is_left_to_the_host(tmp_path, most):
    twins = Twins(tmp_path, lambda x, n: stack(*repeat(n, lambda i, y: push(y, x), empty(most))), floats(2), ints())
    twins.agree_on_the_host(noise(2), 3)


def test_the_gradient_of_a_bounded_loop(tmp_path):
    def function(x, n):
        (y,) = tf.while_loop(lambda y: True, lambda y: [tf.tanh(y * x)], [x], maximum_iterations=n)
        return tf.gradients(y, x)

    twins = Twins(tmp_path, function, floats(3), ints())
    twins.agree(noise(3), 3).agree(noise(3), 5).agree(noise(3), 0, whole=False)


def test_the_gradient_of_a_scan(tmp_path):
    def function(x, w):
        return tf.gradients(tf.scan(lambda h, row: tf.tanh(h @ w + row), x, tf.ones([2, 3])), [x, w])

    Twins(tmp_path, function, floats(None, None, 3), floats(3, 3)).agree(noise(4, 2, 3), noise(3, 3))


def write(handle, index, value, flow):
    return raw.TensorArrayWriteV3(handle=handle, index=index, value=value, flow_in=flow)


def read(handle, index, flow):
    return raw.TensorArrayReadV3(handle=handle, index=index, flow_in=flow, dtype=tf.float32)


@pytest.mark.parametrize("clears", [True, False])
def test_an_item_of_a_tensor_array_is_written_once_and_may_be_cleared(tmp_path, clears):
    def function(x, writes, reads):
        handle, flow = raw.TensorArrayV3(size=4, dtype=tf.float32, clear_after_read=clears)
        (flow,) = repeat(tf.size(writes), lambda i, flow: write(handle, writes[i], x[i], flow), flow)
        return repeat(tf.size(reads), lambda i, total: total * 2 + read(handle, reads[i], flow), x[0])

    twins, x = Twins(tmp_path, function, floats(3, 2), ints(3), ints(2)), noise(3, 2)
    twins.agree(x, [3, 0, 1], [1, 3])
    twins.refuse("index 3: it has already been written", x, [3, 0, 3], [0, 3])
    twins.refuse("index 2: it was never written", x, [3, 0, 1], [2, 3])
    twins.refuse(r"index 4 is not in \[0, 4\)", x, [4, 0, 1], [0, 1])
    if clears:
        twins.refuse("index 1 twice", x, [3, 0, 1], [1, 1])
    else:
        twins.agree(x, [3, 0, 1], [1, 1])


def test_a_tensor_array_is_scattered_to_in_a_branch_and_gathered_from(tmp_path):
    def function(x, flag, writes):
        handle, flow = raw.TensorArrayV3(size=tf.shape(x)[0] + 1, dtype=tf.float32, identical_element_shapes=True)
        flow = tf.cond(
            flag, lambda: raw.TensorArrayScatterV3(handle=handle, indices=writes, value=x, flow_in=flow), lambda: flow
        )
        everything = tf.range(raw.TensorArraySizeV3(handle=handle, flow_in=flow))
        return raw.TensorArrayGatherV3(handle=handle, indices=everything, flow_in=flow, dtype=tf.float32)

    twins = Twins(tmp_path, function, floats(None, 2), FLAG, ints(None))
    twins.agree(noise(2, 2), True, [2, 0]).agree(noise(3, 2), True, np.arange(3))
    twins.refuse("already been written", noise(2, 2), True, [1, 1])
    twins.refuse("never written", noise(2, 2), False, [2, 0])


def test_an_item_that_was_read_cannot_be_written(tmp_path):
    def function(x, index):
        handle, flow = raw.TensorArrayV3(size=2, dtype=tf.float32, element_shape=[2])
        blank = read(handle, 0, flow)
        return read(handle, 1, write(handle, index, x + blank, flow))

    Twins(tmp_path, function, floats(2), ints()).agree(noise(2), 1).refuse("already been read", noise(2), 0)
