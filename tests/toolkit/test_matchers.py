import subprocess
import sys

import numpy as np
import pytest

from graphweld.testing import (
    AssignedDevice,
    Attr,
    Const,
    ConstantValue,
    CtrlDeps,
    Inputs,
    Name,
    NodeWith,
    Op,
    Out,
    assert_matches,
    find_node_by_name,
)
from graphweld.toolkit import Scope, dtypes


@pytest.fixture
def graph():
    s = Scope()
    a, b = s.placeholder("float32", name="a"), s.const([1.0, np.nan], name="b")
    add = s.with_device("/cpu:0").op("Add", a, b, name="add")
    switch = s.op("Switch", add, True, name="switch")
    s.with_control_dependencies(a, b).op("LeakyRelu", switch.output(1), alpha=0.1, name="last")
    return s.graph


def test_properties_are_conjoined(graph):
    inputs = Inputs(Out(NodeWith(Name("a"))), Const([1.0, np.nan]))
    assert graph["add"] == NodeWith(Name("add"), Op("Add"), AssignedDevice("/cpu:0"), Attr("T", dtypes.float32), inputs)
    assert graph["add"] != NodeWith(Name("add"), Op("Sub"))
    assert graph["last"] == NodeWith(Attr("T"), Attr("alpha", 0.1), Inputs(Out(1, NodeWith(Op("Switch")))))
    assert graph["switch"].inputs == [Out(NodeWith(Op("Add"))), Const(True)]


def test_control_inputs_match_in_any_order(graph):
    # The first matcher also fits the node that the second needs.
    assert graph["last"] == NodeWith(CtrlDeps(NodeWith(), NodeWith(Name("a"))))
    assert graph["last"] == NodeWith(CtrlDeps(NodeWith(Name("b")), NodeWith(Name("a"))))
    assert graph["add"] == NodeWith(CtrlDeps())


@pytest.mark.parametrize(
    ("name", "wanted", "explanation"),
    [
        ("add", Inputs(), "expected 0 inputs, found 2: [a:0, b:0]"),
        ("last", Inputs(Out(0, NodeWith(Op("Switch")))), "input 0 (switch:1): expected output slot 0, found 1"),
        ("add", Name("sum"), "expected name 'sum', found 'add'"),
        ("add", AssignedDevice(""), "expected device '', found '/cpu:0'"),
        ("add", Attr("N"), "expected the attribute 'N', found only ['T']"),
        ("add", Attr("T", dtypes.int32), "expected attribute 'T' to be int32, found float32"),
        ("a", ConstantValue(1), "expected op 'Const', found 'Placeholder'"),
        ("b", ConstantValue([1.0, 2.0]), "expected the value 2.0 at [1], found nan"),
        ("b", ConstantValue(1), "expected the constant int32[] 1, found float32[2] [ 1., nan]"),
        ("last", CtrlDeps(NodeWith()), "expected 1 control inputs, found 2: ['a', 'b']"),
        ("last", CtrlDeps(*[NodeWith(Name("a"))] * 2), "control input 'b': expected name 'a', found 'b'"),
        ("switch", Inputs(NodeWith(), Const(False)), "input 1 (switch/Const:0): expected the value False, found True"),
        (
            "switch",
            Inputs(NodeWith(Inputs(NodeWith(Op("Const")), NodeWith())), NodeWith()),
            "input 0 (add:0): input 0 (a:0): expected op 'Const', found 'Placeholder'",
        ),
    ],
)
def test_a_mismatch_is_explained(graph, name, wanted, explanation):
    assert NodeWith(wanted).mismatches(graph[name]) == [explanation]
    with pytest.raises(AssertionError) as failure:
        assert_matches(graph[name], NodeWith(wanted))
    assert str(failure.value).endswith(explanation)


def test_a_property_cannot_be_repeated():
    for twice in ([Op("A"), Op("B")], [Inputs(), Inputs()], [Attr("T"), Attr("T", 1)], [ConstantValue(1)] * 2):
        with pytest.raises(ValueError, match="twice"):
            NodeWith(*twice)
    with pytest.raises(TypeError, match="needs Property"):
        NodeWith("Add")


def test_an_absent_node_is_none_and_matches_nothing(graph):
    assert find_node_by_name(graph, "add") is graph["add"]
    assert NodeWith().mismatches(find_node_by_name(graph, "absent")) == ["expected a node, found None"]


FAILING_TEST = """
from graphweld.testing import *
from graphweld.toolkit import Scope

def test_it():
    s = Scope()
    node = s.op("Neg", s.op("Abs", s.op("Exp", s.const(1.0))))
    assert node == NodeWith(Op("Neg"), Inputs(NodeWith(Inputs(NodeWith(Op("Log"), Inputs(Const(2.0)))))))
"""


def test_pytest_shows_the_explanation_of_a_plain_assert(tmp_path):
    (tmp_path / "test_failing.py").write_text(FAILING_TEST)
    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    report = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "input 0 (Abs:0): input 0 (Exp:0): expected op 'Log', found 'Exp'" in report
    assert "input 0 (Abs:0): input 0 (Exp:0): input 0 (Const:0): expected the value 2.0, found 1.0" in report
