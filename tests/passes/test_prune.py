import pytest

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.graph import Graph, verify
from graphweld.passes.prune import extract, prune
from tests.passes.graphs import (
    assert_listing,
    assert_runs_as_tensorflow,
    building,
    convert,
    extracted,
    placeholder,
    reference_variable,
    tf,
    v1,
)


def test_only_what_the_fetches_and_targets_need_is_kept():
    with building() as graph:
        x = placeholder("x")
        y = tf.negative(x, name="y")
        target = tf.exp(x, name="target")
        tf.sin(y, name="unused")
    assert_listing(
        extracted(graph, [x], [y], [target.op]),
        """
        y = Neg x
        target = Exp x
        return y ^target
        """,
    )


def test_the_source_graph_is_not_edited():
    with building() as graph:
        tf.negative(placeholder("x"), name="y")
    source = convert(graph)
    function = extract(source, [source.tensor("x")], [source.tensor("y")], [])
    function.body["y"].attrs["T"] = dtypes.int32
    verify(source)
    assert [(node.op, node.attrs.get("T")) for node in source] == [("Placeholder", None), ("Neg", dtypes.float32)]


def test_feeding_an_inner_tensor_cuts_off_its_producers():
    with building() as graph:
        inner = tf.negative(placeholder("x"), name="inner")
        y = tf.exp(inner, name="y")
    function = extracted(graph, [inner], [y])
    assert_listing(function, "y = Exp inner\nreturn y")
    assert function.args[0].attrs["shape"] == PartialShape()


def test_an_unfed_placeholder_stays():
    with building() as graph:
        y = tf.exp(placeholder("x"), name="y")
    assert_listing(extracted(graph, [], [y]), "x = Placeholder\ny = Exp x\nreturn y")


def test_feeding_one_output_leaves_the_other_to_its_node(tmp_path):
    with building() as graph:
        x = placeholder("x")
        first, second = tf.unstack(x, name="parts")
        y = tf.subtract(first, second, name="y")
    assert_listing(extracted(graph, [x, first], [y]), "parts = Unpack x\ny = Sub parts_1 parts:1\nreturn y")
    assert_runs_as_tensorflow(tmp_path, graph, {x: [1, 2], first: 10}, [y])


def test_a_control_edge_from_a_fed_placeholder_is_satisfied_but_not_one_from_another_fed_node():
    with building() as graph:
        x = placeholder("x")
        inner = tf.exp(x, name="inner")
        with tf.control_dependencies([x, inner]):
            y = tf.constant(1, name="y")
    assert_listing(extracted(graph, [x, inner], [y]), "inner = Exp x\ny = Const 1 ^inner\nreturn y")


def test_a_tensor_can_be_fed_and_fetched_twice():
    with building() as graph:
        x = placeholder("x", (None, 3))
    function = extracted(graph, [x], [x, x])
    assert_listing(function, "return x x")
    assert function.args[0].attrs["shape"] == PartialShape((None, 3))


def test_a_default_is_used_only_without_a_feed():
    with building() as graph:
        x = v1.placeholder_with_default(tf.constant([1], name="default"), (None,), name="x")
    assert_listing(extracted(graph, [x], [x]), "return x")
    assert_listing(extracted(graph, [], [x]), "default = Const [1]\nx = PlaceholderWithDefault default\nreturn x")


def test_a_fed_reference_needs_no_variable(tmp_path):
    with building() as graph:
        y = reference_variable("v", [1.0, 2.0]) * 2
    assert_runs_as_tensorflow(tmp_path, graph, {graph.get_tensor_by_name("v:0"): [5, 6]}, [y])


def test_feeding_a_tensor_twice_is_refused():
    with building() as graph:
        x = placeholder("x")
    with pytest.raises(InvalidArgumentError, match="'x:0' is fed twice"):
        extracted(graph, [x, x], [x])


def test_the_output_of_a_custom_op_takes_the_type_that_its_reader_wants():
    graph = Graph()
    custom = graph.add("Custom", "custom")
    y = graph.add("Neg", "y", [custom.output()], {"T": dtypes.int64})
    assert extract(graph, [custom.output()], [y.output()], []).arg_dtypes == (dtypes.int64,)
    with pytest.raises(InvalidArgumentError, match="'custom:1': its type is unknown"):
        extract(graph, [custom.output(1)], [y.output()], [])


def test_arguments_of_the_graph_itself_become_placeholders_and_variables():
    graph = Graph()
    handle = graph.add("_Arg", "weight", attrs={"T": dtypes.resource, "index": 0})
    x = graph.add("_Arg", "x", attrs={"T": dtypes.int32, "index": 1})
    read = graph.add("ReadVariableOp", "read", [handle.output()], {"dtype": dtypes.int32})
    y = graph.add("Mul", "y", [x.output(), read.output()], {"T": dtypes.int32})
    result = graph.add("_Retval", "result", [y.output()], {"T": dtypes.int32, "index": 0})
    function = extract(graph, [], [result.output()], [])
    verify(function)
    assert [function.body[name].op for name in ("weight", "x", "result")] == ["VarHandleOp", "Placeholder", "Identity"]
    assert function.body["weight"].attrs["dtype"] is dtypes.int32


def test_prune_keeps_arguments_and_control_outputs():
    with building() as graph:
        x, unused = placeholder("x"), placeholder("unused")
        kept, dropped = tf.exp(x, name="kept"), tf.sin(unused, name="dropped")
    function = extracted(graph, [x, unused], [], [kept.op, dropped.op])
    function.control_outputs.pop()
    prune(function)
    verify(function)
    assert_listing(function, "kept = Exp x\nreturn ^kept")
    assert len(function.args) == 2
