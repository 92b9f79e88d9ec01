"""Reading the older checkpoint format, V1: each shard is one table, whose values are slices of tensors as protobufs."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.core.errors import ModelFormatError
from graphweld.core.text import quoted
from graphweld.formats import slices
from graphweld.formats.files import describe, open_file
from graphweld.formats.protos import parse
from graphweld.formats.table import Block, list_blocks, look_up
from graphweld.formats.tensors import decode_exact_values, decode_static_shape
from graphweld.formats.wire import decode_text


class _Slice(NamedTuple):
    path: Path
    blocks: list[Block]
    key: bytes
    region: slices.Region


class SliceTables:
    def __init__(self, paths: Sequence[Path]) -> None:
        self.types: dict[bytes, tuple[DType, tuple[int, ...]]] = {}
        self._slices: dict[bytes, list[_Slice]] = {}
        for path in paths:
            self._add_shard(path)

    def parts(self, key: bytes, subject: str) -> list[slices.Part]:
        return [(part.region, partial(_read, part, self.types[key][0], subject)) for part in self._slices[key]]

    def _add_shard(self, path: Path) -> None:
        source = describe(path)
        with open_file(path) as file:
            blocks = list_blocks(file, source)
            header = parse("SavedSlices", look_up(file, blocks, b"", source) or b"", f"the header of {source}")
        if not header.HasField("meta"):
            raise ModelFormatError(f"{source} is a table with no list of tensors; expected a V1 checkpoint")
        for tensor in header.meta.tensor:
            subject = f"{source}: the tensor {quoted(decode_text(tensor.name))}"
            dtype, shape = dtypes.from_number(tensor.type), decode_static_shape(tensor.shape, subject)
            if self.types.setdefault(tensor.name, (dtype, shape)) != (dtype, shape):
                raise ModelFormatError(f"{subject} has another type or shape in an earlier shard")
            try:
                self._slices.setdefault(tensor.name, []).extend(
                    _Slice(path, blocks, slices.slice_key(tensor.name, extents), slices.region_of(extents, shape))
                    for extents in map(slices.decode_extents, tensor.slice)
                )
            except ValueError as error:
                raise ModelFormatError(f"{subject} has a bad slice: {error}") from None


def _read(part: _Slice, dtype: DType, subject: str) -> np.ndarray:
    source = f"{describe(part.path)}, at {subject},"
    with open_file(part.path) as file:
        value = look_up(file, part.blocks, part.key, source)
    if value is None:
        raise ModelFormatError(f"{source} is damaged: a slice is missing")
    try:
        array = decode_exact_values(parse("SavedSlices", value, source).data.data, dtype, tuple(map(len, part.region)))
    except ValueError as error:
        raise ModelFormatError(f"{source} is damaged: {error}") from None
    array.flags.writeable = False
    return array
