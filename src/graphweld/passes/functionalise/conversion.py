"""The steps of the pass, over all frames."""

import heapq

from graphweld.graph import Function, Node
from graphweld.passes.bodies import set_bodies
from graphweld.passes.frames import Frames, LoopFrame, forward_predecessors
from graphweld.passes.functionalise.assembly import PENDING, Assembler, is_sink
from graphweld.passes.functionalise.branching import NEVER, NotStructuredError
from graphweld.passes.functionalise.flattening import Flat
from graphweld.passes.functionalise.loops import Loop
from graphweld.passes.traits import BACK_EDGE_SOURCES, MERGES


def structured(original: Function) -> Function:
    """An equivalent function without flow ops. Raises NotStructuredError, with nothing changed, if none is found."""
    function = original.copy()
    order = function.body.topological_order()
    frames = Frames(order)
    members: dict[LoopFrame | None, list[Node]] = {frame: [] for frame in (frames.root, *frames.loops)}
    for node in order:
        members[frames.of[node]].append(node)
    loops = [Loop(frame) for frame in frames.loops]
    for loop in loops:
        members[loop.frame.parent].append(loop.node)

    top = Flat(function.body)
    for node in _in_order(members[frames.root]):
        top.visit(node)
    flats: dict[LoopFrame | None, Flat] = {frames.root: top}  # of the frames that are not always dead
    for loop in loops:
        outer = flats.get(loop.frame.parent)
        if outer is not None and outer.signals[loop.node].branch is not NEVER:
            loop.enter_from(outer)
            for node in _in_order(members[loop.frame]):
                if node not in loop.boundary:
                    loop.flat.visit(node)
            flats[loop.frame] = loop.flat

    made: list[list[Function]] = []
    for loop in reversed(loops):
        if loop.frame in flats:
            loop.finish(flats[loop.frame.parent], made)
    result = _assemble_top(function, top, made)
    _register_bodies(result, made)
    return result


def _in_order(nodes: list[Node]) -> list[Node]:
    """One frame's nodes in topological order, which may be another now that each inner loop is one node."""
    members = set(nodes)
    missing = {node: sum(before in members for before in forward_predecessors(node)) for node in nodes}
    ready = sorted((node.id, node) for node in nodes if not missing[node])
    order = []
    while ready:
        node = heapq.heappop(ready)[1]
        order.append(node)
        for after in node.successors():
            if after in members and not (after.op in MERGES and node.op in BACK_EDGE_SOURCES):
                missing[after] -= 1
                if not missing[after]:
                    heapq.heappush(ready, (after.id, after))
    if len(order) < len(nodes):
        raise NotStructuredError("a loop needs one of its own results")
    return order


def _assemble_top(function: Function, flat: Flat, made: list[list[Function]]) -> Function:
    if any(flat.signals[node].branch is not flat.top for node in function.results):
        raise NotStructuredError("a result may be dead")
    if flat.loop is not None:
        raise NotStructuredError("a LoopCond is outside every loop")
    flat.drop_idle_nodes()
    args = [flat.value(node.output()).tensor.node for node in function.args]
    results = [flat.signals[node].waits[0] for node in function.results]
    result = Assembler(flat, function.name, made).assemble(list(flat.graph), args, results)
    result.control_outputs = [node for node in result.control_outputs if is_sink(node)]
    return result


def _register_bodies(function: Function, made: list[list[Function]]) -> None:
    holders = [function, *(body for bodies in made for body in bodies)]
    for node in (node for holder in holders for node in holder.body if PENDING in node.attrs):
        set_bodies(node, made[node.attr(PENDING)])
        del node.attrs[PENDING]
