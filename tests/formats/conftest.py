import shutil

import pytest

from tests.reference import session, tf

v1 = tf.compat.v1


@pytest.fixture(scope="session")
def exports(tmp_path_factory):
    """One small model as a TF2 SavedModel, TF1 SavedModels in binary and text, and a MetaGraph with a checkpoint."""
    root = tmp_path_factory.mktemp("exports")
    (root / "words.txt").write_text("a\nb\n")
    module = tf.Module()
    module.weight = tf.Variable([1.0, 2.0])
    module.words = tf.saved_model.Asset(str(root / "words.txt"))
    module.scale = tf.function(lambda x: {"y": x * module.weight}, [tf.TensorSpec([None, 2])], autograph=False)
    tf.saved_model.save(module, str(root / "tf2"), signatures=module.scale)

    with tf.Graph().as_default() as graph, session(graph) as run:
        x = v1.placeholder(tf.float32, [None, 2], name="x")
        y = tf.multiply(x, v1.Variable([1.0, 2.0], name="weight"), name="y")
        words = tf.constant(str(root / "words.txt"), name="words")
        graph.add_to_collection("legacy_init_op", tf.no_op("main"))
        run.run(v1.global_variables_initializer())
        infos = {"x": x, "sparse": v1.sparse_placeholder(tf.int32, name="s"), "ragged": tf.ragged.constant([[1], []])}
        inputs = {key: v1.saved_model.build_tensor_info(value) for key, value in infos.items()}
        outputs = {"y": v1.TensorInfo(name=y.op.name, dtype=tf.string.as_datatype_enum)}
        signatures = {"predict": v1.saved_model.build_signature_def(inputs, outputs, "method")}
        for name in ("tf1", "tf1_text"):
            graph.clear_collection("saved_model_assets")
            builder = v1.saved_model.Builder(str(root / name))
            builder.add_meta_graph_and_variables(run, ["train", "gpu"])
            builder.add_meta_graph(["serve"], signatures, [words])
            builder.add_meta_graph([])
            builder.save(as_text=name == "tf1_text")
        v1.train.Saver(name="saver").save(run, str(root / "training" / "model.ckpt-7"))
    return root


@pytest.fixture
def scratch(exports, tmp_path):
    """A copy of the exports that a test may damage."""
    return shutil.copytree(exports, tmp_path / "exports")
