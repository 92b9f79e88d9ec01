"""Giving shapes to the nodes that lack them, from inference and from all that a graph declares."""

from collections.abc import Sequence

from graphweld.core.shapes import PartialShape
from graphweld.graph import Function, Node
from graphweld.graph.annotations import OUTPUT_DTYPES, dtypes_of, subtypes_of
from graphweld.graph.attrs import has_kind
from graphweld.graph.regions import cluster_body, is_cluster
from graphweld.passes.bodies import FUNCTIONAL_OPS
from graphweld.passes.infer import Facts, Inference

_UNKNOWN = PartialShape()


def complete_shapes(function: Function, *, refine: bool = False) -> None:
    """A node that has shapes keeps them, unless `refine` finds a better one. Callees should have had their turn."""
    inference = _Completion(function)
    for node in function.body.topological_order():
        had = node.shapes
        inference.visit(node)
        if had is not None and not refine:
            node.shapes = had


class _Completion(Inference):
    def visit(self, node: Node) -> None:
        if node.is_known:
            super().visit(node)
        elif node.shapes is not None and OUTPUT_DTYPES in node.attrs:
            self._facts[node] = tuple(map(self._declared, dtypes_of(node), node.shapes))

    def _infer(self, node: Node) -> Facts:
        inferred, facts = super()._infer(node), []
        candidates = [node.shapes or (), _promised(node)]
        for index, dtype in enumerate(node.output_dtypes()):
            fact = inferred[index] if index < len(inferred) else None
            best = max((shapes[index] for shapes in candidates if index < len(shapes)), key=_detail, default=_UNKNOWN)
            facts.append(fact if fact and _detail(fact.declared) >= _detail(best) else self._declared(dtype, best))
        return tuple(facts)


def _detail(shape: PartialShape) -> int:
    return -1 if shape.dims is None else sum(dim is not None for dim in shape.dims)


def _promised(node: Node) -> Sequence[PartialShape]:
    if node.op == "ReadVariableOp":
        return [subtype.shape for subtype in subtypes_of(node.inputs[0])[:1]]
    if is_cluster(node):
        return [result.inputs[0].shape for result in cluster_body(node).results]
    # A function's arguments have their shapes nowhere else. On other nodes that attribute is often stale.
    name = "output_shapes" if node.op in FUNCTIONAL_OPS else "_output_shapes" if node.op == "_Arg" else ""
    return shapes if has_kind(shapes := node.attr(name, None), "list(shape)") else ()
