"""Every model of the corpus reads, with the nodes, constants and weights that TensorFlow finds in it."""

import json

import numpy as np
import pytest

import graphweld as gw
from graphweld.formats import Checkpoint, read_model
from graphweld.graph import check_node, verify
from tests.corpus import CORPUS, needs_corpus
from tests.reference import tf

pytestmark = needs_corpus

CASES = sorted(path.parent for path in CORPUS.glob("*/*/runs.json"))


def reference_graph(model):
    from tensorflow.python.saved_model import loader_impl

    if model.kind == "saved_model":
        return loader_impl.parse_saved_model(str(model.folder)).meta_graphs[0].graph_def
    if model.kind == "meta_graph":
        return tf.compat.v1.MetaGraphDef.FromString(model.path.read_bytes()).graph_def
    return tf.compat.v1.GraphDef.FromString(model.path.read_bytes())


def assert_same_array(array, expected):
    expected = np.asarray(expected, object if array.dtype == object else None)
    assert (array.dtype, array.shape) == (expected.dtype, expected.shape)
    assert array.tolist() == expected.tolist() if array.dtype == object else array.tobytes() == expected.tobytes()


def assert_same_nodes(graph, protos):
    for proto in protos:
        node = graph[proto.name]
        check_node(node)
        assert (node.op, set(node.attrs)) == (proto.op, set(proto.attr))
        if node.op == "Const":
            assert_same_array(node.attr("value").array(), tf.make_ndarray(proto.attr["value"].tensor))


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_a_model_reads_as_in_tensorflow(case):
    runs = json.loads((case / "runs.json").read_text())
    model = read_model(case / runs["path"], runs.get("tags"))
    expected = reference_graph(model)
    verify(model.graph)
    assert [node.name for node in model.graph] == [node.name for node in expected.node]
    assert_same_nodes(model.graph, expected.node)
    for proto in expected.library.function:
        function = model.graph.library[proto.signature.name]
        verify(function)
        assert_same_nodes(function.body, proto.node_def)
    if "checkpoint" in runs or (case / "variables/variables.index").exists():
        checkpoint, reader = Checkpoint(model.checkpoint), tf.train.load_checkpoint(str(model.checkpoint))
        keys = sorted(reader.get_variable_to_shape_map())
        assert checkpoint.keys() == keys
        for key in keys:
            assert_same_array(checkpoint.read(key), reader.get_tensor(key))


@pytest.mark.parametrize(
    "case",
    [case for case in CASES if any(case.rglob("*.index")) or any(case.glob("*.meta"))],
    ids=lambda case: case.name,
)
@pytest.mark.filterwarnings("error")
def test_a_loaded_checkpoint_is_saved_as_it_was(case, tmp_path):
    runs = json.loads((case / "runs.json").read_text())
    file = read_model(case / runs["path"], runs.get("tags"))
    model = gw.load(case / runs["path"], tags=runs.get("tags"), jit="off")
    if not model.variables:
        pytest.skip("the model has no variables")
    model.restore_checkpoint(file.checkpoint)  # the init op may have changed some
    model.save_checkpoint(tmp_path / "saved")
    ours, theirs = (tf.train.load_checkpoint(str(prefix)) for prefix in (tmp_path / "saved", file.checkpoint))
    assert ours.get_variable_to_dtype_map() == theirs.get_variable_to_dtype_map()
    for key in theirs.get_variable_to_dtype_map():
        np.testing.assert_array_equal(ours.get_tensor(key), theirs.get_tensor(key), strict=True)


@pytest.mark.parametrize("name", ["keras_imagenet_main.pbtxt", "opens2s_gnmt_mixed_precision.pbtxt.gz"])
def test_a_large_text_graph_fits_the_schemas(name):
    graph = read_model(CORPUS / "clustering" / name).graph
    verify(graph)
    for node in graph:
        check_node(node)
    assert len(graph) > 2000
