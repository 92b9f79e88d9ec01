"""Moving the state of random ops into private variables, so that they compile like any other update.

Each becomes a variable, an update that sets aside a stretch of its stream, and a pure op that draws from there.
"""

import json
from functools import partial

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import Function, Node, TensorAttr
from graphweld.ops.families.state import INITIAL_VALUE
from graphweld.passes.bodies import original_name, rewrite_bodies
from graphweld.passes.traits import anchor, has_flow

_RANDOM_OPS = frozenset({"RandomUniform", "RandomUniformInt", "RandomStandardNormal"})


def make_random_state_explicit(function: Function) -> None:
    """A variable is named after its node, so the stream continues in every plan that holds the node."""
    rewrite_bodies(function, partial(_rewrite, is_body=True), wanted=lambda body: bool(_random_nodes(body)))
    _rewrite(function, is_body=False)


def _random_nodes(function: Function) -> list[Node]:
    return [node for node in function.body if node.op in _RANDOM_OPS]


def _rewrite(function: Function, is_body: bool) -> None:
    if nodes := _random_nodes(function):
        owner, is_framed = original_name(function.name) if is_body else "", has_flow(function.body)
        for node in nodes:
            _rewrite_node(node, json.dumps(["random", owner, node.name]), is_framed)


def _rewrite_node(node: Node, name: str, is_framed: bool) -> None:
    from graphweld.ops.philox import seeded_state

    graph, (shape, *bounds) = node.graph, node.inputs
    start = TensorAttr.of(seeded_state(node.attr("seed"), node.attr("seed2")))
    declared = {"dtype": dtypes.uint64, "shape": PartialShape(start.shape), "shared_name": name, INITIAL_VALUE: start}
    handle = graph.add("VarHandleOp", f"{node.name}/state", attrs=declared)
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
