import google_crc32c
import numpy as np
import pytest

from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError
from graphweld.formats import Checkpoint, snappy
from graphweld.formats.table import mask_checksum, read_table
from tests.reference import tf

MATRIX = np.arange(9000 * 4, dtype=np.int32).reshape(9000, 4)


def save(prefix, tensors, specs=None):
    names, values = zip(*tensors)
    tf.raw_ops.SaveV2(
        prefix=str(prefix), tensor_names=names, shape_and_slices=specs or [""] * len(names), tensors=values
    )
    return prefix


def test_every_type_comes_back_from_two_shards(tmp_path):
    numeric = [dtype for dtype in dtypes.ALL if dtype.kind in ("bool", "int", "uint", "float", "complex")]
    first = {dtype.name: np.array([[1, 0, 100]]).astype(dtype.numpy) for dtype in numeric}
    second = {
        "scalar": np.array(2.5),
        "empty": np.zeros((0, 3), np.float32),
        "strings": np.array([[b"", b"a\0"], [b"\xff" * 300, b"z"]], object),
        "string": np.array(b"one", object),
        "no strings": np.array([], object),
    }
    shards = [str(save(tmp_path / name, part.items())) for name, part in (("a", first), ("b", second))]
    tf.raw_ops.MergeV2Checkpoints(checkpoint_prefixes=shards, destination_prefix=str(tmp_path / "c"))
    checkpoint = Checkpoint(tmp_path / "c")
    assert checkpoint.keys() == sorted(first | second)
    for key, expected in (first | second).items():
        array = checkpoint.read(key)
        assert (array.dtype, array.shape, array.tolist()) == (expected.dtype, expected.shape, expected.tolist())
        assert (checkpoint.dtype(key).numpy, checkpoint.shape(key)) == (expected.dtype, expected.shape)
        assert not array.flags.writeable
        assert array.dtype == object or array.size == 0 or array.ctypes.data % 64 == 0


def test_an_index_of_many_blocks(tmp_path):
    tensors = [(f"{number:04}" + "x" * 1000, np.int32(number)) for number in range(600)]
    checkpoint = Checkpoint(save(tmp_path / "c", tensors))
    assert [checkpoint.read(key) for key, _ in tensors] == list(range(600))


@pytest.mark.parametrize("spec", ["", "9000 4 -:-", "9000 4 70,8130:-", "9000 4 60,8200:1,2"])
@pytest.mark.parametrize("key", ["whole", "parts"])
def test_slices_equal_restore_v2(tmp_path, key, spec):
    tensors = [("whole", MATRIX), ("parts", MATRIX[:70]), ("parts", MATRIX[70:8200]), ("parts", MATRIX[8200:])]
    prefix = save(tmp_path / "c", tensors, ["", "9000 4 0,70:-", "9000 4 70,8130:-", "9000 4 8200,800:0,4"])
    checkpoint = Checkpoint(prefix)
    assert checkpoint.keys() == ["parts", "whole"]
    (expected,) = tf.raw_ops.RestoreV2(
        prefix=str(prefix), tensor_names=[key], shape_and_slices=[spec], dtypes=[tf.int32]
    )
    np.testing.assert_array_equal(checkpoint.read(key, spec), expected, strict=True)


@pytest.mark.parametrize(
    ("key", "spec", "message"),
    [
        ("weigth", "", "has no tensor 'weigth'. Did you mean 'weight'"),
        ("weight", "", "holds only 8 of 20 values"),
        ("weight", "6 4 0,2:-", r"stored shape is \[5,4\], not \[6,4\]"),
        ("weight", "5 4 4,2:-", "does not fit"),
        ("weight", "5 4 -", "1 extents for 2 axes"),
        ("weight", "half", "expected the full shape"),
    ],
)
def test_a_request_that_cannot_be_met(tmp_path, key, spec, message):
    checkpoint = Checkpoint(save(tmp_path / "c", [("weight", MATRIX[:2])], ["5 4 0,2:-"]))
    with pytest.raises(ModelFormatError, match=message):
        checkpoint.read(key, spec)


def test_equal_tensors_share_an_array_and_equal_checksums_do_not(tmp_path):
    # Adding the generator polynomial to a message leaves its CRC unchanged.
    zeros, collision = np.zeros(5, np.uint8), np.frombuffer(bytes.fromhex("f176ec0501"), np.uint8)
    assert google_crc32c.value(zeros.tobytes()) == google_crc32c.value(collision.tobytes())
    checkpoint = Checkpoint(save(tmp_path / "c", [("a", zeros), ("b", zeros), ("c", collision)]))
    a, b, c = map(checkpoint.read, "abc")
    assert a is b
    assert c.tolist() == collision.tolist()


@pytest.mark.parametrize("value", [MATRIX, np.array([b"abcdefgh"], object)], ids=["numbers", "strings"])
def test_a_flipped_bit_is_caught(tmp_path, value):
    prefix = save(tmp_path / "c", [("v", value)])
    shard = tmp_path / "c.data-00000-of-00001"
    shard.write_bytes(shard.read_bytes()[:-1] + b"\x55")
    with pytest.raises(ModelFormatError, match=r"c\.data-00000-of-00001' is damaged at the tensor 'v': its checksum"):
        Checkpoint(prefix).read("v")


@pytest.mark.parametrize("suffix", [".index", ".data-00000-of-00001", ".meta"])
def test_any_of_its_files_names_a_checkpoint(exports, suffix):
    assert Checkpoint(exports / f"training/model.ckpt-7{suffix}").read("weight").tolist() == [1, 2]


