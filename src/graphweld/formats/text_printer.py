"""A GraphDef as text. Protobuf's printer is slow, so it sees each distinct attribute only once."""

from collections.abc import Iterable
from functools import cache
from typing import Any

from google.protobuf import text_encoding, text_format

from graphweld.formats.protos import message_class


def print_graph(proto: Any) -> str:
    """`proto` is a GraphDef of the binary pool, in which attributes and functions are still bytes."""

    @cache
    def attr(entry: bytes, indent: str) -> str:
        return _block("attr", [_printed("AttrEntry", entry, indent + "  ")], indent)

    def node(field: str, node_def: Any, indent: str) -> str:
        inner = indent + "  "
        fields = [("name", node_def.name), ("op", node_def.op), *(("input", name) for name in node_def.input)]
        if node_def.device:
            fields.append(("device", node_def.device))
        lines = [f'{inner}{name}: "{_escaped(value)}"\n' for name, value in fields]
        return _block(field, [*lines, *(attr(entry, inner) for entry in node_def.attr)], indent)

    def function(encoded: bytes) -> str:
        body = message_class("FunctionDef").FromString(encoded)
        nodes = [node("node_def", node_def, "    ") for node_def in body.node_def]
        signature = _block("signature", [_printed("OpDef", body.signature.SerializeToString(), "      ")], "    ")
        body.ClearField("signature")
        body.ClearField("node_def")
        return _block("function", [signature, *nodes, _printed("FunctionDef", body.SerializeToString(), "    ")], "  ")

    parts = [node("node", node_def, "") for node_def in proto.node]
    library = [function(encoded) for encoded in proto.library.function]
    tables = message_class("Library")(
        gradient=proto.library.gradient, registered_gradients=proto.library.registered_gradients
    )
    library.append(_printed("Library", tables.SerializeToString(), "  "))
    if any(library):
        parts.append(_block("library", library, ""))
    parts.append(_block("versions", [_printed("Versions", proto.versions.SerializeToString(), "  ")], ""))
    return "".join(parts)


def _block(field: str, parts: Iterable[str], indent: str) -> str:
    return f"{indent}{field} {{\n{''.join(parts)}{indent}}}\n"


def _printed(message: str, encoded: bytes, indent: str) -> str:
    return text_format.MessageToString(message_class(message, for_text=True).FromString(encoded), indent=len(indent))


def _escaped(text: str) -> str:
    if text.isascii() and text.isprintable() and '"' not in text and "\\" not in text:
        return text
    return text_encoding.CEscape(text.encode(), as_utf8=False)
