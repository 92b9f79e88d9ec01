"""Whole training steps: forward pass, gradients and the optimiser's updates. Each returns its loss."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np
import tensorflow as tf

from benchmarks.models.cnn import draw_images, random_classifier
from benchmarks.models.common import Built, from_function, randomise


def resnet50_train(rng: np.random.Generator) -> Built:
    model = random_classifier(keras.applications.ResNet50, rng)
    for weight in model.trainable_weights:
        if weight.name == "kernel":
            weight.regularizer = keras.regularizers.L2(1e-4)
    return _training_step(model, 4, partial(draw_images, rng), rng)


def mlp_train(rng: np.random.Generator) -> Built:
    hidden = [keras.layers.Dense(width, activation="relu") for width in (256, 128)]
    model = keras.Sequential([keras.Input((784,)), *hidden, keras.layers.Dense(10)])
    randomise(model, rng)
    return _training_step(model, 32, lambda n: rng.standard_normal((n, 784), np.float32), rng)


def _training_step(
    model: keras.Model, batch: int, draw: Callable[[int], np.ndarray], rng: np.random.Generator
) -> Built:
    # Every call trains on the same batch. At this rate the loss falls steadily, and never reaches zero.
    optimizer = keras.optimizers.SGD(learning_rate=1e-3, momentum=0.9)
    optimizer.build(model.trainable_variables)

    def step(examples: tf.Tensor, labels: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.GradientTape() as tape:
            logits = model(examples, training=True)
            error = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels, logits))
            loss = tf.add_n([error, *model.losses])
        optimizer.apply(tape.gradient(loss, model.trainable_variables), model.trainable_variables)
        return {"loss": loss}

    specs = [
        tf.TensorSpec((batch, *model.input_shape[1:]), tf.float32, name="examples"),
        tf.TensorSpec((batch,), tf.int32, name="labels"),
    ]
    classes = model.output_shape[-1]
    return from_function(
        step,
        specs,
        [*model.variables, *optimizer.variables],
        lambda: {"examples": draw(batch), "labels": rng.integers(classes, size=batch, dtype=np.int32)},
    )
