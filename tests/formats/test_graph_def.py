import gzip
import subprocess
import sys

import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError, ResourceExhaustedError
from graphweld.core.shapes import PartialShape
from graphweld.formats import parse_graph, read_model
from graphweld.graph import FunctionRef, check_node, verify
from tests.reference import tf

WEIGHTS = np.random.default_rng(0).normal(size=(40, 40)).astype(np.float32)


@pytest.fixture(scope="module")
def graph_def():
    with tf.Graph().as_default() as graph:
        x = tf.compat.v1.placeholder(tf.float32, [None, 40], name="x")
        with tf.control_dependencies([tf.no_op("before")]), tf.device("/cpu:0"):
            tf.matmul(tf.split(x, 2)[1], tf.constant(WEIGHTS, name="w"), transpose_b=True, name="y")
    return graph.as_graph_def()


ENCODINGS = {
    "binary": lambda proto: proto.SerializeToString(),
    "text": lambda proto: str(proto).encode(),
    "gzipped binary": lambda proto: gzip.compress(proto.SerializeToString()),
    "gzipped text": lambda proto: gzip.compress(str(proto).encode()),
    "text from Windows": lambda proto: f"# café\n\n{proto}".replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": lambda proto: str(proto).encode("utf-16"),
    "reversed": lambda proto: type(proto)(node=proto.node[::-1], versions=proto.versions).SerializeToString(),
}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_is_told_by_content(tmp_path, graph_def, encoding):
    (tmp_path / "model.h5").write_bytes(ENCODINGS[encoding](graph_def))
    model = read_model(tmp_path / "model.h5")
    graph, y = model.graph, model.graph["y"]
    verify(graph)
    assert (model.kind, model.folder, model.signatures) == ("graph_def", tmp_path, {})
    assert graph.producer == tf.version.GRAPH_DEF_VERSION
    assert [tensor.name for tensor in y.inputs] == ["split:1", "w:0"]
    assert (y.device, y.attr("transpose_b"), y.attr("T")) == ("/device:CPU:0", True, dtypes.float32)
    assert list(graph["w"].control_inputs) == [graph["before"]]
    assert graph["x"].attr("shape") == PartialShape((None, 40))
    np.testing.assert_array_equal(graph["w"].attr("value").array(), WEIGHTS)


def test_reading_does_not_import_tensorflow(tmp_path, graph_def):
    (tmp_path / "g.pb").write_bytes(graph_def.SerializeToString())
    code = "import sys, graphweld.formats as f; f.read_model('g.pb'); print('tensorflow' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True) == "False\n"


def constant(tensor):
    text = f"node {{ name: 'c' op: 'Const' attr {{ key: 'value' value {{ tensor {{ {tensor} }} }} }} }}"
    return parse_graph(text)["c"].attr("value")


@pytest.mark.parametrize(
    "dtype", [d for d in dtypes.ALL if d.kind not in ("resource", "variant", "quantised")], ids=str
)
@pytest.mark.parametrize("count", [0, 1, 2, 6])
def test_constants_equal_tensorflows(dtype, count):
    values = np.array([3, -100, 0, 7, 1, 2][:count])
    values = values.astype("S").astype(object) if dtype is dtypes.string else values.astype(dtype.numpy)
    proto = tf.make_tensor_proto(values, tf.as_dtype(dtype.number), shape=[2, 3])
    expected = tf.io.parse_tensor(proto.SerializeToString(), proto.dtype).numpy()
    array = constant(proto).array()
    assert (array.dtype, array.tolist()) == (expected.dtype, expected.tolist())
    assert not array.flags.writeable


@pytest.mark.parametrize("value", [[b"", b"a\0", b"\xff" * 200], [True, False], np.zeros((0, 3)), 1j], ids=type)
def test_packed_constants_equal_tensorflows(value):
    proto = type(tf.make_tensor_proto(0)).FromString(tf.io.serialize_tensor(tf.constant(value)).numpy())
    np.testing.assert_array_equal(constant(proto).array(), tf.constant(value).numpy(), strict=True)


def test_a_bad_constant_fails_only_when_it_is_used():
    short = constant("dtype: DT_INT32 tensor_shape { dim { size: 2 } } tensor_content: 'abc'")
    huge = constant("dtype: DT_INT32 tensor_shape { dim { size: 1000000000000000 } } int_val: 1")
    with pytest.raises(ModelFormatError, match=r"'value' of 'c' .* needs 8 bytes, but has 3"):
        short.array()
    with pytest.raises(ResourceExhaustedError):
        huge.array()


