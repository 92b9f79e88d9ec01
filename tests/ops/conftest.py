import pytest

from tests.ops.graphs import Twins
from tests.reference import tf


@pytest.fixture
def graph():
    """An empty graph, which is TensorFlow's default one during the test."""
    with tf.Graph().as_default() as graph:
        yield graph


@pytest.fixture(params=["off", "always"])
def jit(request):
    return request.param


@pytest.fixture
def twins(graph, tmp_path, jit):
    """Call it when the graph is complete."""
    return lambda: Twins(graph, tmp_path, jit)
