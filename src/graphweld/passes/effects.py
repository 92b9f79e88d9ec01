"""Putting the accesses to each variable in one order, where the graph leaves it open.

TensorFlow applies an update such as `AssignAdd` atomically, so two that are unordered both count. Once updates are
split into a read and a write, that holds only if control edges keep them apart.
"""

import heapq
from collections import Counter, defaultdict
from collections.abc import Mapping

from graphweld.core.persistent_map import PersistentMap
from graphweld.graph import Function, Node
from graphweld.passes.accesses import UNTRACED, Access, Accesses, may_change_or_hide_variables, merged
from graphweld.passes.bodies import rewrite_bodies
from graphweld.passes.traits import has_flow


def order_effects(function: Function) -> None:
    """Add control edges until each write is ordered with every other access to its variable. Open reads go first."""
    if not may_change_or_hide_variables(function):
        return
    accesses = Accesses(function)

    def order(member: Function) -> None:
        contested = _contested(accesses, member)
        # A control edge from a node that may be dead, or in another frame, would do more than order.
        if not has_flow(member.body):
            _add_edges(member, contested)

    if any(accesses.overall.values()):
        rewrite_bodies(function, order, wanted=lambda body: any(accesses.of_function[body].values()))
        order(function)


def _contested(accesses: Accesses, function: Function) -> dict[Node, Access]:
    """The accesses to the variables that the function writes. Those that may be one variable count as one."""
    found = {
        node: merged(*({UNTRACED if name in accesses.escaped else name: writes} for name, writes in access.items()))
        for node, access in accesses.within(function).items()
    }
    written = {name for access in found.values() for name, writes in access.items() if writes}
    return {
        node: {name: writes for name, writes in access.items() if name in written} for node, access in found.items()
    }


def _add_edges(function: Function, accesses: Mapping[Node, Access]) -> None:
    writes: dict[str, list[Node]] = defaultdict(list)
    reads: dict[str, list[Node]] = defaultdict(list)  # since the last write
    # For each node, how many writes of each variable are known to be over when it is.
    seen: dict[Node, PersistentMap[str, int]] = {}
    nothing: PersistentMap[str, int] = PersistentMap()
    for node in _reads_first(function, accesses):
        known = nothing
        for before in node.predecessors():
            known = _joined(known, seen[before])
        for name, is_write in accesses.get(node, {}).items():
            earlier = writes[name]
            waits = reads.pop(name, []) if is_write else []
            if not waits and known.get(name, 0) < len(earlier):
                waits = earlier[-1:]
            for before in waits:
                function.body.add_control_edge(before, node)
                known = _joined(known, seen[before])
            if is_write:
                earlier.append(node)
                known = known.set(name, len(earlier))
            else:
                reads[name].append(node)
        seen[node] = known


def _joined(first: PersistentMap[str, int], second: PersistentMap[str, int]) -> PersistentMap[str, int]:
    return first.union(second, max, skip_shared=True) if first and second else first or second


def _reads_first(function: Function, accesses: Mapping[Node, Access]) -> list[Node]:
    """A topological order in which a write waits for its variables' reads while anything else can run."""
    unread = Counter(name for access in accesses.values() for name, writes in access.items() if not writes)
    missing = {node: len(node.predecessors()) for node in function.body}
    ready = [(node.id, node) for node, count in missing.items() if count == 0]
    heapq.heapify(ready)
    held: list[tuple[int, Node]] = []
    held_for: dict[str, list[Node]] = defaultdict(list)
    order: dict[Node, None] = {}
    while ready or held:
        is_forced = not ready
        _, node = heapq.heappop(ready or held)
        if node in order:
            continue
        access = accesses.get(node, {})
        awaited = next((name for name, writes in access.items() if writes and unread[name]), None)
        if awaited is not None and not is_forced:
            heapq.heappush(held, (node.id, node))
            held_for[awaited].append(node)
            continue
        order[node] = None
        released: list[Node] = []
        for name, writes in access.items():
            unread[name] -= not writes
            if not unread[name]:
                released += held_for.pop(name, ())
        for after in node.successors():
            missing[after] -= 1
            if not missing[after]:
                released.append(after)
        for after in released:
            heapq.heappush(ready, (after.id, after))
    return list(order)
