"""A BERT-style encoder, from embedded tokens to their encodings."""

import keras
import numpy as np
from keras import layers

from benchmarks.models.common import Built, from_keras, randomise

DEPTH, TOKENS, WIDTH, HEADS, FEED_FORWARD = 6, 128, 384, 12, 1536


def transformer(rng: np.random.Generator) -> Built:
    x = tokens = keras.Input((TOKENS, WIDTH))
    for _ in range(DEPTH):
        attended = layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(x, x)
        x = layers.LayerNormalization(epsilon=1e-5)(x + attended)
        hidden = layers.Dense(FEED_FORWARD, activation="gelu")(x)
        x = layers.LayerNormalization(epsilon=1e-5)(x + layers.Dense(WIDTH)(hidden))
    model = keras.Model(tokens, x)
    randomise(model, rng)
    return from_keras(model, "tokens", lambda n: rng.standard_normal((n, TOKENS, WIDTH), np.float32))
