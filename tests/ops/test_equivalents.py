"""What the case tables cannot pose, mostly compared with an equivalent form that TensorFlow runs on a CPU."""

from dataclasses import replace

import numpy as np
import pytest

import graphweld as gw
from graphweld import ops
from graphweld.graph import op_schema
from graphweld.prim import Builder
from graphweld.prim.interpreter import interpret
from tests.ops import harness
from tests.ops.cases import EXACT, SUM, bools, case, floats, ints, specials
from tests.ops.cases.convolution import PADDINGS, conv, depthwise, explicit, spatial
from tests.ops.cases.filter_gradients import DEPTHWISE
from tests.ops.cases.filter_gradients import gradient as filter_gradient
from tests.ops.cases.normalisation_gradients import batch_norm
from tests.ops.cases.pooling import pool
from tests.ops.cases.pooling_gradients import gradient as pool_gradient
from tests.ops.cases.pooling_gradients import ties
from tests.ops.cases.transposed_convolution import transposed
from tests.ops.graphs import Twins, load
from tests.reference import tf

raw, v1 = tf.raw_ops, tf.compat.v1


@pytest.fixture(params=["eager", "symbolic", "compiled"])
def answer(request, tmp_path):
    """Graphweld's answer to a case, in each of its ways."""
    ways = {
        "eager": harness.run_eagerly,
        "symbolic": harness.run_symbolically,
        "compiled": lambda problem: harness.run_compiled(problem, tmp_path),
    }
    return lambda subject: ways[request.param](harness.pose(subject))[0]


def reference(subject):
    return harness.pose(subject).expected[0]


def channels_first(original):
    inputs, attrs = list(original.inputs), dict(original.attrs)
    rank = len(attrs["strides"])
    order = [0, rank - 1, *range(1, rank - 1)]
    for position, argument in enumerate(op_schema(original.op).inputs):
        if argument.name in ("input_sizes", "orig_input_shape"):
            inputs[position] = np.int32(inputs[position])[order]
        elif not argument.name.startswith("filter"):
            inputs[position] = inputs[position].transpose(order)
    for name in attrs.keys() & {"ksize", "strides", "dilations", "explicit_paddings"}:
        attrs[name] = np.reshape(attrs[name], (rank, -1))[order].reshape(-1).tolist()
    attrs["data_format"] = "NCHW" if rank == 4 else "NCDHW"
    result_order = range(rank) if "BackpropFilter" in original.op else order
    return replace(original, inputs=tuple(inputs), attrs=attrs), result_order


@pytest.mark.parametrize(
    "original",
    [
        conv((2, 9, 8, 4), (3, 2, 2, 6), spatial(2, 1), dilations=spatial(1, 2)),
        conv((2, 9, 8, 3), (3, 2, 3, 5), spatial(1, 3), **explicit(0, 1, 2, 3)),
        conv((2, 5, 6, 7, 3), (2, 3, 1, 3, 4), spatial(1, 2, 3), op="Conv3D"),
        depthwise((2, 9, 8, 3), (3, 2, 3, 2), spatial(2, 2)),
        transposed((2, 9, 8, 3), (3, 2, 3, 5), (2, 3)),
        transposed((2, 5, 6, 4, 3), (3, 2, 2, 3, 5), (2, 3, 1), op="Conv3DBackpropInputV2"),
        transposed((2, 9, 8, 3), (3, 2, 3, 2), (2, 2), op="DepthwiseConv2dNativeBackpropInput"),
        pool("MaxPool", floats(2, 9, 8, 3), (3, 2), (2, 1), **explicit(2, 1, 0, 1)),
        pool("AvgPool", floats(2, 9, 8, 3), (3, 2), (2, 1), "SAME"),
        *(pool(op, floats(2, 5, 6, 7, 3), (3, 2, 1), (2, 1, 3), "SAME") for op in ("MaxPool3D", "AvgPool3D")),
        filter_gradient((2, 9, 8, 3), (3, 2, 3, 5), (1, 3), **explicit(0, 1, 2, 3)),
        filter_gradient((2, 9, 8, 3), (3, 2, 3, 2), (2, 2), op=DEPTHWISE),
        filter_gradient((2, 5, 6, 4, 3), (3, 2, 2, 3, 5), (2, 3, 1), op="Conv3DBackpropFilterV2"),
        *(pool_gradient(op, ties(2, 9, 8, 3), (3, 2), (2, 1), "SAME") for op in ("MaxPoolGrad", "AvgPoolGrad")),
        *(pool_gradient(op, ties(2, 5, 6, 7, 3), (3, 2, 1), (2, 1, 3)) for op in ("MaxPool3DGrad", "AvgPool3DGrad")),
    ],
    ids=lambda original: original.op,
)
def test_channels_first_is_channels_last_transposed(answer, original):
    subject, order = channels_first(original)
    harness.assert_agrees(answer(subject), reference(original).transpose(order), original.tolerance)


