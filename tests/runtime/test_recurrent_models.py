"""Recurrent networks as their frameworks export them: each is one native call."""

import numpy as np
import pytest

import graphweld as gw
from tests.models import assert_close, noise
from tests.reference import tf
from tests.runtime.loops import Twins, floats, ints


@pytest.mark.filterwarnings("ignore:Layer .* was passed an input with a mask")
@pytest.mark.parametrize(("package", "jit"), [("keras", "auto"), ("tf_keras", "always")])
def test_stacked_keras_layers(tmp_path, package, jit):
    keras = pytest.importorskip(package)
    layers = keras.layers
    network = keras.Sequential(
        [
            keras.Input((None, 5)),
            layers.Masking(),
            layers.Bidirectional(layers.GRU(4, return_sequences=True)),
            layers.SimpleRNN(3, return_sequences=True),
            layers.LSTM(3),
        ]
    )
    network.export(str(tmp_path))
    model = gw.load(tmp_path, jit=jit)
    for batch, length, compilations in ((2, 6, 1), (3, 4, 2), (1, 9, 2)):
        x = noise(batch, length, 5)
        x[0, -2:] = 0
        (y,) = model.signatures["serving_default"](x).values()
        assert_close(y, network(x).numpy())
        assert (model.stats.host_nodes, model.stats.compilations) == (0, compilations)


@pytest.fixture
def frames():
    tf.compat.v1.disable_control_flow_v2()
    yield
    tf.compat.v1.enable_control_flow_v2()


@pytest.mark.parametrize("has_lengths", [False, True])
def test_dynamic_rnn_of_tensorflow_1(tmp_path, frames, has_lengths):
    class Cell:
        state_size = output_size = 4
        zero_state = staticmethod(lambda batch, dtype: tf.zeros([batch, 4], dtype))

        def __call__(self, x, state):
            state = tf.tanh(tf.concat([x, state], 1) @ noise(7, 4))
            return state, state

    def function(x, lengths):
        return tf.compat.v1.nn.dynamic_rnn(Cell(), x, lengths if has_lengths else None, dtype=tf.float32)

    twins = Twins(tmp_path, function, floats(None, None, 3), ints(None))
    assert "NextIteration" in {node.type for node in twins.frozen.graph.get_operations()}
    twins.agree(noise(2, 5, 3), [4, 2]).agree(noise(2, 5, 3), [0, 0])
    assert twins.model.stats.compilations == 1
    twins.agree(noise(3, 6, 3), [9, 1, 0]).agree(noise(4, 2, 3), np.ones(4))
    assert twins.model.stats.compilations == 2
