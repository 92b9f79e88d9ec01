"""The sorted table of keys and values that a checkpoint's index is: LevelDB's file format."""

from collections.abc import Iterator

from graphweld.core.errors import ModelFormatError
from graphweld.formats import snappy
from graphweld.formats.wire import read_varint

MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5  # after each block: its compression, and a checksum
_UNCOMPRESSED, _SNAPPY = 0, 1


def mask_checksum(crc: int) -> int:
    """A CRC32C as files store it: rotated and offset, since a CRC over bytes that hold CRCs is weak."""
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


def read_table(data: bytes, source: str) -> Iterator[tuple[bytes, bytes]]:
    """Every key with its value, in order. Each block's checksum is verified."""
    if not data:
        raise ModelFormatError(f"{source} is empty; expected a checkpoint's index")
    if len(data) < _FOOTER_BYTES or not data.endswith(MAGIC):
        raise ModelFormatError(
            f"{source} is truncated, or is not a checkpoint's index: its {len(data):,} bytes lack the closing mark"
        )
    try:
        footer = data[-_FOOTER_BYTES:]
        position = _read_handle(footer, 0)[2]  # of the meta index, which checkpoints leave empty
        offset, size, _ = _read_handle(footer, position)
        end = 0
        for _, handle in _entries(_read_block(data, offset, size)):
            offset, size, _ = _read_handle(handle, 0)
            if offset < end:
                raise ValueError("its blocks overlap")
            end = offset + size
            yield from _entries(_read_block(data, offset, size))
    except IndexError:
        raise ModelFormatError(f"{source} is damaged: a block ends in the middle of an entry") from None
    except ValueError as error:
        raise ModelFormatError(f"{source} is damaged: {error}") from None


def _read_handle(data: bytes, position: int) -> tuple[int, int, int]:
    offset, position = read_varint(data, position)
    size, position = read_varint(data, position)
    return offset, size, position


def _read_block(data: bytes, offset: int, size: int) -> bytes:
    import google_crc32c

    end = offset + size
    if end + _TRAILER_BYTES > len(data):
        raise ValueError(f"it has {len(data):,} bytes, but a block ends at byte {end:,}")
    stored = int.from_bytes(data[end + 1 : end + _TRAILER_BYTES], "little")
    if mask_checksum(google_crc32c.value(data[offset : end + 1])) != stored:
        raise ValueError(f"the block at byte {offset:,} does not match its checksum")
    if data[end] not in (_UNCOMPRESSED, _SNAPPY):
        raise ValueError(f"the block at byte {offset:,} has the unknown compression {data[end]}")
    return snappy.decompress(data[offset:end]) if data[end] == _SNAPPY else data[offset:end]


def _entries(block: bytes) -> Iterator[tuple[bytes, bytes]]:
    # The block ends with offsets for binary search, and their count.
    end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
    if end < 0:
        raise ValueError("a block is too short for its list of offsets")
    key = b""
    position = 0
    while position < end:
        shared, position = read_varint(block, position)
        fresh, position = read_varint(block, position)
        size, position = read_varint(block, position)
        if shared > len(key) or position + fresh + size > end:
            raise ValueError("an entry does not fit in its block")
        key = key[:shared] + block[position : position + fresh]
        position += fresh + size
        yield key, block[position - size : position]
