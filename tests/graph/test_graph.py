import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError, ResourceExhaustedError
from graphweld.graph import Function, FunctionRef, Graph, Library, TensorAttr, split_tensor_name, verify


def names(nodes):
    return [node.name for node in nodes]


def diamond():
    graph = Graph()
    a = graph.add("Source", "a")
    b = graph.add("Unary", "b", [a.output()])
    c = graph.add("Unary", "c", [a.output()])
    graph.add("Binary", "d", [b.output(), c.output()])
    return graph


def identity_function(name="f"):
    body = Graph()
    arg = body.add("_Arg", "x", attrs={"T": dtypes.int32, "index": 0})
    result = body.add("_Retval", "y", [arg.output()], {"T": dtypes.int32, "index": 0})
    return Function(name, body, [arg], [result])


@pytest.mark.parametrize(
    ("name", "expected"),
    [("a", ("a", 0)), ("a/b:12", ("a/b", 12)), ("a:b", ("a:b", 0)), (":1", (":1", 0)), ("a:²", ("a:²", 0))],
)
def test_tensor_names_split_at_a_trailing_number(name, expected):
    assert split_tensor_name(name) == expected


def test_a_taken_name_gets_a_free_suffix():
    graph = Graph()
    assert [graph.add("NoOp", name).name for name in ("a", "a_1", "a", "a")] == ["a", "a_1", "a_2", "a_3"]


def test_replacing_uses_spares_the_replacement():
    graph = diamond()
    a = graph["a"]
    wrapper = graph.add("Unary", "wrapper", [a.output()])
    graph.replace_all_uses(a.output(), wrapper.output())
    assert a.uses() == [(wrapper, 0)]
    assert names(wrapper.successors()) == ["b", "c"]
    assert names(graph.topological_order()) == ["a", "wrapper", "b", "c", "d"]


def test_a_node_that_is_read_cannot_be_removed_alone():
    graph = diamond()
    with pytest.raises(ValueError, match=r"'d'.* reads it"):
        graph.remove(graph["b"])
    graph.remove(graph["b"], graph["d"])
    verify(graph)
    assert names(graph["a"].successors()) == ["c"]


def test_iteration_skips_removed_and_added_nodes():
    graph = diamond()
    seen = []
    for node in graph:
        seen.append(node.name)
        if node.name == "a":
            graph.remove(graph["d"])
            graph.add("NoOp", "d")
    assert seen == ["a", "b", "c"]


def test_a_copy_is_independent_and_can_be_partial():
    graph = diamond()
    graph.add_control_edge(graph["c"], graph["b"])
    whole, part = graph.copy(), graph.copy([graph["b"], graph["a"]])
    whole["a"].attrs["n"] = 1
    assert graph["a"].attrs == {}
    assert names(whole["b"].predecessors()) == ["a", "c"]
    assert names(part) == ["a", "b"]
    assert names(part["b"].predecessors()) == ["a"]


def test_a_loop_is_ordered_without_its_back_edge():
    graph = Graph()
    enter = graph.add("Enter", "enter")
    merge = graph.add("Merge", "merge", [enter.output()])
    leave = graph.add("Exit", "exit", [merge.output()])
    graph.add_input(merge, graph.add("NextIteration", "next", [merge.output()]).output())
    assert names(graph.topological_order([leave])) == ["enter", "merge", "exit", "next"]


def test_a_cycle_is_reported_with_its_path():
    graph = diamond()
    graph.add_control_edge(graph["d"], graph["a"])
    with pytest.raises(ModelFormatError, match="'a' -> 'b' -> 'd' -> 'a'"):
        graph.topological_order()


def test_a_long_chain_with_a_hub_needs_no_recursion_and_no_quadratic_time():
    graph = Graph()
    hub = last = graph.add("Source", "hub")
    for _ in range(50_000):
        last = graph.add("Binary", "n", [last.output(), hub.output()])
    assert graph.topological_order([last]) == list(graph)
    graph.replace_all_uses(hub.output(), hub.output(1))
    graph.add_control_edge(last, hub)
    with pytest.raises(ModelFormatError, match=r"\(49991 more\) -> 'hub'$"):
        graph.topological_order()


@settings(max_examples=50, deadline=None)
@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 99), st.integers(0, 99)), max_size=40))
def test_any_edits_keep_the_invariants(edits):
    graph = diamond()
    for edit, first, second in edits:
        nodes = list(graph)
        early, late = sorted((nodes[first % len(nodes)], nodes[second % len(nodes)]), key=lambda node: node.id)
        if edit == 0 or early is late:
            graph.add("Binary", "n", [early.output(), late.output(1)])
        elif edit == 1:
            graph.add_control_edge(early, late)
        elif edit == 2:
            graph.set_inputs(late, [early.output(), early.output()])
        elif edit == 3:
            graph.replace_all_uses(late.output(), early.output())
            graph.replace_control_uses(late, early)
        elif edit == 4:
            graph.rename(late, early.name)
        elif not late.uses():
            graph.remove(late)
        verify(graph)


def test_the_verifier_sees_an_edge_edited_by_hand():
    graph = diamond()
    graph["d"].inputs[0] = graph["a"].output()
    with pytest.raises(AssertionError, match="stale use"):
        verify(graph)


def test_the_verifier_checks_a_functions_interface():
    function = identity_function()
    broken = function.copy()
    broken.args[0].attrs["index"] = 1
    verify(function)
    with pytest.raises(AssertionError, match="wrong index"):
        verify(broken)


def test_a_function_is_decoded_once_and_only_when_needed():
    decoded = []
    library = Library()
    library.declare("f", lambda attrs: decoded.append(attrs) or identity_function())
    call = Graph(library).add("f", "call")
    assert call.is_call and list(library) == ["f"] and not decoded
    assert call.output_dtypes() == call.input_dtypes() == (dtypes.int32,)
    assert len(decoded) == 1
    with pytest.raises(ModelFormatError, match="function 'g'"):
        library.instantiate(FunctionRef("g"))


def test_a_constant_is_a_frozen_aligned_snapshot():
    source = np.arange(6.0).reshape(2, 3).T
    constant = TensorAttr.of(source)
    source[0, 0] = 9
    array = constant.array()
    assert (constant.dtype, constant.shape, array.tolist()) == (dtypes.float64, (3, 2), [[0, 3], [1, 4], [2, 5]])
    assert array is constant.array() and array.ctypes.data % 64 == 0 and not array.flags.writeable
    assert TensorAttr.of(np.array(["é", "b"])).array().tolist() == [b"\xc3\xa9", b"b"]


def test_an_absurd_constant_is_refused_before_it_is_decoded():
    with pytest.raises(ResourceExhaustedError):
        TensorAttr(dtypes.float32, (1 << 60,), pytest.fail).array()


def test_the_type_of_one_output_is_found_without_going_through_all():
    class CountingTuple(tuple):
        passes = 0

        def __iter__(self):
            self.passes += 1
            return super().__iter__()

    graph, types = Graph(), CountingTuple([dtypes.float32, dtypes.int64] * 500)
    restore = graph.add("RestoreV2", "restore", attrs={"dtypes": types})
    for index in range(len(types)):
        assert (restore.output(index).dtype, restore.output(index).is_ref) == (types[index], False)
    assert types.passes == 0
    with pytest.raises(ModelFormatError, match="has 1000 outputs, but output 1000 is used"):
        _ = restore.output(1000).dtype
