"""Our encapsulated and launched graphs beside TensorFlow's dumps, and TensorFlow's dumps in our executor."""

import os
import re
import subprocess
import sys

import pytest

import graphweld as gw
from graphweld.cluster.launch_calls import GUARANTEED, HAS_REFERENCES, encapsulate_clusters
from graphweld.cluster.launch_ops import build_launch_ops
from graphweld.cluster.selection import CLIENT_DEVICE, select
from graphweld.cluster.xla import auto_cluster
from graphweld.formats import encode_graph, parse_graph, read_model
from graphweld.graph import TensorAttr
from tests.cluster.launch.cases import CASES, built
from tests.cluster.xla.watch import FLAGS, ROOT, partition
from tests.models import assert_close
from tests.reference import session, tf

cases = pytest.mark.parametrize("name", CASES)


@pytest.fixture(scope="module", params=[True, False], ids=["lazy", "strict"])
def lazy(request):
    return request.param


@pytest.fixture(scope="module")
def dump(lazy, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dumps")
    environment = {
        **os.environ,
        "TF_XLA_FLAGS": f"{FLAGS} --tf_xla_enable_lazy_compilation={str(lazy).lower()}",
        "TF_DUMP_GRAPH_PREFIX": str(folder),
        "TF_CPP_VMODULE": "encapsulate_subgraphs_pass=1,build_xla_ops_pass=1",
    }
    command = [sys.executable, "-m", "tests.cluster.xla.watch", "tests.cluster.launch.cases:run_all"]
    finished = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert finished.returncode == 0, finished.stderr[-4000:]

    def path(name, stage):
        """The first of a stage's dumps: any others are of the functions that the call goes on to run."""
        files = [file for file in (folder / name).iterdir() if re.fullmatch(rf"{stage}(_\d+)?\.pbtxt", file.name)]
        return min(files, key=lambda file: (len(file.name), file.name))

    return path


def described(graph, ignored=()):
    """The nodes by name. TensorFlow's fallback call also records the session's configuration."""
    return {
        node.name: (
            node.op,
            [source.name for source in node.inputs],
            sorted(before.name for before in node.control_inputs),
            node.device,
            {
                key: (value.dtype, value.shape) if isinstance(value, TensorAttr) else value
                for key, value in node.attrs.items()
                if key not in ("config_proto", "_class", *ignored)
            },
        )
        for node in graph
    }


def interface(function):
    args = [(arg.name, arg.attr("T"), arg.attrs.get(GUARANTEED)) for arg in function.args]
    return args, [(result.name, result.attr("T")) for result in function.results]


@cases
def test_selection_gives_tensorflows_clusters(dump, name):
    tf_graph, _, call = built(name)
    graph = parse_graph(tf_graph.as_graph_def().SerializeToString())
    feeds, fetches = (list(map(graph.tensor, names)) for names in (call.feeds, call.fetches))
    graph = select(graph, feeds, fetches, [], device=CLIENT_DEVICE)
    auto_cluster(graph)
    assert partition(graph) == partition(read_model(dump(name, "encapsulate_subgraphs_before")).graph)


@cases
def test_encapsulation(dump, name):
    graph = read_model(dump(name, "encapsulate_subgraphs_before")).graph
    expected = read_model(dump(name, "encapsulate_subgraphs_after")).graph
    encapsulate_clusters(graph)
    assert described(graph, [HAS_REFERENCES]) == described(expected)  # which is dumped just before that is set
    written = parse_graph(encode_graph(graph)).library
    assert list(written)
    assert {f: interface(written[f]) for f in written} == {f: interface(expected.library[f]) for f in expected.library}


@cases
def test_launch_ops(dump, lazy, name):
    graph = read_model(dump(name, "encapsulate_subgraphs_before")).graph
    encapsulate_clusters(graph)
    build_launch_ops(graph, lazy=lazy)
    assert described(graph) == described(read_model(dump(name, "build_xla_ops")).graph)


@cases
def test_tensorflows_launched_graph_runs(dump, name):
    graph, initialiser, call = built(name)
    path = dump(name, "build_xla_ops")
    nodes = list(read_model(path).graph)
    args, results = ([node.name for node in nodes if node.op == op] for op in ("_Arg", "_Retval"))
    feeds = dict(zip(args, (call.feeds[key] for key in sorted(call.feeds))))
    model = gw.load(path)
    with session(graph) as reference:
        reference.run(initialiser)
        variables = graph.get_collection(tf.compat.v1.GraphKeys.GLOBAL_VARIABLES)
        for variable in variables:
            model.variables[variable.op.name] = reference.run(variable)
        for _ in range(2):
            for got, want in zip(
                model.run(results, feeds), reference.run(sorted(call.fetches), call.feeds), strict=True
            ):
                assert_close(got, want)
            assert model.stats.compiled_nodes >= 4
        for variable in variables:
            assert_close(model.variables[variable.op.name], reference.run(variable))
