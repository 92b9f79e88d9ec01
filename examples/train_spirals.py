"""Train the example model with TensorFlow and save it as `spirals/`. Running the model does not need this script.

The model is an MLP 2-64-64-3 that says which arm of a three-armed spiral a point lies on. Arm `k` passes through the
point at radius `r` and angle `4 * r + 2 * pi * k / 3`, for `r` up to 1.
"""

from itertools import pairwise
from pathlib import Path

import numpy as np
import tensorflow as tf

ARMS = 3


class Spirals(tf.Module):
    def __init__(self, random: np.random.Generator) -> None:
        shapes = list(pairwise((2, 64, 64, ARMS)))
        starts = [random.normal(0, shape[0] ** -0.5, shape).astype(np.float32) for shape in shapes]
        self.kernels = [tf.Variable(start, name=f"layer{i}/kernel") for i, start in enumerate(starts)]
        self.biases = [tf.Variable(tf.zeros(shape[1]), name=f"layer{i}/bias") for i, shape in enumerate(shapes)]

    def logits(self, x: tf.Tensor) -> tf.Tensor:
        for kernel, bias in zip(self.kernels[:-1], self.biases):
            x = tf.nn.relu(x @ kernel + bias)
        return x @ self.kernels[-1] + self.biases[-1]

    @tf.function(input_signature=[tf.TensorSpec([None, 2], tf.float32)])
    def classify(self, points: tf.Tensor) -> dict[str, tf.Tensor]:
        probabilities = tf.nn.softmax(self.logits(points))
        return {"arm": tf.argmax(probabilities, 1), "confidence": tf.reduce_max(probabilities, 1)}


def main() -> None:
    random = np.random.default_rng(0)
    model = Spirals(random)
    for _ in range(3000):
        arms, radii = random.integers(ARMS, size=256), random.random(256)
        angles = 4 * radii + 2 * np.pi * arms / ARMS + random.normal(0, 0.4, 256)
        points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1).astype(np.float32)
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(arms, model.logits(points)))
        for variable, gradient in zip(model.variables, tape.gradient(loss, model.variables)):
            variable.assign_sub(0.2 * gradient)
    tf.saved_model.save(model, Path(__file__).with_name("spirals"), signatures=model.classify)


if __name__ == "__main__":
    main()
