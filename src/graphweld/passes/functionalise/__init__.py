"""Turning loop frames into `While`, and regions between `Switch` and `Merge` into `If` or `Case`.

Each loop first becomes one node (`loops`). Then, frame by frame, `flattening` replaces deadness by a label that says in
which branch each node runs, `grouping` decides which nodes share an `If`, and `assembly` builds the functions.
"""

from graphweld.graph import Function
from graphweld.passes.traits import has_flow


def functionalise(function: Function) -> None:
    """Remove every flow op. If the result cannot be proved equivalent, the function is left as it is."""
    if not has_flow(function.body):
        return
    from graphweld.passes.functionalise.branching import NotStructuredError
    from graphweld.passes.functionalise.conversion import structured

    try:
        result = structured(function)
    except NotStructuredError:
        return
    function.body, function.args, function.results = result.body, result.args, result.results
    function.control_outputs = result.control_outputs
