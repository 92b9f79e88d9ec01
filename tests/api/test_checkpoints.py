"""`save_checkpoint` and `restore_checkpoint`, with TensorFlow at the other end."""

import os
import shutil
import threading

import numpy as np
import pytest

import graphweld as gw
from tests.models import Perceptron, assert_close, named, noise, session, tf, v1


def contents(prefix):
    reader = tf.train.load_checkpoint(str(prefix))
    return {key: np.asarray(reader.get_tensor(key)).tolist() for key in reader.get_variable_to_shape_map()}


def values(model):
    return {name: value.tolist() for name, value in model.variables.items()}


def write(prefix, tensors):
    slices = [""] * len(tensors)
    tf.raw_ops.SaveV2(prefix=str(prefix), tensor_names=[*tensors], shape_and_slices=slices, tensors=[*tensors.values()])
    return prefix


class Training:
    """A TF1 graph whose `step` changes every variable, saved as `model` and as `graph.pb`."""

    def __init__(self, folder, resource=True, rename=None, **saver_options):
        (folder / "theirs").mkdir()
        with tf.Graph().as_default() as self.graph, session(self.graph) as saving:
            with v1.variable_scope("", use_resource=resource):
                v1.get_variable("table", [3, 5], partitioner=v1.fixed_size_partitioner(2, axis=1))
                v1.get_variable("count", initializer=np.int64(7))
            variables = v1.global_variables()
            tf.group([v1.assign_add(v, tf.ones_like(v)) for v in variables], name="step")
            self.saver = v1.train.Saver(rename and {rename: variables[-1]}, **saver_options)
            saving.run(v1.global_variables_initializer())
            self.saver.save(saving, str(folder / "model"))
            saving.run("step")
            self.stepped = dict(zip((v.op.name for v in variables), (v.tolist() for v in saving.run(variables))))
            self.stepped_prefix = self.saver.save(saving, str(folder / "theirs/stepped"))
        (folder / "graph.pb").write_bytes(self.graph.as_graph_def().SerializeToString())

    def restored(self, prefix):
        with self.graph.as_default(), session(self.graph) as restoring:
            self.saver.restore(restoring, str(prefix))
            return {v.op.name: restoring.run(v).tolist() for v in v1.global_variables()}


@pytest.mark.parametrize("path", ["model.meta", "graph.pb"])
@pytest.mark.parametrize(("resource", "sharded"), [(True, True), (False, False)])
def test_a_tf1_saver_and_we_read_each_others_checkpoints(tmp_path, path, resource, sharded):
    training = Training(tmp_path, resource, sharded=sharded)
    model = gw.load(tmp_path / path, checkpoint=tmp_path / "model")
    first = values(model)
    model.run([], targets=["step"])
    model.save_checkpoint(tmp_path / "ours/new/step-1")
    assert contents(tmp_path / "ours/new") == contents(training.stepped_prefix)
    assert training.restored(tmp_path / "ours/new/step-1") == training.stepped
    for source in ("ours/new/step-1", "ours/new/step-1.index", "ours/new", "theirs"):
        model.restore_checkpoint(tmp_path / "model")
        assert values(model) == first
        model.restore_checkpoint(tmp_path / source)
        assert values(model) == training.stepped


def test_the_saver_decides_on_keys(tmp_path):
    training = Training(tmp_path, rename="other")
    model = gw.load(tmp_path / "model.meta")
    model.variables["count"] = 8
    model.save_checkpoint(tmp_path / "ours")
    assert contents(tmp_path / "ours") == contents(training.stepped_prefix) == {"other": 8}


@pytest.mark.parametrize("sharded", [False, True])
def test_a_v1_checkpoint_is_restored_and_saved_in_the_current_format(tmp_path, sharded):
    training = Training(tmp_path, resource=False, write_version=v1.train.SaverDef.V1, sharded=sharded)
    model = gw.load(tmp_path / "model.meta")
    model.run([], targets=["step"])
    model.save_checkpoint(tmp_path / "ours")
    assert training.restored(tmp_path / "ours") == training.stepped
    model.run([], targets=["step"])
    model.restore_checkpoint(tmp_path / "theirs")
    assert values(model) == training.stepped


def test_a_saver_that_converts_values(tmp_path):
    from tensorflow.python.training.saving.saveable_object import SaveableObject, SaveSpec

    class Doubled(SaveableObject):
        def restore(self, tensors, shapes):
            return self.op.assign(tensors[0] / 2)

    with tf.Graph().as_default() as graph, session(graph) as saving:
        w = tf.Variable(3.0, name="w")
        saving.run(w.initializer)
        v1.train.Saver([Doubled(w, [SaveSpec(w * 2, "", "twice")], "twice")]).save(saving, str(tmp_path / "model"))
    model = gw.load(tmp_path / "model.meta")
    model.variables["w"] = 5
    model.save_checkpoint(tmp_path / "ours")
    model.restore_checkpoint(tmp_path / "model")
    assert (contents(tmp_path / "ours"), values(model)) == ({"twice": 10}, {"w": 3})


