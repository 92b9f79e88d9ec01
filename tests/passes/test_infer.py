import json

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.formats import read_model
from graphweld.graph import Graph
from graphweld.passes.infer import infer_shapes
from graphweld.passes.prune import extract
from graphweld.passes.references import make_reads_explicit
from tests.corpus import CORPUS, needs_corpus
from tests.passes.graphs import after, building, extracted, placeholder, raw, reference_variable, tf, v1

PASSES = [make_reads_explicit, infer_shapes]


def inferred(graph, feeds, tensor, targets=()):
    return extracted(graph, feeds, [tensor], targets, PASSES).results[0].inputs[0].shape.dims


def test_known_sizes_pass_by_unknown_ones():
    with building() as graph:
        x = placeholder("x", (None, 9, 9, 3))
        y = tf.nn.max_pool2d(tf.nn.conv2d(x, np.ones((3, 3, 3, 8), np.float32), 2, "SAME"), 2, 2, "VALID")
    assert inferred(graph, [x], y) == (None, 2, 2, 8)


def test_shape_tensors_carry_symbols():
    with building() as graph:
        x = placeholder("x", (None, 4, 6))
        z = tf.reshape(x, tf.stack([tf.shape(x)[0] * 2, tf.shape(x)[2] * 2]))
    assert inferred(graph, [x], z) == (None, 12)


def test_two_unknown_sizes_are_not_taken_to_be_equal():
    with building() as graph:
        x, y = placeholder("x", (None,)), placeholder("y", (None,))
        same, other = (tf.zeros([tf.shape(x)[0] - tf.shape(z)[0] + 3]) for z in (x, y))
    assert inferred(graph, [x], same) == (3,)
    assert inferred(graph, [x, y], other) == (None,)


def test_unknown_rank_and_rejected_inputs_give_unknown_shapes():
    with building() as graph:
        x = placeholder("x", None)
        product = tf.matmul(x, tf.ones((3, 3)))
    assert inferred(graph, [x], product) is None
    function = extracted(graph, [x], [product])
    function.args[0].attrs["shape"] = PartialShape((2, 5))
    assert after(PASSES, function).results[0].inputs[0].shape.dims is None


def test_custom_ops_and_recorded_shapes_are_not_believed():
    graph = Graph()
    custom = graph.add("Custom", "custom")
    y = graph.add("Neg", "y", [custom.output()], {"T": dtypes.float32, "_output_shapes": (PartialShape((2,)),)})
    function = after(PASSES, extract(graph, [], [y.output()], []))
    assert function.body["custom"].shapes is None
    assert function.body["y"].output().shape.dims is None


def test_a_read_has_its_variables_shape_unless_that_can_change():
    with building() as graph:
        fixed, free = tf.Variable([1.0, 2.0]), tf.Variable([1.0], shape=tf.TensorShape(None))
        old, reshaped = reference_variable("old", [1.0, 2.0]), reference_variable("reshaped", [1.0, 2.0])
        # No fetch below needs this node, but another call may have run it.
        v1.assign(reshaped, [1.0, 2.0, 3.0], validate_shape=False)
        reads = [-variable for variable in (fixed, free, old, reshaped)]
    assert [inferred(graph, [], read) for read in reads] == [(2,), None, (2,), None]


def test_sizes_do_not_grow_with_the_depth_of_the_graph():
    with building() as graph:
        y = x = placeholder("x", (None, 3))
        for _ in range(100):
            y = raw.Pad(input=y[1:-1:2], paddings=[[1, 2], [0, 0]])
            y = tf.tile(y, [3, 1])
    assert inferred(graph, [x], y) == (None, 3)


@needs_corpus
@pytest.mark.parametrize("name", ["cnn_vad", "tf2onnx_ae0", "tf2onnx_fc-layers", "tf2onnx_lstm"])
def test_shapes_agree_with_tensorflow_on_real_models(name):
    folder = CORPUS / "models" / name
    case = json.loads((folder / "runs.json").read_text())
    graph = read_model(folder / case["path"]).graph
    function = after(PASSES, extract(graph, [], [graph.tensor(x) for x in case["runs"][0]["fetches"]], []))
    with building() as reference:
        v1.import_graph_def(v1.GraphDef.FromString((folder / case["path"]).read_bytes()), name="")
    compared = 0
    for node in function.body:
        for tensor in node.outputs():
            if tensor.shape.dims is not None:
                theirs = reference.get_tensor_by_name(tensor.name).shape
                assert theirs.is_compatible_with(tensor.shape.dims), tensor
                compared += node.op not in ("Const", "Identity") and theirs == tf.TensorShape(tensor.shape.dims)
    assert compared >= 8
