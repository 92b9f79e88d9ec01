"""What the builders share: their result, and random weights under which every weight matters to the answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf


@dataclass(frozen=True)
class Built:
    """`save` writes a SavedModel with a `serving_default` signature; `draw_feeds` gives new inputs at every call."""

    save: Callable[[Path], None]
    draw_feeds: Callable[[], dict[str, np.ndarray]]


def from_keras(model: keras.Model, name: str, draw: Callable[[int], np.ndarray]) -> Built:
    """Export `model` as its users would, with one input called `name`. `draw(n)` makes a batch of `n`."""
    # A fixed batch size lets every peer specialise, which is when each is fastest.
    spec = tf.TensorSpec((1, *model.input_shape[1:]), tf.float32, name=name)
    return Built(
        save=lambda path: model.export(str(path), format="tf_saved_model", input_signature=[spec], verbose=False),
        draw_feeds=lambda: {name: draw(1)},
    )


def from_function(
    function: Callable[..., dict[str, tf.Tensor]],
    specs: Sequence[tf.TensorSpec],
    variables: Sequence[keras.Variable],
    draw_feeds: Callable[[], dict[str, np.ndarray]],
) -> Built:
    """Export `function`, which uses `variables`, as the signature."""
    module = tf.Module()
    module.state = [variable.value for variable in variables]
    signature = tf.function(function, input_signature=specs, autograph=False)
    # Without the option, TensorFlow traces and stores a gradient for every op that Keras wraps.
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    return Built(lambda path: tf.saved_model.save(module, str(path), signature, options), draw_feeds)


def randomise(model: keras.Model, rng: np.random.Generator) -> None:
    """Replace the default ones and zeros, which would hide a dropped scale or bias, and keep activations near 1."""
    for layer in model.layers:
        for weight in layer.trainable_weights:
            shape = tuple(weight.shape)
            match weight.name:
                case "kernel" | "recurrent_kernel":
                    value = rng.normal(0, _fan_in(layer, weight) ** -0.5, shape)
                case "gamma":
                    value = rng.uniform(0.5, 1.5, shape)
                case "beta" | "bias":
                    value = rng.normal(0, 0.2, shape)
                case _:
                    raise ValueError(f"no rule gives {weight.path} a random value")
            weight.assign(value.astype(np.float32))


def _fan_in(layer: keras.Layer, kernel: keras.Variable) -> int:
    shape = tuple(kernel.shape)
    if isinstance(layer, keras.layers.DepthwiseConv2D):
        return shape[0] * shape[1]
    if isinstance(layer, keras.layers.MultiHeadAttention) and "attention_output" not in kernel.path:
        return shape[0]  # (width, heads, head size)
    return int(np.prod(shape[:-1]))