def test_a_wrong_prefix_suggests_the_right_one(exports):
    with pytest.raises(ModelFormatError, match=r"no checkpoint at .* Did you mean '.*model\.ckpt-7'"):
        Checkpoint(exports / "training/model.ckpt")


V1_TYPES = [
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "int64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
]


@pytest.mark.parametrize("name", ["old", "old-00000-of-00001"])
def test_every_type_comes_back_from_the_v1_format(tmp_path, name):
    tensors = {dtype: np.array([[1, 0, -100]]).astype(dtype) for dtype in V1_TYPES}
    tensors |= {"scalar": np.array(2.5), "strings": np.array([b"", b"a\0\xff"], object)}
    tensors |= {f"large{i}": np.tile(MATRIX, (3, 1)) + i for i in range(4)}  # several blocks
    tf.raw_ops.Save(filename=str(tmp_path / name), tensor_names=list(tensors), data=list(tensors.values()))
    checkpoint = Checkpoint(tmp_path / "old")
    assert checkpoint.keys() == sorted(tensors)
    for key, value in tensors.items():
        np.testing.assert_array_equal(checkpoint.read(key), value, strict=True)


@pytest.fixture
def v1_shards(tmp_path):
    for shard, (spec, part) in enumerate([("9000 4 0,5000:-", MATRIX[:5000]), ("9000 4 5000,4000:-", MATRIX[5000:])]):
        path = str(tmp_path / f"old-0000{shard}-of-00002")
        tf.raw_ops.SaveSlices(filename=path, tensor_names=["m"], shapes_and_slices=[spec], data=[part])
    (tmp_path / "old.meta").write_text("not a shard")
    return tmp_path


@pytest.mark.parametrize("name", ["old", "old-?????-of-00002", "old-?????-of-?????", "old*", "old-00001-of-00002"])
def test_v1_slices_are_joined_across_shards(v1_shards, name):
    checkpoint = Checkpoint(v1_shards / name)
    np.testing.assert_array_equal(checkpoint.read("m"), MATRIX)
    np.testing.assert_array_equal(checkpoint.read("m", "9000 4 4990,20:1,2"), MATRIX[4990:5010, 1:3])


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.unlink(), "holds only 20000 of 36000 values of the tensor 'm'"),
        (lambda path: path.write_bytes(path.read_bytes()[:-9]), "00001-of-00002' is truncated"),
        (lambda path: path.write_bytes(b"\1" + path.read_bytes()[1:]), "does not match its checksum"),
    ],
)
def test_a_damaged_v1_shard(v1_shards, damage, message):
    damage(v1_shards / "old-00001-of-00002")
    with pytest.raises(ModelFormatError, match=message):
        Checkpoint(v1_shards / "old").read("m")


def test_a_folder_names_its_own_latest_checkpoint_even_after_it_is_copied(exports, scratch):
    # The state file has the full path of the original.
    assert str(exports) in (scratch / "training/checkpoint").read_text()
    assert Checkpoint(scratch / "training").prefix == scratch / "training/model.ckpt-7"
    assert Checkpoint(scratch / "tf2").prefix == scratch / "tf2/variables/variables"


@pytest.mark.parametrize(
    ("state", "message"),
    [
        (None, r"has no file 'checkpoint' that names one. Did you mean '.*model.ckpt-7'"),
        ('model_checkpoint_path: "gone"', "names 'gone' as the latest"),
        ('model_checkpoint_path: "../tf1/variables/variables"', "none of that name in its folder"),
        ("", "none of that name"),
        ("model_checkpoint_path: ", "checkpoint' is damaged"),
    ],
)
def test_a_folder_that_names_no_checkpoint(scratch, state, message):
    path = scratch / "training/checkpoint"
    path.unlink() if state is None else path.write_text(state)
    with pytest.raises(ModelFormatError, match=message):
        Checkpoint(path.parent)


@pytest.mark.parametrize(
    ("stream", "expected"),
    [
        (b"\x07\x08xab\x01\x02", b"xababab"),  # a literal, then a copy that overlaps itself
        (b"\x06\x08abc\x06\x03\x00\x03\x01\x00\x00\x00", b"abcabb"),  # distances of two and four bytes
        (b"\xb1\x02\xf4\x2b\x01" + b"start" + b"." * 295 + b"\x25\x2c", b"start" + b"." * 295 + b"start"),
    ],
    ids=["overlap", "wide distances", "long literal"],
)
def test_snappy_worked_examples(stream, expected):
    assert snappy.decompress(stream) == expected


def test_a_table_with_a_compressed_block():
    # TensorFlow no longer compresses an index, so this one is put together by hand.
    def block(stored):
        return stored + mask_checksum(google_crc32c.value(stored)).to_bytes(4, "little")

    one_offset = bytes([0, 0, 0, 0, 1, 0, 0, 0])
    entries = b"\x00\x02\x01ab1" + b"\x01\x01\x01c2" + one_offset  # "ac" shares a byte with "ab"
    data = block(bytes([19, 18 << 2]) + entries + b"\x01")  # one literal of 19 bytes, marked as Snappy
    index = block(b"\x00\x01\x02b" + bytes([0, 21]) + one_offset + b"\x00")
    footer = bytes([0, 0, len(data), 14]).ljust(40, b"\0") + bytes.fromhex("57fb808b247547db")
    assert list(read_table(data + index + footer, "t")) == [(b"ab", b"1"), (b"ac", b"2")]


@pytest.mark.parametrize("stream", [b"\x05\x00a", b"\x05\x00a\x01\x02", b"\x01\x04a"])
def test_damaged_snappy_is_refused(stream):
    with pytest.raises(ValueError, match="compressed block"):
        snappy.decompress(stream)
