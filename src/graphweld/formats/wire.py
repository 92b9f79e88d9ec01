"""Varints, and a shallow look at protobuf bytes that works on a message too damaged to parse."""

from collections.abc import Iterator
from typing import NamedTuple

VARINT, FIXED64, DELIMITED, FIXED32 = 0, 1, 2, 5
_LONGEST_VARINT = 10


def read_varint(data: bytes, position: int) -> tuple[int, int]:
    """The value and the position after it. Raises IndexError if it runs off the end, ValueError if it is too long."""
    value = 0
    for count in range(_LONGEST_VARINT):
        byte = data[position + count]
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, position + count + 1
    raise ValueError("a number is longer than 64 bits")


def varint(value: int) -> bytes:
    encoded = bytearray()
    while value >= 0x80:
        encoded.append(value & 0x7F | 0x80)
        value >>= 7
    return bytes((*encoded, value))


def encode_text(text: str | bytes) -> bytes:
    return text.encode("utf-8", "surrogateescape") if isinstance(text, str) else text


def decode_text(text: bytes) -> str:
    """Bytes that are not UTF-8 survive the way back through `encode_text`."""
    return text.decode("utf-8", "surrogateescape")


def split_strings(data: bytes, count: int, gap: int = 0) -> list[bytes]:
    """Decode `count` varint lengths, `gap` other bytes, then the strings. Raises ValueError unless that is all."""
    lengths = []
    position = 0
    try:
        for _ in range(count):
            length, position = read_varint(data, position)
            lengths.append(length)
    except IndexError:
        raise ValueError(f"{len(data)} bytes cannot hold {count} strings") from None
    position += gap
    if position + sum(lengths) != len(data):
        raise ValueError(f"its strings need {position + sum(lengths)} bytes, but it has {len(data)}")
    strings = []
    for length in lengths:
        strings.append(data[position : position + length])
        position += length
    return strings


class Field(NamedTuple):
    number: int
    wire_type: int
    start: int  # of the value
    end: int  # beyond the data if the message is cut short


def scan_fields(data: bytes) -> Iterator[Field]:
    """The outermost fields, up to the first bytes that cannot be one."""
    position = 0
    while position < len(data):
        try:
            tag, start = read_varint(data, position)
        except (IndexError, ValueError):
            return
        number, wire_type = tag >> 3, tag & 7
        if number == 0 or wire_type not in (VARINT, FIXED64, DELIMITED, FIXED32):
            return
        try:
            if wire_type == VARINT:
                position = read_varint(data, start)[1]
            elif wire_type == DELIMITED:
                length, start = read_varint(data, start)
                position = start + length
            else:
                position = start + (8 if wire_type == FIXED64 else 4)
        except IndexError:
            position = len(data) + 1
        except ValueError:
            return
        yield Field(number, wire_type, start, position)
