import random

import numpy as np
import pytest

from graphweld.cluster import Role, Rule
from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import Graph, TensorAttr
from graphweld.ops import find_op
from graphweld.passes.prune import extract
from tests.cluster.checks import clustered
from tests.passes.graphs import ALL_PASSES, after

INT = {"T": dtypes.int32}
FED = {"dtype": dtypes.int32, "shape": PartialShape((2,))}
# Each op with its number of inputs. Only the structure matters: these graphs are never run.
OPS = {"Neg": 1, "Abs": 1, "Mul": 2, "Shape": 1, "Reshape": 2, "Custom": 1, "Const": 0, "Read": 0, "NoOp": 0}


def random_function(seed):
    rng, graph = random.Random(seed), Graph()
    x = graph.add("Placeholder", "x", attrs=FED)
    handle = graph.add("VarHandleOp", "v", attrs=FED)
    nodes, tensors = [x], [x.output()]
    for _ in range(rng.randrange(5, 60)):
        op = rng.choice(list(OPS))
        inputs, attrs = rng.choices(tensors[-rng.choice([3, 100]) :], k=OPS[op]), INT
        if op == "Read":
            op, inputs, attrs = "ReadVariableOp", [handle.output()], {"dtype": dtypes.int32}
        elif op == "Const":
            attrs = {"dtype": dtypes.int32, "value": TensorAttr.of(np.int32(1))}
        nodes.append(graph.add(op, op, inputs, attrs, control_inputs=rng.choices(nodes, k=rng.choice([0, 0, 1, 2]))))
        if op != "NoOp":
            tensors.append(nodes[-1].output())
    return extract(graph, [x.output()], rng.choices(tensors, k=2), nodes[1:])


def assert_sizes_are_known(cluster):
    """No value that compilation needs may rest on an argument that is passed as data."""
    known = {
        arg for arg, entry in zip(cluster.function.args, cluster.inputs) if entry.role in (Role.SIZES, Role.STATIC)
    }
    for node in cluster.function.body.topological_order():
        if node.op == "Reshape":
            assert node.inputs[1].node in known
        if node.op == "Shape" or (node.op != "_Arg" and all(source.node in known for source in node.inputs)):
            known.add(node)


@pytest.mark.parametrize("seed", range(200))
def test_random_graphs_stay_acyclic_and_every_split_has_a_reason(seed):
    function = random_function(seed)
    clustering = clustered(function)
    cluster_of = {node: index for index, cluster in enumerate(clustering.clusters) for node in cluster.nodes}
    for node in function.body:
        if node.op not in ("_Arg", "_Retval", "Const", "NoOp", "VarHandleOp"):
            assert (node in cluster_of) == (find_op(node.op) is not None)
    for cluster in clustering.clusters:
        assert_sizes_are_known(cluster)
    splits = [x for x in clustering.refusals if x.rule in (Rule.CYCLE, Rule.SIZE_DEPENDS_ON_DATA)]
    assert len(splits) >= len(clustering.clusters) - 1
    for refusal in splits:
        if all(node in cluster_of for node in refusal.nodes):
            assert cluster_of[refusal.nodes[0]] < cluster_of[refusal.nodes[1]]
    clustered(function, min_size=3)


def test_a_long_chain_goes_through_everything():
    graph, length = Graph(), 20_000
    last = x = graph.add("Placeholder", "x", attrs=FED)
    for index in range(length):
        op = "Custom" if index == length // 2 else "Neg" if index % 2 else "Identity"
        last = graph.add(op, f"n{index}", [last.output()], INT)
    function = after(ALL_PASSES, extract(graph, [x.output()], [last.output()], []))
    assert [len(cluster.nodes) for cluster in clustered(function).clusters] == [length // 4] * 2
