import graphlib

import pytest

import graphweld as gw
from graphweld.cluster.xla import XlaFlags, auto_cluster
from graphweld.formats import parse_graph, write_graph
from graphweld.graph import verify
from tests.cluster.xla.random_graphs import FEEDS, RandomGraph, v1
from tests.models import assert_close
from tests.reference import session

FLAGS = ["", "--tf_xla_min_cluster_size=1", "--tf_xla_max_cluster_size=7 --tf_xla_cpu_global_jit"]


@pytest.fixture
def case(seed):
    was_enabled = v1.control_flow_v2_enabled()
    (v1.enable_control_flow_v2 if seed % 2 else v1.disable_control_flow_v2)()
    yield RandomGraph(seed, devices=("/gpu:0", "/gpu:0", "/cpu:0", "") if seed % 4 > 1 else ())
    (v1.enable_control_flow_v2 if was_enabled else v1.disable_control_flow_v2)()


@pytest.mark.parametrize("seed", range(100, 124))
def test_the_graph_stays_acyclic_and_keeps_its_results(seed, case, tmp_path):
    graph = parse_graph(case.graph.as_graph_def().SerializeToString())
    refusals = auto_cluster(graph, XlaFlags.parse(FLAGS[seed % 3]))
    verify(graph)

    unit = {node: node.attrs.get("_XlaCluster", node) for node in graph}
    assert any(isinstance(name, str) for name in unit.values())
    sorter = graphlib.TopologicalSorter()
    for node in graph:
        earlier = {unit[before] for before in node.predecessors() if before.op != "NextIteration"}
        sorter.add(unit[node], *earlier - {unit[node]})
    sorter.prepare()  # raises on a cycle

    explained = {node for refusal in refusals for node in refusal.nodes}
    assert all(node in graph for node in explained)
    assert explained >= {node for node in graph if unit[node] is node}

    write_graph(graph, tmp_path / "graph.pb")
    model = gw.load(tmp_path / "graph.pb", jit="off")
    model.run([], targets=[case.initialiser])
    with session(case.graph) as reference:
        reference.run(case.initialiser)
        for _ in range(2):
            expected, _ = reference.run([case.fetches, case.target], FEEDS)
            for got, want in zip(model.run(case.fetches, FEEDS, targets=[case.target]), expected, strict=True):
                assert_close(got, want)
