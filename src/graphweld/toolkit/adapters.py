"""The named passes that are a compiler's pass with a choice of options, or of where to run it."""

import warnings

from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import Function
from graphweld.graph.module import Module, functions_under
from graphweld.graph.regions import cluster_body, is_cluster
from graphweld.passes.effects import order_effects
from graphweld.passes.functionalise import functionalise
from graphweld.passes.known_shapes import complete_shapes
from graphweld.passes.lift_handles import lift_clusters
from graphweld.passes.lower_lists import lower_tensor_lists
from graphweld.passes.ordered_clusters import form_marked_clusters
from graphweld.passes.plain_updates import decompose_plainly
from graphweld.passes.traits import FLOW_OPS, has_flow
from graphweld.toolkit.whole_graphs import order_simultaneous_writes


def functionalise_safely(function: Function) -> None:
    for node in function.body:
        if node.op in FLOW_OPS and any(source.is_ref for source in node.inputs):
            raise InvalidArgumentError(f"cannot functionalise {node!r}: no If or While can take a reference variable")
    functionalise(function)
    if has_flow(function.body):
        warnings.warn(
            f"{function!r} keeps its Switch and Merge nodes: no If or While is sure to act alike", stacklevel=2
        )


def infer(function: Function) -> None:
    complete_shapes(function, refine=True)


def decompose_everywhere(module: Module) -> None:
    _order(module)
    decompose_plainly(module.functions())


def decompose_in_clusters(module: Module) -> None:
    _order(module)
    decompose_plainly(_clustered(module))


def lift_outermost_clusters(module: Module) -> None:
    """A cluster within another is lifted with it, like a branch."""
    clustered = set(_clustered(module))
    for function in module.functions():
        if function not in clustered:
            lift_clusters(function)


def form_clusters_strictly(function: Function) -> None:
    form_marked_clusters(function, strict=True)


def lower_lists_where_possible(function: Function) -> None:
    lower_tensor_lists(function, pass_through=True)


def _order(module: Module) -> None:
    """An update that is split is no longer atomic, so those that nothing orders are put in some order first."""
    for function in () if module.is_ordered else module.functions():
        is_whole = module.is_whole_graph and function in module.entries
        (order_simultaneous_writes if is_whole else order_effects)(function)


def _clustered(module: Module) -> list[Function]:
    return functions_under([cluster_body(x) for function in module.functions() for x in function.body if is_cluster(x)])
