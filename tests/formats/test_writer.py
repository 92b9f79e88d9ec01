"""Writing GraphDefs. TensorFlow's own parser and importer judge the result."""

import os

import numpy as np
import pytest
from google.protobuf import text_format

import graphweld as gw
from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.formats import encode_graph, graph_to_text, parse_graph, read_model, write_graph
from graphweld.graph import FunctionRef, Graph, TensorAttr
from tests.reference import session, tf

GraphDef = tf.compat.v1.GraphDef

ODDITIES = r"""
node { name: "é\"" op: "Custom" device: "/job:w/device:GPU:1"
  attr { key: "ref" value { type: DT_FLOAT_REF } }
  attr { key: "refs" value { list { type: [DT_INT32, DT_INT32_REF] } } }
  attr { key: "bytes" value { s: "\377\000" } }
  attr { key: "empty" value { list {} } }
  attr { key: "zero" value { i: 0 } }
  attr { key: "no" value { b: false } }
  attr { key: "floats" value { list { f: [0.1, -0.0, inf] } } }
  attr { key: "shapes" value { list { shape {} shape { unknown_rank: true } shape { dim { size: -1 } } } } }
  attr { key: "call" value { func { name: "twice" attr { key: "T" value { type: DT_HALF } } } } }
  attr { key: "splat" value { tensor { dtype: DT_FLOAT tensor_shape { dim { size: 99999999999 } } float_val: 2 } } }
  attr { key: "variant" value { tensor { dtype: DT_VARIANT tensor_shape {} variant_val { type_name: "list" } } } }
}
node { name: "b" op: "Custom" input: ["é\":2", "é\"", "^é\""] attr { key: "ref" value { type: DT_FLOAT } } }
library {
  function {
    signature { name: "twice" input_arg { name: "x" type_attr: "T" is_ref: true }
                output_arg { name: "y" type_attr: "T" } attr { name: "T" type: "type" } }
    node_def { name: "sum" op: "AddV2" input: ["x", "x"] attr { key: "T" value { placeholder: "T" } } }
    ret { key: "y" value: "sum:z:0" }
    resource_arg_unique_id { key: 0 value: 3 }
  }
  gradient { function_name: "twice" gradient_func: "twice" }
}
versions { producer: 1200 min_consumer: 12 bad_consumers: 7 }
"""


@pytest.fixture(params=["binary", "text"])
def written(request):
    if request.param == "binary":
        return lambda graph: GraphDef.FromString(encode_graph(graph))
    return lambda graph: text_format.Parse(graph_to_text(graph), GraphDef())


def test_a_round_trip_keeps_what_the_graph_has_no_place_for(written):
    assert written(parse_graph(ODDITIES).copy()) == text_format.Parse(ODDITIES, GraphDef())


@pytest.mark.parametrize("shape", [(), (1,), (0, 2), (2, 3)])
def test_constants_of_every_type(written, shape):
    graph = Graph(producer=1200)
    for dtype in dtypes.ALL:
        if dtype.kind not in ("resource", "variant", "quantised"):
            numbers = np.arange(3, 3 + np.prod(shape, dtype=int)).reshape(shape)
            value = TensorAttr.of(numbers.astype("S" if dtype is dtypes.string else dtype.numpy), dtype)
            graph.add("Const", dtype.name, attrs={"dtype": dtype, "value": value})
    for node in written(graph).node:
        found = tf.make_ndarray(node.attr["value"].tensor)
        np.testing.assert_array_equal(found, graph[node.name].attr("value").array(), strict=True)


@pytest.mark.parametrize("is_edited", [False, True])
def test_tensorflow_runs_written_functions(written, is_edited):
    @tf.function
    def halve_while_large(x):
        low, high = tf.split(x, 2)
        while tf.reduce_sum(high) > 1:
            tf.debugging.assert_all_finite(high, "high")
            high = high / 2 if low[0] > 0 else high / 3
        return low, high, high

    with tf.Graph().as_default() as original:
        tf.concat(halve_while_large(tf.compat.v1.placeholder(tf.float32, [4], "x")), 0, "y")
    graph = parse_graph(original.as_graph_def().SerializeToString())
    for name in list(graph.library) if is_edited else ():
        graph.library[name] = graph.library[name].copy()
    with tf.Graph().as_default() as imported:
        tf.import_graph_def(written(graph), name="")
    feeds = {"x:0": [1, 2, 3, 4]}
    np.testing.assert_array_equal(session(imported).run("y:0", feeds), session(original).run("y:0", feeds))


def test_attributes_that_a_pass_sets(written):
    graph = Graph()
    attrs = {"one": 1, "yes": True, "f": FunctionRef("g", {"s": ("a",)}), "shape": PartialShape(()), "real": 1.0}
    graph.add("Custom", "a", attrs=attrs)
    graph.add("Custom", "b", attrs={"one": True})
    assert [node.attrs for node in parse_graph(written(graph).SerializeToString())] == [attrs, {"one": True}]
    graph["a"].attrs["mixed"] = (1, "a")
    with pytest.raises(gw.InvalidArgumentError, match="attribute 'mixed' of 'a'"):
        written(graph)


@pytest.mark.parametrize(("name", "start"), [("g.pb", b"\n"), ("g.pbtxt", b"node {"), ("g.pbtxt.gz", b"\x1f\x8b")])
def test_the_name_picks_the_form(tmp_path, name, start):
    write_graph(parse_graph(ODDITIES), tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(start)
    assert len(read_model(tmp_path / name).graph) == 2


def test_a_failed_write_leaves_the_old_file(tmp_path, monkeypatch):
    def fail(descriptor):
        raise OSError(28, "No space left on device")

    path = tmp_path / "g.pb"
    path.write_bytes(b"old")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(gw.Error, match=r"cannot write .*No space"):
        write_graph(parse_graph(ODDITIES), path)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_bytes() == b"old"
