"""Checks the invariants of a program, to catch a faulty rule or op close to its cause."""

from collections.abc import Iterator
from itertools import chain

from graphweld.core.dim import Symbol, SymDim, symbols
from graphweld.prim import primitives as p
from graphweld.prim.ir import Program, Tensor

# What a type rule raises when its operands or parameters are not even of the right form.
TYPE_RULE_FAILURES = (TypeError, ValueError, IndexError, AttributeError, ZeroDivisionError)


class MalformedProgramError(Exception):
    """A program breaks an invariant. That is a fault in Graphweld, never in a model."""


def verify(program: Program) -> None:
    faults = chain(_symbol_faults(program), *map(_faults, _with_nested(program)))
    if (fault := next(faults, None)) is not None:
        raise MalformedProgramError(fault)


def symbols_of(program: Program) -> list[Symbol]:
    """The symbols that a caller must give values for, by name."""
    dims = {dim for block in _with_nested(program) for node in block.nodes() for dim in _symbolic_sizes(node)}
    return sorted({symbol for dim in dims for symbol in symbols(dim)})


def _with_nested(program: Program) -> Iterator[Program]:
    pending = [program]
    while pending:
        yield (block := pending.pop())
        pending += [nested for node in block.nodes() for nested in node.programs]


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
        if not _may_fail(check):
            yield f"{check} is listed as a check"
    if any(result.op is p.check for result in program.results):
        yield "a check is used as a result"
    if any(result.programs for result in program.results):
        yield "a loop or branch is used as a result"
    params, checks = set(program.params), set(program.checks)
    for node in program.nodes():
        if node.op is p.param and node not in params:
            yield f"{node} is not among the program's parameters"
        if _may_fail(node) and node not in checks:
            yield f"{node} is not among the program's checks"
        yield from (f"{node} {fault}" for fault in _node_faults(node))


def _may_fail(node: Tensor) -> bool:
    return node.op is p.check or any(nested.checks for nested in node.programs)


def _symbol_faults(program: Program) -> Iterator[str]:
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
    if node.op is not p.result and any(x.programs for x in node.inputs):
        yield "uses a loop or branch as an operand"
    if any(not set(node.inputs).issuperset(nested.captures) for nested in node.programs):
        yield "captures a value that is not among its operands"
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
