"""TensorArrays and stacks, against TensorFlow's kernels."""

import copy

import numpy as np
import pytest

from tests.ops.containers import F32, after, assert_agrees, assert_refuses, each, hidden, ints, ramp, raw, tf
from tests.ops.graphs import load
from tests.reference import session


class Array:
    """A handle with a flow. TensorFlow's own class would refuse mistakes before any kernel saw them."""

    def __init__(self, size, **attrs):
        self.handle, self.flow = raw.TensorArrayV3(size=ints(size), dtype=F32, **attrs)

    def _then(self, flow, handle=None):
        following = copy.copy(self)
        following.flow, following.handle = flow, self.handle if handle is None else handle
        return following

    def _apply(self, op, **operands):
        return op(handle=self.handle, flow_in=self.flow, **operands)

    def after(self, earlier):
        return self._then(after(earlier, lambda: tf.identity(self.flow)))

    def write(self, index, value):
        return self._then(self._apply(raw.TensorArrayWriteV3, index=ints(index), value=hidden(value)))

    def scatter(self, indices, value):
        return self._then(self._apply(raw.TensorArrayScatterV3, indices=ints(indices), value=hidden(value)))

    def split(self, value, lengths):
        return self._then(self._apply(raw.TensorArraySplitV3, value=hidden(value), lengths=ints(lengths, tf.int64)))

    def gradient(self, source="a", batch=None):
        if batch is None:
            return self._then(*self._apply(raw.TensorArrayGradV3, source=source)[::-1])
        return self._then(*self._apply(raw.TensorArrayGradWithShape, shape_to_prepend=ints(batch), source=source)[::-1])

    def closed(self):
        return self.after(after(self.flow, lambda: raw.TensorArrayCloseV3(handle=self.handle)))

    def read(self, index, dtype=F32):
        return self._apply(raw.TensorArrayReadV3, index=ints(index), dtype=dtype)

    def gather(self, indices, **attrs):
        return self._apply(raw.TensorArrayGatherV3, indices=ints(indices), dtype=F32, **attrs)

    def concat(self, **attrs):
        return self._apply(raw.TensorArrayConcatV3, dtype=F32, **attrs)

    def size(self):
        return self._apply(raw.TensorArraySizeV3)


def gradients_are_kept_by_source():
    forward = Array(2).scatter([0, 1], ramp(2, 2))
    written = forward.gradient("a").write(0, ramp(2)).write(0, ramp(2)).write(0, ramp(2))
    return [forward.after(written.flow).gradient(source).gather([0, 1]) for source in "ab"]


def stacked(values, most=-1, dtype=F32):
    handle = raw.StackV2(max_size=ints(most), elem_type=dtype)
    last = handle
    for value in values:
        last = after(last, lambda value=value: raw.StackPushV2(handle=handle, elem=hidden(value)))
    return handle, last


def popped(handle, last, count, dtype=F32):
    results = [last]
    for _ in range(count):
        results.append(after(results[-1], lambda: raw.StackPopV2(handle=handle, elem_type=dtype)))
    return results


def pop_after_closing():
    handle, last = stacked([1.0])
    return popped(handle, after(last, lambda: raw.StackCloseV2(handle=handle)), 1)


ACCEPTED = {
    "ragged": lambda: [(x := Array(2).write(0, ramp(2)).write(1, ramp(1, 3))).read(0), x.read(1), x.size()],
    "grows": lambda: Array(0, dynamic_size=True).write(4, 1.0).size(),
    "scatter_grows": lambda: Array(1, dynamic_size=True).scatter([6, 2], ramp(2)).size(),
    "read_twice": lambda: Array(1, clear_after_read=False).write(0, ramp(2)).gather([0, 0]),
    "unwritten_is_zero": lambda: [Array(2, element_shape=[3]).read(1), Array(2).gather([1], element_shape=[2])],
    "learns_its_shape": lambda: Array(3, identical_element_shapes=True).write(1, ramp(2)).gather([2, 1, 0]),
    "gather_nothing": lambda: Array(2).gather([], element_shape=[3]),
    "split_and_concat": lambda: Array(3).split(ramp(5, 2), [2, 0, 3]).concat(),
    "split_grows": lambda: Array(1, dynamic_size=True).split(ramp(3), [1, 2]).read(1),
    "concat_nothing": lambda: Array(0).concat(element_shape_except0=[2]),
    "gradient_sums": gradients_are_kept_by_source,
    "gradient_has_forward_shapes": lambda: Array(2).split(ramp(3, 2), [1, 2]).gradient().write(1, ramp(2, 2)).concat(),
    "gradient_past_the_end": lambda: Array(1, element_shape=[2]).gradient().read(5),
    "gradient_with_shape": lambda: [
        Array(2).scatter([0, 1], ramp(2, 3)).gradient(batch=[4]).write(0, ramp(4, 3)).gather([0, 1]),
        Array(1, element_shape=[2]).gradient(batch=[3]).read(0),
    ],
    "stack": lambda: popped(*stacked([ramp(2), 1.0, ramp(1, 3)], most=3), 3),
    "stack_of_strings": lambda: popped(*stacked([b"a", [b"b"]], dtype=tf.string), 2, tf.string),
}

