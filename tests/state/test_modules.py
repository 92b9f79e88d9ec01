"""A TF2 module's signatures, called in one order in TensorFlow and in Graphweld."""

import numpy as np
import pytest

import graphweld as gw
from tests.models import assert_close, noise
from tests.reference import tf

BATCH = tf.TensorSpec([None, 4], tf.float32)


class Stateful(tf.Module):
    def __init__(self):
        self.calls = tf.Variable(0, dtype=tf.int64)
        self.mean = tf.Variable(tf.zeros(4))
        self.hidden = tf.Variable(tf.zeros(4))
        self.kernel = tf.Variable(noise(4, 4))
        self.velocity = tf.Variable(tf.zeros((4, 4)))
        self.table = tf.Variable(noise(5, 4))
        self.history = tf.Variable(tf.zeros((0, 4)), shape=[None, 4])

    def average(self, x):
        before = self.mean.read_value()
        count = self.calls.assign_add(1)
        self.mean.assign_sub((self.mean - tf.reduce_mean(x, 0)) / tf.cast(count, tf.float32))
        return before, self.mean, count

    def recur(self, x):
        def step(_, row):
            return self.hidden.assign(tf.tanh(tf.linalg.matvec(self.kernel, self.hidden) + row)).read_value()

        return tf.scan(step, x, tf.zeros(4), parallel_iterations=1)

    def predict(self, x):
        return tf.tanh(x @ self.kernel) + self.mean + tf.reduce_sum(self.table, 0)

    def train(self, x):
        with tf.GradientTape() as tape:
            y = tf.while_loop(lambda i, _: i < 3, lambda i, y: (i + 1, tf.tanh(y @ self.kernel)), (0, x))[1]
            y = tf.cond(x[0, 0] > 0, lambda: y * self.predict(x), lambda: y + 1)
            loss = tf.reduce_mean(tf.square(y))
        self.velocity.assign(0.9 * self.velocity + tape.gradient(loss, self.kernel))
        self.kernel.assign_sub(0.1 * self.velocity)
        return loss, self.kernel

    def swap(self, x):
        @tf.function(autograph=False)
        def exchange(first, second):
            old = first.read_value()
            first.assign(second + x[0])
            second.assign_add(old)
            return first + second

        return exchange(self.mean, self.hidden), exchange(self.mean, self.mean)

    def scatter(self, x):
        rows = tf.argmax(x, 1)
        before = tf.gather(self.table, rows)
        self.table.scatter_add(tf.IndexedSlices(x, rows))
        self.table[4].assign(self.table[0] * 0.5)
        return before, tf.gather(self.table, rows), self.table

    def remember(self, x):
        self.history.assign(tf.concat([self.history, x], 0)[-7:])
        return self.history, tf.shape(self.history)

    def reset(self, x):
        return tf.cond(self.calls % 2 == 0, lambda: self.hidden.assign(x[0]) * 1, lambda: self.mean.assign(x[0]) * 1)

    def drop(self, x):
        self.hidden.assign_add(tf.nn.dropout(x, 0.5, seed=3)[0])
        return self.hidden, tf.map_fn(lambda row: row + tf.random.uniform([4], seed=4), x, parallel_iterations=1)


METHODS = ("predict", "average", "recur", "train", "swap", "scatter", "remember", "reset")


def export(folder, methods, module=None):
    module = module or Stateful()

    def signature(name):
        def call(x):
            results = tf.nest.flatten(getattr(module, name)(x))
            return {f"y{i}": tf.convert_to_tensor(y) for i, y in enumerate(results)}

        return tf.function(call, [BATCH], autograph=False)

    tf.saved_model.save(module, str(folder), {name: signature(name) for name in methods})
    return str(folder)


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    return export(tmp_path_factory.mktemp("module"), METHODS)


def batches(count, rows=3):
    return np.random.default_rng(rows).normal(size=(count, rows, 4)).astype(np.float32)


def call_both(model, reference, methods, inputs):
    """Results are compared at the end, so that one which a later call changes is caught."""
    pairs = [
        (name, model.signatures[name](x=x), reference.signatures[name](x=tf.constant(x)))
        for x in inputs
        for name in methods
    ]
    for _, found, expected in pairs:
        for key, value in expected.items():
            assert_close(found[key], value.numpy())


