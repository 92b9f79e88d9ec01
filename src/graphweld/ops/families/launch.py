"""The ops by which TensorFlow compiles and runs an XLA cluster. Here the cluster's function goes to our back end."""

from collections.abc import Callable, Sequence

import numpy as np

from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import FunctionRef, Node
from graphweld.ops.context import HostContext
from graphweld.ops.families.control import require_signature
from graphweld.ops.families.flow import Token
from graphweld.ops.registry import host_op
from graphweld.ops.resources import handle_of

Arrays = list[np.ndarray]


class _Key(bytes):
    """A string to the graph. It carries the code, so a key that is never run leaves nothing behind."""

    run: Callable[[Sequence[np.ndarray]], Arrays]
    takes: tuple[dtypes.DType, ...]
    returns: tuple[dtypes.DType, ...]


@host_op("_XlaCompile")
def compile_cluster(
    context: HostContext,
    node: Node,
    constants: Arrays,
    arguments: Arrays,
    resources: Arrays,
    *,
    function: FunctionRef,
    must_compile: bool,
) -> Arrays:
    returns = node.graph.library.instantiate(function).result_dtypes
    require_signature(node, function, node.input_dtypes(), returns)
    run = context.compile(function, constants, [*arguments, *resources], must_compile)
    if run is None:
        return [handle_of(b""), np.array(False)]
    key = _Key(b"compiled")
    key.run, key.takes, key.returns = run, node.input_dtypes()[len(constants) :], returns
    return [handle_of(key), np.array(True)]


@host_op("_XlaRun")
def run_cluster(context: HostContext, node: Node, arguments: Arrays, key: np.ndarray) -> Arrays:
    compiled = key.item() if key.size == 1 else None
    if not isinstance(compiled, _Key):
        raise InvalidArgumentError("needs the key of an _XlaCompile that succeeded in this call")
    given = node.input_dtypes()[:-1], node.output_dtypes()
    if given != (compiled.takes, compiled.returns):
        raise node.error(
            f"passes {list(given[0])} and expects {list(given[1])}, "
            f"but the compiled function takes {list(compiled.takes)} and returns {list(compiled.returns)}"
        )
    return compiled.run(arguments)


@host_op("_XlaMerge")
def merge_results(context: HostContext, node: Node, interpreted: Token, compiled: Token) -> Token:
    """What the op means. To be scheduled it becomes a `Merge`, since only that runs with a dead input."""
    return compiled if interpreted is None else interpreted


@host_op("_InterpretedCall")
def interpret_cluster(context: HostContext, node: Node, arguments: Arrays, *, f: FunctionRef) -> Arrays:
    require_signature(node, f, node.input_dtypes(), node.output_dtypes())
    return context.interpret(f, arguments)
