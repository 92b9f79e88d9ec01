"""Replacing the call of each encapsulated cluster by the ops that compile and run it, as TensorFlow does."""

from collections.abc import Iterable, Mapping

import numpy as np

from graphweld.cluster.launch_calls import COMPILED_KERNEL, CONSTANT_COUNT, HAS_REFERENCES, RESOURCE_COUNT
from graphweld.cluster.xla.devices import device_type, pick_device
from graphweld.cluster.xla.kernels import Signatures
from graphweld.core import dtypes
from graphweld.core.errors import InvalidArgumentError
from graphweld.graph import AttrValue, FunctionRef, Graph, Node, Output, TensorAttr, check_node


def build_launch_ops(graph: Graph, *, lazy: bool = True) -> None:
    """Strict ops always compile. Lazy ones may decline, and then call the function. An XLA device is always strict."""
    signatures = Signatures()
    for call in graph:
        if call.attrs.get(COMPILED_KERNEL) is True:
            launch = _Launch(call)
            if lazy and not device_type(launch.device).startswith("XLA_"):
                launch.build_lazy(signatures)
            else:
                launch.build_strict()
            graph.remove(call)


class _Launch:
    def __init__(self, call: Node) -> None:
        constants, resources = (call.typed_attr(name, "int") for name in (CONSTANT_COUNT, RESOURCE_COUNT))
        if min(constants, resources) < 0 or constants + resources > len(call.inputs):
            raise InvalidArgumentError(
                f"{call!r} has {len(call.inputs)} inputs, so {constants} cannot be constants and {resources} resources"
            )
        if not call.is_call:
            raise call.error(f"has {COMPILED_KERNEL}, but does not call a function of the library")
        check_node(call)
        self._call, self._graph = call, call.graph
        self._constants, self._resources = constants, resources
        self._types = call.input_dtypes()
        self._function = FunctionRef(call.op, dict(call.attrs))
        self._scope = call.graph.unique_name(call.name)
        self.device = pick_device({node.device for node in (call, *call.callee().body)} - {""}) or call.device

    def build_strict(self) -> None:
        run = self._run(self._compile(must_compile=True).output(0))
        for index in list(self._call.output_uses):
            self._graph.replace_all_uses(self._call.output(index), run.output(index))
        self._graph.replace_control_uses(self._call, run)

    def build_lazy(self, signatures: Signatures) -> None:
        call, graph = self._call, self._graph
        key_and_success = self._compile(must_compile=False).outputs()
        switch = self._add("Switch", "predicated_compilation_key", key_and_success, {"T": dtypes.string})
        run = self._run(switch.output(1))
        # The joined control edge has the first claim to the name that it shares with the gate.
        joined = self._add("Identity", "data_as_ctrl", (), {"T": dtypes.int32}) if call.control_uses else None
        gate = self._add("Identity", "data_as_ctrl", [switch.output(0)], {"T": dtypes.string})
        fallback = self._fallback(gate, signatures)
        if joined:
            graph.add_input(joined, self._after_either(fallback, run))
            graph.replace_control_uses(call, joined)
        for index in sorted(call.output_uses):
            sides = [fallback.output(index), run.output(index)]
            merge = self._add("_XlaMerge", f"merge_oidx_{index}", sides, {"T": call.output_dtype(index)})
            graph.replace_all_uses(call.output(index), merge.output())

    def _compile(self, *, must_compile: bool) -> Node:
        attrs: dict[str, AttrValue] = {
            "Tconstants": self._types[: self._constants],
            "Targs": self._types[self._constants : len(self._types) - self._resources],
            "Nresources": self._resources,
            "must_compile": must_compile,
            "function": self._function,
            HAS_REFERENCES: self._call.attr(HAS_REFERENCES, False),
        }
        return self._add("_XlaCompile", "xla_compile", self._call.inputs, attrs, self._call.control_inputs)

    def _run(self, key: Output) -> Node:
        attrs = {"Targs": self._types[self._constants :], "Tresults": self._call.output_dtypes()}
        return self._add("_XlaRun", "xla_run", [*self._call.inputs[self._constants :], key], attrs)

    def _fallback(self, gate: Node, signatures: Signatures) -> Node:
        inputs = list(self._call.inputs)
        # A call takes int32 on the host. Gating these too saves the copy from the device when the call is skipped.
        copied = [
            i for i, dtype in enumerate(self._types) if dtype is dtypes.int32 and _on_device(inputs[i], signatures)
        ]
        if copied:
            types = (dtypes.int32,) * len(copied)
            gated = self._add("IdentityN", "int32_id_n", [inputs[i] for i in copied], {"T": types}, [gate])
            for index, position in enumerate(copied):
                inputs[position] = gated.output(index)
        attrs: dict[str, AttrValue] = {"Tin": self._types, "Tout": self._call.output_dtypes(), "f": self._function}
        attrs |= dict.fromkeys(("config", "config_proto", "executor_type"), "")
        return self._add("StatefulPartitionedCall", "stateful_partitioned_call", inputs, attrs, [gate])

    def _after_either(self, *nodes: Node) -> Output:
        """A tensor that is alive if one of the nodes ran. Control edges themselves cannot be merged."""
        attrs: dict[str, AttrValue] = {"dtype": dtypes.int32, "value": TensorAttr.of(np.zeros(0, np.int32))}
        tokens = [self._add("Const", "ctrl_as_data", (), attrs, [node]).output() for node in nodes]
        return self._add("Merge", "ctrl_merge", tokens, {"N": len(tokens), "T": dtypes.int32}).output()

    def _add(
        self, op: str, name: str, inputs: Iterable[Output], attrs: Mapping[str, AttrValue], waits: Iterable[Node] = ()
    ) -> Node:
        return self._graph.add(op, f"{self._scope}/{name}", inputs, attrs, control_inputs=waits, device=self.device)


def _on_device(tensor: Output, signatures: Signatures) -> bool:
    node = tensor.node
    return node.is_known and tensor.index not in signatures[node].host_memory(device_type(node.device) or "CPU").outputs
