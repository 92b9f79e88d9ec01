"""TensorFlow 1's `dynamic_rnn` becomes one `While` for each direction, and one more for its gradient."""

import numpy as np
import pytest
from tf_keras.src.layers.rnn import legacy_cells

from graphweld.passes.traits import FLOW_OPS
from tests.flow.running import COMPILED, all_ops, assert_agree, converted, load
from tests.models import noise
from tests.passes.graphs import building, placeholder, v1
from tests.reference import tf


def recurrent(cell, with_lengths):
    x, lengths = placeholder("x", [None, None, 3]), placeholder("lengths", [None], tf.int32)
    outputs, _ = v1.nn.dynamic_rnn(cell(4), x, lengths if with_lengths else None, dtype=tf.float32)
    calls = [
        {x.name: noise(2, steps, 3), lengths.name: np.array([min(2, steps), steps - 1], np.int32)} for steps in (5, 1)
    ]
    return [x, lengths], outputs, calls


def seeded_initialiser():
    return [v1.assign(v, noise(*v.shape, seed=k) / 2) for k, v in enumerate(v1.global_variables())]


@pytest.mark.parametrize("with_lengths", [False, True])
@pytest.mark.parametrize("cell", [legacy_cells.GRUCell, legacy_cells.LSTMCell])
def test_dynamic_rnn_is_one_loop(tmp_path, cell, with_lengths):
    with building(old_control_flow=True) as graph:
        feeds, outputs, calls = recurrent(cell, with_lengths)
        setup = tf.group(seeded_initialiser())
    ops = all_ops(converted(graph, feeds, [outputs]))
    assert ops.count("While") == 1 and FLOW_OPS.isdisjoint(ops)
    assert_agree(tmp_path, graph, [outputs], calls, setup=[setup])
    model = load(tmp_path, graph, COMPILED)
    model.run([], {}, targets=[setup.name])
    model.run([outputs.name], calls[0])
    assert model.stats.host_nodes == 0


@pytest.mark.parametrize("with_lengths", [False, True])
def test_training_adds_one_loop(tmp_path, with_lengths):
    with building(old_control_flow=True) as graph:
        feeds, outputs, calls = recurrent(legacy_cells.GRUCell, with_lengths)
        gradients = tf.gradients(tf.reduce_sum(tf.sin(outputs)), [feeds[0], *v1.global_variables()])
        setup = tf.group(seeded_initialiser())
    ops = all_ops(converted(graph, feeds, gradients))
    assert ops.count("While") == 2 and FLOW_OPS.isdisjoint(ops)
    assert_agree(tmp_path, graph, gradients, calls, setup=[setup])
