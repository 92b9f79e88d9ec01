"""Chooses the work that depends on weights alone, for the prepare program to do once."""

from graphweld.prim import primitives as p
from graphweld.prim.ir import Program, Tensor, post_order


def prepared_values(program: Program) -> list[Tensor]:
    """The invariant values that the rest of the program reads, where keeping them saves work and wastes no memory."""
    expanded: set[Tensor] = set()  # larger than the data behind them, and cheap to make again
    for node in program.nodes():
        derived = node.op.category in ("elementwise", "movement") and node.op not in (p.pad, p.concat)
        if node.op in (p.broadcast, p.iota, p.windows) or (derived and all(x in expanded for x in node.inputs)):
            expanded.add(node)

    def is_prepared(node: Tensor) -> bool:
        # A reshape costs nothing, so its operand is the one to keep.
        return node.invariant and node not in expanded and node.op.category != "leaf" and node.op is not p.reshape

    reached = post_order((*program.checks, *program.results), lambda node: () if is_prepared(node) else node.inputs)
    return [node for node in reached if is_prepared(node)]
