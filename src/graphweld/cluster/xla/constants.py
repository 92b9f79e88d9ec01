"""The nodes whose values XLA needs in order to compile others, as it needs the shape of a `Reshape`."""

from collections.abc import Callable, Iterable, Sequence

from graphweld.cluster.xla.calls import CASES, DEEPEST_CALL, IFS, PARTITIONED_CALLS, WHILES, instantiate, references
from graphweld.cluster.xla.kernels import Signatures, op_facts, positions
from graphweld.graph import Function, Node, Output
from graphweld.passes.traits import BACK_EDGE_SOURCES

CONSTANT_INPUTS = "_XlaCompileTimeConstantInputs"
_WITH_BODIES = PARTITIONED_CALLS | IFS | CASES | WHILES
# Each output is the input of the same index, or is taken to be.
_FORWARDING = WHILES | {"Identity", "IdentityN"}


class ConstantAnalysis:
    """Remembers its answers about functions, so those must not change while it is in use."""

    def __init__(self, signatures: Signatures | None = None) -> None:
        self._signatures = Signatures() if signatures is None else signatures
        self._arguments: dict[Function, list[int]] = {}
        self._depth = 0

    def nodes(self, nodes: Iterable[Node], follows: Callable[[Node, Node], bool] | None = None) -> dict[Node, Node]:
        """Each node that must be constant, with the node that needs it. `follows` picks the edges that count."""
        needed: dict[Node, Node] = {}
        seen: set[Output] = set()
        pending = [(node, position, node) for node in nodes for position in self._inputs(node)]
        while pending:
            user, position, cause = pending.pop()
            if position >= len(user.inputs):
                raise user.error(f"needs an input {position}, but has {len(user.inputs)} inputs")
            source = user.inputs[position]
            node = source.node
            if source in seen or (follows and not follows(node, user)):
                continue
            seen.add(source)
            if node.op in _FORWARDING:
                pending.append((node, source.index, cause))
            elif node not in needed:
                needed[node] = cause
                if node.op not in BACK_EDGE_SOURCES and "metadata" not in op_facts(node.op):
                    pending += [(node, index, cause) for index in range(len(node.inputs))]
        return needed

    def arguments(self, function: Function) -> list[int]:
        """The indices of the arguments that must be constant."""
        if function not in self._arguments:
            self._arguments[function] = []  # the answer for a function that calls itself
            self._depth += 1
            needed = self.nodes(function.body) if self._depth <= DEEPEST_CALL else {}
            self._depth -= 1
            self._arguments[function] = [index for index, node in enumerate(function.args) if node in needed]
        return self._arguments[function]

    def _inputs(self, node: Node) -> Sequence[int]:
        if node.op in _WITH_BODIES:
            return self._inputs_of_bodies(node)
        if CONSTANT_INPUTS in node.attrs and node.schema:
            return positions(node, node.schema.inputs, node.typed_attr(CONSTANT_INPUTS, "list(string)"))
        return self._signatures[node].constant_inputs

    def _inputs_of_bodies(self, node: Node) -> list[int]:
        functions = [function for reference in references(node) if (function := instantiate(node, reference))]
        indices = sorted({index for function in functions for index in self.arguments(function)})
        if node.op in WHILES:
            return [index for index in indices if _is_invariant(functions[-1], index)]
        return indices if node.op in PARTITIONED_CALLS else [index + 1 for index in indices]


def _is_invariant(body: Function, index: int) -> bool:
    """Whether a loop's body returns this argument unchanged, through identities and inner loops."""
    pending, checked = [(body, index)], set()
    while pending:
        body, index = entry = pending.pop()
        if entry in checked:
            continue
        checked.add(entry)
        if index >= min(len(body.args), len(body.results)):
            return False
        node, slot = body.results[index].inputs[0]
        for _ in range(len(body.body)):  # a damaged body may have a cycle
            if node.op not in _FORWARDING or slot >= len(node.inputs):
                break
            if node.op in WHILES and (inner := instantiate(node, references(node)[-1])):
                pending.append((inner, slot))
            node, slot = node.inputs[slot]
        if node is not body.args[index]:
            return False
    return True
