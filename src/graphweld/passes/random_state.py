"""Moving the state of random ops into private variables, so that they compile like any other update.

Each becomes a variable, an update that sets aside a stretch of its stream, and a pure op that draws from there.
"""

import json

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import AttrValue, Function, Node, TensorAttr
from graphweld.ops.families.state import INITIAL_VALUE
from graphweld.passes.bodies import bodies_of, functional_nodes, nested_bodies, original_name, rewrite_bodies
from graphweld.passes.traits import anchor, has_flow

_RANDOM_OPS = frozenset({"RandomUniform", "RandomUniformInt", "RandomStandardNormal"})


def make_random_state_explicit(function: Function) -> None:
    """A variable is named after its node, so the stream continues in every plan that holds the node."""
    owners = _owners(function)
    rewrite_bodies(function, lambda body: _rewrite(body, owners[body.name]), wanted=lambda x: bool(_random_nodes(x)))
    _rewrite(function, "")


def _owners(function: Function) -> dict[str, str]:
    """By the name of each body, the function of the model that its nodes belong to; "" for the graph itself.

    A body that was made from `Switch` and `Merge` is named after one of its nodes, as `cond/Switch/then`. Which node
    depends on the fetches, so such a body counts as part of the function that it was cut from.
    """
    owners: dict[str, str] = {}
    for holder in (function, *reversed(nested_bodies(function))):
        for node in functional_nodes(holder):
            for body in bodies_of(node):
                owners[body.name] = owners.get(holder.name, "") if "/" in body.name else original_name(body.name)
    return owners


def _random_nodes(function: Function) -> list[Node]:
    return [node for node in function.body if node.op in _RANDOM_OPS]


def _rewrite(function: Function, owner: str) -> None:
    if nodes := _random_nodes(function):
        is_framed = has_flow(function.body)
        for node in nodes:
            _rewrite_node(node, json.dumps(["random", owner, node.name]), is_framed)


def _rewrite_node(node: Node, name: str, is_framed: bool) -> None:
    from graphweld.ops.philox import seeded_state

    graph, (shape, *bounds) = node.graph, node.inputs
    start = TensorAttr.of(seeded_state(node.attr("seed"), node.attr("seed2")))
    declared: dict[str, AttrValue] = {"dtype": dtypes.uint64, "shape": PartialShape(start.shape), "shared_name": name}
    handle = graph.add("VarHandleOp", f"{node.name}/state", attrs={**declared, INITIAL_VALUE: start})
    waits = list(node.control_inputs)
    if is_framed:
        # The handle must be in the node's frame, and the stream must stay where it is if any input is dead.
        graph.add_control_edge(anchor(shape), handle)
        waits += map(anchor, bounds)
    inputs, attrs = [handle.output(), shape], {"T": node.attr("T")}
    skip = graph.add("_ResourceSkipRandom", f"{node.name}/skip", inputs, attrs, control_inputs=waits)
    attrs |= {"dtype": node.output().dtype, "N": len(bounds), "normal": node.op == "RandomStandardNormal"}
    graph.set_inputs(node, [skip.output(), shape, *bounds])
    node.op, node.attrs = "_DrawRandom", attrs
