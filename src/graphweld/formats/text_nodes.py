"""A quick way through the nodes of a text GraphDef that is laid out as TensorFlow prints it.

Most of such a file is attributes that repeat, so the general parser is given each distinct block only once.
"""

import re
from collections.abc import Callable
from functools import cache

from graphweld.formats.wire import varint

_PLAIN = rb"[ !#-\[\]-~]*+"  # a string that needs no unescaping
_BLOCK = rb"  \w++ \{\r?\n(?:    .*+\n)*+  \}\r?\n"
_NODE = re.compile(
    rb'(?:#.*+\n|\r?\n)*+node \{\r?\n  name: "(%b)"\r?\n  op: "(%b)"\r?\n((?:  input: "%b"\r?\n)*+)'
    rb'(?:  device: "(%b)"\r?\n)?((?:%b)*+)\}\r?\n' % (_PLAIN, _PLAIN, _PLAIN, _PLAIN, _BLOCK)
)
_BLOCKS = re.compile(_BLOCK)
# Each is a field's number, with the wire type of a length and its bytes.
_NODE_TAG, _NAME_TAG, _OP_TAG, _INPUT_TAG, _DEVICE_TAG = b"\x0a", b"\x0a", b"\x12", b"\x1a", b"\x22"


def encode_leading_nodes(text: bytes, encode_block: Callable[[bytes], bytes]) -> tuple[bytes, int]:
    """The binary form of the nodes at the start that have the usual layout, and where the rest of the text starts.

    `encode_block` turns the text of one field of a NodeDef into binary.
    """
    encode_block = cache(encode_block)
    nodes: list[bytes] = []
    position = 0
    while match := _NODE.match(text, position):
        name, op, inputs, device, blocks = match.groups(b"")
        fields = [_field(_NAME_TAG, name), _field(_OP_TAG, op), _field(_DEVICE_TAG, device)]
        fields += [_field(_INPUT_TAG, source) for source in inputs.split(b'"')[1::2]]
        fields += map(encode_block, _BLOCKS.findall(blocks))
        nodes.append(_field(_NODE_TAG, b"".join(fields)))
        position = match.end()
    return b"".join(nodes), position


def _field(tag: bytes, content: bytes) -> bytes:
    return tag + varint(len(content)) + content
