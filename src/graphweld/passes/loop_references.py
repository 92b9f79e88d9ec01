"""Letting a loop see the updates of a reference variable that it reads.

A loop takes such a variable as an invariant, through an `Identity` and an `Enter`. Both share the variable's buffer,
so each iteration sees the value that it has by then.
"""

from graphweld.graph import Function, Node
from graphweld.ops.families.state import declaration
from graphweld.passes.prune import reachable
from graphweld.passes.traits import BACK_EDGE_SOURCES, ENTERS, EXITS

_SHARING_OPS = frozenset({"Identity", "RefIdentity", "StopGradient", "PreventGradient", "Switch", "RefSwitch"})


def carry_changing_references(function: Function) -> None:
    """Enter by reference each variable that may change before a loop has ended. Others are read once, outside."""
    enters = [node for node in function.body if node.op in ENTERS]
    if not enters:
        return
    before_ends = reachable([*enters, *(node for node in function.body if node.op in EXITS | BACK_EDGE_SOURCES)])
    declarations: dict[str, list[Node]] = {}
    for node in function.body:
        if node.op in ("Variable", "VariableV2"):
            declarations.setdefault(declaration(node)[0], []).append(node)
    for nodes in declarations.values():
        sharers = reachable(nodes, _sharers)
        if any(node.op == "RefEnter" or (node in before_ends and _writes(node)) for node in sharers):
            for node in sharers:
                if node.op == "Enter":
                    node.op = "RefEnter"


def _sharers(node: Node) -> list[Node]:
    """The consumers whose output is the same buffer again."""
    return [user for user, position in node.uses() if position == 0 and (_only_passes_on(user) or _updates(user))]


def _only_passes_on(node: Node) -> bool:
    return node.op in _SHARING_OPS or (node.op in ENTERS and node.attr("is_constant"))


def _writes(sharer: Node) -> bool:
    return bool(sharer.inputs) and not _only_passes_on(sharer)


def _updates(node: Node) -> bool:
    return any(node.input_refs()[:1]) and node.output().is_ref and node.op != "RefMerge"
