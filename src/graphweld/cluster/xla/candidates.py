"""The nodes that may enter a cluster."""

from collections.abc import Callable, Sequence

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.xla.calls import callee_attr
from graphweld.cluster.xla.compilable import Compilability
from graphweld.cluster.xla.constants import ConstantAnalysis
from graphweld.cluster.xla.devices import ALWAYS_COMPILING, JIT_TYPES, device_type
from graphweld.cluster.xla.flags import XlaFlags
from graphweld.cluster.xla.kernels import Signatures, op_facts, op_groups, xla_ops
from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted, suggest
from graphweld.graph import Node
from graphweld.passes.traits import SWITCHES

KeepOut = Callable[[Node], str | None]
_MOST_CALLS_SHOWN = 6


class Jit:
    """Where the flags turn compilation on, in a graph with these devices."""

    def __init__(self, flags: XlaFlags, devices: set[str]) -> None:
        types = [device_type(name) for name in devices]
        level = flags.auto_jit_single_gpu if types.count("GPU") == 1 else None
        self.is_global = (flags.auto_jit if level is None else level) > 0
        self._covers_cpu = "GPU" not in types if flags.cpu_global_jit is None else flags.cpu_global_jit

    def is_requested(self, node: Node) -> bool:
        """Whether the node or its callee carries a mark that asks for compilation."""
        attrs = node.attrs
        if attrs.get("_XlaCompile") is True or (self.is_global and attrs.get("_XlaMustCompile") is True):
            return True
        marks = ("_XlaCompile", "_XlaMustCompile") if self.is_global else ("_XlaCompile",)
        return node.is_call and any(callee_attr(node, mark) is True for mark in marks)

    def why_off(self, kind: str) -> str | None:
        """Why this kind of device compiles only what is marked, if so."""
        if kind in ALWAYS_COMPILING:
            return None
        if not self.is_global:
            return "tf_xla_auto_jit is off"
        return "it is on the CPU, and tf_xla_cpu_global_jit is off" if kind == "CPU" and not self._covers_cpu else None


class Candidates:
    def __init__(
        self, nodes: Sequence[Node], flags: XlaFlags, jit: Jit, signatures: Signatures, keep_out: KeepOut | None
    ) -> None:
        self.admitted: list[Node] = []
        self.refusals: list[Refusal] = []
        self._jit = jit
        self._keep_out = keep_out
        self._listed = _listed_ops(flags)
        self._checkers = {kind: Compilability(kind, flags, signatures) for kind in JIT_TYPES}
        self._constants = ConstantAnalysis(signatures).nodes(nodes)
        for node in nodes:
            if refusal := self._refusal(node):
                self.refusals.append(refusal)
            elif len(self.admitted) >= flags.clustering_fuel:
                self.refusals.append(Refusal(Rule.NO_FUEL, (node,), detail="tf_xla_clustering_fuel is used up"))
            else:
                self.admitted.append(node)

    def _refusal(self, node: Node) -> Refusal | None:
        """The lasting reasons come first: it is no use to turn on a flag for a node that XLA cannot compile."""
        if self._keep_out and (reason := self._keep_out(node)):
            return Refusal(Rule.KEPT_OUT, (node,), detail=reason)
        mark = node.attrs.get("_XlaCompile")
        if mark is False or (mark is None and callee_attr(node, "_XlaCompile") is False):
            return Refusal(Rule.MARKED_OFF, (node,), detail="its attribute _XlaCompile is false")
        kind = device_type(node.device)
        if kind not in self._checkers:
            return Refusal(Rule.JIT_OFF, (node,), detail=f"the device {quoted(node.device)} has no compiler")
        if fault := self._checkers[kind].fault(node):
            calls = [f"{inner!r} in the function {quoted(name)}" for name, inner in fault.inner]
            if len(calls) > _MOST_CALLS_SHOWN:
                calls[2:-2] = [f"{len(calls) - 4} more calls"]
            detail = f"it runs {', which runs '.join(calls)}: {fault.detail}" if calls else fault.detail
            return Refusal(fault.rule, (node,), (node, *(inner for _, inner in fault.inner)) if calls else (), detail)
        if (reason := self._jit.why_off(kind)) and not self._jit.is_requested(node):
            return Refusal(Rule.JIT_OFF, (node,), detail=reason)
        if self._listed and node.op not in self._listed:
            return Refusal(Rule.NOT_LISTED, (node,), detail=f"tf_xla_ops_to_cluster lacks the op {quoted(node.op)}")
        if node in self._constants and node.is_stateful and not _is_array_or_stack_op(node):
            detail = f"it is stateful, and its value is needed in order to compile {self._constants[node]!r}"
            return Refusal(Rule.STATEFUL_CONSTANT, (node,), (node, self._constants[node]), detail)
        if node.op == "Identity" and (constant := _constant_it_drives(node)):
            detail = "it starts the constants of a loop's body, which would then wait for its whole cluster"
            return Refusal(Rule.LOOP_CONSTANT, (node,), (node.inputs[0].node, node, constant), detail)
        return None


def _listed_ops(flags: XlaFlags) -> set[str]:
    listed: set[str] = set()
    for name in flags.ops_to_cluster:
        if name not in op_groups() and name not in xla_ops():
            raise InvalidArgumentError(
                f"the XLA flag --tf_xla_ops_to_cluster names {quoted(name)}, which is neither an op that XLA compiles "
                f"nor a group of them.{suggest(name, [*op_groups(), *xla_ops()])}"
            )
        listed |= op_groups().get(name, {name})
    return listed


def _is_array_or_stack_op(node: Node) -> bool:
    return op_facts(node.op).get("resource", ("", "variable"))[1] != "variable"


def _constant_it_drives(identity: Node) -> Node | None:
    for switch, index in identity.inputs:
        if switch.op in SWITCHES and index == 1 and any(source.node.op == "LoopCond" for source in switch.inputs[1:]):
            return next((after for after in identity.control_uses if after.op == "Const"), None)
    return None
