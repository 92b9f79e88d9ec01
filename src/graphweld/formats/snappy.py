"""Snappy decompression. Only the small blocks of a checkpoint's index use it, so plain Python is fast enough."""

from graphweld.formats.wire import read_varint

_LITERAL, _COPY_WITH_1_BYTE, _COPY_WITH_2_BYTES = 0, 1, 2
_LONGEST_SHORT_LITERAL = 60


def decompress(data: bytes) -> bytes:
    """Raises ValueError or IndexError if the data is damaged."""
    size, position = read_varint(data, 0)
    result = bytearray()
    while position < len(data) and len(result) <= size:
        kind, upper = data[position] & 3, data[position] >> 2
        position += 1
        if kind == _LITERAL:
            width = max(0, upper + 1 - _LONGEST_SHORT_LITERAL)
            length = 1 + (int.from_bytes(data[position : position + width], "little") if width else upper)
            position += width + length
            result += data[position - length : position]
            continue
        if kind == _COPY_WITH_1_BYTE:
            width, length, distance = 1, 4 + (upper & 7), upper >> 3 << 8 | data[position]
        else:
            width = 2 if kind == _COPY_WITH_2_BYTES else 4
            length, distance = upper + 1, int.from_bytes(data[position : position + width], "little")
        position += width
        if not 0 < distance <= len(result):
            raise ValueError("a compressed block refers to bytes before its start")
        start = len(result) - distance
        # A copy longer than its distance repeats the pattern.
        result += (result[start : start + length] * (length // distance + 1))[:length]
    if len(result) != size or position != len(data):
        raise ValueError(f"a compressed block does not hold the {size} bytes that it declares")
    return bytes(result)