def test_a_tf2_checkpoint_restores_objects_and_replaces_a_saved_models_variables(perceptron, tmp_path):
    export = shutil.copytree(perceptron.path, tmp_path / "export")
    model, changed, x = gw.load(export), Perceptron(), noise(1, 32)
    changed.weights[1].assign(noise(64, 64, seed=9))
    model.variables["w1"] = changed.weights[1].numpy()
    prefix = export / "variables/variables"
    model.save_checkpoint(prefix)
    assert contents(prefix) == contents(changed.save(tmp_path / "theirs").path / "variables/variables")
    assert sorted(os.listdir(prefix.parent)) == sorted(os.listdir(perceptron.path / "variables"))
    fresh = Perceptron()
    tf.train.Checkpoint(fresh).restore(str(prefix)).expect_partial().assert_nontrivial_match()
    loaded = tf.saved_model.load(str(export))
    for answer in (fresh.expected(x), loaded.predict(x)["y"].numpy()):
        assert_close(answer, changed.expected(x))


@pytest.mark.parametrize("jit", ["off", "always"])
def test_a_restore_changes_the_next_answer(perceptron, tmp_path, jit):
    model, other, x = perceptron.load(jit=jit), Perceptron(), noise(1, 32)
    other.weights[0].assign(noise(32, 64, seed=5))
    for _ in range(2):
        model.signatures["serving_default"](x)
    model.restore_checkpoint(other.save(tmp_path).path)
    assert_close(model.signatures["serving_default"](x)["y"], other.expected(x))


def test_objects_that_the_model_lacks_are_carried_over(perceptron, tmp_path):
    def trainer(slot):
        module = Perceptron()
        module.slot = tf.Variable(slot)
        return module

    model = perceptron.load(checkpoint=tf.train.Checkpoint(trainer(4.0)).write(str(tmp_path / "first/ckpt")))
    model.variables["b2"] = [1, 2, 3, 4]
    model.save_checkpoint(tmp_path / "second")
    shutil.rmtree(tmp_path / "first")
    model.save_checkpoint(tmp_path / "third")
    resumed = trainer(0.0)
    tf.train.Checkpoint(resumed).read(str(tmp_path / "third")).assert_consumed()
    assert (resumed.slot.numpy(), resumed.biases[2].numpy().tolist()) == (4, [1, 2, 3, 4])


def test_an_iterators_state_is_carried_over(tmp_path):
    from tensorflow.python.data.experimental.ops.iterator_ops import make_saveable_from_iterator

    with tf.Graph().as_default() as graph, session(graph) as running:
        iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(5))
        w, element = tf.Variable(4.0, name="w"), iterator.get_next()
        saver = v1.train.Saver([w, make_saveable_from_iterator(iterator)])
        running.run([w.initializer, iterator.initializer])
        running.run(element)
        saver.save(running, str(tmp_path / "model"))
        running.run(element)
        model = gw.load(tmp_path / "model.meta")
        for value in (5, 6):
            model.variables["w"] = value
            model.save_checkpoint(tmp_path / "model")
        saver.restore(running, str(tmp_path / "model"))
        assert running.run([w, element]) == [6, 1]


def test_slices_that_the_model_lacks_are_carried_over(tmp_path):
    with tf.Graph().as_default() as graph, session(graph) as saving:
        _, part = v1.get_variable("v", [4], partitioner=v1.fixed_size_partitioner(2))
        saving.run(part.initializer)
        v1.train.Saver([part]).export_meta_graph(str(tmp_path / "model.meta"))
    model = gw.load(tmp_path / "model.meta", checkpoint=write(tmp_path / "whole", {"v": [1.0, 2, 3, 4]}))
    model.variables["v/part_1"] = [8, 9]
    model.save_checkpoint(tmp_path / "ours")
    assert contents(tmp_path / "ours") == {"v": [1, 2, 8, 9]}


def test_what_cannot_be_carried_over_is_reported(frozen, tmp_path):
    prefix = write(tmp_path / "old", {"w": 1.0, "extra": 2.0})
    model = gw.load(frozen(lambda: tf.Variable(0.0, name="w")).path, checkpoint=prefix)
    write(prefix, {"w": 1.0, "extra": 3.0})
    with pytest.warns(RuntimeWarning, match=r"without 1 of its tensors \('extra'\)"):
        model.save_checkpoint(tmp_path / "new")
    assert contents(tmp_path / "new") == {"w": 1}


