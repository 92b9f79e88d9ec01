"""When each node is alive. A cluster runs or is skipped as a whole, so its members must agree."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeVar

from graphweld.cluster.xla.frames import Frame
from graphweld.cluster.xla.predicates import Predicate, Predicates
from graphweld.graph import Node, Output, check_node
from graphweld.passes.traits import BACK_EDGE_SOURCES, MERGES, SWITCHES

T = TypeVar("T")

_RECEIVERS = frozenset({"_Recv", "_HostRecv"})
_DECIDING_OPS = SWITCHES | MERGES | _RECEIVERS


class Deadness:
    def __init__(self, order: Sequence[Node], frames: Mapping[Node, Frame]) -> None:
        """`order` is topological, and no cycle passes through a loop as a whole."""
        self._frames = frames
        self._algebra = Predicates()
        self._of_node: dict[Node, Predicate] = {}
        self._of_branch: dict[Output, Predicate] = {}
        if not any(node.op in _DECIDING_OPS for node in order):
            return
        for nodes in _by_outermost_loop(order, frames):
            if nodes[0] not in frames:
                self._visit(nodes[0])
            elif not self._visit_loop(nodes, shares_symbols=True):
                self._visit_loop(nodes, shares_symbols=False)

    def of(self, node: Node) -> Predicate:
        return self._of_node.get(node, self._algebra.true)

    def of_tensor(self, tensor: Output) -> Predicate:
        return self._of_branch.get(tensor) or self.of(tensor.node)

    def _visit_loop(self, nodes: list[Node], shares_symbols: bool) -> bool:
        """Returns whether the `Merge`s of each frame came to one recurrence, as sharing a symbol assumes."""
        back_edges = {node: edge for node in nodes if node.op in MERGES and (edge := _back_edge(node))}
        first_merge: dict[Frame, Node] = {}
        for node in nodes:
            if node in back_edges:
                named = first_merge.setdefault(self._frames[node], node) if shares_symbols else node
                self._of_node[node] = self._algebra.symbol(named.output().name)
            else:
                self._visit(node)
        for node in nodes:
            if node in back_edges:
                self._close_recurrence(node, back_edges[node])
            elif node.op not in MERGES:  # TensorFlow leaves a branch's `Merge` with its first formula
                self._visit(node)
        found = {(self._frames[merge], self._of_node[merge]) for merge in back_edges}
        return len(dict(found)) == len(found) and all(predicate.kind == "recurrence" for _, predicate in found)

    def _close_recurrence(self, merge: Node, back_edge: Output) -> None:
        symbol, next_pass = self._of_node[merge], self.of_tensor(back_edge)
        if next_pass.kind != "and" or symbol not in next_pass.operands:
            return
        steps = [operand for operand in next_pass.operands if operand is not symbol]
        if any(symbol in step.walk() for step in steps):
            return
        starts = [self.of_tensor(source) for source in merge.inputs if source != back_edge]
        start = self._algebra.combine("or", [*starts, *map(self.of, merge.control_inputs)])
        frame = self._frames[merge]
        loop = ";".join((frame.name, *reversed(frame.enclosing)))
        self._of_node[merge] = self._algebra.recurrence(start, self._algebra.combine("and", steps), loop)

    def _visit(self, node: Node) -> None:
        algebra = self._algebra
        inputs = [self.of_tensor(source) for source in node.inputs]
        if node.op in MERGES:
            self._of_node[node] = algebra.combine("or", inputs)
            return
        inputs += map(self.of, node.control_inputs)
        if node.op in SWITCHES:
            inputs += self._visit_branches(node, inputs)
        elif node.op in _RECEIVERS:
            inputs.append(algebra.symbol(node.output().name))
        self._of_node[node] = algebra.combine("and", () if node.op == "ControlTrigger" else inputs)

    def _visit_branches(self, switch: Node, inputs: list[Predicate]) -> list[Predicate]:
        """Returns what the control output needs besides the inputs: an N-way switch gives it the last branch's."""
        check_node(switch)
        algebra, selector = self._algebra, switch.inputs[1]
        if switch.op != "_SwitchN":
            holds = self._test(selector, True, f"*{selector.name}")
            for index, condition in enumerate((algebra.negate(holds), holds)):
                self._of_branch[switch.output(index)] = algebra.combine("and", [*inputs, condition])
            return []
        missed: list[Predicate] = []
        outputs = switch.outputs()
        for output in outputs:
            is_last = output is outputs[-1]
            taken = [] if is_last else [self._test(selector, output.index, f"{selector.name}={output.index}")]
            self._of_branch[output] = algebra.combine("and", [*inputs, *missed, *taken])
            missed += map(algebra.negate, taken)
        return missed

    def _test(self, selector: Output, value: int, label: str) -> Predicate:
        if selector.node.op == "Const" and (constant := selector.node.typed_attr("value", "tensor")).shape == ():
            return self._algebra.true if constant.array() == value else self._algebra.false
        return self._algebra.symbol(label)


def _back_edge(merge: Node) -> Output | None:
    found = [source for source in merge.inputs if source.node.op in BACK_EDGE_SOURCES]
    if len(found) > 1:
        raise merge.error(f"has {len(found)} inputs from NextIteration, but may have only one")
    return found[0] if found else None


def _by_outermost_loop(order: Sequence[Node], frames: Mapping[Node, Frame]) -> Iterator[list[Node]]:
    """Each outermost loop as a whole, and each other node alone, after all that it waits for.

    A loop is walked breadth first, as TensorFlow walks it, so that a `Merge` is met before its `NextIteration`.
    """
    unit_of = {node: frames[node].root if node in frames else node for node in order}
    units: dict[Node | str, list[Node]] = {}
    between: list[tuple[Node | str, Node | str]] = []
    within: list[tuple[Node, Node]] = []
    for node, unit in unit_of.items():
        for before in node.predecessors():
            if before.op in BACK_EDGE_SOURCES:
                continue
            if unit_of[before] == unit:
                within.append((before, node))
            else:
                between.append((unit_of[before], unit))
    for node in _breadth_first(order, within):
        units.setdefault(unit_of[node], []).append(node)
    return map(units.__getitem__, _breadth_first(units, between))


def _breadth_first(items: Iterable[T], edges: Iterable[tuple[T, T]]) -> list[T]:
    waiting = dict.fromkeys(items, 0)
    followers: dict[T, list[T]] = {}
    for before, after in edges:
        waiting[after] += 1
        followers.setdefault(before, []).append(after)
    ready = [item for item, count in waiting.items() if not count]
    for item in ready:
        for follower in followers.get(item, ()):
            waiting[follower] -= 1
            if not waiting[follower]:
                ready.append(follower)
    return ready
