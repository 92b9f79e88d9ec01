"""Three training steps of small Keras 2 and Keras 3 models, exported as SavedModels, against TensorFlow."""

import numpy as np
import pytest

import graphweld as gw
from tests.reference import tf

CLASSES, WORDS = 5, 12
# The last batch is shorter, as at the end of an epoch.
BATCHES = (6, 6, 4)
TOLERANCE = 1e-4


def perceptron(layers, x):
    for activation in ("relu", "tanh", "elu", "sigmoid", "softplus"):
        x = layers.Dense(16, activation, kernel_regularizer="l2")(x)
    return x


def convolutional(layers, x):
    x = layers.Conv2D(8, 3, padding="same", use_bias=False)(x)
    x = layers.MaxPooling2D(3, 2, "same")(layers.ReLU()(layers.BatchNormalization()(x)))
    x = layers.Concatenate()([x, layers.DepthwiseConv2D(3, padding="same", activation="relu")(x)])
    x = layers.Conv2D(8, 3, 2, "same", activation="relu")(layers.UpSampling2D()(x))
    return layers.GlobalAveragePooling2D()(layers.AveragePooling2D(2, padding="same")(x))


def embedding(layers, x):
    x = layers.Conv1D(8, 3, activation="tanh")(layers.Embedding(WORDS, 8)(x))
    return layers.GlobalMaxPooling1D()(x)


def attention(layers, x):
    x = layers.LayerNormalization()(x + layers.MultiHeadAttention(2, 4, use_bias=False)(x, x))
    return layers.Dense(8, "gelu")(x)[:, 0]


def recurrent(layers, x):
    return layers.GRU(6)(layers.LSTM(8, return_sequences=True)(x))


OPTIMISERS = {
    "sgd": lambda optimizers: optimizers.SGD(0.1),
    "momentum": lambda optimizers: optimizers.SGD(0.05, momentum=0.9),
    # A smaller epsilon would turn the rounding error of a gradient near zero into a whole step.
    "adam": lambda optimizers: optimizers.Adam(0.01, epsilon=1e-3),
}
NETWORKS = [
    (perceptron, (7,), "float32", "adam"),
    (convolutional, (9, 10, 3), "float32", "momentum"),
    (embedding, (7,), "int32", "sgd"),
    (embedding, (7,), "int32", "adam"),
    (attention, (5, 8), "float32", "adam"),
    (recurrent, (4, 3), "float32", "sgd"),
]


class Trainer(tf.Module):
    def __init__(self, keras, body, shape, dtype, optimiser):
        keras.utils.set_random_seed(0)
        examples = keras.Input(shape, dtype=dtype)
        model = keras.Model(examples, keras.layers.Dense(CLASSES)(body(keras.layers, examples)))
        optimizer = OPTIMISERS[optimiser](keras.optimizers)
        optimizer.build(model.trainable_variables)
        objective = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
        # Keras 3 wraps TensorFlow's variables.
        wrapped = [*model.variables, *optimizer.variables, optimizer._learning_rate]
        self.state = [each if isinstance(each, tf.Variable) else each.value for each in wrapped]

        def train(x, labels):
            with tf.GradientTape() as tape:
                loss = objective(labels, model(x, training=True)) + sum(model.losses)
            optimizer.apply_gradients(zip(tape.gradient(loss, model.trainable_variables), model.trainable_variables))
            return {"loss": loss}

        def read():
            return {f"variable{i}": tf.identity(variable) for i, variable in enumerate(self.state)}

        specs = tf.TensorSpec((None, *shape), dtype, "x"), tf.TensorSpec([None], tf.int32, "labels")
        self.train, self.read = tf.function(train, input_signature=specs), tf.function(read, input_signature=())


def assert_all_close(results, expected):
    assert results.keys() == expected.keys()
    for name, tensor in expected.items():
        want = tensor.numpy()
        assert (results[name].dtype, results[name].shape) == (want.dtype, want.shape)
        np.testing.assert_allclose(results[name], want, 0, TOLERANCE * np.abs(want).max(), err_msg=name)


@pytest.mark.parametrize("package", ["tf_keras", "keras"])
@pytest.mark.parametrize(
    ("body", "shape", "dtype", "optimiser"), NETWORKS, ids=[f"{each[0].__name__}-{each[3]}" for each in NETWORKS]
)
def test_steps_match_tensorflow(package, body, shape, dtype, optimiser, tmp_path):
    trainer = Trainer(pytest.importorskip(package), body, shape, dtype, optimiser)
    tf.saved_model.save(trainer, str(tmp_path), {"train": trainer.train, "read": trainer.read})
    interpreted, compiled = (gw.load(tmp_path, jit=jit, cache=False) for jit in ("off", "always"))
    rng = np.random.default_rng(0)
    for batch in BATCHES:
        x = rng.integers(WORDS, size=(batch, *shape)) if dtype == "int32" else rng.standard_normal((batch, *shape))
        feeds = {"x": x.astype(dtype), "labels": rng.integers(CLASSES, size=batch, dtype=np.int32)}
        loss = trainer.train(**feeds)
        for model in (interpreted, compiled):
            assert_all_close(model.signatures["train"](**feeds), loss)
        # Keras 2 merges an embedding's repeated rows with `Unique`, whose size depends on the data.
        # A loop's gradient pops the shapes that it needs from lists, so that loop is run from the host.
        if body is not recurrent:
            assert compiled.stats.host_nodes == (1 if (package, body) == ("tf_keras", embedding) else 0)
    for model in (interpreted, compiled):
        assert_all_close(model.signatures["read"](), trainer.read())
