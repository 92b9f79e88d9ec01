"""The tensors that a node only passes on: those of an identity, and the values that a loop never changes."""

from graphweld.graph import Function, Node, Output
from graphweld.passes.bodies import WHILES, bodies_of, nested_bodies
from graphweld.passes.traits import IDENTITIES


class Forwarding:
    """Remembers what it has found out about each body."""

    def __init__(self) -> None:
        self._unchanged: dict[Function, frozenset[int]] = {}
        self._origins: dict[Output, Output] = {}

    def passed_on(self, tensor: Output) -> Output | None:
        """The input of the tensor's node that has the same value, if there is one."""
        node, index = tensor
        is_same = node.op in IDENTITIES or (node.op in WHILES and index in self.unchanged(node))
        return node.inputs[index] if is_same and index < len(node.inputs) else None

    def origin(self, tensor: Output) -> Output:
        """The tensor that is passed on, through any number of nodes, to be this one."""
        way = []
        while tensor not in self._origins and (source := self.passed_on(tensor)) is not None:
            way.append(tensor)
            tensor = source
        found = self._origins.get(tensor, tensor)
        self._origins.update(dict.fromkeys(way, found))
        return found

    def unchanged(self, loop: Node) -> frozenset[int]:
        """The positions of the values that the loop's body returns as they came."""
        body = bodies_of(loop)[1]
        if body not in self._unchanged:
            for function in (*nested_bodies(body), body):
                if function not in self._unchanged:
                    self._unchanged[function] = self._find_unchanged(function)
        return self._unchanged[body]

    def _find_unchanged(self, function: Function) -> frozenset[int]:
        returned = [self.origin(result.inputs[0]) for result in function.results]
        return frozenset(i for i, (arg, tensor) in enumerate(zip(function.args, returned)) if tensor.node is arg)
