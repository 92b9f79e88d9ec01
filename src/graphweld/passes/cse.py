"""Merging nodes that compute the same thing."""

from collections.abc import Hashable

from graphweld.graph import Function, Node
from graphweld.passes.keys import attr_key
from graphweld.passes.traits import is_pure


def merge_duplicates(function: Function) -> None:
    """Keep the first of the pure nodes that have the same op, inputs, control inputs and attributes."""
    body = function.body
    first: dict[Hashable, Node] = {}
    replaced: dict[Node, Node] = {}
    references: set[Node] = set()
    for node in body.topological_order():
        if not is_pure(node):
            if (schema := node.schema) and any(output.is_ref for output in schema.outputs):
                references.add(node)
        elif references and any(x.node in references for x in node.inputs):
            references.add(node)  # it reads a variable, or shares its buffer
        elif (kept := first.setdefault(_key(node), node)) is not node:
            for index in list(node.output_uses):
                body.replace_all_uses(node.output(index), kept.output(index))
            body.replace_control_uses(node, kept)
            body.remove(node)
            replaced[node] = kept
    function.control_outputs[:] = dict.fromkeys(replaced.get(node, node) for node in function.control_outputs)


def _key(node: Node) -> Hashable:
    # A leading underscore marks an annotation, such as a colocation, which changes no result.
    attrs = frozenset([(name, attr_key(value)) for name, value in node.all_attrs().items() if name[:1] != "_"])
    return node.op, tuple(node.inputs), frozenset(node.control_inputs), attrs