@pytest.mark.parametrize("jit", ["off", "auto", "always"])
def test_signatures_share_their_state_across_a_checkpoint(exported, tmp_path, jit):
    model, reference = gw.load(exported, jit=jit), tf.saved_model.load(exported)
    call_both(model, reference, METHODS, batches(3))
    held = dict(model.variables)
    copies = {name: value.copy() for name, value in held.items()}
    model.save_checkpoint(tmp_path / "ours")
    theirs = tf.train.Checkpoint(reference).write(str(tmp_path / "theirs"))
    call_both(model, reference, ("train", "train", "predict", "average", "average"), batches(1))
    np.testing.assert_equal(held, copies)

    model.restore_checkpoint(theirs)
    tf.train.Checkpoint(reference).read(str(tmp_path / "ours")).assert_consumed()
    call_both(model, reference, METHODS[::-1], batches(1))
    call_both(model, reference, ("recur", "predict"), batches(2, rows=2))


@pytest.mark.parametrize("jit", ["off", "always"])
def test_seeded_streams_go_on_from_call_to_call(tmp_path, jit):
    folder = export(tmp_path, ["drop"])
    tf.random.set_seed(None)  # drops the kernels that TensorFlow has kept, and their streams
    call_both(gw.load(folder, jit=jit), tf.saved_model.load(folder), ["drop"], [*batches(3), *batches(2, rows=5)])


@pytest.mark.parametrize("jit", ["off", "always"])
@pytest.mark.parametrize("sample", [tf.random.uniform, tf.random.truncated_normal])
def test_each_use_of_a_function_has_its_own_stream(tmp_path, jit, sample):
    def draw():
        return sample([4], seed=3)

    @tf.function(autograph=False)
    def noisy(x):
        def step(i, total):
            return i + 1, total + tf.cond(i > 0, draw, lambda: x[0])

        return draw(), tf.while_loop(lambda i, _: i < 3, step, (0, x[0]), parallel_iterations=1)[1]

    def signature(uses):
        def call(x):
            return {f"y{i}": y for i, y in enumerate(tf.nest.flatten([noisy(x) for _ in range(uses)]))}

        return tf.function(call, [BATCH], autograph=False)

    tf.saved_model.save(tf.Module(), str(tmp_path), {"once": signature(1), "twice": signature(2)})
    call_both(gw.load(tmp_path, jit=jit), tf.saved_model.load(str(tmp_path)), ["once", "twice"], batches(2))


@pytest.mark.parametrize("damage", ["truncated", "missing"])
def test_a_damaged_data_file_names_a_variable_and_changes_nothing(exported, tmp_path, damage):
    model = gw.load(exported, jit="off")
    model.save_checkpoint(tmp_path / "state")
    model.signatures["average"](x=batches(1)[0])
    before = dict(model.variables)
    (data,) = tmp_path.glob("state.data-*")
    content = data.read_bytes()
    data.unlink()
    if damage == "truncated":
        data.write_bytes(content[: content.index(noise(4, 4).tobytes()) + 1])
    with pytest.raises(gw.ModelFormatError, match="'kernel/" if damage == "truncated" else "tensor that is lost"):
        model.restore_checkpoint(tmp_path / "state")
    np.testing.assert_equal(dict(model.variables), before)


@pytest.mark.parametrize("jit", ["auto", "always"])
def test_variables_reach_both_sides_of_a_branch_that_cannot_be_compiled(tmp_path, jit):
    class Trimming(Stateful):
        def trim(self, x):
            y = tf.tanh(x @ self.kernel) + self.mean
            y = tf.cond(x[0, 0] > 0, lambda: y[1:] * self.hidden, lambda: y)
            self.mean.assign_add(tf.reduce_sum(y @ self.kernel, 0) + tf.gather(self.table, tf.argmax(y[0])))
            return y

    folder = export(tmp_path, ["trim", "train", "scatter", "recur"], Trimming())
    model, reference = gw.load(folder, jit=jit), tf.saved_model.load(folder)
    call_both(model, reference, ["train", "scatter", "recur", "trim", "trim"], batches(4))
    assert jit == "auto" or model.stats.host_nodes < model.stats.compiled_nodes
