import shutil

import numpy as np
import pytest

import graphweld as gw
from tests.models import Perceptron, assert_close, named, noise, placeholder, session, tf, v1


@pytest.mark.parametrize("jit", ["off", "always"])
def test_assigning_changes_the_next_answer(perceptron, jit):
    model, changed, x = perceptron.load(jit=jit), Perceptron(), noise(1, 32)
    predict = model.signatures["serving_default"]
    for _ in range(2):
        assert_close(predict(x)["y"], perceptron.expected(x))
    value = noise(64, 64, seed=9)
    changed.weights[1].assign(value)
    model.variables["w1"] = value
    value[...] = 0
    assert_close(predict(x)["y"], changed.expected(x))
    assert model.stats.compilations == (jit == "always")


def test_variables_are_a_mapping_of_copies(perceptron):
    variables = perceptron.load(jit="off").variables
    assert sorted(variables) == ["b0", "b1", "b2", "w0", "w1", "w2"]
    assert "w0" in variables and "w9" not in variables and variables.get("w9") is None
    variables["b2"][...] = 0
    assert_close(variables["b2"], perceptron.biases[2].numpy())


@pytest.mark.parametrize(
    ("value", "message"),
    [
        ([1, 2, 3], r"'n' must have the shape \[2\], but has \[3\]"),
        ([1.5, 2], "'n' is int32, but the value is float64"),
        (["1", "2"], "'n' is int32"),
        ([1, 2**40], "out of that range"),
    ],
)
def test_a_bad_assignment_changes_nothing(frozen, value, message):
    variables = frozen(lambda: tf.Variable([0, 0], name="n")).load("off").variables
    variables["n"] = [7, 8]
    with pytest.raises(gw.InvalidArgumentError, match=message):
        variables["n"] = value
    assert variables["n"].tolist() == [7, 8]


@pytest.mark.parametrize("jit", ["off", "always"])
def test_a_variable_has_no_value_until_its_initialiser_runs(frozen, jit):
    model = frozen(lambda: (named("y", tf.Variable(3.0, name="v") * 2), v1.global_variables_initializer())).load(jit)
    with pytest.raises(gw.FailedPreconditionError, match="'v' has no value"):
        model.run(["y"])
    model.run([], targets=["init"])
    assert model.run(["y"])[0] == 6


