"""Attributes, from plain values to their encoded entries."""

from collections.abc import Mapping
from typing import Any

from graphweld.core.dtypes import DType
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.shapes import PartialShape
from graphweld.core.text import quoted
from graphweld.formats.protos import message_class
from graphweld.formats.tensors import encode_shape, encode_tensor
from graphweld.graph import AttrValue, FunctionRef, TensorAttr
from graphweld.graph.attrs import kind_of

_FIELDS: dict[type, str] = {
    str: "s",
    int: "i",
    float: "f",
    bool: "b",
    DType: "type",
    PartialShape: "shape",
    TensorAttr: "tensor",
    FunctionRef: "func",
}
# Values of these types encode alike when they are equal. Floats do not: 0.0 equals -0.0.
_REMEMBERED = (str, int, bool, DType, PartialShape)


class AttrEncoder:
    """Encodes each distinct simple entry once."""

    def __init__(self) -> None:
        self._seen: dict[tuple[str, type, AttrValue], bytes] = {}

    def encode_entries(self, attrs: Mapping[str, AttrValue], owner: str) -> dict[str, bytes]:
        """The entries, sorted by name. `owner` names the node or function, for errors."""
        return {name: self._entry(name, attrs[name], owner) for name in sorted(attrs)}

    def _entry(self, name: str, value: AttrValue, owner: str) -> bytes:
        if type(value) not in _REMEMBERED:
            return _encode_entry(name, value, owner)
        key = name, type(value), value
        return self._seen.get(key) or self._seen.setdefault(key, _encode_entry(name, value, owner))


def _encode_entry(name: str, value: AttrValue, owner: str) -> bytes:
    entry = message_class("AttrEntry")(key=name)
    try:
        _encode_value(value, entry.value)
    except (TypeError, ValueError) as error:
        raise InvalidArgumentError(f"cannot write the attribute {quoted(name)} of {quoted(owner)}: {error}") from None
    return entry.SerializeToString()


def _encode_value(value: AttrValue, proto: Any) -> None:
    items = value if isinstance(value, tuple) else (value,)
    fields = {_FIELDS.get(type(item)) for item in items}
    if None in fields or len(fields) > 1:
        raise TypeError(f"a GraphDef cannot hold a {kind_of(value)}")
    if isinstance(value, tuple):
        proto.list.SetInParent()
    for item in items:
        field = _FIELDS[type(item)]
        if isinstance(item, PartialShape | TensorAttr | FunctionRef):
            _encode_message(item, getattr(proto.list, field).add() if items is value else getattr(proto, field))
        elif items is value:
            getattr(proto.list, field).append(_scalar(item))
        else:
            setattr(proto, field, _scalar(item))


def _scalar(item: AttrValue) -> object:
    if isinstance(item, str):
        return item.encode("utf-8", "surrogateescape")
    return item.number if isinstance(item, DType) else item


def _encode_message(item: PartialShape | TensorAttr | FunctionRef, proto: Any) -> None:
    if isinstance(item, PartialShape):
        encode_shape(item, proto)
    elif isinstance(item, TensorAttr):
        encode_tensor(item, proto)
    else:
        proto.SetInParent()
        proto.name = item.name
        for name in sorted(item.attrs):
            _encode_value(item.attrs[name], proto.attr.add(key=name).value)
