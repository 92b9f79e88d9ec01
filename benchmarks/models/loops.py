"""Workloads that spend their time in a `While`."""

import keras
import numpy as np
import tensorflow as tf

from benchmarks.models.common import Built, from_function, from_keras, randomise

TIME_STEPS, FEATURES, UNITS = 200, 40, 128
SIDE, STENCIL_STEPS = 256, 100


def lstm(rng: np.random.Generator) -> Built:
    # Every step is returned: an LSTM forgets, so its last output would hide a mistake in the early steps.
    layers = [keras.layers.LSTM(UNITS, return_sequences=True) for _ in range(2)]
    model = keras.Sequential([keras.Input((TIME_STEPS, FEATURES)), *layers])
    randomise(model, rng)
    return from_keras(model, "frames", lambda n: rng.standard_normal((n, TIME_STEPS, FEATURES), np.float32))


def stencil(rng: np.random.Generator) -> Built:
    """Diffusion with a reaction term, on a square whose surroundings stay at zero."""

    def advance(step: tf.Tensor, u: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        padded = tf.pad(u, [[1, 1], [1, 1]])
        neighbours = padded[:-2, 1:-1] + padded[2:, 1:-1] + padded[1:-1, :-2] + padded[1:-1, 2:]
        return step + 1, u + 0.2 * (neighbours - 4 * u) + 0.02 * tf.tanh(u)

    def simulate(field: tf.Tensor) -> dict[str, tf.Tensor]:
        _, u = tf.while_loop(lambda step, _: step < STENCIL_STEPS, advance, (0, field))
        return {"final": u}

    specs = [tf.TensorSpec((SIDE, SIDE), tf.float32, name="field")]
    return from_function(simulate, specs, [], lambda: {"field": rng.standard_normal((SIDE, SIDE), np.float32)})
