import shutil

import pytest

from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError
from graphweld.core.shapes import PartialShape
from graphweld.formats import Checkpoint, Saver, TensorInfo, read_model
from tests.reference import tf


def read_proto(folder):
    from tensorflow.python.saved_model import loader_impl

    return loader_impl.parse_saved_model(str(folder))


@pytest.mark.parametrize("name", ["tf2", "tf2/saved_model.pb", "tf2/saved_model.pbtxt"])
def test_a_tf2_model(scratch, name):
    folder = scratch / "tf2"
    proto = read_proto(folder)
    (folder / "saved_model.pbtxt").write_text(str(proto))
    expected = proto.meta_graphs[0]
    model = read_model(scratch / name)
    assert (model.kind, model.folder, model.tags) == ("saved_model", folder, ("serve",))
    assert list(model.signatures) == ["serving_default"]
    signature = model.signatures["serving_default"]
    assert signature.inputs == {"x": TensorInfo("serving_default_x:0", dtypes.float32, PartialShape((None, 2)))}
    assert signature.outputs["y"].name == expected.signature_def["serving_default"].outputs["y"].name
    assert model.saver.restore_op == expected.saver_def.restore_op_name
    assert model.assets == {expected.asset_file_def[0].tensor_info.name: folder / "assets" / "words.txt"}
    assert model.init_op == expected.signature_def["__saved_model_init_op"].outputs["__saved_model_init_op"].name
    assert Checkpoint(model.checkpoint).read("weight/.ATTRIBUTES/VARIABLE_VALUE").tolist() == [1, 2]


@pytest.mark.parametrize("name", ["tf1", "tf1_text"])
def test_a_tf1_model(exports, name):
    model = read_model(exports / name)
    signature = model.signatures["predict"]
    assert (model.tags, model.init_op, signature.method) == (("serve",), "main", "method")
    assert model.assets == {"words:0": exports / name / "assets" / "words.txt"}
    assert signature.outputs == {"y": TensorInfo("y:0", dtypes.float32, PartialShape())}
    assert {key: info.dtype.name for key, info in signature.inputs.items()} == {
        "ragged.0": "int32",
        "ragged.1": "int64",
        "sparse.indices": "int64",
        "sparse.values": "int32",
        "sparse.dense_shape": "int64",
        "x": "float32",
    }


def test_tags_pick_the_graph(exports):
    assert set(read_model(exports / "tf1", ["gpu", "train"]).tags) == {"gpu", "train"}
    assert read_model(exports / "tf1", []).tags == ()
    assert read_model(exports / "tf1", "serve").tags == ("serve",)
    with pytest.raises(ModelFormatError, match=r"tags \['gpu'\].*\['gpu', 'train'\], \['serve'\], \[\]"):
        read_model(exports / "tf1", ["gpu"])


def test_a_meta_graph_finds_the_checkpoint_beside_it(scratch):
    prefix = scratch / "training" / "model.ckpt-7"
    model = read_model(f"{prefix}.meta")
    assert (model.kind, model.checkpoint) == ("meta_graph", prefix)
    assert model.saver == Saver("saver/restore_all", "saver/Const:0", "saver/control_dependency:0")
    assert read_model(shutil.copy(f"{prefix}.meta", scratch / "alone")).checkpoint is None


@pytest.mark.parametrize("filename", ["../../words.txt", "{scratch}/words.txt", "link"])
def test_an_asset_cannot_leave_the_folder(scratch, filename):
    (scratch / "tf2/assets/link").symlink_to(scratch / "words.txt")
    proto = read_proto(scratch / "tf2")
    proto.meta_graphs[0].asset_file_def[0].filename = filename.format(scratch=scratch)
    (scratch / "tf2/saved_model.pb").write_bytes(proto.SerializeToString())
    with pytest.raises(ModelFormatError, match="outside its folder"):
        read_model(scratch / "tf2")


def test_missing_variables_are_reported_only_if_the_model_has_some(scratch):
    tf.saved_model.save(tf.Module(), str(scratch / "stateless"))
    for name in ("tf2", "stateless"):
        shutil.rmtree(scratch / name / "variables")
    assert read_model(scratch / "stateless").checkpoint is None
    with pytest.raises(ModelFormatError, match=r"has variables, but '.*tf2/variables', .* does not exist"):
        read_model(scratch / "tf2")