REFUSED = {
    "negative_size": ("negative", lambda: Array(-1).flow),
    "vector_size": ("scalar", lambda: Array([1, 2]).flow),
    "write_past_end": (
        "index 2 of the TensorArray 'kept'",
        lambda: Array(2, tensor_array_name="kept").write(2, 1.0).flow,
    ),
    "write_negative": ("index -1", lambda: Array(2, dynamic_size=True).write(-1, 1.0).flow),
    "write_twice": ("written already", lambda: Array(2).write(0, 1.0).write(0, 1.0).flow),
    "write_after_read": ("read already", lambda: (x := Array(1, element_shape=[])).after(x.read(0)).write(0, 1.0).flow),
    "write_dtype": ("holds float32", lambda: Array(1).write(0, 1).flow),
    "write_shape": ("shape", lambda: Array(1, element_shape=[None, 2]).write(0, ramp(2, 3)).flow),
    "write_unlike": ("shape", lambda: Array(2, identical_element_shapes=True).write(0, 1.0).write(1, ramp(1)).flow),
    "read_twice": ("clear_after_read", lambda: Array(1).write(0, 1.0).gather([0, 0])),
    "read_past_end": ("index 1", lambda: Array(1, element_shape=[], dynamic_size=True).read(1)),
    "read_unwritten": ("never written", lambda: Array(2).write(0, 1.0).read(1)),
    "read_dtype": ("holds float32", lambda: Array(1).write(0, 1.0).read(0, tf.int32)),
    "closed": ("closed", lambda: Array(1).closed().size()),
    "gather_ragged": ("shape", lambda: Array(2).write(0, ramp(1)).write(1, ramp(2)).gather([0, 1])),
    "gather_shape": ("shape", lambda: Array(1).write(0, ramp(1)).gather([0], element_shape=[2])),
    "gather_nothing": ("not fully known", lambda: Array(1, element_shape=[2]).gather([])),
    "scatter_count": ("1 indices for 2 rows", lambda: Array(2).scatter([0], ramp(2)).flow),
    "scatter_past_end": ("index 2", lambda: Array(2).scatter([2], ramp(1)).flow),
    "scatter_twice": ("written already", lambda: Array(2).scatter([1, 1], ramp(2)).flow),
    "split_count": ("2 lengths", lambda: Array(3).split(ramp(2), [1, 1]).flow),
    "split_sum": ("add up to 3", lambda: Array(2).split(ramp(2), [1, 2]).flow),
    "concat_scalars": ("scalar", lambda: Array(1).write(0, 1.0).concat()),
    "concat_ragged": ("shape", lambda: Array(2).write(0, ramp(1, 2)).write(1, ramp(1, 3)).concat()),
    "concat_nothing": ("not fully known", lambda: Array(0).concat()),
    "gradient_shape": ("shape", lambda: Array(1).write(0, ramp(2)).gradient().write(0, ramp(3)).flow),
    "gradient_stops_growth": (
        "index 1",
        lambda: (x := Array(1, dynamic_size=True)).after(x.gradient().flow).write(1, 1.0).flow,
    ),
    "gradient_of_sums": ("no gradient", lambda: Array(1).gradient().write(0, 1.0).write(0, 1.0).gradient().flow),
    "stack_full": ("full", lambda: stacked([1.0, 2.0], most=1)[1]),
    "stack_empty": ("empty", lambda: popped(*stacked([1.0]), 2)),
    "stack_dtype": ("holds float32", lambda: stacked([1])[1]),
    "stack_closed": ("closed", pop_after_closing),
}


@each(ACCEPTED)
def test_answers(twins, scenario):
    assert_agrees(twins, scenario)


@each(REFUSED)
@pytest.mark.parametrize("jit", ["off"])
def test_refusals(twins, scenario):
    assert_refuses(twins, scenario)


def test_the_older_spelling_has_strings_for_handles(graph, tmp_path, jit):
    forward = Array(3, clear_after_read=False).split(ramp(3, 2), [1, 1, 1])
    backward = forward.gradient().write(0, ramp(1, 2)).scatter([0, 2], ramp(2, 1, 2))
    fetches = [forward.read(1), *forward.concat(), forward.size(), backward.gather([2, 0, 1])]
    with tf.control_dependencies(fetches):
        close = raw.TensorArrayCloseV3(handle=forward.handle)
    old = graph.as_graph_def()
    old.versions.producer = 25  # the last that has these ops
    makers = [node.name for node in old.node if node.op in ("TensorArrayV3", "TensorArrayGradV3")]
    old.node.add(name="zero", op="Const").attr["dtype"].type = F32.as_datatype_enum
    old.node[-1].attr["value"].tensor.CopyFrom(tf.make_tensor_proto(0.0))
    for node in old.node:
        node.op = node.op.replace("V3", "V2")
        node.attr.pop("identical_element_shapes", None)
        node.input[:] = [
            "zero" if name.removesuffix(":1") in makers and name not in makers else name for name in node.input
        ]
    with tf.Graph().as_default() as imported:
        imported.graph_def_versions.producer = 25
        tf.import_graph_def(old, name="")
    names = [x.name for x in fetches]
    with session(imported) as reference:
        expected = reference.run([names, close.name])[0]
    for found, wanted in zip(load(old, tmp_path, jit).run(names, {}, targets=[close.name]), expected, strict=True):
        np.testing.assert_array_equal(found, wanted, strict=True)
