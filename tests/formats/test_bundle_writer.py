"""What we write, as TensorFlow reads it."""

import errno
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import graphweld as gw
from graphweld.core import dtypes
from graphweld.formats import Checkpoint
from graphweld.formats.bundle_writer import Saved, write_checkpoint
from tests.formats import killed_saves
from tests.reference import tf

FILES = ["checkpoint", "model.data-00000-of-00001", "model.index"]
OLD = {"a": np.ones(3), "b": np.ones(7)}


def write(prefix, tensors):
    write_checkpoint(prefix, [Saved(key, dtypes.from_numpy(value.dtype), value) for key, value in tensors.items()])


def contents(prefix):
    reader = tf.train.load_checkpoint(str(prefix))
    return {key: reader.get_tensor(key).tolist() for key in reader.get_variable_to_shape_map()}


def listed(tensors):
    return {key: value.tolist() for key, value in tensors.items()}


def test_tensorflow_reads_every_type_and_shape(tmp_path):
    numeric = [dtype for dtype in dtypes.ALL if dtype.kind in ("bool", "int", "uint", "float", "complex")]
    tensors = {dtype.name: np.array([[1, 0, 100]]).astype(dtype.numpy) for dtype in numeric}
    tensors |= {
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), np.float32),
        "transposed": np.arange(6).reshape(2, 3).T,
        "strings": np.array([[b"", b"a\0"], [b"\xff" * 300, b"z"]], object),
        "strïng": np.array(b"one", object),
        "no strings": np.array([], object),
    }
    write(tmp_path / "model", tensors)
    types = [tf.as_dtype(value.dtype) for value in tensors.values()]
    found = tf.raw_ops.RestoreV2(
        prefix=str(tmp_path / "model"), tensor_names=[*tensors], shape_and_slices=[""] * len(types), dtypes=types
    )
    for (key, value), theirs in zip(tensors.items(), found, strict=True):
        assert (theirs.shape, np.asarray(theirs.numpy(), value.dtype).tolist()) == (value.shape, value.tolist())
        np.testing.assert_array_equal(Checkpoint(tmp_path / "model").read(key), value, strict=True)


def test_an_index_of_several_blocks(tmp_path):
    tensors = {f"{'layer/' * 50}{i}": np.array(i) for i in range(2000)}
    write(tmp_path / "model", tensors)
    assert contents(tmp_path / "model") == listed(tensors)


@pytest.mark.parametrize(
    ("specs", "message"),
    [
        (["", ""], "used twice"),
        (["4 0,2", "4 0,2"], "used twice"),
        (["", "4 0,2"], "has that key"),
        (["4 0,3"], "shape"),
    ],
)
def test_tensors_that_clash_are_refused(tmp_path, specs, message):
    with pytest.raises(gw.InvalidArgumentError, match=message):
        write_checkpoint(tmp_path / "model", [Saved("v", dtypes.float64, np.ones(2), spec) for spec in specs])
    assert not os.listdir(tmp_path)


@pytest.mark.parametrize(("shards", "links"), [(1, True), (1, False), (2, True)])
def test_a_killed_save_leaves_a_whole_checkpoint(tmp_path, shards, links):
    groups = [list(OLD)] if shards == 1 else [[key] for key in OLD]
    parts = [str(tmp_path / f"parts/{i}") for i in range(shards)]
    for part, keys in zip(parts, groups):
        tf.raw_ops.SaveV2(
            prefix=part, tensor_names=keys, shape_and_slices=[""] * len(keys), tensors=[*map(OLD.get, keys)]
        )
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=parts, destination_prefix=str(tmp_path / "start/model"))
    (tmp_path / "start/checkpoint").write_text('model_checkpoint_path: "model"\n')

    command = [sys.executable, killed_saves.__file__, tmp_path, str(links)]
    steps = int(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    found = [contents(tmp_path / str(step)) for step in range(steps)]
    switch = found.index(listed(killed_saves.NEW))
    assert 5 < switch < steps - 5
    assert found == [listed(OLD)] * switch + [listed(killed_saves.NEW)] * (steps - switch)
    for folder in (tmp_path / str(step) for step in range(steps)):
        write(folder / "model", {"c": np.ones(2)})  # and the next save clears up
        assert (contents(folder), sorted(os.listdir(folder))) == ({"c": [1, 1]}, FILES)


def test_a_full_disk_leaves_the_old_checkpoint(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    write(tmp_path / "model", OLD)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(gw.ResourceExhaustedError, match="model': No space left"):
        write(tmp_path / "model", killed_saves.NEW)
    assert (contents(tmp_path), sorted(os.listdir(tmp_path))) == (listed(OLD), FILES)


def test_concurrent_saves_take_turns(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda i: write(tmp_path / "model", {"a": np.full(i, i), "b": np.array(i)}), range(12)))
    found = contents(tmp_path)
    assert (found["a"], sorted(os.listdir(tmp_path))) == ([found["b"]] * found["b"], FILES)


def test_the_state_file_is_shared_with_tensorflow(tmp_path):
    def manager():
        return tf.train.CheckpointManager(tf.train.Checkpoint(v=tf.Variable(1)), str(tmp_path), max_to_keep=5)

    theirs = manager()
    theirs.save(), theirs.save()
    (tmp_path / "ckpt-1.index").unlink()
    for name in ('mo"dél', "last", 'mo"dél'):
        write(tmp_path / name, OLD)
    assert manager().checkpoints == [str(tmp_path / name) for name in ("ckpt-2", "last", 'mo"dél')]
    assert tf.train.latest_checkpoint(str(tmp_path)) == str(Checkpoint(tmp_path).prefix) == str(tmp_path / 'mo"dél')


def test_another_file_called_checkpoint_is_left_alone(tmp_path):
    (tmp_path / "checkpoint").write_text("my notes")
    with pytest.warns(RuntimeWarning, match="not recorded as the latest"):
        write(tmp_path / "model", OLD)
    assert (contents(tmp_path / "model"), (tmp_path / "checkpoint").read_text()) == (listed(OLD), "my notes")
