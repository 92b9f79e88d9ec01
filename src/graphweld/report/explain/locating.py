"""From a name that a user knows to the node that now does its work."""

from collections import Counter
from dataclasses import dataclass, field

from graphweld.cluster.keep_out import functions_run_by, named_nodes
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import printable, quoted
from graphweld.graph import Node, split_tensor_name
from graphweld.report.explain.decisions import Decisions
from graphweld.report.explain.fates import NOT_NEEDED
from graphweld.report.explain.findings import step_of
from graphweld.report.explain.wording import counted, listed
from graphweld.report.nearest import suggest_among_many

_MOST_LISTED = 4


@dataclass
class Located:
    name: str
    op: str
    node: Node | None = None  # what stands for it in the clustered graph
    history: list[str] = field(default_factory=list)  # sentences, safe to print


def locate(name: str, decisions: Decisions) -> Located:
    """Takes a node's name or a tensor's, or the end of a name where that is enough."""
    bare = split_tensor_name(name.removeprefix("^"))[0]
    for candidate in (name, bare):
        node, source = decisions.graph.get(candidate), decisions.original.get(candidate)
        if node and source and node.op == source.op:
            return Located(candidate, node.op, node)
    holders = _holders(decisions)
    present = dict.fromkeys([*(node.name for node in decisions.graph), *holders, *decisions.fates])
    unneeded = {inlined: node for inlined, node in named_nodes(decisions.original) if inlined not in present}
    full = next((candidate for candidate in (name, bare) if candidate in present or candidate in unneeded), None)
    if full is None:
        # Inlining puts the names of calls in front of those that a function's author knows.
        ending = [x for x in present if x.endswith(f"/{bare}")] or [x for x in unneeded if x.endswith(f"/{bare}")]
        if len(ending) > 1:
            raise InvalidArgumentError(f"{len(ending)} nodes have a name that ends in {quoted(bare)}: {listed(ending)}")
        if not ending:
            advice = suggest_among_many(bare, [*present, *unneeded])
            raise InvalidArgumentError(f"cannot explain {quoted(name)}: the graph has no such node.{advice}")
        (full,) = ending
    if full in unneeded:
        return Located(full, unneeded[full].op, None, [_sentence(NOT_NEEDED)])
    return _follow(full, decisions, holders)


def located_removals(decisions: Decisions) -> list[Located]:
    """Every node that passes took out of the graph, or changed."""
    holders = _holders(decisions)
    names = dict.fromkeys([*decisions.fates, *(name for name in holders if name not in decisions.graph)])
    return [_follow(name, decisions, holders, lists_parts=False) for name in names]


def _holders(decisions: Decisions) -> dict[str, tuple[Node, Node]]:
    """By name, each node of a body, and the node of the graph that runs it."""
    found: dict[str, tuple[Node, Node]] = {}
    seen = set()
    for holder in decisions.graph:
        pending = [holder]
        while pending:
            for function in functions_run_by(pending.pop()):
                if function not in seen:
                    seen.add(function)
                    inner = [node for node in function.body if node.op not in ("_Arg", "_Retval")]
                    found |= {node.name: (node, holder) for node in inner if node.name not in found}
                    pending += inner
    return found


def _follow(
    name: str, decisions: Decisions, holders: dict[str, tuple[Node, Node]], *, lists_parts: bool = True
) -> Located:
    node, fate = decisions.graph.get(name), decisions.fates.get(name)
    if node is None and name in holders:
        inner, holder = holders[name]
        is_apart = decisions.policy == "native" and holder in decisions.reasons
        apart = " The body is clustered on its own when it runs." if is_apart else ""
        return Located(name, inner.op, holder, [f"It is in a body of {holder!r}.{apart}"])
    if fate is None:
        assert node is not None
        is_fed = node.op == "_Arg" and name in decisions.original
        return Located(name, decisions.original[name].op if is_fed else node.op, node, ["It is fed."] * is_fed)
    located = Located(name, fate.op, node, [_sentence(fate.account)])
    if fate.is_inlined and lists_parts:
        parts = [part for part in decisions.graph if part.name.startswith(f"{name}/")]
        places = Counter(step_of(part, decisions).place for part in parts)
        del places["outside"]
        where = ", ".join(f"{count:,} {_where(place)}" for place, count in places.most_common(_MOST_LISTED))
        if where:
            located.history.append(f"Its work is done by {counted(places.total(), 'node')} under its name: {where}.")
            if len(places) == 1 and (node is None or node.op == "NoOp"):
                located.node = [part for part in parts if step_of(part, decisions).place in places][-1]
    heir, visited = fate.heir, {name}
    while heir is not None and heir not in decisions.graph and heir not in visited:
        visited.add(heir)
        heir = decisions.fates[heir].heir if heir in decisions.fates else None
    if node is None and heir is not None and heir in decisions.graph:
        located.node = decisions.graph[heir]
        located.history.append(f"Its value comes from {located.node!r}.")
    return located


def _where(place: str) -> str:
    return "on the host" if place == "host" else f"in {printable(place)}"


def _sentence(clause: str) -> str:
    return f"{clause[0].upper()}{clause[1:]}."