def test_attributes_are_plain_values():
    node = parse_graph(r"""node { name: "_n" op: "Custom"
        attr { key: "s" value { s: "\377a" } }  attr { key: "zero" value { i: 0 } }
        attr { key: "empty" value { list {} } }  attr { key: "ref" value { type: DT_INT32_REF } }
        attr { key: "shapes" value { list { shape {} shape { unknown_rank: true } } } }
        attr { key: "f" value { func { name: "g" attr { key: "x" value { f: 0.5 } } } } } }""")["_n"]
    assert node.attrs == {
        "s": "\udcffa",
        "zero": 0,
        "empty": (),
        "ref": dtypes.int32,
        "shapes": (PartialShape(()), PartialShape(None)),
        "f": FunctionRef("g", {"x": 0.5}),
    }


@pytest.mark.parametrize(("producer", "dims"), [(0, None), (21, None), (22, ())])
def test_an_old_placeholders_empty_shape_is_unknown(producer, dims):
    text = "node { name: 'x' op: 'Placeholder' attr { key: 'shape' value { shape {} } } }"
    assert parse_graph(f"{text} versions {{ producer: {producer} }}")["x"].attr("shape") == PartialShape(dims)


def test_a_function_body_has_tensorflows_edges():
    variable = tf.Variable(1.0)

    @tf.function(autograph=False)
    def inner(x):
        variable.assign_add(1.0)
        values, indices = tf.math.top_k(tf.split(x, 3)[2], 2)
        return indices, values, x

    reference = inner.get_concrete_function(tf.TensorSpec([9]))
    outer = tf.function(lambda x: inner(x), autograph=False).get_concrete_function(tf.TensorSpec([9]))
    graph = parse_graph(outer.graph.as_graph_def().SerializeToString())
    function = graph.library.instantiate(graph["StatefulPartitionedCall"].attr("f"))
    verify(function)
    for node in function.body:
        check_node(node)
    for name in ("TopKV2", "Identity", "Identity_1", "Identity_2"):
        expected = reference.graph.get_operation_by_name(name).inputs
        assert [tensor.name for tensor in function.body[name].inputs] == [tensor.name for tensor in expected]
    assert function.arg_dtypes == (dtypes.float32, dtypes.resource)
    assert function.result_dtypes == (dtypes.int32, dtypes.float32, dtypes.float32)
    assert [node.op for node in function.control_outputs] == ["AssignAddVariableOp"]
    assert function.is_stateful


LIBRARY = """
node { name: "call" op: "Total" attr { key: "T" value { type: DT_INT64 } } attr { key: "N" value { i: 3 } } }
library {
  function {
    signature {
      name: "Total"
      input_arg { name: "xs" type_attr: "T" number_attr: "N" }
      output_arg { name: "sum" type_attr: "T" }
      output_arg { name: "second" type_attr: "T" }
      attr { name: "T" type: "type" default_value { type: DT_FLOAT } }
      attr { name: "N" type: "int" }
    }
    node_def {
      name: "add" op: "AddN" input: "xs"
      attr { key: "T" value { placeholder: "T" } } attr { key: "N" value { placeholder: "N" } }
    }
    ret { key: "sum" value: "add:sum:0" }
    ret { key: "second" value: "xs:1" }
  }
  function {
    signature { name: "Outer" input_arg { name: "x" type: DT_FLOAT } output_arg { name: "y" type: DT_FLOAT } }
    node_def { name: "total" op: "Total" input: ["x", "custom:out:0"] attr { key: "N" value { i: 2 } } }
    node_def { name: "custom" op: "MyOp" input: "^x" }
    ret { key: "y" value: "total:second:0" }
  }
  function { signature { name: "Broken" } node_def { name: "n" op: "Neg" input: "nothing:y:0" } }
}"""


def test_placeholders_take_the_callers_attributes():
    graph = parse_graph(LIBRARY)
    function = graph["call"].callee()
    verify(function)
    assert function.arg_dtypes == (dtypes.int64,) * 3
    assert function.body["add"].attrs == {"T": dtypes.int64, "N": 3}
    assert [source.node for source in function.body["add"].inputs] == function.args
    assert function.results[1].inputs == [function.args[1].output()]
    assert graph.library.instantiate(FunctionRef("Total", {"N": 2})).arg_dtypes == (dtypes.float32,) * 2
    with pytest.raises(ModelFormatError, match="must set the attribute 'N'"):
        graph.library["Total"]


def test_a_body_can_call_by_name_and_hold_custom_ops():
    function = parse_graph(LIBRARY).library["Outer"]
    assert function.results[0].inputs[0].name == "total:1"
    assert [source.name for source in function.body["total"].inputs] == ["x:0", "custom:0"]


def test_a_broken_function_fails_only_when_it_is_used():
    library = parse_graph(LIBRARY).library
    with pytest.raises(ModelFormatError, match="function 'Broken': 'n' has the input 'nothing:y:0'"):
        library["Broken"]
