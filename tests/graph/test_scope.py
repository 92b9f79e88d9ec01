import numpy as np
import pytest

import graphweld as gw
from graphweld.toolkit import FunctionRef, Graph, PartialShape, Scope, dtypes, graph_to_function, verify


def names(scope, *wanted):
    return [scope.unique_name(name) for name in wanted]


def test_a_repeated_name_is_numbered():
    assert names(Scope(), "add", "add", "add", "mul") == ["add", "add_1", "add_2", "mul"]


def test_a_numbered_name_is_reserved_too():
    granted = names(Scope(), "foo", "foo", "foo_1", "foo_2", "foo", "foo_2")
    assert granted == ["foo", "foo_1", "foo_1_1", "foo_2", "foo_3", "foo_2_1"]


def test_scopes_and_ops_share_a_table():
    root = Scope()
    assert root.sub_scope("child").prefix == "child"
    assert root.unique_name("child") == "child_1"
    assert root.sub_scope("child").unique_name("p") == "child_2/p"


def test_a_child_has_a_fresh_table_and_an_unnamed_child_does_not():
    root = Scope()
    child = root.sub_scope("a")
    assert [*names(root, "x"), *names(child, "x", "x")] == ["x", "a/x", "a/x_1"]
    assert [*names(root.sub_scope(""), "x"), *names(child.sub_scope(""), "x")] == ["x_1", "a/x_2"]
    assert child.sub_scope("b").unique_name("x") == "a/b/x"


def test_explicit_names_are_made_unique():
    named = Scope().with_op_name("w")
    assert [named.const(1).name, named.const(2).name, named.const(3, name="w").name] == ["w", "w_1", "w_2"]
    assert named.sub_scope("inner").const(1).name == "inner/Const"


def test_the_names_in_an_existing_graph_are_avoided():
    graph = Graph()
    graph.add("NoOp", "a/x")
    assert Scope(graph).sub_scope("a").unique_name("x") == "a/x_1"


def test_derived_scopes_inherit():
    root = Scope()
    a, b, c = (root.const(0, name=name) for name in "abc")
    outer = root.with_device("/cpu:0").with_control_dependencies(a).colocate_with(c)
    inner = outer.sub_scope("s").with_control_dependencies(b.output()).colocate_with(a)
    node = inner.op("NoOp")
    assert (node.device, list(node.control_inputs)) == ("/cpu:0", [a, b])
    assert node.attrs["_class"] == ("loc:@a", "loc:@c")
    assert root.colocate_with(node).op("NoOp").attrs["_class"] == ("loc:@a", "loc:@c")
    assert list(outer.op("NoOp").control_inputs) == [a]
    for plain in (root.op("NoOp"), inner.without_control_dependencies().without_colocation().op("NoOp")):
        assert not plain.control_inputs and not plain.attrs


def test_all_related_scopes_share_the_first_error():
    root = Scope()
    sibling = root.sub_scope("sibling")
    with pytest.raises(gw.InvalidArgumentError, match="Did you mean 'MatMul'") as first:
        root.sub_scope("child").op("Matmul")
    assert root.error is sibling.error is first.value
    with pytest.raises(gw.InvalidArgumentError, match="Matmul"):
        sibling.op("NoOp")
    assert Scope().error is None


def linear(scope, x):
    child, last = scope.composite("linear")
    return last.op("AddV2", child.op("Mul", x, child.const(2.0, name="weight")), child.const(1.0, name="bias"))


def test_a_composite_ends_in_an_op_of_its_own_name():
    root = Scope()
    y = linear(root, root.placeholder("float32", name="x"))
    assert [node.name for node in root.graph] == ["x", "linear/weight", "linear/Mul", "linear/bias", "linear"]
    assert linear(root, y).name == "linear_1"
    assert linear(root.sub_scope("net").with_op_name("top"), y).name == "net/top"
    nested = linear(root.composite("block").last, y)
    assert (nested.name, nested.inputs[0].node.name) == ("block", "block/Mul")


def test_the_last_scope_of_a_composite_serves_once():
    root = Scope()
    last = root.composite("c").last
    assert last.with_device("/cpu:0").op("NoOp").name == "c"
    with pytest.raises(gw.InvalidArgumentError, match="has its last op already"):
        last.op("NoOp")
    assert root.error is not None


def test_attributes_follow_from_inputs_and_plain_values():
    s = Scope()
    x = s.placeholder(np.float64, [None, 2])
    assert x.attrs == {"dtype": dtypes.float64, "shape": PartialShape((None, 2))}
    joined = s.op("ConcatV2", [[[1, 2]], x], 0)
    assert joined.attrs == {"N": 2, "T": dtypes.float64, "Tidx": dtypes.int32}
    assert s.op("IdentityN", [x, "text"]).attrs == {"T": (dtypes.float64, dtypes.string)}
    assert s.op("LeakyRelu", x, alpha=1).attrs["alpha"] == 1.0
    assert s.const(b"a\0").attr("value").array().item() == b"a\0"
    assert s.const(2**40).attr("dtype") is dtypes.int64
    verify(s.graph)


def test_a_function_can_be_an_attribute_or_an_op():
    s = Scope()
    x = s.placeholder("float32", name="x")
    negate = graph_to_function(s.graph, "negate", [x.output()], [s.op("Neg", x).output()])
    assert s.op("PartitionedCall", [x], f=negate, Tout=["float32"]).attrs["f"] == FunctionRef("negate")
    assert s.op("negate", x).output().dtype is dtypes.float32


@pytest.mark.parametrize(
    ("build", "complaint"),
    [
        (lambda s, x: s.op("AddV2", x), r"takes 2 inputs \(x, y\)"),
        (lambda s, x: s.op("AddN", x), "'inputs' must be a list"),
        (lambda s, x: s.op("AddV2", x, 0.5), "int32 cannot hold 0.5"),
        (lambda s, x: s.op("AddV2", x, np.float32(1), T="float32"), "needs input 0 to be float32"),
        (lambda s, x: s.op("Cast", x), "lacks the attribute 'DstT'"),
        (lambda s, x: s.op("Sum", x, 0, keepdims=True), "Did you mean 'keep_dims'"),
        (lambda s, x: s.op("Neg", Scope().const(1)), "not in this graph"),
        (lambda s, x: s.const(None), "cannot be made of None"),
    ],
)
def test_a_mistake_is_explained_and_adds_nothing(build, complaint):
    s = Scope()
    x = s.placeholder("int32")
    with pytest.raises(gw.InvalidArgumentError, match=complaint):
        build(s, x)
    assert list(s.graph) == [x] and not x.uses()
