"""Building graphs with TensorFlow, running passes on them, and printing the result."""

import textwrap
from contextlib import contextmanager

import numpy as np

import graphweld as gw
from graphweld.formats.reader import parse_graph
from graphweld.graph import Function, Graph, verify
from graphweld.passes.cse import merge_duplicates
from graphweld.passes.fold import fold_constants
from graphweld.passes.infer import infer_shapes
from graphweld.passes.inline import inline_calls
from graphweld.passes.prune import extract, reachable
from graphweld.passes.references import make_reads_explicit
from tests.reference import session, tf

v1 = tf.compat.v1
raw = tf.raw_ops
ALL_PASSES = (inline_calls, make_reads_explicit, infer_shapes, fold_constants, merge_duplicates)


@contextmanager
def building(*, old_control_flow=False):
    """A fresh default graph. With `old_control_flow`, `cond` and `while_loop` make `Switch` and `Merge`."""
    if old_control_flow:
        v1.disable_control_flow_v2()
    try:
        with tf.Graph().as_default() as graph:
            yield graph
    finally:
        if old_control_flow:
            v1.enable_control_flow_v2()


def placeholder(name, shape=(2,), dtype=tf.float32):
    return v1.placeholder(dtype, shape, name=name)


def reference_variable(name, value):
    return v1.Variable(value, name=name, use_resource=False)


def convert(graph: tf.Graph) -> Graph:
    return parse_graph(graph.as_graph_def().SerializeToString())


def extracted(graph: tf.Graph, feeds, fetches, targets=(), passes=()) -> Function:
    ours = convert(graph)
    tensors = ([ours.tensor(tensor.name) for tensor in group] for group in (feeds, fetches))
    return after(passes, extract(ours, *tensors, [ours[target.name] for target in targets]))


def after(passes, function: Function) -> Function:
    verify(function)
    for run in passes:
        run(function)
        verify(function)
    return function


def listing(function: Function) -> list[str]:
    """One line for each node, as `name = Op inputs ^control inputs`, and then the results and control outputs."""

    def spell(tensor):
        return tensor.node.name if tensor.index == 0 else tensor.name

    lines = []
    for node in function.body:
        if node.op not in ("_Arg", "_Retval"):
            words = [node.op, *map(spell, node.inputs), *sorted(f"^{x.name}" for x in node.control_inputs)]
            if node.op == "Const":
                value = node.attr("value")
                words.insert(1, str(value.array().tolist()) if np.prod(value.shape) <= 8 else "...")
            lines.append(f"{node.name} = {' '.join(words)}")
    ends = [spell(node.inputs[0]) for node in function.results] + [f"^{x.name}" for x in function.control_outputs]
    return [*sorted(lines), " ".join(["return", *ends])]


def assert_listing(function: Function, expected: str) -> None:
    *lines, end = textwrap.dedent(expected).strip().splitlines()
    assert listing(function) == [*sorted(lines), end], "\n".join(listing(function))


def ops_of(function: Function) -> list[str]:
    return sorted(node.op for node in function.body if node.op not in ("_Arg", "_Retval"))


def only(function: Function, op: str):
    (node,) = (node for node in function.body if node.op == op)
    return node


def precedes(first, second) -> bool:
    return first in reachable(second.predecessors())


def assert_runs_as_tensorflow(folder, graph: tf.Graph, feeds: dict, fetches, targets=(), *, setup=(), calls=1):
    """Interpret the graph after all the passes, `calls` times, having first run the nodes in `setup`."""
    path = folder / "graph.pb"
    path.write_bytes(graph.as_graph_def().SerializeToString())
    model = gw.load(path, jit="off", cache=False)
    named = {tensor.name: value for tensor, value in feeds.items()}
    with session(graph) as reference:
        for node in setup:
            reference.run(node)
            model.run([], {}, targets=[node.name])
        for _ in range(calls):
            expected, _ = reference.run((list(fetches), list(targets)), named)
            found = model.run([x.name for x in fetches], named, targets=[x.name for x in targets])
            for ours, theirs in zip(found, expected, strict=True):
                np.testing.assert_allclose(ours, np.asarray(theirs), rtol=1e-5, strict=True)
