"""The loop that each node lies in, where loops are made of `Enter` and `Exit`."""

from collections.abc import Sequence
from typing import NamedTuple

from graphweld.core.text import quoted
from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES, ENTERS, EXITS


class Frame(NamedTuple):
    name: str
    enclosing: tuple[str, ...]  # the names of the loops around it, from the outermost

    @property
    def root(self) -> str:
        return self.enclosing[0] if self.enclosing else self.name


def find_frames(order: Sequence[Node]) -> dict[Node, Frame]:
    """`order` is topological. A loop's `Enter`s and `Exit`s lie in it, and nodes outside every loop are left out."""
    frames: dict[Node, Frame] = {}
    if not any(node.op in ENTERS or node.op in EXITS for node in order):
        return frames
    for node in order:
        found = {_passed_on(before, frames) for before in node.predecessors() if before.op not in BACK_EDGE_SOURCES}
        if len(found) > 1:
            names = sorted(f"the loop {quoted(frame.name)}" if frame else "outside every loop" for frame in found)
            raise node.error(f"has inputs from different frames: {names[0]} and {names[1]}")
        frame = found.pop() if found else None
        if node.op in ENTERS:
            frame = Frame(node.typed_attr("frame_name", "string"), (*frame.enclosing, frame.name) if frame else ())
        if frame:
            frames[node] = frame
        elif node.op in EXITS:
            raise node.error("leaves a loop, but lies in none")
    return frames


def _passed_on(node: Node, frames: dict[Node, Frame]) -> Frame | None:
    frame = frames.get(node)
    if frame is None or node.op not in EXITS:
        return frame
    return Frame(frame.enclosing[-1], frame.enclosing[:-1]) if frame.enclosing else None
