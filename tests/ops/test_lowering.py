"""What ops emit: sizes fold away without guards, and common patterns take few primitives."""

import pytest

from graphweld import ops
from graphweld.core import dtypes
from graphweld.core.dim import Symbol
from graphweld.core.guards import Assumptions
from graphweld.formats import parse_graph
from graphweld.prim import Builder
from tests.reference import tf

BATCH, LENGTH = Symbol("batch"), Symbol("length")
N, T = BATCH.dim, LENGTH.dim


def lowered(function, *shapes):
    """The result of a TensorFlow function of float32 tensors, as primitives, and the builder that made it."""
    with tf.Graph().as_default() as graph:
        declared = [[dim if isinstance(dim, int) else None for dim in shape] for shape in shapes]
        arguments = [tf.compat.v1.placeholder(tf.float32, shape) for shape in declared]
        result = function(*arguments)
    b = Builder(Assumptions({BATCH: 2, LENGTH: 7}))
    values = {x.name: b.param(dtypes.float32, shape) for x, shape in zip(arguments, shapes)}
    for node in parse_graph(graph.as_graph_def().SerializeToString()).topological_order():
        if node.op != "Placeholder":
            outputs = ops.lower(b, ops.find_op(node.op), node, [values[x.name] for x in node.inputs])
            values.update(zip((output.name for output in node.outputs()), outputs))
    return values[result.name], b


def work(result):
    """The names of the primitives that move or compute data, in order."""
    free = ("param", "const", "reshape")
    return [node.op.name for node in result.builder.program([result]).nodes() if node.op.name not in free]


@pytest.mark.parametrize(
    ("sizes_from", "expected"),
    [
        (lambda s: tf.stack([s[0], s[1], 3, 4]), [N, T, 3, 4]),
        (lambda s: tf.concat([s[:-1], [-1]], 0), [N, T, -1]),
        (lambda s: tf.gather(s, [1, 2, 0]), [T, 12, N]),
        (lambda s: tf.reduce_prod(tf.gather(s, [0, 1])), [N * T]),
        (lambda s: s[::-1][1:], [T, N]),
        (lambda s: tf.stack(tf.unstack(s)[::2]), [N, 12]),
        (lambda s: tf.split(s, [1, 2])[1] * 2 + 1, [2 * T + 1, 25]),
        (lambda s: tf.cast(s, tf.int64) // 2, [N // 2, T // 2, 6]),
        (lambda s: (s[1] - 3) // 2, [(T - 3) // 2]),
        (lambda s: tf.reduce_prod(s) // s[0], [12 * T]),
        (lambda s: -s[1] % 4, [-T % 4]),
        (lambda s: tf.maximum(s[0], 1) + tf.minimum(s[1], 0), [N]),
        (lambda s: tf.reduce_max(tf.stack([s[1], s[1] + 1])), [T + 1]),
        (lambda s: tf.where(tf.equal(s, 0), 1, s), [N, T, 12]),
        (lambda s: tf.pad(tf.tile(s[:1], [2]), [[1, 0]]), [0, N, N]),
        (lambda s: tf.broadcast_dynamic_shape(s, [1, 1]), [N, T, 12]),
        (lambda s: tf.shape(tf.range(s[1])), [T]),
    ],
)
def test_sizes_fold_without_guards(sizes_from, expected):
    result, b = lowered(lambda x: sizes_from(tf.shape(x)), (N, T, 12))
    assert result.value.reshape(-1).tolist() == expected
    assert not b.assumptions.guards
    assert not b.program([]).checks


@pytest.mark.parametrize(
    ("function", "shapes", "shape", "primitives"),
    [
        (lambda x: tf.reshape(x, [tf.shape(x)[0], -1, 3, 4]), [(N, T, 12)], (N, T, 3, 4), []),
        (lambda x: tf.reshape(x, [-1, 12]), [(N, T, 12)], (N * T, 12), []),
        (lambda x: x[:, None, :, None], [(N, T)], (N, 1, T, 1), []),
        (lambda x: x[:, -1], [(N, T, 12)], (N, 12), ["slice"]),
        (lambda x: tf.gather(x, [4, 2, 0], axis=-1), [(N, 12)], (N, 3), ["slice"]),
        (lambda x: tf.tile(x, [tf.shape(x)[1], 1]), [(1, T)], (T, T), ["broadcast"]),
        (lambda x: x**3, [(N,)], (N,), ["mul", "mul"]),
        (lambda x, w: tf.tensordot(x, w, 1), [(N, T, 12), (12, 5)], (N, T, 5), ["dot"]),
        (lambda x, w: tf.einsum("abc,cde->abde", x, w), [(N, T, 12), (12, 3, 4)], (N, T, 3, 4), ["dot"]),
        (lambda x, w: tf.einsum("abcd,cde->abe", x, w), [(N, T, 3, 4), (3, 4, 12)], (N, T, 12), ["dot"]),
        (lambda x, y: tf.einsum("...ij,...jk->...ik", x, y), [(N, T, 4), (N, 4, T)], (N, T, T), ["dot"]),
        (lambda x, y: tf.einsum("bij,bkj->bik", x, y), [(N, T, 4), (N, 1, 4)], (N, T, 1), ["dot"]),
    ],
)
def test_common_patterns_are_lean(function, shapes, shape, primitives):
    result, b = lowered(function, *shapes)
    assert (result.shape, work(result)) == (shape, primitives)
    assert not b.assumptions.guards
