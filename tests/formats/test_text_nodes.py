"""The quick way through text graphs agrees with protobuf's parser, and keeps its errors."""

import pytest
from google.protobuf import text_format

import graphweld as gw
from graphweld.formats import parse_graph
from graphweld.formats.text import text_to_binary
from tests.reference import tf

GraphDef = tf.compat.v1.GraphDef


@pytest.fixture(scope="module")
def text():
    with tf.Graph().as_default() as graph, tf.device("/cpu:0"):
        x = tf.constant(list(range(2000)), name="first")
        with tf.control_dependencies([tf.constant(b'"}\n  }\xff', name="second")]):
            tf.function(lambda a, b: a + b)(*tf.split(x, 2, name="third"))
    return text_format.MessageToString(graph.as_graph_def())


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("\n", "\r\n"),
        ("\nnode {", "\n\n# a comment\nnode {"),
        ('name: "second"', 'name: "s\\145cond"'),
        ('  name: "third"', 'name:"third"'),
        ("  attr {\n    key", "  attr { key"),
        ("\n  }\n  attr {", "\n    } attr {"),
    ],
)
def test_any_layout_gives_the_same_graph(text, old, new):
    assert old in text
    _, binary = text_to_binary(text.replace(old, new).encode(), "the graph")
    assert GraphDef.FromString(binary) == text_format.Parse(text, GraphDef())


@pytest.mark.parametrize(("old", "new"), [("dtype: DT_STRING", "dtipe: DT_STRING"), ("producer", "prodooser")])
def test_an_error_is_placed_in_the_whole_text(text, old, new):
    before = text[: text.index(old)]
    line, column = before.count("\n") + 1, len(before.rpartition("\n")[2]) + 1
    with pytest.raises(gw.ModelFormatError, match=f"line {line}, column {column}"):
        parse_graph(text.replace(old, new))
