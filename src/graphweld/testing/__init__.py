"""Matchers for testing what a pass does to a graph. `assert node == NodeWith(...)` explains a failure under pytest."""

from graphweld.testing.matchers import (
    AssignedDevice,
    Attr,
    Const,
    ConstantValue,
    CtrlDeps,
    Inputs,
    Matcher,
    Name,
    NodeWith,
    Op,
    Out,
    assert_matches,
    find_node_by_name,
)

__all__ = [
    "AssignedDevice",
    "Attr",
    "Const",
    "ConstantValue",
    "CtrlDeps",
    "Inputs",
    "Matcher",
    "Name",
    "NodeWith",
    "Op",
    "Out",
    "assert_matches",
    "find_node_by_name",
]
