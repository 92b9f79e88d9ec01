"""From a file's bytes to its top message. Protobuf bytes do not name their type, so the content has to tell."""

import re
from typing import Any

from graphweld.core.errors import ModelFormatError
from graphweld.formats import wire
from graphweld.formats.files import GZIP_MAGIC, gunzip
from graphweld.formats.foreign import EXPECTED, reject_by_magic
from graphweld.formats.protos import UndecodableError, parse
from graphweld.formats.text import is_text, text_to_binary

HEAD_BYTES = 1 << 16  # enough to recognise another format

_OP_NAME = re.compile(r"(_|[A-Z])[\w>]*", re.ASCII)
# How TensorFlow's writers begin each message: a version and a MetaGraph; a node's name and op; a list of ops.
_LENGTH = rb"[\x80-\xff]{0,4}[\x00-\x7f]"
_OPENINGS = {
    "SavedModel": re.compile(rb"\x08\x01\x12"),
    "MetaGraphDef": re.compile(rb"\n%b(\n.[ -~]*)?\x12%b\n" % (_LENGTH, _LENGTH), re.DOTALL),
    "GraphDef": re.compile(rb"\n%b\n%b[\w.]" % (_LENGTH, _LENGTH)),
}


def decode_message(data: bytes, source: str) -> tuple[str, Any]:
    """The name of the message ("GraphDef", "MetaGraphDef" or "SavedModel") and the message."""
    if data.startswith(GZIP_MAGIC):
        data = gunzip(data, source)
    if not data:
        raise ModelFormatError(f"{source} is empty; expected {EXPECTED}")
    reject_by_magic(data[:HEAD_BYTES], source)
    if is_text(data):
        name, binary = text_to_binary(data, source)
        return name, parse(name, binary, source)
    likely = next((name for name, opening in _OPENINGS.items() if opening.match(data)), None)
    parses_as_likely = False
    for name in sorted(_OPENINGS, key=lambda name: name != likely):
        try:
            message = parse(name, data, source)
        except UndecodableError:
            continue
        if _is_plausible(name, message):
            return name, message
        parses_as_likely |= name == likely
    raise _diagnose(data, source, None if parses_as_likely else likely)


def _is_plausible(name: str, message: Any) -> bool:
    """Almost any protobuf parses as any other, so look for a node with something like an op."""
    if name == "SavedModel":
        return any(_is_plausible("MetaGraphDef", meta_graph) for meta_graph in message.meta_graphs)
    graph = message.graph_def if name == "MetaGraphDef" else message
    return any(node.name and _OP_NAME.fullmatch(node.op) for node in graph.node)


def _diagnose(data: bytes, source: str, likely: str | None) -> ModelFormatError:
    end = max((field.end for field in wire.scan_fields(data)), default=0)
    if likely and end > len(data):
        return ModelFormatError(
            f"{source} is a truncated {likely}: it has {len(data):,} bytes, and needs at least {end:,}"
        )
    if likely:
        return ModelFormatError(f"{source} is damaged: it starts like a {likely}, but is not a valid one")
    if end == len(data):
        return ModelFormatError(f"{source} is a protobuf with no TensorFlow nodes in it; expected {EXPECTED}")
    return ModelFormatError(f"{source} is not {EXPECTED}: it starts with the bytes {data[:8].hex(' ')}")