@pytest.mark.parametrize(
    "subject",
    [
        depthwise((2, 9, 11, 3), (3, 2, 3, 2), dilations=spatial(2, 3)),
        conv((1, 7, 6, 8, 2), (2, 2, 3, 2, 3), spatial(2, 1, 1), "VALID", "Conv3D", dilations=spatial(3, 1, 2)),
        *(
            transposed((2, 11, 12, 2), (3, 2, 2, 3), strides, padding, dilations=spatial(2, 3))
            for strides in ((1, 1), (3, 2))
            for padding in PADDINGS
        ),
    ],
    ids=lambda subject: subject.op,
)
def test_dilation_is_a_filter_with_gaps(answer, subject):
    attrs, (first, filters, *rest) = dict(subject.attrs), subject.inputs
    dilations = attrs.pop("dilations")[1:-1]
    gapped = np.zeros([*((n - 1) * d + 1 for n, d in zip(filters.shape, dilations)), *filters.shape[-2:]], np.float32)
    gapped[tuple(slice(None, None, d) for d in dilations)] = filters
    expected = reference(replace(subject, inputs=(first, gapped, *rest), attrs=attrs))
    harness.assert_agrees(answer(subject), expected, SUM)


def test_a_grouped_transpose_joins_those_of_its_groups(answer):
    subject = transposed((2, 7, 8, 6), (3, 3, 3, 10), (2, 2))
    _, filters, x = subject.inputs
    groups = zip(np.split(filters, 2, axis=3), np.split(x, 2, axis=3))
    parts = [reference(case(subject.op, [2, 7, 8, 3], *group, **subject.attrs)) for group in groups]
    harness.assert_agrees(answer(subject), np.concatenate(parts, axis=3), SUM)


@pytest.mark.parametrize("op", ["Conv2DBackpropFilter", DEPTHWISE])
@pytest.mark.parametrize("padding", PADDINGS)
def test_a_dilated_filter_gradient_samples_that_of_a_wider_filter(answer, op, padding):
    wider = filter_gradient((2, 11, 12, 2), (5, 4, 2, 3), (2, 2), padding, op)
    x, _, dy = wider.inputs
    subject = case(op, x, (3, 2, 2, 3), dy, dilations=spatial(2, 3), **wider.attrs)
    harness.assert_agrees(answer(subject), reference(wider)[::2, ::3], SUM)


