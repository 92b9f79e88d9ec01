"""The part of a model that a signature, or feeds, fetches and targets, select."""

from collections.abc import Sequence

from graphweld.api.names import NameTable, find_target, find_tensor
from graphweld.core.errors import InvalidArgumentError
from graphweld.formats import ModelFile
from graphweld.graph import Graph, Output
from graphweld.report.endpoints import Endpoints


def find_endpoints(
    file: ModelFile, signature: str | None, feeds: Sequence[str], fetches: Sequence[str], targets: Sequence[str]
) -> Endpoints:
    if signature is not None:
        if feeds or fetches:
            raise InvalidArgumentError("give a signature, or feeds and fetches, not both")
        chosen = NameTable("signature", file.signatures.items(), " Name the tensors to fetch instead.")[signature]
        feeds, fetches = (tuple(info.name for info in side.values()) for side in (chosen.inputs, chosen.outputs))
    elif feeds and not fetches and not targets:
        raise InvalidArgumentError("feeds need a fetch or a target")
    return Endpoints(
        list(dict.fromkeys(find_tensor(file.graph, name, "feed") for name in feeds)),
        [_find_fetch(file.graph, name) for name in fetches],
        [find_target(file.graph, name) for name in targets],
    )


def _find_fetch(graph: Graph, name: str) -> Output:
    """A `_Retval` stands for the value that it returns."""
    tensor = graph.tensor(name)
    if tensor is not None and tensor.node.op == "_Retval" and tensor.node.inputs:
        return tensor.node.inputs[0]
    return find_tensor(graph, name, "fetch")
