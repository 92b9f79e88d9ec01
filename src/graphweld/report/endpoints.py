"""Guessing the inputs and outputs of a graph that has no signatures."""

from collections.abc import Sequence
from typing import NamedTuple

from graphweld.core.errors import ModelFormatError
from graphweld.formats import ModelFile, TensorInfo
from graphweld.graph import Graph, Node, Output
from graphweld.passes.prune import extract
from graphweld.runtime.options import Options
from graphweld.runtime.pipeline import NORMALISING_PASSES, run_passes
from graphweld.runtime.support import PLACEHOLDER_OPS, declared_shape

_BOOKKEEPING_OPS = frozenset({"Const", "PlaceholderWithDefault", "IsVariableInitialized", "VarIsInitializedOp"})


class Endpoints(NamedTuple):
    feeds: Sequence[Output] = ()
    fetches: Sequence[Output] = ()
    targets: Sequence[Node] = ()


def likely_inputs(file: ModelFile) -> list[TensorInfo]:
    """The placeholders, apart from the saver's file name."""
    filename = file.saver.filename_tensor if file.saver else None
    placeholders = [node for node in file.graph if _is_input(node) and node.output().name != filename]
    return [_placeholder_info(node) for node in placeholders]


def likely_outputs(file: ModelFile) -> list[Output]:
    """The tensors of nodes that nothing uses. If some of them depend on an input, only those."""
    if returned := [node.inputs[0] for node in file.graph if node.op == "_Retval" and node.inputs]:
        return list(dict.fromkeys(returned))  # a dumped function body names its own
    ends = [output for node in file.graph if not node.successors() for output in _results(node)]
    pending = [output.node for info in likely_inputs(file) if (output := file.graph.tensor(info.name))]
    reached = set(pending)
    while pending:
        users = {user for user, _ in pending.pop().uses()} - reached
        reached |= users
        pending += users
    return [output for output in ends if output.node in reached] or ends


def needed_inputs(
    graph: Graph, feeds: Sequence[Output], fetches: Sequence[Output], targets: Sequence[Node]
) -> list[TensorInfo]:
    """The placeholders that a call needs besides `feeds`."""
    function = extract(graph, feeds, fetches, targets)
    run_passes(function, Options(), NORMALISING_PASSES)
    return [_placeholder_info(node) for node in function.body if node.op in PLACEHOLDER_OPS]


def _is_input(node: Node) -> bool:
    return node.op in PLACEHOLDER_OPS or (node.op == "_Arg" and node.output().dtype.kind != "resource")


def _placeholder_info(node: Node) -> TensorInfo:
    return TensorInfo(node.output().name, node.output().dtype, declared_shape(node))


def _results(node: Node) -> list[Output]:
    if node.op in _BOOKKEEPING_OPS or _is_input(node) or node.op.endswith("Summary"):
        return []
    if not node.is_known:
        return [node.output()]
    try:
        return [x for x in node.outputs() if not x.is_ref and x.dtype.kind not in ("resource", "variant", "other")]
    except ModelFormatError:
        return []
