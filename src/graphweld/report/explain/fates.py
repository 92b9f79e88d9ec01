"""What became of the nodes that passes removed or replaced. The passes run again, one at a time, under watch."""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from graphweld.cluster.keep_out import CALL_OPS
from graphweld.graph import Function, Graph, Output
from graphweld.passes.bodies import FUNCTIONAL_OPS, registered_for
from graphweld.passes.traits import FLOW_OPS, IDENTITIES
from graphweld.runtime.options import Options
from graphweld.runtime.pipeline import CLEANING_PASSES, GRAPH_PASSES, LIFTING_PASSES, InBodies, Pass, run_passes

NOT_NEEDED = "nothing that is fetched or targeted needs it"
_UNUSED = "it was removed, because after simplifying nothing needs its value"
_INLINED = "the call was replaced by the body of its function"
_XLA_SUFFIXES = ("/declustered", "/static_shaped_slice/static_shaped_slice")
_LIFTED = "its variable is read once when the call starts and written once when it ends, so this access is gone"


class Fate(NamedTuple):
    op: str  # that the node had
    account: str
    heir: str | None = None  # the node that its users read instead
    is_inlined: bool = False  # its work is done by the nodes named `<its name>/...`


class _Before(NamedTuple):
    op: str
    is_call: bool
    use: tuple[str, int] | None  # a consumer's name, and the position of the input
    source: str | None  # the node whose value an identity passes on


def trace_passes(function: Function, options: Options, final: Graph, *, is_lifted: bool) -> dict[str, Fate]:
    """`function` is a fresh copy of the one that the passes made into `final`."""
    fates: dict[str, Fate] = {}
    passes: list[Pass | InBodies] = [*GRAPH_PASSES]
    if is_lifted:
        passes += [*LIFTING_PASSES, *CLEANING_PASSES]
    with registered_for(function, function.body.library):
        for entry in passes:
            before = _snapshot(function.body)
            run_passes(function, options, [entry])
            _compare(before, function.body, entry.name, fates)
    _compare(_snapshot(function.body), final, "lift", fates)
    return fates


def compare_graphs(
    original: Graph, selected: Iterable[tuple[str, str]], final: Graph, feeds: Iterable[Output]
) -> dict[str, Fate]:
    """The fates under TensorFlow's own rewrites. `selected` has the name and op of each node that they were given."""
    fates = {}
    for name, op in selected:
        if name not in final:
            heir = next((name + suffix for suffix in _XLA_SUFFIXES if name + suffix in final), None)
            fates[name] = Fate(op, _UNUSED) if heir is None else Fate(op, "auto-clustering replaced it", heir)
    scopes = _scopes(node.name for node in final if node.name not in original)
    for node in original:
        if node.name not in final and node.op in CALL_OPS and node.name in scopes:
            fates[node.name] = Fate(node.op, _INLINED, is_inlined=True)
    return fates | {x.node.name: Fate(x.node.op, "it is fed") for x in feeds if x.node.name not in final}


def _snapshot(graph: Graph) -> dict[str, _Before]:
    return {
        node.name: _Before(
            node.op,
            node.op in CALL_OPS or node.is_call,
            next(((user.name, at) for uses in node.output_uses.values() for user, at in uses), None),
            node.inputs[0].node.name if node.op in IDENTITIES and len(node.inputs) == 1 else None,
        )
        for node in graph.topological_order()
    }


def _compare(before: dict[str, _Before], after: Graph, name_of_pass: str, fates: dict[str, Fate]) -> None:
    scopes = _scopes(node.name for node in after if node.name not in before)
    twins: dict[str, str] = {}  # of the nodes that were merged
    for name, old in reversed(before.items()):
        node = after.get(name)
        if node is not None and node.op == old.op:
            continue
        earlier = fates.get(name)
        op = earlier.op if earlier else old.op
        if node is not None:
            fates[name] = Fate(op, _replacement(old.op, node.op, name_of_pass), is_inlined=name in scopes)
        elif earlier:
            fates[name] = earlier  # what first happened to it says more than the removal of what was left
        elif old.is_call:
            fates[name] = Fate(op, _INLINED, is_inlined=True)
        elif old.op in FUNCTIONAL_OPS and name in scopes:
            fates[name] = Fate(op, "its condition is constant, so the branch that it takes replaced it", None, True)
        else:
            heir = _heir(old, before, after, twins) or old.source
            if heir is not None and name_of_pass == "cse":
                twins[name] = heir
            fates[name] = Fate(op, _removal(old.op, name_of_pass, has_heir=heir is not None), heir)
    for name in before:  # inputs come first, so a chain of bypassed nodes is followed once
        fate = fates.get(name)
        if fate and fate.heir is not None and fate.heir not in after and fate.heir in fates:
            fates[name] = fate._replace(heir=fates[fate.heir].heir)


def _scopes(names: Iterable[str]) -> set[str]:
    found: set[str] = set()
    for name in names:
        while (name := name.rpartition("/")[0]) and name not in found:
            found.add(name)
    return found


def _heir(old: _Before, before: Mapping[str, _Before], after: Graph, twins: Mapping[str, str]) -> str | None:
    use = old.use
    user = after.get(twins.get(use[0], use[0])) if use else None
    if use is None or user is None or user.op != before[use[0]].op or use[1] >= len(user.inputs):
        return None
    return user.inputs[use[1]].node.name


def _replacement(old: str, new: str, name_of_pass: str) -> str:
    if new == "Const":
        return "its value is known before any call, so it was folded into a constant"
    if name_of_pass == "random-state":
        return "its random state became a private variable, so that it can compile"
    if name_of_pass == "decompose":
        return "it was split into plain reads, arithmetic and assignments"
    if name_of_pass == "lift":
        return _LIFTED
    if old == "Assert":
        return "its condition is always true, so the check was dropped"
    if new == "NoOp":
        return "nothing needs its value, so it only orders other nodes"
    return f"the pass '{name_of_pass}' rewrote it"


def _removal(op: str, name_of_pass: str, *, has_heir: bool) -> str:
    if name_of_pass == "cse":
        return "another node computes the same thing, so the two were merged"
    if name_of_pass == "functionalise":
        part = "it" if op in FLOW_OPS else "the control flow around it"
        return f"{part} became part of an If, Case or While node"
    if op in IDENTITIES:
        return "it only passes a value on, so it was bypassed"
    if op == "NoOp":
        return "it only orders other nodes, so it was bypassed"
    if name_of_pass == "lift":
        return _LIFTED
    if has_heir:
        return f"the pass '{name_of_pass}' replaced it"
    if name_of_pass == "fold":
        return "what used it was folded into a constant, or is never needed"
    return NOT_NEEDED if name_of_pass == "prune" else _UNUSED
