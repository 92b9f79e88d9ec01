"""Attributes, from their encoded entries to plain values."""

from collections.abc import Iterable, Mapping
from typing import Any

from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError
from graphweld.core.text import quoted
from graphweld.formats.protos import REFERENCE_OFFSET, parse
from graphweld.formats.stored import ENCODED_TENSORS
from graphweld.formats.tensors import decode_shape, decode_tensor
from graphweld.graph import AttrValue, FunctionRef, TensorAttr

# Longer entries are weights, which rarely repeat; remembering them would keep a second copy.
_LONGEST_REMEMBERED = 256


class AttrDecoder:
    """Decodes each distinct small entry once: most of a graph's attributes are repeats, such as `T: float32`."""

    def __init__(self, bindings: Mapping[str, AttrValue] | None = None) -> None:
        self._bindings = bindings or {}  # what a function's placeholders stand for
        self._seen: dict[bytes, tuple[str, AttrValue]] = {}
        self.reference_attrs: dict[tuple[str, str], tuple[AttrValue, bytes]] = {}

    def decode_entries(self, entries: Iterable[bytes], place: str, owner: str) -> dict[str, AttrValue]:
        """`place` is the file or function and `owner` the node's name, both for errors."""
        attrs = {}
        for entry in entries:
            is_small = len(entry) <= _LONGEST_REMEMBERED
            pair = self._seen.get(entry) if is_small else None
            if pair is None:
                proto = parse("AttrEntry", entry, f"{place}: an attribute of {quoted(owner)}")
                subject = f"{place}: the attribute {quoted(proto.key)} of {quoted(owner)}"
                pair = proto.key, self.decode_value(proto.value, subject)
                if max(proto.value.type, *proto.value.list.type, 0) > REFERENCE_OFFSET:
                    self.reference_attrs[owner, proto.key] = pair[1], entry
                elif is_small:
                    self._seen[entry] = pair
                    if isinstance(pair[1], TensorAttr):
                        ENCODED_TENSORS[pair[1]] = proto.value.tensor.SerializeToString()
            attrs[pair[0]] = pair[1]
        return attrs

    def decode_value(self, proto: Any, subject: str) -> AttrValue:
        kind = proto.WhichOneof("kind")
        if kind is None:  # how the oldest writers stored an empty list
            return ()
        if kind == "list":
            fields = proto.list.ListFields()
            return tuple(self._decode_item(field.name, item, subject) for field, items in fields for item in items)
        return self._decode_item(kind, getattr(proto, kind), subject)

    def _decode_item(self, kind: str, item: Any, subject: str) -> AttrValue:
        match kind:
            case "s":
                return item.decode("utf-8", "surrogateescape")
            case "type":
                return dtypes.from_number(item)
            case "shape":
                return decode_shape(item)
            case "tensor":
                return decode_tensor(item, subject)
            case "func":  # recursion is bounded by the protobuf parser's limit on nesting
                return FunctionRef(item.name, {pair.key: self.decode_value(pair.value, subject) for pair in item.attr})
            case "placeholder":
                if item not in self._bindings:
                    raise ModelFormatError(f"{subject} is the placeholder {quoted(f'${item}')}, which has no value")
                return self._bindings[item]
        return item
