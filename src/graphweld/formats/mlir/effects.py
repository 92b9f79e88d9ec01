"""Turning the order of a block into control edges, between those ops whose effects could meet."""

from collections import defaultdict
from collections.abc import Hashable

from graphweld.core import dtypes
from graphweld.graph import Function, Node
from graphweld.graph.annotations import dtype_of
from graphweld.graph.module import Module, callees
from graphweld.graph.origins import Origins

# By resource, whether the op may change it. None stands for an op that may touch anything.
_Effects = dict[Hashable, bool] | None

_READERS = frozenset(
    {"ReadVariableOp", "ResourceGather", "ResourceGatherNd", "VariableShape", "VarIsInitializedOp"}
    | {"LookupTableFindV2", "LookupTableSizeV2", "LookupTableExportV2"}
)
_HARMLESS = frozenset({"_Arg", "_Retval", "Identity", "IdentityN", "GuaranteeConst", "VarHandleOp", "VariableV2"})
_RANDOM = ("Random", "TruncatedNormal", "ParameterizedTruncatedNormal", "Multinomial")


def order_blocks(module: Module) -> None:
    """Each function's nodes are in the order of its block. Those with effects also become control outputs."""
    functions = module.functions()
    origins, entries = Origins(functions), set(module.entries)
    harmless: set[Function] = set()
    for function in functions:
        # A caller may pass one handle twice.
        block = _Block(origins, harmless, args_may_alias=function not in entries)
        for node in function.body:
            has_effect = block.append(node)
            has_outputs = bool(node.shapes) or node.op == "_Retval"
            if (has_effect and node.op not in _READERS) or not has_outputs:
                function.control_outputs.append(node)
        if block.is_harmless:
            harmless.add(function)
        function.is_stateful |= not block.is_harmless


class _Block:
    def __init__(self, origins: Origins, harmless: set[Function], *, args_may_alias: bool) -> None:
        self.is_harmless = True
        self._origins = origins
        self._harmless = harmless
        self._args_may_alias = args_may_alias
        self._barrier: list[Node] = []  # the last op that may touch anything
        self._writes: dict[Hashable, Node] = {}  # the last since the barrier
        self._reads: dict[Hashable, list[Node]] = defaultdict(list)  # since that write

    def append(self, node: Node) -> bool:
        """Make the node wait for the earlier ones that it must follow. Tells whether it has any effect."""
        effects = self._effects(node)
        if effects is None:
            waits = [*self._writes.values(), *(read for reads in self._reads.values() for read in reads)]
            waits, self._barrier = waits or self._barrier, [node]
            self._writes.clear()
            self._reads.clear()
        else:
            waits = []
            for resource, is_write in effects.items():
                waits += [self._writes[resource]] if resource in self._writes else self._barrier
                if is_write:
                    waits += self._reads.pop(resource, ())
                    self._writes[resource] = node
                else:
                    self._reads[resource].append(node)
        for before in waits:
            node.graph.add_control_edge(before, node)
        self.is_harmless &= effects == {}
        return effects != {}

    def _effects(self, node: Node) -> _Effects:
        if any(source.is_ref for source in node.inputs):
            return None
        if node.op in _HARMLESS:
            return {}
        if functions := callees(node):
            if node.is_call or "Tout" in node.attrs or node.op.endswith("While"):
                return {} if self._harmless.issuperset(functions) else None
            if not self._harmless.issuperset(functions):
                return None
        if not node.is_known:
            return {} if node.attrs.get("is_stateless") is True else None
        handles = [source for source in node.inputs if dtype_of(source) is dtypes.resource]
        if not handles:
            if not node.is_stateful:
                return {}
            return {"random": True} if node.op.startswith(_RANDOM) else None
        resources = [self._origins.resource(handle) for handle in handles]
        if None in resources:
            return None
        return {"any" if self._args_may_alias else resource: node.op not in _READERS for resource in resources}
