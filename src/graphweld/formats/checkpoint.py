"""Checkpoints in the tensor bundle format: `prefix.index` locates each tensor in `prefix.data-N-of-M`."""

import math
import os
import re
import weakref
from dataclasses import dataclass
from io import BufferedReader
from pathlib import Path

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import ModelFormatError
from graphweld.core.shapes import format_shape
from graphweld.core.text import quoted, suggest
from graphweld.formats import slices
from graphweld.formats.files import describe, names_in, open_file
from graphweld.formats.foreign import CHECKPOINT_SUFFIX
from graphweld.formats.protos import parse
from graphweld.formats.table import MAGIC, mask_checksum, read_table
from graphweld.formats.tensors import decode_static_shape, has_readable_values
from graphweld.formats.wire import split_strings
from graphweld.graph.attrs import aligned_empty

_COMPARED_BYTES = 1 << 18  # at a time; stays in the cache
_CHECKSUM_BYTES = 4


@dataclass(frozen=True, slots=True)
class _Entry:
    dtype: DType
    shape: tuple[int, ...]
    shard: int
    offset: int
    size: int
    checksum: int
    parts: tuple[slices.Extents, ...]  # of a partitioned tensor, which has no bytes of its own


class Checkpoint:
    """The tensors of a checkpoint, by key. Opening reads the index and checks that the data files are all there."""

    def __init__(self, prefix: str | os.PathLike[str]) -> None:
        self.prefix = _find_prefix(Path(prefix))
        self._source = f"the checkpoint {describe(self.prefix)}"
        self._shard_count, self._entries = _read_index(Path(f"{self.prefix}.index"))
        self.prefix = self.prefix.absolute()
        self._arrays: weakref.WeakValueDictionary[tuple[DType, tuple[int, ...], int], np.ndarray]
        self._arrays = weakref.WeakValueDictionary()
        self._check_shards()

    def keys(self) -> list[str]:
        """The sorted names of the tensors. A partitioned tensor appears once."""
        return [_decode(key) for key in self._entries if not key.startswith(b"\0")]

    def __contains__(self, key: str | bytes) -> bool:
        return _encode(key) in self._entries

    def dtype(self, key: str | bytes) -> DType:
        return self._entry(_encode(key)).dtype

    def shape(self, key: str | bytes) -> tuple[int, ...]:
        return self._entry(_encode(key)).shape

    def read(self, key: str | bytes, spec: str | bytes = "") -> np.ndarray:
        """A tensor, or the part of it that `spec`, an item of RestoreV2's `shape_and_slices`, selects.

        The array is aligned and read-only, and may be shared with other keys that hold the same bytes.
        """
        key = _encode(key)
        entry = self._entry(key)
        subject = f"the tensor {quoted(_decode(key))}"
        if not has_readable_values(entry.dtype):
            raise ModelFormatError(f"{self._source}: {subject} is of type {entry.dtype}, which Graphweld does not read")
        whole = tuple(map(range, entry.shape))
        wanted = self._region(_decode(_encode(spec)), entry, subject) if spec else whole
        return self._assemble(wanted, self._parts(key, entry, subject) or [(whole, entry)], subject)

    def _entry(self, key: bytes) -> _Entry:
        if key not in self._entries:
            name = _decode(key)
            raise ModelFormatError(f"{self._source} has no tensor {quoted(name)}.{suggest(name, self.keys())}")
        return self._entries[key]

    def _shard_path(self, shard: int) -> Path:
        return Path(f"{self.prefix}.data-{shard:05}-of-{self._shard_count:05}")

    def _check_shards(self) -> None:
        needed: dict[int, int] = {}
        for entry in self._entries.values():
            if not entry.parts:
                needed[entry.shard] = max(needed.get(entry.shard, 0), entry.offset + entry.size)
        for shard, size in sorted(needed.items()):
            path = self._shard_path(shard)
            if not os.path.lexists(path):
                raise ModelFormatError(f"{self._source} is incomplete: its data file {describe(path)} does not exist")
            with open_file(path) as file:
                found = os.fstat(file.fileno()).st_size
            if found < size:
                raise ModelFormatError(f"{describe(path)} is truncated: it has {found:,} bytes, and needs {size:,}")

    def _region(self, spec: str, entry: _Entry, subject: str) -> slices.Region:
        try:
            shape, extents = slices.parse_spec(spec)
            if shape != entry.shape:
                raise ValueError(f"the stored shape is {format_shape(entry.shape)}, not {format_shape(shape)}")
            return slices.region_of(extents, shape)
        except ValueError as error:
            raise ModelFormatError(f"{self._source}: {subject} has no slice {quoted(spec)}: {error}") from None

    def _parts(self, key: bytes, entry: _Entry, subject: str) -> list[tuple[slices.Region, _Entry]]:
        parts = []
        try:
            for extents in entry.parts:
                region = slices.region_of(extents, entry.shape)
                part = self._entries.get(slices.slice_key(key, extents))
                if part is None or part.parts or (part.dtype, part.shape) != (entry.dtype, tuple(map(len, region))):
                    raise ValueError("it is missing, or has another type or shape")
                parts.append((region, part))
        except ValueError as error:
            raise ModelFormatError(f"{self._source} has a bad slice of {subject}: {error}") from None
        return parts

    def _assemble(self, wanted: slices.Region, parts: list[tuple[slices.Region, _Entry]], subject: str) -> np.ndarray:
        for region, part in parts:
            if region == wanted:
                return self._read_entry(part, subject)
        array = aligned_empty(parts[0][1].dtype, tuple(map(len, wanted)))
        covered = np.zeros(array.shape, bool)
        for region, part in parts:
            common = slices.intersect(region, wanted)
            if all(common):
                target = slices.index_within(common, wanted)
                array[target] = self._read_entry(part, subject)[slices.index_within(common, region)]
                covered[target] = True
        if not covered.all():
            raise ModelFormatError(f"{self._source} holds only {covered.sum()} of {array.size} values of {subject}")
        array.flags.writeable = False
        return array

    def _read_entry(self, entry: _Entry, subject: str) -> np.ndarray:
        path = self._shard_path(entry.shard)
        with open_file(path) as file:
            file.seek(entry.offset)
            try:
                array = _read_strings(file, entry) if entry.dtype is dtypes.string else self._read_numbers(file, entry)
            except ValueError as error:
                raise ModelFormatError(f"{describe(path)} is damaged at {subject}: {error}") from None
        array.flags.writeable = False
        return array

    def _read_numbers(self, file: BufferedReader, entry: _Entry) -> np.ndarray:
        import google_crc32c

        expected = math.prod(entry.shape) * entry.dtype.itemsize
        if entry.size != expected:
            raise ValueError(f"{entry.dtype}{format_shape(entry.shape)} needs {expected:,} bytes, not {entry.size:,}")
        # Several keys can hold the same bytes. Equal checksums only suggest a twin, so the bytes are compared too.
        fingerprint = entry.dtype, entry.shape, entry.checksum
        twin = self._arrays.get(fingerprint)
        if twin is not None and _file_holds(file, _bytes_of(twin)):
            return twin
        array = aligned_empty(entry.dtype, entry.shape)
        raw = _bytes_of(array)
        file.seek(entry.offset)
        if (found := file.readinto(raw.data)) != entry.size:
            raise ValueError(f"the file ends after {found:,} of its {entry.size:,} bytes")
        # Older releases of the library refuse a memoryview, but all read an array in place.
        _check_checksum(google_crc32c.value(raw), entry)
        if entry.dtype is dtypes.bool_:
            np.minimum(raw, 1, out=raw)  # compiled code relies on 0 or 1
        array.flags.writeable = False
        self._arrays[fingerprint] = array
        return array


