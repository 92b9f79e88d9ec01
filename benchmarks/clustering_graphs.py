"""Graphs of about a given number of nodes, in the shapes that make a careless clustering pass quadratic."""

from graphweld.core import dtypes
from graphweld.core.shapes import PartialShape
from graphweld.graph import Graph, Output

_TYPED = {"T": dtypes.float32}
_HELD = {"dtype": dtypes.float32}


def chain(nodes: int) -> Graph:
    graph, x = _start()
    for index in range(nodes):
        x = graph.add("Tanh", f"step_{index}", [x], _TYPED).output()
    return _finish(graph, x)


def fan(nodes: int) -> Graph:
    """One tensor goes to every node, and one sum gathers them."""
    graph, x = _start()
    root = graph.add("Neg", "root", [x], _TYPED).output()
    arms = [graph.add("Tanh", f"arm_{index}", [root], _TYPED).output() for index in range(nodes)]
    return _finish(graph, graph.add("AddN", "sum", arms, {**_TYPED, "N": nodes}).output())


def variables(nodes: int) -> Graph:
    """A training step: a chain reads each variable, and then each is updated from the chain's end."""
    graph, x = _start()
    handles = []
    for index in range(nodes // 5):
        attrs = {**_HELD, "shape": PartialShape((4,)), "shared_name": f"v_{index}"}
        handles.append(graph.add("VarHandleOp", f"v_{index}", attrs=attrs).output())
        value = graph.add("ReadVariableOp", f"read_{index}", handles[-1:], _HELD).output()
        x = graph.add("Mul", f"layer_{index}", [x, value], _TYPED).output()
    updates = []
    for index, handle in enumerate(handles):
        step = graph.add("Neg", f"gradient_{index}", [x], _TYPED).output()
        updates.append(graph.add("AssignSubVariableOp", f"update_{index}", [handle, step], _HELD))
    graph.add("NoOp", "train", control_inputs=updates)
    return _finish(graph, x)


FAMILIES = {"chain": chain, "fan": fan, "variables": variables}


def _start() -> tuple[Graph, Output]:
    graph = Graph()
    return graph, graph.add("_Arg", "x", attrs={**_TYPED, "index": 0}).output()


def _finish(graph: Graph, result: Output) -> Graph:
    graph.add("_Retval", "y", [result], {**_TYPED, "index": 0})
    return graph