@pytest.mark.parametrize("groups", [2, 6])
def test_a_grouped_filter_gradient_joins_those_of_its_groups(answer, groups):
    subject = filter_gradient((2, 7, 8, 6), (3, 2, 6 // groups, 12), (2, 1))
    x, _, dy = subject.inputs
    sizes, pairs = (3, 2, 6 // groups, 12 // groups), zip(np.split(x, groups, 3), np.split(dy, groups, 3))
    parts = [reference(case(subject.op, images, sizes, gradient, **subject.attrs)) for images, gradient in pairs]
    harness.assert_agrees(answer(subject), np.concatenate(parts, axis=3), SUM)


def test_a_frozen_batch_norm_gradient_takes_channels_first(answer):
    original = batch_norm(floats(2, 4, 5, 3), is_training=False)
    inputs = [x.transpose(0, 3, 1, 2) if x.ndim == 4 else x for x in original.inputs]
    subject = case(original.op, *inputs, data_format="NCHW", **original.attrs)
    harness.assert_agrees(answer(subject), reference(original).transpose(0, 3, 1, 2), SUM)


@pytest.mark.parametrize("mode", ["REFLECT", "SYMMETRIC"])
@pytest.mark.parametrize("padding", PADDINGS)
def test_fused_pad_conv(twins, mode, padding):
    x, paddings = v1.placeholder(tf.float32, [None] * 4), [[0, 0], [1, 2], [3, 0], [0, 0]]
    attrs = {"mode": mode, "strides": spatial(2, 1), "padding": padding}
    y = raw.FusedPadConv2D(input=x, paddings=paddings, filter=floats(3, 3, 2, 4), **attrs)
    both, images = twins(), floats(2, 5, 6, 2)
    # One at a time, since TensorFlow's kernel answers every image of a small batch with the first one's result.
    singles = [both.agree([y], {x: image[None]}, tolerance=SUM)[0] for image in images]
    harness.assert_agrees(both.ours([y], {x: images})[0], np.concatenate(singles), SUM)


@pytest.mark.parametrize(
    "value", [bools(9), bools(3, 4, 2), bools(0, 3), np.zeros((2, 2), bool), specials(), ints(5, 7)]
)
def test_where(twins, value):
    x = v1.placeholder(value.dtype)
    found = raw.Where(condition=x)
    both = twins()
    both.agree([found], {x: value})
    both.refuse(gw.InvalidArgumentError, "at least one axis", [found], {x: value.dtype.type(1)})


@pytest.mark.parametrize("scaled", [False, True])
def test_global_batch_norm(tmp_path, jit, scaled):
    inputs = floats(2, 3, 4, 9), *(floats(9, low=0.1, seed=seed) for seed in range(4))
    attrs = {"variance_epsilon": {"f": 0.01}, "scale_after_normalization": {"b": scaled}}
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(old_graph("BatchNormWithGlobalNormalization", inputs, **attrs), name="")
    old = graph.get_operation_by_name("old")
    Twins(graph, tmp_path, jit).agree(old.outputs, dict(zip(old.inputs, inputs)), tolerance=SUM)


def test_top_k_is_top_k_v2_with_an_attribute(tmp_path):
    x = ints(3, 33, dtype=np.float32)
    results = load(old_graph("TopK", [x], k={"i": 7}), tmp_path).run(["old:0", "old:1"], {"input0:0": x})
    for actual, expected in zip(results, harness.pose(case("TopKV2", x, 7)).expected, strict=True):
        harness.assert_agrees(actual, expected, EXACT)


@pytest.mark.parametrize("index", [0, 2, -1])
def test_a_slice_gradient_takes_an_index_that_is_known_only_at_run_time(index):
    problem = harness.pose(case("StridedSliceGrad", [4, 3], [index], [0], [1], floats(3), shrink_axis_mask=1))
    b = Builder()
    inputs = [b.const(array) for array in problem.arrays]
    inputs[1] = b.param(inputs[1].dtype, [1])
    (result,) = interpret(b.program(ops.lower(b, problem.definition, problem.node, inputs)), problem.arrays[1:2], {})
    harness.assert_agrees(result, problem.expected[0], EXACT)


def old_graph(op, inputs, **attrs):
    """One node, in a graph from before TensorFlow withdrew its op."""
    with tf.Graph().as_default() as graph:
        sources = [v1.placeholder(tf.float32, x.shape, name=f"input{i}").op.name for i, x in enumerate(inputs)]
    graph_def = graph.as_graph_def()
    graph_def.versions.producer = 6
    attrs["T"] = {"type": tf.float32.as_datatype_enum}
    graph_def.node.add(name="old", op=op, input=sources, attr={k: v1.AttrValue(**v) for k, v in attrs.items()})
    return graph_def
