"""The part of a graph that one call needs, with its feeds and fetches rewritten as a TensorFlow session does."""

from collections.abc import Iterable, Sequence

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted
from graphweld.graph import AttrValue, Graph, Node, Output
from graphweld.graph.annotations import dtype_of
from graphweld.passes.prune import reachable
from graphweld.passes.traits import PLACEHOLDERS

CLIENT_DEVICE = "/job:localhost/replica:0/task:0/device:CPU:0"


def select(
    graph: Graph, feeds: Sequence[Output], fetches: Sequence[Output], targets: Sequence[Node], *, device: str = ""
) -> Graph:
    """A pruned copy, in which each feed is an `_Arg` and each fetch has a `_Retval`, both placed on `device`.

    They are numbered in the order of their tensors' names, and called `_arg_<node>_<output>_<number>` and
    `_retval_<node>_<output>_<number>`.
    """
    fed: set[Output] = set()
    for feed in feeds:
        if feed in fed:
            raise InvalidArgumentError(f"the tensor {quoted(feed.name)} is fed twice")
        fed.add(feed)
    selected = graph.copy()

    def numbered(tensors: Iterable[Output]) -> Iterable[tuple[int, Output]]:
        in_order = sorted(set(tensors), key=lambda tensor: tensor.name)
        return enumerate(selected[tensor.node.name].output(tensor.index) for tensor in in_order)

    def add(op: str, tensor: Output, index: int, inputs: list[Output]) -> Node:
        attrs: dict[str, AttrValue] = {"T": dtype_of(tensor), "index": index}
        name = f"{op.lower()}_{tensor.node.name}_{tensor.index}_{index}"
        return selected.add(op, name, inputs, attrs, device=device)

    args: dict[Output, Output] = {}
    for index, tensor in numbered(feeds):
        args[tensor] = add("_Arg", tensor, index, []).output()
        selected.replace_all_uses(tensor, args[tensor])
        if tensor.node.op in PLACEHOLDERS:
            selected.replace_control_uses(tensor.node, args[tensor].node)
    results = [add("_Retval", tensor, index, [args.get(tensor, tensor)]) for index, tensor in numbered(fetches)]
    needed = reachable([*results, *(selected[target.name] for target in targets)])
    selected.remove(*(node for node in selected if node not in needed))
    forget_absent_partners(selected)
    return selected


def forget_absent_partners(graph: Graph) -> None:
    """TensorFlow refuses to import a node that is to be placed with one that the graph lacks."""
    for node in graph:
        partners = node.attrs.get("_class")
        if isinstance(partners, tuple):
            present = tuple(entry for entry in partners if str(entry).removeprefix("loc:@") in graph)
            if present:
                node.attrs["_class"] = present
            else:
                del node.attrs["_class"]
