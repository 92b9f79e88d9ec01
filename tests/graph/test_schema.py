import pytest

from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError
from graphweld.formats import parse_graph
from graphweld.graph import Graph, check_node, op_schema
from graphweld.graph.schema import op_names
from tests.reference import tf

F32 = dtypes.float32


def test_every_schema_matches_tensorflows_registry():
    from tensorflow.python.framework import op_def_registry

    assert {"_Arg", "Conv2D", "XlaLaunch"} <= set(op_names())
    for name in op_names():
        schema, expected = op_schema(name), op_def_registry.get(name)
        assert schema.is_stateful == expected.is_stateful
        assert schema.attr_kinds == {attr.name: attr.type for attr in expected.attr}
        assert set(schema.defaults) == {attr.name for attr in expected.attr if attr.HasField("default_value")}
        assert len(schema.inputs) == len(expected.input_arg)
        for ours, theirs in zip(
            schema.inputs + schema.outputs, [*expected.input_arg, *expected.output_arg], strict=True
        ):
            assert (ours.dtype.number if ours.dtype else 0) == theirs.type
            for field in ("name", "type_attr", "number_attr", "type_list_attr", "is_ref"):
                assert getattr(ours, field) == getattr(theirs, field)


def test_types_and_references_match_tensorflows_with_defaults_stripped():
    with tf.Graph().as_default() as reference:
        variable = tf.raw_ops.VariableV2(shape=[6], dtype=tf.float32)
        parts = tf.split(tf.raw_ops.Assign(ref=variable, value=tf.zeros(6)), 3)
        tf.identity_n([*tf.unique(tf.concat(parts, 0)), tf.constant("s"), tf.argmax(parts[0])])
        meta_graph = tf.compat.v1.train.export_meta_graph(strip_default_attrs=True)
    graph = parse_graph(meta_graph.graph_def.SerializeToString())
    for op in reference.get_operations():
        node = graph[op.name]
        check_node(node)
        assert [dtype.name for dtype in node.output_dtypes()] == [out.dtype.base_dtype.name for out in op.outputs]
        assert list(node.output_refs()) == [out.dtype != out.dtype.base_dtype for out in op.outputs]
    assert graph["Assign"].input_refs() == (True, False)
    assert graph["concat"].group_inputs("abcd") == [["a", "b", "c"], "d"]
    assert graph["VariableV2"].is_stateful and not graph["concat"].is_stateful


def test_an_attribute_falls_back_to_the_schemas_default():
    node = Graph().add("Conv2D", "conv\x1b", attrs={"use_cudnn_on_gpu": False})
    assert node.attr("dilations") == (1, 1, 1, 1)
    assert node.attr("data_format") == "NHWC"
    assert node.attr("use_cudnn_on_gpu") is False
    assert node.attr("strides", None) is None
    with pytest.raises(ModelFormatError, match=r"node 'conv\\x1b' \(Conv2D\) lacks the attribute 'strides'"):
        node.attr("strides")


@pytest.mark.parametrize(
    ("op", "outputs", "attrs", "message"),
    [
        ("AddV2", [0], {"T": F32}, "needs 2 inputs, but has 1"),
        ("Neg", [0], {"T": dtypes.int32}, "needs input 0 to be int32, but 'x:0' is float32"),
        ("Neg", [1], {"T": F32}, "has 1 outputs, but output 1 is used"),
        ("Neg", [0], {}, "lacks the attribute 'T'"),
        ("LeakyRelu", [0], {"alpha": "big"}, "'alpha' to be of kind float, but it is string"),
        ("Squeeze", [0], {"T": F32, "squeeze_dims": (1.0,)}, r"list\(int\), but it is list\(float\)"),
        ("Unpack", [0], {"T": F32, "num": 1 << 40}, "'num' to be a count"),
    ],
)
def test_a_node_that_does_not_fit_its_schema_is_rejected(op, outputs, attrs, message):
    graph = Graph()
    x = graph.add("Placeholder", "x", attrs={"dtype": F32})
    with pytest.raises(ModelFormatError, match=message):
        check_node(graph.add(op, "bad", map(x.output, outputs), attrs))


def test_a_custom_op_and_its_consumers_pass_the_check():
    graph = Graph()
    custom = graph.add("MyOp", "custom")
    check_node(custom)
    check_node(graph.add("Neg", "neg", [custom.output(3)], {"T": F32}))
    assert not custom.is_known and custom.is_stateful