def _encode(text: str | bytes) -> bytes:
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text


def _decode(text: bytes) -> str:
    return text.decode("utf-8", "surrogateescape")


def _bytes_of(array: np.ndarray) -> np.ndarray:
    return array.reshape(-1).view(np.uint8)


def _file_holds(file: BufferedReader, raw: np.ndarray) -> bool:
    chunks = (raw[start : start + _COMPARED_BYTES] for start in range(0, len(raw), _COMPARED_BYTES))
    return all(file.read(len(chunk)) == chunk.tobytes() for chunk in chunks)


def _check_checksum(crc: int, entry: _Entry) -> None:
    if mask_checksum(crc) != entry.checksum:
        raise ValueError(f"its checksum should be {entry.checksum:08x}, but is {mask_checksum(crc):08x}")


def _read_strings(file: BufferedReader, entry: _Entry) -> np.ndarray:
    """Varint lengths, a checksum of those, then the strings. The entry's checksum takes each length as 32 bits."""
    import google_crc32c

    data = file.read(entry.size)
    strings = split_strings(data, math.prod(entry.shape), _CHECKSUM_BYTES)
    lengths = [len(string) for string in strings]
    crc = google_crc32c.value(np.array(lengths, "<u4").tobytes())
    _check_checksum(google_crc32c.extend(crc, data[-(sum(lengths) + _CHECKSUM_BYTES) :]), entry)
    array = aligned_empty(dtypes.string, entry.shape)
    array.reshape(-1)[:] = strings
    return array


