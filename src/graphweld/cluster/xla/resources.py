"""The resource ops that cannot share a cluster, which reads on entry and writes on exit.

A read must see every write that leads to it, whichever variables the two concern. The pairs are as many as the square
of the ops, so each read holds its earlier writes as a bit set.
"""

from collections.abc import Container, Sequence

from graphweld.cluster.xla.calls import may_call
from graphweld.cluster.xla.devices import ALWAYS_COMPILING, device_type
from graphweld.cluster.xla.kernels import op_facts
from graphweld.graph import Node
from graphweld.passes.traits import BACK_EDGE_SOURCES


class ResourceOrder:
    def __init__(self, order: Sequence[Node], candidates: Container[Node]) -> None:
        """`order` is topological."""
        self.bit: dict[Node, int] = {}  # of each write
        self.earlier_writes: dict[Node, int] = {}  # of each read that has some
        self._writes: list[Node] = []
        leading_to: dict[Node, int] = {}  # the writes up to and including a node
        for node in order:
            writes = 0
            for before in node.predecessors() if leading_to else ():
                more = leading_to.get(before)
                if more and more is not writes and before.op not in BACK_EDGE_SOURCES:
                    writes = writes | more if writes else more
            access = _access(node) if node in candidates else ""
            if writes and access.startswith("read"):
                self.earlier_writes[node] = writes
            if access.endswith("write"):
                self.bit[node] = 1 << len(self._writes)
                self._writes.append(node)
                writes |= self.bit[node]
            if writes:
                leading_to[node] = writes

    def last_of(self, writes: int) -> Node:
        return self._writes[writes.bit_length() - 1]

    def read_after(self, write: Node, nodes: Sequence[Node]) -> Node:
        bit = self.bit[write]
        return next(node for node in nodes if self.earlier_writes.get(node, 0) & bit)


def _access(node: Node) -> str:
    access, _ = op_facts(node.op).get("resource") or ("read-write" if may_call(node) else "", "")
    return access if access and device_type(node.device) not in ALWAYS_COMPILING else ""
