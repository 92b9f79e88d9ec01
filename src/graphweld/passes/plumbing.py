"""Removing nodes and control edges that only pass things on. Whatever ran before still runs, and can still fail."""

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
_OBSERVERS = VARIABLE_READERS | {"VariableShape", "VarIsInitializedOp", "IsVariableInitialized"}
_CHANGE_NOTHING = SOURCES | PLACEHOLDERS | _CHECKS | _OBSERVERS | {"_Retval"}
_CANNOT_FAIL = IDENTITIES | {"Const", "Rank"}


def remove_plumbing(function: Function) -> None:
    prune(function)
    body = function.body
    order = body.topological_order()
    roots = dict.fromkeys(function.control_outputs)
    worth_waiting_for = _worth_waiting_for(order)
    for node in reversed(order):
        if node.op in _CANNOT_FAIL and not node.output_uses and not _reads_switch(node):
            make_no_op(node)
    for node in order:
        for before in [before for before in node.control_inputs if before not in worth_waiting_for or is_free(before)]:
            body.remove_control_edge(before, node)
            roots[before] = None
        if node.op in IDENTITIES or node.op == "NoOp":
            _bypass(node, roots, worth_waiting_for)
    # A `NoOp` that nothing waits for only lists what must run.
    for node in reversed(order):
        if node.op == "NoOp" and node in body and not node.control_uses:
            roots.update(node.control_inputs)
            body.remove(node)
    function.control_outputs[:] = _not_implied([node for node in roots if node in body], function.results)
    prune(function)


def _worth_waiting_for(order: list[Node]) -> set[Node]:
    """Where no node changes any state, order decides only which error comes first, and only checks care."""
    if all(is_pure(node) or node.op in _CHANGE_NOTHING for node in order):
        return reachable([node for node in order if node.op in _CHECKS], Node.successors)
    return set(order)


def _bypass(node: Node, roots: dict[Node, None], worth_waiting_for: set[Node]) -> None:
    graph, inherited = node.graph, list(node.control_inputs)
    producers = [source.node for source in node.inputs if not is_free(source.node)]
    # An `IdentityN` also makes each output wait for the other inputs.
    if len(node.inputs) > 1:
        inherited += [producer for producer in producers if producer in worth_waiting_for]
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
    # Waits that are not worth it are dropped when their users are reached.
    waits = inherited if len(node.inputs) > 1 else [*producers, *inherited]
    for user in node.control_uses:
        for before in waits:
            graph.add_control_edge(before, user)
    if node in roots or len(node.inputs) > 1:
        roots.update(dict.fromkeys([*producers, *inherited]))
    graph.remove(node)


def _not_implied(roots: list[Node], results: list[Node]) -> list[Node]:
    """The roots that do something, and would not run anyway."""
    needed = reachable(results)
    roots = [node for node in roots if node not in needed and not is_free(node)]
    # Through a back edge a root would imply itself.
    implied = reachable([before for node in roots for before in _forward_inputs(node)], _forward_inputs)
    return [node for node in roots if node not in implied]


def _forward_inputs(node: Node) -> list[Node]:
    return [before for before in node.predecessors() if before.op not in BACK_EDGE_SOURCES]


def _reads_switch(node: Node) -> bool:
    return any(source.node.op in SWITCHES for source in node.inputs)
