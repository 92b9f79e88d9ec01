"""A `tf_device.cluster` in a graph.

It is a marked `Case` with one branch, so whatever can run or rewrite a branch handles a cluster too. The selector is a
`GuaranteeConst`, whose value no pass looks at: a constant would have the branch inlined.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from graphweld.core import dtypes
from graphweld.graph.attrs import AttrValue, FunctionRef, TensorAttr
from graphweld.graph.function import Function
from graphweld.graph.graph import Graph
from graphweld.graph.node import Node, Output

_MARK = "_device_cluster"
_OWN_ATTRS = frozenset({_MARK, "Tin", "Tout", "branches", "output_shapes"})


def add_cluster(graph: Graph, body: Function, inputs: Sequence[Output], attrs: Mapping[str, AttrValue]) -> Node:
    """A node that runs `body`, which joins the library under a free name."""
    stem, number = body.name, len(graph.library)
    while body.name in graph.library:
        body.name, number = f"{stem}_{number}", number + 1
    graph.library[body.name] = body
    zero: dict[str, AttrValue] = {"dtype": dtypes.int32, "value": TensorAttr.of(np.int32(0))}
    index = graph.add("Const", f"{body.name}/index", attrs=zero)
    selector = graph.add("GuaranteeConst", f"{body.name}/selector", [index.output()], {"T": dtypes.int32})
    own: dict[str, AttrValue] = {_MARK: True, "branches": (FunctionRef(body.name),)}
    node = graph.add("Case", body.name, [selector.output(), *inputs], {**attrs, **own})
    update_cluster_signature(node)
    return node


def update_cluster_signature(node: Node) -> None:
    """Call this after changing the arguments or results of a cluster's body."""
    body = cluster_body(node)
    node.shapes = tuple(result.inputs[0].shape for result in body.results)
    node.attrs.update(Tin=body.arg_dtypes, Tout=body.result_dtypes, output_shapes=node.shapes)


def is_cluster(node: Node) -> bool:
    return node.op == "Case" and _MARK in node.attrs and len(node.typed_attr("branches", "list(func)")) == 1


def cluster_body(node: Node) -> Function:
    return node.graph.library.instantiate(node.attr("branches")[0])


def cluster_inputs(node: Node) -> list[Output]:
    return node.inputs[1:]


def cluster_attrs(node: Node) -> dict[str, AttrValue]:
    """The attributes that the cluster was given."""
    return {name: value for name, value in node.attrs.items() if name not in _OWN_ATTRS}


def selector_nodes(graph: Graph) -> set[Node]:
    """The nodes that are there only to make clusters look like `Case`."""
    found: set[Node] = set()
    selectors = {node.inputs[0].node for node in graph if is_cluster(node)}
    for selector in selectors:
        if selector.op == "GuaranteeConst" and all(is_cluster(user) and i == 0 for user, i in selector.uses()):
            found.add(selector)
    sources = {source.node for selector in found for source in selector.inputs if source.node.op == "Const"}
    return found | {node for node in sources if all(user in found for user, _ in node.uses())}
