"""The clusters that TensorFlow forms: those of its golden summaries, and those that it dumps as it runs."""

import pytest

from graphweld.cluster.summary import summarise
from graphweld.cluster.xla import auto_cluster
from graphweld.formats import read_model
from tests.cluster.xla.corpus_runs import CASES
from tests.cluster.xla.watch import dump, partition, stages
from tests.corpus import CORPUS, needs_corpus

GOLDEN = ["keras_imagenet_main.pbtxt", "keras_imagenet_main_graph_mode.pbtxt", "opens2s_gnmt_mixed_precision.pbtxt.gz"]


@needs_corpus
@pytest.mark.parametrize("name", GOLDEN)
def test_golden_summary(name):
    graph = read_model(CORPUS / "clustering" / name).graph
    auto_cluster(graph)
    assert summarise(graph).encode() == (CORPUS / "clustering" / f"{name.split('.')[0]}.golden_summary").read_bytes()


def count_equal_clusters(folder):
    count = 0
    for case in sorted(folder.iterdir()):
        for name, graph, expected in stages(case):
            auto_cluster(graph)
            assert partition(graph) == partition(expected), f"{case.name}/{name}"
            count += len(partition(expected)[1])
    return count


@needs_corpus
def test_the_dumps_of_the_corpus(tmp_path):
    dump("tests.cluster.xla.corpus_runs:runs", tmp_path)
    assert len(list(tmp_path.iterdir())) == len(CASES)
    assert count_equal_clusters(tmp_path) > len(CASES)


def test_the_dumps_of_random_graphs(tmp_path):
    dump("tests.cluster.xla.random_graphs:runs", tmp_path)
    assert count_equal_clusters(tmp_path) > 50