def flip_last_byte(prefix):
    with open(f"{prefix}.data-00000-of-00001", "r+b") as file:
        last = file.read()[-1]
        file.seek(-1, os.SEEK_END)
        file.write(bytes([last ^ 1]))


@pytest.mark.parametrize("kind", ["saved_model", "meta", "graph_def"])
@pytest.mark.parametrize(
    ("value", "error", "message"),
    [
        (None, gw.ModelFormatError, "the variable 'late'.* has no tensor"),
        ([1.0, 2, 3], gw.InvalidArgumentError, r"the variable 'late' is float32\[2\], but .* has float32\[3\]"),
        ([1, 2], gw.InvalidArgumentError, r"the variable 'late' is float32\[2\], but .* has int32\[2\]"),
        ([1.0, 2.0], gw.ModelFormatError, "the variable 'late'.* is damaged"),
    ],
)
def test_a_failed_restore_names_the_variable_and_changes_nothing(tmp_path, kind, value, error, message):
    def variables():
        return tf.Variable(5.0, name="early"), tf.Variable([6.0, 7.0], name="late")

    if kind == "saved_model":
        module = tf.Module()
        module.a, module.b = variables()
        tf.saved_model.save(module, str(tmp_path))
        model = gw.load(tmp_path)
        tensors, key = (
            {"_CHECKPOINTABLE_OBJECT_GRAPH": "", "a/.ATTRIBUTES/VARIABLE_VALUE": 0.0},
            "b/.ATTRIBUTES/VARIABLE_VALUE",
        )
    else:
        with tf.Graph().as_default() as graph, session(graph) as saving:
            saving.run(v1.variables_initializer(variables()))
            v1.train.Saver().save(saving, str(tmp_path / "model"))
        (tmp_path / "model.graph_def").write_bytes(graph.as_graph_def().SerializeToString())
        model = gw.load(tmp_path / f"model.{kind}", checkpoint=tmp_path / "model")
        tensors, key = {"early": 0.0}, "late"
    prefix = write(tmp_path / "bad", tensors | ({} if value is None else {key: value}))
    if "damaged" in message:
        flip_last_byte(prefix)
    with pytest.raises(error, match=message):
        model.restore_checkpoint(prefix)
    assert values(model) == {"early": 5, "late": [6, 7]}


def test_a_checkpoint_never_holds_half_a_step(frozen, tmp_path):
    def build():
        variables = [tf.Variable(np.zeros(2000), name=name) for name in "abc"]
        tf.group([v.assign_add(tf.ones_like(v)) for v in variables], name="step")
        v1.global_variables_initializer()

    model, done = frozen(build).load("auto"), threading.Event()
    model.run([], targets=["init"])

    def train():
        while not done.is_set():
            model.run([], targets=["step"])

    trainer = threading.Thread(target=train)
    trainer.start()
    try:
        for _ in range(10):
            model.save_checkpoint(tmp_path / "model")
            assert len({item for value in contents(tmp_path / "model").values() for item in value}) == 1
    finally:
        done.set()
        trainer.join()


def test_saves_that_are_refused(frozen, tmp_path):
    with pytest.raises(gw.InvalidArgumentError, match="has no variables"):
        frozen(lambda: named("y", 1.0)).load("off").save_checkpoint(tmp_path / "model")
    model = frozen(lambda: tf.Variable(1.0, name="w")).load("off")
    with pytest.raises(gw.FailedPreconditionError, match="cannot save a checkpoint: the variable 'w' has no value"):
        model.save_checkpoint(tmp_path / "model")
    model.variables["w"] = 1
    mistakes = {tmp_path: "is a folder", f"{tmp_path}/new/": "is a folder", None: "must be a path"}
    for prefix, message in (mistakes | {tmp_path / "frozen/graph.pb/model": "path is a file"}).items():
        with pytest.raises(gw.InvalidArgumentError, match=message):
            model.save_checkpoint(prefix)
    assert os.listdir(tmp_path) == ["frozen"]


def test_a_variable_that_only_a_function_declares_is_saved(frozen, tmp_path):
    @tf.function(autograph=False)
    def remember():
        handle = tf.raw_ops.VarHandleOp(dtype=tf.float32, shape=[], shared_name="inner")
        tf.raw_ops.AssignVariableOp(resource=handle, value=3.0)
        return tf.raw_ops.ReadVariableOp(resource=handle, dtype=tf.float32)

    model = frozen(lambda: named("y", remember())).load("off")
    model.run(["y"])
    model.save_checkpoint(tmp_path / "model")
    assert contents(tmp_path / "model") == {"inner": 3}
