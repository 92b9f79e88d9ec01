"""Removing the nodes and control edges that only pass things on. Whatever ran before still runs, so it can still fail."""

from graphweld.graph import Function, Node
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.passes.prune import prune, reachable
from graphweld.passes.traits import (
    BACK_EDGE_SOURCES,
    IDENTITIES,
    MERGES,
    PLACEHOLDERS,
    SOURCES,
    SWITCHES,
    is_free,
    is_pure,
    make_no_op,
)

# Each user of a removed node inherits its control inputs. A fixed limit keeps the total linear.
_MOST_INHERITED = 2
_CHECKS = frozenset({"Assert", "CheckNumerics", "CheckNumericsV2"})
_CHANGE_NOTHING = SOURCES | PLACEHOLDERS | _CHECKS | {"_Retval", "VariableShape", "VarIsInitializedOp"}
_CANNOT_FAIL = IDENTITIES | {"Const", "Rank"}


def remove_plumbing(function: Function) -> None:
    prune(function)
    order = function.body.topological_order()
    roots = dict.fromkeys(function.control_outputs)
    if all(is_pure(node) or node.op in _CHANGE_NOTHING or node.op in VARIABLE_READERS for node in order):
        _drop_order(order, roots)
    for node in reversed(order):
        if node.op in _CANNOT_FAIL and not node.output_uses and not _reads_switch(node):
            make_no_op(node)
    for node in order:
        for before in [before for before in node.control_inputs if is_free(before)]:
            node.graph.remove_control_edge(before, node)
        if node.op in IDENTITIES or node.op == "NoOp":
            _bypass(node, roots)
    # A `NoOp` that nothing waits for only lists what must run.
    for node in reversed(order):
        if node.op == "NoOp" and node in function.body and not node.control_uses:
            roots.update(node.control_inputs)
            function.body.remove(node)
    remaining = [node for node in roots if node in function.body and not is_free(node)]
    implied = reachable(
        [*function.results, *(before for node in remaining for before in _forward_inputs(node))], _forward_inputs
    )
    function.control_outputs[:] = [node for node in remaining if node not in implied]
    prune(function)


def _drop_order(order: list[Node], roots: dict[Node, None]) -> None:
    """Where no node changes any state, order decides only which error comes first, and only checks care."""
    guarded = reachable([node for node in order if node.op in _CHECKS], Node.successors)
    for node in order:
        for before in [before for before in node.control_inputs if before not in guarded]:
            node.graph.remove_control_edge(before, node)
            roots[before] = None


def _bypass(node: Node, roots: dict[Node, None]) -> None:
    graph, inherited = node.graph, list(node.control_inputs)
    # An `IdentityN` also makes each output wait for the other inputs.
    if len(node.inputs) > 1:
        inherited += [source.node for source in node.inputs if not is_free(source.node)]
    if len(inherited) > _MOST_INHERITED or (_reads_switch(node) and (node.control_uses or len(node.inputs) > 1)):
        return
    uses = node.uses()
    # A `Merge` is not dead when a control input is, and would wait for it even if another input were chosen.
    if inherited and any(user.op in MERGES for user, _ in uses):
        return
    for user, position in uses:
        source = node.inputs[user.inputs[position].index]
        graph.set_input(user, position, source)
        for before in inherited:
            if before is not source.node:
                graph.add_control_edge(before, user)
    waits = [before for before in node.predecessors() if not is_free(before)]
    for user in node.control_uses:
        for before in waits:
            graph.add_control_edge(before, user)
    roots.update(dict.fromkeys(waits))
    graph.remove(node)


def _forward_inputs(node: Node) -> list[Node]:
    return [before for before in node.predecessors() if before.op not in BACK_EDGE_SOURCES]


def _reads_switch(node: Node) -> bool:
    return any(source.node.op in SWITCHES for source in node.inputs)
