"""A perceptron so small that the cost of a call is nearly all that is timed."""

import keras
import numpy as np

from benchmarks.models.common import Built, from_keras, randomise


def mlp(rng: np.random.Generator) -> Built:
    model = keras.Sequential(
        [
            keras.Input((32,)),
            keras.layers.Dense(64, activation="relu"),
            keras.layers.Dense(64, activation="relu"),
            keras.layers.Dense(4),
        ]
    )
    randomise(model, rng)
    return from_keras(model, "features", lambda n: rng.standard_normal((n, 32), np.float32))
