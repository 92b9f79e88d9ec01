"""Small Keras 2 and Keras 3 models, exported as people export them, against TensorFlow at several sizes."""

import numpy as np
import pytest

import graphweld as gw
from tests.reference import tf

WORDS = 20
# The batch, and every other open size. The second call compiles for symbols, which the later ones put to the test.
SIZES = ((2, 6), (3, 9), (1, 1), (5, 18), (0, 4))
TOLERANCE = {"float32": 1e-4, "mixed_float16": 1e-2}


def masked_attention(layers, words):
    x = layers.Embedding(WORDS, 8, mask_zero=True)(words)
    attended = layers.MultiHeadAttention(2, 4)(x, x, use_causal_mask=True)
    x = layers.LayerNormalization()(layers.Add()([x, attended]))
    return [layers.Dense(5, "gelu")(x), layers.GlobalAveragePooling1D()(x)]


def sequence(layers, x):
    x = layers.Conv1D(4, 3, padding="causal", dilation_rate=2)(x)
    x = layers.UpSampling1D(3)(layers.SeparableConv1D(4, 3, 2, "same", depth_multiplier=2)(x))
    return [layers.Cropping1D(1)(x), layers.GlobalMaxPooling1D()(x)]


def image(layers, pixels, features):
    x = layers.Resizing(7, 6)(layers.Rescaling(1 / 127.5, -1)(pixels))
    x = layers.Conv2D(4, 3, padding="same", dilation_rate=2)(layers.Normalization(mean=0.1, variance=2.0)(x))
    x = layers.PReLU(shared_axes=[1, 2])(layers.BatchNormalization()(x))
    x = layers.UpSampling2D(interpolation="bilinear")(x)
    return [x, layers.Concatenate()([layers.GlobalAveragePooling2D()(x), features])]


def classifier(layers, x):
    x = layers.BatchNormalization()(layers.Conv2D(8, 3, padding="same", activation="relu")(x))
    return layers.Dense(4, "softmax")(layers.GlobalAveragePooling2D()(x))


NETWORKS = [
    (masked_attention, [((None,), "int32")], "float32"),
    (sequence, [((None, 4), "float32")], "float32"),
    (image, [((None, None, 3), "uint8"), ((2,), "float32")], "float32"),
    (classifier, [((4, 4, 3), "float32")], "mixed_float16"),
]


def build(keras, body, inputs, policy, rng):
    keras.mixed_precision.set_global_policy(policy)
    try:
        tensors = [keras.Input(shape, dtype=dtype, name=f"x{i}") for i, (shape, dtype) in enumerate(inputs)]
        model = keras.Model(tensors if len(tensors) > 1 else tensors[0], body(keras.layers, *tensors))
    finally:
        keras.mixed_precision.set_global_policy("float32")
    # Fresh biases and statistics are zeros and ones, which would hide mistakes.
    for weight in model.weights:
        value = rng.normal(0, 0.4, weight.shape).astype(np.float32)
        weight.assign(np.abs(value) + 0.3 if "variance" in weight.name else value)
    return model


def example(rng, shape, dtype):
    if dtype == "float32":
        return rng.standard_normal(shape, np.float32)
    return rng.integers(256 if dtype == "uint8" else WORDS, size=shape, dtype=dtype) * (rng.random(shape) > 0.25)


def export(model, package, folder):
    """Writes a SavedModel and frozen.pb. Gives the model as TensorFlow loads it, and the frozen graph's outputs."""
    from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

    (model.save if package == "tf_keras" else model.export)(str(folder))
    loaded = tf.saved_model.load(str(folder))
    frozen = convert_variables_to_constants_v2(loaded.signatures["serving_default"])
    (folder / "frozen.pb").write_bytes(frozen.graph.as_graph_def().SerializeToString())
    return loaded, [tensor.name for tensor in frozen.outputs]


@pytest.mark.parametrize("package", ["tf_keras", "keras"])
@pytest.mark.parametrize(("body", "inputs", "policy"), NETWORKS, ids=[each[0].__name__ for each in NETWORKS])
def test_exports_match_tensorflow(package, body, inputs, policy, tmp_path):
    rng = np.random.default_rng(0)
    reference, fetches = export(build(pytest.importorskip(package), body, inputs, policy, rng), package, tmp_path)
    interpreted, compiled = (gw.load(tmp_path, jit=jit, cache=False) for jit in ("off", "always"))
    frozen = gw.load(tmp_path / "frozen.pb", jit="always", cache=False)
    for call, (batch, length) in enumerate(SIZES):
        feeds = {
            f"x{i}": example(rng, (batch, *(size or length for size in shape)), dtype)
            for i, (shape, dtype) in enumerate(inputs)
        }
        expected = reference.signatures["serving_default"](**{name: tf.constant(x) for name, x in feeds.items()})
        answers = [model.signatures["serving_default"](**feeds) for model in (interpreted, compiled)]
        if call == 0:
            answers.append(dict(zip(sorted(expected), frozen.run(fetches, feeds), strict=True)))
        assert compiled.stats.host_nodes == frozen.stats.host_nodes == 0
        for results in answers:
            assert results.keys() == expected.keys()
            for name, tensor in expected.items():
                got, want = results[name], tensor.numpy()
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                np.testing.assert_allclose(got, want, 0, TOLERANCE[policy] * np.abs(want).max(initial=0), err_msg=name)
