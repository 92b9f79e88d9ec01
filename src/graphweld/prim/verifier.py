"""Checks the invariants of a program, to catch a faulty rule or op close to its cause."""

from collections.abc import Iterator

from graphweld.core.dim import Symbol, SymDim, symbols
from graphweld.prim import primitives as p
from graphweld.prim.ir import Program, Tensor

# What a type rule raises when its operands or parameters are not even of the right form.
TYPE_RULE_FAILURES = (TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError)


class MalformedProgramError(Exception):
    """A program breaks an invariant. That is a fault in Graphweld, never in a model."""


def verify(program: Program) -> None:
    fault = next(_faults(program), None)
    if fault is not None:
        raise MalformedProgramError(fault)


def symbols_of(program: Program) -> list[Symbol]:
    """The symbols that a caller must give values for, by name."""
    dims = {dim for node in program.nodes() for dim in _symbolic_sizes(node)}
    return sorted({symbol for dim in dims for symbol in symbols(dim)})


def _symbolic_sizes(node: Tensor) -> Iterator[SymDim]:
    pending = [node.shape, *node.params.values()]
    if node.value is not None and node.holds_dims:
        pending += node.value.flat
    while pending:
        item = pending.pop()
        if isinstance(item, tuple):
            pending += item
        elif isinstance(item, SymDim):
            yield item


def _faults(program: Program) -> Iterator[str]:
    for place, param in enumerate(program.params):
        if param.op is not p.param or param.params["index"] != place:
            yield f"{param} is listed as parameter {place}, which it is not"
    for check in program.checks:
        if check.op is not p.check:
            yield f"{check} is listed as a check"
    if any(result.op is p.check for result in program.results):
        yield "a check is used as a result"
    params = set(program.params)
    for node in program.nodes():
        if node.op is p.param and node not in params:
            yield f"{node} is not among the program's parameters"
        yield from (f"{node} {fault}" for fault in _node_faults(node))
    names: set[str] = set()
    for symbol in symbols_of(program):
        if symbol.extent is not None:
            yield f"the symbol {symbol} is a loop counter"
        if symbol.name in names:
            yield f"two different symbols are named {symbol}"
        names.add(symbol.name)


def _node_faults(node: Tensor) -> Iterator[str]:
    if not all(isinstance(dim, SymDim) or (type(dim) is int and dim >= 0) for dim in node.shape):
        yield "has a size that is negative, or neither a Python integer nor symbolic"
    if any(x.op is p.check for x in node.inputs):
        yield "uses a check as an operand"
    if (node.value is not None) != (node.op is p.const):
        yield "must carry a value if, and only if, it is a constant"
    if node.value is not None:
        if node.value.shape != node.shape or not (node.holds_dims or node.value.dtype == node.dtype.numpy):
            yield f"holds an array of {node.value.dtype}{list(node.value.shape)}"
    else:
        try:
            inferred = node.op.infer(*node.inputs, **node.params)
        except TYPE_RULE_FAILURES as error:
            yield f"breaks its type rule: {error}"
        else:
            if inferred != node.type:
                yield f"should have the type {inferred}"
    if node.invariant and not _may_be_invariant(node):
        yield "is marked invariant, but may differ between calls"


def _may_be_invariant(node: Tensor) -> bool:
    if node.op is p.param:
        return node.params["weight"]
    return node.op is not p.check and all(x.invariant for x in node.inputs) and not list(_symbolic_sizes(node))
