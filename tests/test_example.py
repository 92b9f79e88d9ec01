from pathlib import Path

import numpy as np

import graphweld as gw
from tests.reference import tf

EXAMPLE = Path(__file__).parents[1] / "examples" / "spirals"


def test_the_example_finds_each_arm_as_tensorflow_does():
    arms, radii = np.arange(30) % 3, np.linspace(0.3, 0.9, 30)
    angles = 4 * radii + 2 * np.pi * arms / 3
    points = np.stack([radii * np.cos(angles), radii * np.sin(angles)], 1).astype(np.float32)
    model = gw.load(EXAMPLE)
    got = model.signatures["serving_default"](points)
    reference = tf.saved_model.load(EXAMPLE)
    want = reference.classify(points)
    np.testing.assert_array_equal(got["arm"], arms)
    np.testing.assert_allclose(got["confidence"], want["confidence"], atol=1e-5)
    assert (model.stats.compilations, model.stats.host_nodes) == (1, 0)
