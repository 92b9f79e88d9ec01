"""Keras's image classifiers. They end at the logits, because a softmax would hide errors in all but the largest."""

from collections.abc import Callable
from functools import partial

import keras
import numpy as np

from benchmarks.models.common import Built, from_keras, randomise

SIDE = 224


def resnet50(rng: np.random.Generator) -> Built:
    return _classifier(keras.applications.ResNet50, rng)


def mobilenet_v2(rng: np.random.Generator) -> Built:
    return _classifier(keras.applications.MobileNetV2, rng)


def _classifier(architecture: Callable[..., keras.Model], rng: np.random.Generator) -> Built:
    model = random_classifier(architecture, rng)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    # Without momentum, one pass sets the moving statistics to those of real activations, so none vanish or explode.
    model(draw_images(rng, 8), training=True)
    return from_keras(model, "image", partial(draw_images, rng))


def random_classifier(architecture: Callable[..., keras.Model], rng: np.random.Generator) -> keras.Model:
    model = architecture(weights=None, input_shape=(SIDE, SIDE, 3), classifier_activation=None)
    randomise(model, rng)
    for layer in model.layers:
        if isinstance(layer, keras.layers.BatchNormalization):
            # With half of all units cut off, a deep random network magnifies rounding errors far more than a
            # trained one does, and correct engines would disagree.
            layer.beta.assign_add(0.5 * layer.gamma)
    return model


def draw_images(rng: np.random.Generator, count: int) -> np.ndarray:
    """Patches at several scales: images of white noise all look alike after global pooling."""
    images = np.zeros((count, SIDE, SIDE, 3), np.float32)
    for patch in (1, 4, 16, 56):
        coarse = rng.standard_normal((count, SIDE // patch, SIDE // patch, 3), np.float32)
        images += 0.5 * coarse.repeat(patch, axis=1).repeat(patch, axis=2)
    return images
