"""Which loop frame each node of TensorFlow 1's control flow runs in."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from graphweld.core.errors import Error, InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES, ENTERS, EXITS, MERGES


@dataclass(eq=False)
class LoopFrame:
    """An `Enter` runs in the frame that it leaves, and so does an `Exit`."""

    name: str = ""
    parent: "LoopFrame | None" = None
    depth: int = 0
    enters: list[Node] = field(default_factory=list)
    exits: list[Node] = field(default_factory=list)

    def __str__(self) -> str:
        return f"in the loop {quoted(self.name)}" if self.parent else "outside every loop"


class Frames:
    """The frames of nodes in topological order. Raises if they are malformed, or a result is inside a loop."""

    def __init__(self, order: Sequence[Node]) -> None:
        self.root = LoopFrame()
        self.of: dict[Node, LoopFrame] = {}
        self.of_outputs: dict[Node, LoopFrame] = {}
        self._loops: dict[tuple[LoopFrame, str], LoopFrame] = {}
        for node in order:
            self._place(node)
        for node in order:
            for before in node.predecessors():
                if self.of_outputs[before] is not self.of[node]:
                    raise self._mixed_frames_error(node, before)

    @property
    def loops(self) -> list[LoopFrame]:
        """Each loop comes after the one that encloses it."""
        return list(self._loops.values())

    def _place(self, node: Node) -> None:
        earlier = forward_predecessors(node)
        if node.op in MERGES and all(source.node.op in BACK_EDGE_SOURCES for source in node.inputs):
            raise node.error("has no input that gives it a first value")
        frame = self.of[node] = self.of_outputs[node] = self.of_outputs[earlier[0]] if earlier else self.root
        if node.op in ENTERS:
            name = node.typed_attr("frame_name", "string")
            loop = self._loops.setdefault((frame, name), LoopFrame(name, frame, frame.depth + 1))
            loop.enters.append(node)
            self.of_outputs[node] = loop
        elif node.op in EXITS or node.op in BACK_EDGE_SOURCES:
            if frame.parent is None:
                raise _misplaced(node, "belongs in a loop, but no `Enter` leads to it")
            if node.op in EXITS:
                frame.exits.append(node)
                self.of_outputs[node] = frame.parent
        elif node.op == "_Retval" and frame.parent is not None:
            raise InvalidArgumentError(
                f"cannot fetch {quoted(node.inputs[0].name)}: it is {frame}, and has a value for each iteration"
            )

    def _mixed_frames_error(self, node: Node, other: Node) -> Error:
        pair = (forward_predecessors(node)[0], other)
        places = " and ".join(f"{quoted(before.name)} is {self.of_outputs[before]}" for before in pair)
        return _misplaced(node, f"has inputs from different frames: {places}")


def _misplaced(node: Node, problem: str) -> Error:
    """The model may be malformed, or else sound and cut apart by a feed."""
    return InvalidArgumentError(f"{node!r} {problem} (a tensor inside a loop cannot be fed)")


def forward_predecessors(node: Node) -> list[Node]:
    """What the node waits for, apart from the edges that close a loop."""
    found = node.predecessors()
    return [before for before in found if before.op not in BACK_EDGE_SOURCES] if node.op in MERGES else found
