"""Which nodes can be compiled, looking into the bodies of loops and branches."""

from dataclasses import dataclass, field, replace

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.containers import Growth, holds_items
from graphweld.cluster.marks import Marks
from graphweld.cluster.needs import Need, Needs, definition_of
from graphweld.core import dtypes
from graphweld.core.errors import Error
from graphweld.core.text import quoted
from graphweld.graph import Function, Node, Output
from graphweld.ops.families.state import VARIABLE_READERS
from graphweld.ops.tracing import find_traced
from graphweld.passes.bodies import FUNCTIONAL_OPS, WHILES, bodies_of, passed_inputs
from graphweld.passes.forwarding import Forwarding
from graphweld.passes.traits import IDENTITIES, SOURCES

# Tracing recurses into bodies, at some ten of Python's frames a level.
_DEEPEST = 16
_STRUCTURE = frozenset({"_Arg", "_Retval", "NoOp"})


@dataclass(eq=False)
class _Body:
    function: Function
    refusal: Refusal | None = None
    depth: int = 1
    needed: dict[int, Need] = field(default_factory=dict)  # by the position of the argument
    growth: Growth = field(default_factory=Growth)


class Candidates:
    """Judges the nodes of one function, in topological order. `needs` answers for those that pass."""

    def __init__(self, marks: Marks, outer: "Candidates | None" = None) -> None:
        """`outer` judges the function whose body this one is."""
        self._marks = marks
        self._bodies: dict[Function, _Body] = outer._bodies if outer else {}
        self._forwarding: Forwarding = outer._forwarding if outer else Forwarding()
        self._level: int = outer._level + 1 if outer else 0
        self._growth = Growth()
        self._depth = 0  # of the loops and branches seen
        self.needs = Needs(self._forwarding, is_body=outer is not None)

    def refusal(self, node: Node) -> Refusal | None:
        if node.op not in SOURCES and (excluded := self._marks.exclusion(node)):
            return excluded
        if node.op in FUNCTIONAL_OPS:
            return self._judge_bodies(node) or self._judge_types(node)
        definition = definition_of(node) if node.is_known else None
        if definition is None:
            return Refusal(Rule.NO_DEFINITION, (node,), detail=f"the op {quoted(node.op)} is not supported")
        if definition.unsupported and (reason := definition.unsupported(node)):
            return Refusal(Rule.HOST_KERNEL if find_traced(node) else Rule.NO_DEFINITION, (node,), detail=reason)
        if definition.is_host:
            return Refusal(Rule.HOST_KERNEL, (node,), detail=f"the op {quoted(node.op)} runs on the host")
        return self._judge_types(node) or self._growth.visit(node)

    def _judge_types(self, node: Node) -> Refusal | None:
        inputs, outputs = node.input_dtypes(), node.output_dtypes()
        if dtypes.COMPILABLE.issuperset(inputs) and dtypes.COMPILABLE.issuperset(outputs):
            return None
        is_nested, is_functional = self._level > 0, node.op in FUNCTIONAL_OPS
        passes_on = is_functional or node.op in IDENTITIES
        takes_items = passes_on or find_traced(node) is not None
        first_passed = int(is_functional and node.op not in WHILES)
        for position, dtype in enumerate(inputs):
            if dtype is dtypes.string:
                # In a body every string is a constant, since no candidate makes another.
                is_constant = is_nested or node.inputs[position].node.op == "Const"
                is_fine = is_constant and (node.op == "Assert" or (passes_on and position >= first_passed))
            elif holds_items(dtype):
                is_handle = position == 0 and node.op in VARIABLE_READERS and not is_nested
                is_fine = is_handle or (takes_items and position >= first_passed)
            else:
                is_fine = dtype in dtypes.COMPILABLE
            if not is_fine:
                return Refusal(Rule.DTYPE, (node,), detail=f"input {position} is {dtype}")
        for index, dtype in enumerate(outputs):
            if dtype is dtypes.string:
                is_constant = node.op == "Const" or self.needs.passed_on(node.output(index)) is not None
                is_fine = is_constant and (is_nested or (is_functional and index not in node.output_uses))
            else:
                is_fine = dtype in dtypes.COMPILABLE or (holds_items(dtype) and takes_items)
            if not is_fine:
                return Refusal(Rule.DTYPE, (node,), detail=f"output {index} is {dtype}")
        element = node.attrs.get("element_dtype", node.attrs.get("dtype")) if find_traced(node) else None
        if element is not None and element not in dtypes.COMPILABLE:
            return Refusal(Rule.DTYPE, (node,), detail=f"the items are {element}")
        return None

    def _judge_bodies(self, node: Node) -> Refusal | None:
        try:
            bodies = [self._body(function) for function in bodies_of(node)]
        except Error as error:  # the host reports it, if the body ever runs
            return Refusal(Rule.BODY, (node,), detail=str(error))
        for body in bodies:
            if inner := body.refusal:
                path = (node, *(inner.path or inner.nodes))
                detail = inner.detail if inner.rule is Rule.BODY else f"it holds {inner.nodes[-1]!r}: {inner.detail}"
                return Refusal(Rule.BODY, (node,), path, detail)
        depth = max((body.depth for body in bodies), default=1)
        if self._level + depth > _DEEPEST:
            return Refusal(Rule.BODY, (node,), detail=f"loops and branches nest more than {_DEEPEST} deep")
        if not _signatures_fit(node, [body.function for body in bodies]):
            return Refusal(Rule.BODY, (node,), detail="its functions do not take and return the types that it declares")
        is_loop, passed = node.op in WHILES, passed_inputs(node)
        unchanged = self._forwarding.unchanged(node) if is_loop else ()
        if is_loop and (joining := self._lengthening(bodies[1].function)):
            detail = f"it holds {joining!r}, which makes a value longer in each iteration"
            return Refusal(Rule.BODY, (node,), (node, joining), detail)
        needs = []
        for body in bodies:
            for position, (role, user) in body.needed.items():
                if is_loop and position not in unchanged:
                    detail = f"it holds {user!r}, which needs a value that changes in the loop when it is compiled"
                    return Refusal(Rule.BODY, (node,), (node, user), detail)
                needs.append((passed[position], role))
        self._depth = max(self._depth, depth)
        self.needs.declare(node, needs)
        return self._growth.visit_functional(node, [(body.function, body.growth) for body in bodies])

    def _lengthening(self, body: Function) -> Node | None:
        """The usual way for a loop to change a shape. Tracing finds the others, when it is too late to split."""
        for arg, result in zip(body.args, body.results):
            node = self._forwarding.origin(result.inputs[0]).node
            if node.op in ("Concat", "ConcatV2") and arg.output() in map(self._forwarding.origin, node.inputs):
                return node
        return None

    def _body(self, function: Function) -> _Body:
        if self._level >= _DEEPEST:
            return _Body(function, depth=_DEEPEST)
        if function not in self._bodies:
            self._bodies[function] = Candidates(self._marks, self)._summarise(function)
        return self._bodies[function]

    def _summarise(self, function: Function) -> _Body:
        order = [node for node in function.body.topological_order() if node.op not in _STRUCTURE]
        from_data: set[Output] = set()  # whatever the arguments are
        for node in order:
            if refusal := self.refusal(node):
                return _Body(function, refusal)
            for tensor in map(node.output, node.output_uses):
                if self.needs.is_opaque(tensor) or not from_data.isdisjoint(self.needs.value_sources(tensor)):
                    from_data.add(tensor)
        body = _Body(function, depth=self._depth + 1, growth=self._growth)
        needed = self.needs.values(order)
        for tensor, (_, user) in needed.items():
            if tensor in from_data:
                detail = f"it needs the value of {quoted(tensor.name)} when it is compiled"
                return replace(body, refusal=Refusal(Rule.SIZE_DEPENDS_ON_DATA, (user,), detail=detail))
        positions = {arg.output(): position for position, arg in enumerate(function.args)}
        body.needed = {position: needed[arg] for arg, position in positions.items() if arg in needed}
        return body


def _signatures_fit(node: Node, functions: list[Function]) -> bool:
    takes, returns = node.input_dtypes()[0 if node.op in WHILES else 1 :], node.output_dtypes()
    if not functions or any(function.arg_dtypes != takes for function in functions):
        return False
    if node.op in WHILES:
        verdict = functions[0].result_dtypes
        return len(verdict) == 1 and verdict[0] in dtypes.COMPILABLE and functions[1].result_dtypes == returns
    return all(function.result_dtypes == returns for function in functions)
