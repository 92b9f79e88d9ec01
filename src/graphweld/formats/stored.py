"""What a file says that the graph has no place for. It is kept only so that the graph can be written back whole."""

from weakref import WeakKeyDictionary

from graphweld.graph import AttrValue, Function, Library, TensorAttr

# Tensors that are better copied than decoded: we cannot read their type, or a few bytes stand for many values.
ENCODED_TENSORS: WeakKeyDictionary[TensorAttr, bytes] = WeakKeyDictionary()


class StoredLibrary(Library):
    """The library of a graph from a file. Copies of the graph share it, so it also carries the file's other facts."""

    def __init__(self) -> None:
        super().__init__()
        self.encoded: dict[str, bytes] = {}  # the functions that no pass has replaced
        self.gradients = b""  # a library message with only the tables of gradient functions
        self.versions = b""
        # By node and attribute, the entries that name reference types, which are decoded as their base types.
        self.reference_attrs: dict[tuple[str, str], tuple[AttrValue, bytes]] = {}

    def __setitem__(self, name: str, function: Function) -> None:
        super().__setitem__(name, function)
        self.encoded.pop(name, None)

    def __delitem__(self, name: str) -> None:
        super().__delitem__(name)
        self.encoded.pop(name, None)
