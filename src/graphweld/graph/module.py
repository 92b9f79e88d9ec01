"""What passes run on: some entry functions, and all the functions that those use."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from graphweld.graph.attrs import AttrValue, FunctionRef
from graphweld.graph.function import Function, Library
from graphweld.graph.graph import Graph
from graphweld.graph.node import Node


@dataclass(eq=False)
class Module:
    """The entries share one library. Passes keep their signatures, and may change those of other functions."""

    entries: list[Function]
    # Whether control edges already put the effects in one order, as they do for the blocks of MLIR text.
    is_ordered: bool = False
    is_whole_graph: bool = False  # its one entry is a view of a graph that has no other interface
    # The rest is what MLIR text said beyond its meaning, kept so that it is written back alike.
    attrs: dict[str, AttrValue] = field(default_factory=dict)
    is_property: dict[tuple[str, str], bool] = field(default_factory=dict)  # by op and attribute

    @classmethod
    def of(cls, subject: "Graph | Function | Module") -> "Module":
        """A view: passes edit `subject` itself. All of a graph counts as wanted, so its ends are outputs."""
        if isinstance(subject, Module):
            return subject
        return cls([subject]) if isinstance(subject, Function) else cls([_whole(subject)], is_whole_graph=True)

    @property
    def library(self) -> Library:
        return self.entries[0].body.library

    def functions(self) -> list[Function]:
        return functions_under(self.entries)


def _whole(graph: Graph) -> Function:
    args, results = (
        sorted((node for node in graph if node.op == op), key=lambda node: node.typed_attr("index", "int"))
        for op in ("_Arg", "_Retval")
    )
    ends = [node for node in graph if not (node.output_uses or node.control_uses or node.op in ("_Arg", "_Retval"))]
    ends += [node for node in graph if node.op == "Placeholder" and (node.output_uses or node.control_uses)]
    # A loop that nothing reads has no last node.
    needed = set(graph.topological_order([*args, *results, *ends]))
    return Function("main", graph, args, results, [*ends, *(node for node in graph if node not in needed)])


def functions_under(roots: list[Function]) -> list[Function]:
    """`roots` and all that they use, each once, and after its callees unless they call it back."""
    seen: set[Function] = set()
    order: list[Function] = []
    path: list[tuple[Function | None, Iterator[Function]]] = [(None, iter(roots))]
    while path:
        callee = next((function for function in path[-1][1] if function not in seen), None)
        if callee is not None:
            seen.add(callee)
            path.append((callee, (used for node in callee.body for used in callees(node))))
        elif (finished := path.pop()[0]) is not None:
            order.append(finished)
    return order


def callees(node: Node) -> list[Function]:
    """The library's functions that the node names, by its op or in its attributes."""
    found = [node.callee()] if node.is_call else []

    def note(reference: FunctionRef) -> FunctionRef:
        if reference.name in node.graph.library:
            found.append(node.graph.library.instantiate(reference))
        return reference

    for value in node.attrs.values():
        map_references(value, note)
    return found


def map_references(value: AttrValue, change: Callable[[FunctionRef], FunctionRef]) -> AttrValue:
    """An attribute's value with every function in it changed."""
    if isinstance(value, FunctionRef):
        changed = change(value)
        return FunctionRef(changed.name, {name: map_references(item, change) for name, item in changed.attrs.items()})
    if isinstance(value, tuple) and value and isinstance(value[0], FunctionRef):
        return tuple(map_references(item, change) for item in value)
    return value
