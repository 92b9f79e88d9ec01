"""What passes must allow for in a graph with no selection: each of its ends may be run without the others."""

from collections import defaultdict

from graphweld.graph import Function, Node
from graphweld.passes.accesses import UNTRACED, Accesses
from graphweld.passes.traits import BACK_EDGE_SOURCES, ENTERS, EXITS, MERGES, SWITCHES, has_flow, is_pure


def ends_of(function: Function) -> list[Node]:
    return [node for node in (*function.results, *function.control_outputs) if node.inputs or node.control_inputs]


def order_simultaneous_writes(function: Function) -> None:
    """Chain the writes of a variable that the same ends need. Any other edge would make some end run more."""
    if has_flow(function.body):
        return
    order, accesses = function.body.topological_order(), Accesses(function)
    needed_by = defaultdict(int, {node: 1 << bit for bit, node in enumerate(ends_of(function))})
    for node in reversed(order):
        for before in node.predecessors():
            needed_by[before] |= needed_by[node]
    last: dict[tuple[str, int], Node] = {}
    for node in order:
        for name in [name for name, writes in accesses.of_node.get(node, {}).items() if writes]:
            key = UNTRACED if name in accesses.escaped else name, needed_by[node]
            if last.setdefault(key, node) is not node:
                function.body.add_control_edge(last[key], node)
                last[key] = node


def drop_inner_ends(function: Function) -> None:
    """Stop wanting the unused values inside branches and loops, which no `If` or `While` could give."""
    depths: dict[Node, int] = {}
    for node in function.body.topological_order():
        depth = max((depths.get(before, 0) for before in node.predecessors()), default=0)
        if node.op in SWITCHES or node.op in ENTERS:
            depth += 1
        elif node.op in EXITS:
            depth -= 2  # for its `Enter` and its `Switch`
        elif node.op in MERGES and not any(source.node.op in BACK_EDGE_SOURCES for source in node.inputs):
            depth -= 1
        depths[node] = max(depth, 0)
    function.control_outputs = [
        node for node in function.control_outputs if not (depths[node] and (is_pure(node) or node.op in SWITCHES))
    ]