def _read_index(path: Path) -> tuple[int, dict[bytes, _Entry]]:
    source = describe(path)
    with open_file(path) as file:
        values = dict(read_table(file.read(), source))
    header = parse("BundleHeader", values.pop(b"", b""), f"the header of {source}")
    if header.num_shards <= 0:
        raise ModelFormatError(f"{source} is a table with no checkpoint header; expected a checkpoint's index")
    if header.endianness:
        raise ModelFormatError(f"{source} was written on a big-endian machine; Graphweld reads little-endian ones")
    entries = {}
    for key, value in values.items():
        subject = f"{source}: the entry {quoted(_decode(key))}"
        proto = parse("BundleEntry", value, subject)
        if not 0 <= proto.shard_id < header.num_shards or proto.offset < 0 or proto.size < 0:
            raise ModelFormatError(f"{subject} is damaged: it points outside the {header.num_shards} data files")
        parts = tuple(
            tuple((axis.start, axis.length if axis.HasField("length") else slices.WHOLE) for axis in part.extent)
            for part in proto.slices
        )
        dtype, shape = dtypes.from_number(proto.dtype), decode_static_shape(proto.shape, subject)
        entries[key] = _Entry(dtype, shape, proto.shard_id, proto.offset, proto.size, proto.crc32c, parts)
    return header.num_shards, entries


def find_v1_file(prefix: Path) -> Path | None:
    """A file of the older format, in which the prefix, or the prefix with a shard's number, is itself a table."""
    stem = re.sub(r"-[\d?]{5}-of-[\d?]{5}$", "", prefix.name)
    pattern = re.compile(rf"{re.escape(stem)}(-\d{{5}}-of-\d{{5}})?")
    for name in filter(pattern.fullmatch, names_in(prefix.parent)):
        path = prefix.parent / name
        if os.path.isfile(path) and os.path.getsize(path) >= len(MAGIC):
            with open_file(path) as file:
                file.seek(-len(MAGIC), os.SEEK_END)
                if file.read() == MAGIC:
                    return path
    return None


def _find_prefix(given: Path) -> Path:
    """People often name one of a checkpoint's files instead of their common prefix."""
    for prefix in (str(given), CHECKPOINT_SUFFIX.sub("", str(given)), str(given).removesuffix(".meta")):
        if os.path.lexists(f"{prefix}.index"):
            return Path(prefix)
    if old := find_v1_file(given):
        raise ModelFormatError(
            f"{describe(old)} is a checkpoint in the old V1 format, which Graphweld does not read. "
            "Restore it in TensorFlow and save it again, which writes the current format."
        )
    folder = given if os.path.isdir(given) else given.parent
    others = [str(folder / name.removesuffix(".index")) for name in names_in(folder) if name.endswith(".index")]
    raise ModelFormatError(
        f"there is no checkpoint at {describe(given)}: {quoted(f'{given}.index')} does not exist."
        + suggest(str(given), others)
    )
