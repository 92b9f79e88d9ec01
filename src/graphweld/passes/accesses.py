"""Which variables each node reads and writes, its bodies included."""

from functools import lru_cache

from graphweld.core import dtypes
from graphweld.graph import Function, Node, Output
from graphweld.ops.families.state import VARIABLE_OBSERVERS, VARIABLE_OPS, declaration
from graphweld.passes.bodies import FUNCTIONAL_OPS, WHILES, bodies_of, nested_bodies, passed_inputs
from graphweld.passes.traits import FLOW_OPS

# By the name of a variable, whether it may be written. All handles that cannot be traced go under `UNTRACED`.
Access = dict[str, bool]
UNTRACED = ""

HARMLESS_OPS = VARIABLE_OBSERVERS | {"DisableCopyOnRead"}
_OTHER_FAMILIES = (
    *("Assign", "Apply", "SparseApply", "Scatter", "CountUpTo", "VarIsInitializedOp", "DisableCopyOnRead"),
    *("Rng", "StatefulRandom", "StatefulStandard", "StatefulTruncated", "StatefulUniform"),
    *("_XlaCompile", "_XlaRun", "_InterpretedCall"),
)


class Accesses:
    """A handle is traced through `Identity` alone. `resolve_handles` brings a function close to that form."""

    def __init__(self, function: Function) -> None:
        self.declarations: list[Node] = []
        self.escaped: set[str] = set()  # the variables that an untraced handle may name
        self.of_node: dict[Node, Access] = {}  # only the nodes that touch variables
        self.of_function: dict[Function, Access] = {}
        # Whether each function is free of dead tensors and frames, and each body fits the node that runs it.
        self.is_structured = True
        for member in (*nested_bodies(function), function):
            self._visit(member)
        self.overall = self.of_function[function]

    def written(self) -> set[str]:
        """The variables that the function may change."""
        names = {name for name, writes in self.overall.items() if writes}
        return (names | self.escaped) - {UNTRACED} if UNTRACED in names else names

    def within(self, function: Function) -> dict[Node, Access]:
        """The accesses of the nodes of `function`, which may be a copy that was made since the analysis."""
        for body in {body for node in function.body for body in bodies_of(node)} - self.of_function.keys():
            self._visit(body)
        return self._visit(function)

    def _visit(self, function: Function) -> dict[Node, Access]:
        total = self.of_function[function] = {}
        of_node = {}
        names = self._trace(function)
        for node in function.body:
            if node.op in FUNCTIONAL_OPS:
                self.is_structured &= fits_bodies(node)
                access = merged(*(self.of_function[body] for body in bodies_of(node)))
            elif takes_variables(node.op) and node.is_known:
                access = {names.get(handle, UNTRACED): node.op not in HARMLESS_OPS for handle in handle_inputs(node)}
            else:
                self.is_structured &= node.op not in FLOW_OPS
                continue
            if access:
                of_node[node] = access
                _merge_into(total, access)
        self.of_node |= of_node
        return of_node

    def _trace(self, function: Function) -> dict[Output, str]:
        declarations = [node for node in function.body if node.op in VARIABLE_OPS]
        self.declarations += declarations
        names = {node.output(): declaration(node)[0] for node in declarations}
        pending = list(names)
        while pending:
            handle = pending.pop()
            for user, position in handle.uses():
                if not user.is_known or not (user.op == "Identity" or takes_variables(user.op)):
                    self.escaped.add(names[handle])
                elif position == 0 and user.output_uses and (user.op == "Identity" or user.output().is_ref):
                    names[user.output()] = names[handle]
                    pending.append(user.output())
        return names


def merged(*accesses: Access) -> Access:
    total: Access = {}
    for access in accesses:
        _merge_into(total, access)
    return total


def _merge_into(total: Access, access: Access) -> None:
    for name, writes in access.items():
        total[name] = writes or total.get(name, False)


@lru_cache(maxsize=8192)
def takes_variables(op: str) -> bool:
    """Whether the handles that an op takes are those of variables. Schemas do not tell one resource from another."""
    return op not in VARIABLE_OPS and ("Variable" in op or "Resource" in op or op.startswith(_OTHER_FAMILIES))


def handle_inputs(node: Node) -> list[Output]:
    described = zip(node.inputs, node.input_dtypes(), node.input_refs())
    return [source for source, dtype, is_ref in described if is_ref or dtype is dtypes.resource]


def may_change_or_hide_variables(function: Function) -> bool:
    """False if all that the function does with variables is to read them outside any body, as inference does."""
    return any(
        node.op in FUNCTIONAL_OPS or (takes_variables(node.op) and node.op not in HARMLESS_OPS)
        for node in function.body
    )


def fits_bodies(node: Node) -> bool:
    """Whether the bodies take and return as many tensors as the node says. If not, running it reports that."""
    bodies = bodies_of(node)
    returning = bodies[1:] if node.op in WHILES else bodies
    taken, returned = len(passed_inputs(node)), len(node.output_dtypes())
    return all(len(body.args) == taken for body in bodies) and {len(body.results) for body in returning} == {returned}
