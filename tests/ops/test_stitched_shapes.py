"""Old gradient graphs build the shape of a reduction with `DynamicStitch`, which must not end a cluster."""

from tests.ops.cases import SUM, floats
from tests.ops.graphs import Twins
from tests.passes.graphs import ALL_PASSES, extracted, ops_of
from tests.reference import tf


def gradient_of_row_sums(shape):
    x = tf.compat.v1.placeholder(tf.float32, shape)
    kept = tf.raw_ops.DynamicStitch(indices=[tf.range(3), [1]], data=[tf.raw_ops.Shape(input=x), [1]])
    return x, x * tf.reshape(tf.reduce_sum(x, 1), kept)


def test_constant_sizes_fold(graph):
    x, result = gradient_of_row_sums([2, 3, 4])
    assert "DynamicStitch" not in ops_of(extracted(graph, [x], [result], passes=ALL_PASSES))


def test_symbolic_sizes_stay_sizes(graph, tmp_path):
    x, result = gradient_of_row_sums([None, 3, 4])
    assert extracted(graph, [x], [result], passes=ALL_PASSES).body["Reshape"].output().shape.dims == (None, 1, 4)
    both = Twins(graph, tmp_path, "always")
    for batch in range(2, 10):
        both.agree([result], {x: floats(batch, 3, 4)}, tolerance=SUM)
        assert both.model.stats.host_nodes == 0
    assert both.model.stats.compilations < 8
