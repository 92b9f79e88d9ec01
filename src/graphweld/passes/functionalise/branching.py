"""The tree of choices and branches, which says under what condition a node runs."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphweld.core import dtypes
from graphweld.core.dtypes import DType
from graphweld.graph import Output

# Functions that nest deeper than this would exhaust Python's stack when they run, which raw control flow does not.
DEEPEST = 40


class NotStructuredError(Exception):
    """The graph has no equivalent in `If` and `While` that this pass can find."""


class Choice:
    """A selector that picks one of several branches, within the branch `parent`."""

    def __init__(self, name: str, parent: Branch, selector: Output, checked: Output, sides: int, is_loop: bool) -> None:
        if len(parent.path) >= DEEPEST:
            raise NotStructuredError(f"branches nest more than {DEEPEST} deep")
        self.name = name
        self.parent = parent
        self.selector = selector
        self.checked = checked  # the selector, once it is known to be a scalar
        self.is_loop = is_loop  # its sides are the way out and the body
        self.branches = [Branch(self, side) for side in range(sides)]


class Branch:
    """One side of a choice. Without a choice, all of the frame."""

    def __init__(self, choice: Choice | None = None, side: int = 0) -> None:
        self.choice = choice
        self.side = side
        self.depth: int = 0 if choice is None else choice.parent.depth + 1
        # The branches of `If` and `Case` that it lies in, outermost first. A loop's body is a function of its own.
        self.path: tuple[Branch, ...] = () if choice is None or choice.is_loop else (*choice.parent.path, self)

    def outwards(self) -> Iterator[tuple[Choice, Branch]]:
        """The choices that lead here, innermost first, each with the side that is taken."""
        branch = self
        while branch.choice is not None:
            yield branch.choice, branch
            branch = branch.choice.parent

    def lies_in(self, other: Branch) -> bool:
        return other.choice is None or any(branch is other for _, branch in self.outwards())


NEVER = Branch()  # of nodes that are dead in every run


def conjunction(branches: Iterable[Branch], outermost: Branch) -> Branch:
    """The branch that is taken exactly when all of these are."""
    distinct = dict.fromkeys(branches)
    if NEVER in distinct:
        return NEVER
    deepest = max(distinct, key=lambda branch: branch.depth, default=outermost)
    if len(distinct) <= 1 or all(map(deepest.lies_in, distinct)):
        return deepest
    taken: dict[Choice, Branch] = {}
    for branch in distinct:
        if any(taken.setdefault(choice, side) is not side for choice, side in branch.outwards()):
            return NEVER
    raise NotStructuredError("a node needs branches of unrelated choices")


def carried_dtype(tensor: Output) -> DType:
    """The type under which a tensor passes into or out of a function. A reference carries a handle."""
    if not tensor.node.is_known:
        raise NotStructuredError("the type of a custom op's output is unknown")
    return dtypes.resource if tensor.is_ref else tensor.dtype
