"""Whether XLA can compile a node, and whether auto-clustering lets it."""

from typing import NamedTuple

from graphweld.cluster.clustering import Rule
from graphweld.cluster.xla.calls import DEEPEST_CALL, PARTITIONED_CALLS, instantiate, references
from graphweld.cluster.xla.devices import ALWAYS_COMPILING, JIT_TYPES
from graphweld.cluster.xla.flags import XlaFlags
from graphweld.cluster.xla.kernels import Signature, Signatures, op_facts
from graphweld.core import dtypes
from graphweld.core.errors import ModelFormatError
from graphweld.core.text import printable, quoted
from graphweld.graph import Function, Node

_RANDOM_OPS = (
    *("RandomUniform", "RandomUniformInt", "RandomStandardNormal"),
    *("TruncatedNormal", "RandomShuffle", "Multinomial"),
)
_SLOW_OPS = (
    *("Qr", "MatrixInverse", "MatrixSolve"),
    *("ResizeBilinearGrad", "NonMaxSuppressionV3", "NonMaxSuppressionV4"),
)
# A device that always compiles takes these too.
_DECLINED = {
    **dict.fromkeys(_RANDOM_OPS, "XLA would draw other random numbers"),
    **dict.fromkeys(("Assert", "CheckNumerics"), "XLA would drop the check"),
    **dict.fromkeys(("Svd", "SelfAdjointEigV2"), "XLA's version is less accurate"),
    **dict.fromkeys(_SLOW_OPS, "XLA's version is slow"),
    "ControlTrigger": "it runs even when its inputs are dead",
}
_ALWAYS_DECLINED = {
    "Unique": "the size of its result depends on data",
    "CollectiveReduceV2": "it is a collective op",
}


class Fault(NamedTuple):
    rule: Rule
    detail: str
    inner: tuple[tuple[str, Node], ...] = ()  # the call stack, inwards: a function's name and a node of its body


class Compilability:
    """The verdicts for one kind of device."""

    def __init__(self, device_type: str, flags: XlaFlags, signatures: Signatures) -> None:
        self._jit_type = JIT_TYPES[device_type]
        self._is_lenient = device_type in ALWAYS_COMPILING
        self._flags = flags
        self._signatures = signatures
        self._by_signature: dict[Signature, Fault | None] = {}
        self._by_function: dict[tuple[Function, int], Fault | None] = {}

    def fault(self, node: Node, depth: int = 1) -> Fault | None:
        """`depth` is 1 for a node of the graph itself, and one more in each function called."""
        if depth == 1 and node.op in ("_Arg", "_Retval"):
            return Fault(Rule.BOUNDARY, f"it is {'an argument' if node.op == '_Arg' else 'a result'} of the graph")
        if "_scoped_allocator" in node.attrs or "_forward_from" in node.attrs:
            return Fault(Rule.EXCLUDED_OP, "it has the attribute _scoped_allocator or _forward_from")
        if node.op == "Identity" and any(source.is_ref for source in node.inputs):
            return Fault(Rule.EXCLUDED_OP, "it passes on a reference to a variable, which a cluster cannot do")
        signature = self._signatures[node]
        if signature not in self._by_signature:
            self._by_signature[signature] = self._missing_kernel(node, signature) or self._declined(node, signature)
        fault = self._by_signature[signature] or self._in_bodies(node, depth)
        if fault is None and depth > 1 and signature.takes_resource and not self._is_lenient:
            return Fault(Rule.EXCLUDED_OP, "it takes a resource inside a function")
        return fault

    def _missing_kernel(self, node: Node, signature: Signature) -> Fault | None:
        if node.op in PARTITIONED_CALLS or node.is_call:
            return None
        if node.op == "Const" and signature.outputs == (dtypes.string,):
            return Fault(Rule.NO_XLA_KERNEL, "XLA has no string constants")
        if self._jit_type not in op_facts(node.op) or node.op == "SymbolicGradient":
            return Fault(Rule.NO_XLA_KERNEL, f"XLA has no kernel for the op {quoted(node.op)}")
        if signature.has_kernel(self._jit_type):
            return None
        types = ", ".join(dict.fromkeys(map(str, (*signature.inputs, *signature.outputs))))
        return Fault(Rule.NO_XLA_KERNEL, f"XLA has no kernel for the op {quoted(node.op)} on {types}")

    def _declined(self, node: Node, signature: Signature) -> Fault | None:
        _, resource = op_facts(node.op).get("resource", ("", ""))
        reason = _ALWAYS_DECLINED.get(node.op)
        if resource == "stack":
            reason = "it works on a stack"
        elif node.op in self._flags.cluster_exclude_ops:
            reason = "tf_xla_cluster_exclude_ops names it"
        elif reason is None and not self._is_lenient:
            reason = "it works on a TensorArray" if resource == "tensor-array" else _DECLINED.get(node.op)
            reason = reason or ("it takes or makes a variant, such as a tensor list" if signature.has_variant else None)
        return Fault(Rule.EXCLUDED_OP, f"the op {quoted(node.op)} is left out: {reason}") if reason else None

    def _in_bodies(self, node: Node, depth: int) -> Fault | None:
        for reference in references(node):
            if depth > DEEPEST_CALL:
                return Fault(Rule.BODY, f"calls are nested more than {DEEPEST_CALL} deep")
            function = instantiate(node, reference)
            if function is None:
                return Fault(Rule.BODY, f"the function {quoted(reference.name)} cannot be instantiated")
            if (function, depth) not in self._by_function:
                self._by_function[function, depth] = self._in_function(function, depth + 1)
            if fault := self._by_function[function, depth]:
                return fault
        return None

    def _in_function(self, function: Function, depth: int) -> Fault | None:
        for node in function.body:
            try:
                fault = self.fault(node, depth)
            except ModelFormatError as error:
                fault = Fault(Rule.BODY, printable(str(error)))
            if fault:
                return Fault(Rule.BODY, fault.detail, ((function.name, node), *fault.inner))
        return None