@pytest.fixture(params=[True, False], ids=["resource", "reference"])
def trained(request, tmp_path):
    """y = w * x, saved as `first` with w = 2 and as `second` with w = 5, and as a GraphDef without a saver."""
    with tf.Graph().as_default() as graph, session(graph) as saving:
        w = v1.Variable(2.0, name="w", use_resource=request.param)
        named("y", w * placeholder("x"))
        (tmp_path / "graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
        saver = v1.train.Saver()
        saving.run(w.initializer)
        saver.save(saving, str(tmp_path / "model" / "first"))
        saving.run(w.assign(5.0))
        saver.save(saving, str(tmp_path / "second"))
    return tmp_path


@pytest.mark.parametrize(
    ("path", "checkpoint", "expected"),
    [("model/first.meta", None, 20), ("model/first.meta", "second", 50), ("graph.pb", "second.index", 50)],
)
def test_checkpoints(trained, path, checkpoint, expected):
    model = gw.load(trained / path, checkpoint=checkpoint and trained / checkpoint)
    assert model.run(["y"], {"x": 10})[0] == expected


def test_a_saved_model_takes_another_checkpoint(perceptron, tmp_path):
    other, x = Perceptron(), noise(1, 32)
    other.biases[2].assign([1, 2, 3, 4])
    model = perceptron.load(jit="off", checkpoint=other.save(tmp_path).path / "variables" / "variables")
    assert_close(model.signatures["serving_default"](x)["y"], other.expected(x))


def test_checkpoints_that_do_not_fit(trained, frozen):
    def load(build):
        return gw.load(frozen(build).path, checkpoint=trained / "second")

    with pytest.raises(gw.InvalidArgumentError, match="no variables"):
        load(lambda: placeholder("x"))
    with pytest.raises(gw.InvalidArgumentError, match="none of the model's variables"):
        load(lambda: tf.Variable(1.0, name="other"))
    with pytest.raises(gw.InvalidArgumentError, match=r"'w' is float32\[2\], but .* has float32\[\]"):
        load(lambda: tf.Variable([1.0, 2.0], name="w"))
    variables = load(lambda: [tf.Variable(1.0, name=name) for name in ("w", "extra")]).variables
    assert variables["w"] == 5
    with pytest.raises(gw.FailedPreconditionError, match=r"'extra'.*has no tensor of that name"):
        variables["extra"]


def export(folder, build):
    """`build` returns the init op, and the outputs of signatures that have no inputs."""
    with tf.Graph().as_default() as graph, session(graph) as saving:
        init, outputs = build()
        saving.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder(str(folder))
        signatures = {
            name: v1.saved_model.build_signature_def({}, {"y": v1.saved_model.build_tensor_info(tensor)})
            for name, tensor in outputs.items()
        }
        assets = v1.get_collection(v1.GraphKeys.ASSET_FILEPATHS)
        builder.add_meta_graph_and_variables(saving, ["serve"], signatures, assets, main_op=init)
        builder.save()
    return folder


def test_a_skipped_part_of_the_init_op_clears_its_variables_and_spares_the_rest(tmp_path):
    def build():
        direct, indirect, spared = (tf.Variable(1.0, name=name) for name in ("direct", "indirect", "spared"))
        first = direct.assign(tf.raw_ops.PyFunc(input=[], token="t", Tout=[tf.float32])[0])
        with tf.control_dependencies([first]):
            init = tf.group(indirect.assign(direct + 1), spared.assign(7.0))
        return init, {"direct": direct + 0, "indirect": indirect + 0, "spared": spared + 0}

    model = gw.load(export(tmp_path / "export", build))
    assert model.signatures["spared"]()["y"] == 7
    for name in ("direct", "indirect"):
        with pytest.raises(gw.FailedPreconditionError, match=f"'{name}'.*init op.*skipped.*PyFunc"):
            model.signatures[name]()


def test_a_saved_iterator_does_not_keep_the_variables_from_loading(tmp_path):
    with tf.Graph().as_default() as graph, session(graph) as saving:
        iterator = v1.data.make_initializable_iterator(tf.data.Dataset.range(3))
        state = tf.raw_ops.SerializeIterator(resource_handle=iterator._iterator_resource)
        w = tf.Variable(4.0, name="w")
        saving.run([w.initializer, iterator.initializer])
        names, slices, prefix = ["iterator", "w"], ["", ""], placeholder("prefix", [], tf.string)
        save = tf.raw_ops.SaveV2(prefix=prefix, tensor_names=names, shape_and_slices=slices, tensors=[state, w])
        saving.run(save, {prefix: str(tmp_path / "model")})
        state, value = tf.raw_ops.RestoreV2(
            prefix=prefix, tensor_names=names, shape_and_slices=slices, dtypes=[tf.variant, tf.float32]
        )
        resume = tf.raw_ops.DeserializeIterator(
            resource_handle=iterator._iterator_resource, serialized=named("s", state)
        )
        restore = tf.group(resume, w.assign(value))
        saver = v1.train.SaverDef(filename_tensor_name=prefix.name, restore_op_name=restore.name)
        v1.train.export_meta_graph(str(tmp_path / "model.meta"), saver_def=saver)
    assert gw.load(tmp_path / "model.meta").variables["w"] == 4


def test_assets_are_found_by_the_init_op_and_by_later_calls(tmp_path):
    (tmp_path / "words.txt").write_text("weld")

    def build():
        path = tf.constant(str(tmp_path / "words.txt"))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        words = tf.Variable("", name="words")
        return tf.group(words.assign(tf.io.read_file(path))), {"read": tf.io.read_file(path)}

    moved = shutil.move(export(tmp_path / "export", build), tmp_path / "moved")
    (tmp_path / "words.txt").unlink()
    model = gw.load(moved)
    assert model.variables["words"].item() == model.signatures["read"]()["y"].item() == b"weld"


@pytest.mark.parametrize("owner", ["models--ours", "models--other"])
def test_an_asset_may_link_to_a_blob_of_its_own_repository_in_a_hub_cache(tmp_path, owner):
    (tmp_path / "words.txt").write_text("weld")

    def build():
        path = tf.constant(str(tmp_path / "words.txt"))
        v1.add_to_collection(v1.GraphKeys.ASSET_FILEPATHS, path)
        return tf.no_op(), {"read": tf.io.read_file(path)}

    snapshot = export(tmp_path / "models--ours/snapshots/abc", build)
    asset, blob = snapshot / "assets/words.txt", tmp_path / owner / "blobs/123"
    blob.parent.mkdir(parents=True)
    asset.rename(blob)
    asset.symlink_to(f"../../../../{owner}/blobs/123")
    if owner == "models--ours":
        assert gw.load(snapshot).signatures["read"]()["y"].item() == b"weld"
    else:
        with pytest.raises(gw.ModelFormatError, match="outside its folder"):
            gw.load(snapshot)


def test_arguments_of_a_dumped_function_are_variables_and_feeds(tmp_path):
    (tmp_path / "body.pbtxt").write_text("""
        node { name: "w" op: "_Arg" attr { key: "T" value { type: DT_RESOURCE } } attr { key: "index" value { i: 0 } } }
        node { name: "x" op: "_Arg" attr { key: "T" value { type: DT_INT32 } } attr { key: "index" value { i: 1 } } }
        node { name: "read" op: "ReadVariableOp" input: "w" attr { key: "dtype" value { type: DT_INT32 } } }
        node { name: "y" op: "Mul" input: "read" input: "x" attr { key: "T" value { type: DT_INT32 } } }
    """)
    model = gw.load(tmp_path / "body.pbtxt")
    model.variables["w"] = [2, 3]
    assert_close(model.run(["y"], {"x": 5})[0], np.array([10, 15], np.int32))
