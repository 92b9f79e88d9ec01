import pytest

import graphweld as gw
from graphweld.formats import encode_graph
from graphweld.graph import argument_name
from graphweld.toolkit import Scope, graph_to_function, save, verify
from tests.reference import session, tf


def two_sums():
    s = Scope()
    feeds = [s.placeholder("int32", name=f"feed{n}").output() for n in (1, 2, 3)]
    add1 = s.op("AddN", feeds[:2], name="add1")
    add2 = s.op("AddN", [add1, feeds[2]], name="add2")
    return graph_to_function(s.graph, "sums", feeds, [add1.output(), add2.output()])


def graph_def(graph):
    return tf.compat.v1.GraphDef.FromString(encode_graph(graph))


def function_def(function):
    s = Scope()
    s.graph.library[function.name] = function
    return graph_def(s.graph).library.function[0]


def test_names_and_edges():
    function = two_sums()
    verify(function)
    proto = function_def(function)
    assert [arg.name for arg in proto.signature.input_arg] == ["feed1", "feed2", "feed3"]
    assert [arg.name for arg in proto.signature.output_arg] == ["add1", "add2"]
    assert {node.name: list(node.input) for node in proto.node_def} == {
        "add1_0": ["feed1", "feed2"],
        "add2_0": ["add1_0:sum:0", "feed3"],
    }
    assert dict(proto.ret) == {"add1": "add1_0:sum:0", "add2": "add2_0:sum:0"}
    assert not function.is_stateful


def test_the_function_can_be_called_here_and_in_tensorflow(tmp_path):
    s = Scope()
    s.op("PartitionedCall", [2, 10, 3], f=two_sums(), Tout=["int32", "int32"], name="call")
    save(s.graph, tmp_path / "graph.pb")
    assert gw.load(tmp_path / "graph.pb").run(["call:0", "call:1"]) == [12, 15]
    with tf.Graph().as_default() as graph:
        tf.import_graph_def(graph_def(s.graph), name="")
    assert session(graph).run(["call:0", "call:1"]) == [12, 15]


def test_an_argument_takes_the_name_before_a_node_does():
    s = Scope()
    upper = s.placeholder("float32", name="A").output()
    s.op("Neg", upper, name="a")
    assert [node.name for node in graph_to_function(s.graph, "f", [upper], []).body] == ["a", "a_0"]


@pytest.mark.parametrize(
    ("name", "expected"), [("Foo/Bar.1", "foo_bar_1"), ("12_/x9", "x9"), ("123", "unknown"), ("", "unknown")]
)
def test_argument_names(name, expected):
    assert argument_name(name) == expected


def test_explicit_output_names_and_body_names_keep_their_spelling():
    s = Scope()
    y = s.const(1, name="Some/Node").output()
    function = graph_to_function(s.graph, "f", [], [y, y], output_names=["Out", "Some/Node"])
    assert [node.name for node in function.body] == ["Some/Node_0", "Out_RetVal", "Some/Node_RetVal"]


def test_control_inputs_follow_the_data_inputs_sorted():
    s = Scope()
    x, z, b = s.placeholder("float32", name="x"), s.op("NoOp", name="z"), s.op("NoOp", name="b")
    s.with_control_dependencies(z, x, b).op("Neg", x)
    proto = function_def(graph_to_function(s.graph, "f", [x.output()], []))
    assert list(proto.node_def[-1].input) == ["x", "^b", "^x", "^z"]


def test_a_stateful_node_makes_the_function_stateful():
    s = Scope()
    noise = s.op("RandomUniform", [2], dtype="float32")
    assert graph_to_function(s.graph, "f", [], [noise.output()]).is_stateful


def test_a_given_body_may_take_one_output_of_several():
    s = Scope()
    halves = s.op("Split", 0, [1.0, 2.0], num_split=2, name="halves")
    y = s.op("Neg", halves.output(1))
    with pytest.raises(gw.InvalidArgumentError, match="has 2 outputs"):
        graph_to_function(s.graph, "f", [halves.output(1)], [y.output()])
    function = graph_to_function(s.graph, "f", [halves.output(1)], [y.output()], body=[y])
    assert [node.op for node in function.body] == ["_Arg", "Neg", "_Retval"]


def test_errors():
    s = Scope()
    x, gate = s.placeholder("float32", name="x").output(), s.op("NoOp", name="gate")
    reference = s.op("VariableV2", dtype="float32", shape=[], name="v").output()
    y = s.with_control_dependencies(gate).op("Neg", x, name="y")
    for inputs, outputs, options, complaint in [
        ([x, x], [], {}, "'x:0' is listed twice"),
        ([x], [x, x], {"output_names": ["a", "a"]}, "'a' is given twice"),
        ([x], [x], {"output_names": []}, "1 outputs, but 0 output names"),
        ([reference], [], {}, "input 'v:0' is a reference"),
        ([], [reference], {}, "output 'v:0' is a reference"),
        ([], [], {"body": [y, gate]}, "needs the tensor 'x:0', which is neither"),
        ([x], [], {"body": [y]}, "needs the control input 'gate', which is neither"),
        ([x], [y.output()], {"body": []}, "an output needs the tensor 'y:0'"),
        ([x], [], {"body": [x.node]}, "its node is in the body"),
    ]:
        with pytest.raises(gw.InvalidArgumentError, match=complaint):
            graph_to_function(s.graph, "f", inputs, outputs, **options)
