"""Write src/graphweld/cluster/xla/kernels.txt from the registries of the installed TensorFlow, on Linux.

It needs the `tensorflow` wheel, which lists GPU kernels even without a GPU; `tensorflow-cpu` lacks them.

Each line is an op's name, a tab, and a JSON object whose empty entries are dropped:

- "CPU", "GPU", "DEFAULT", "XLA_CPU_JIT", "XLA_GPU_JIT": the kernels for that device, the preferred first. A kernel is
  [type constraints, arguments in host memory, label], without empty trailing fields. A constraint maps an attribute to
  a bit set of dtype numbers.
- "constant": the inputs whose values compilation needs.
- "metadata": present if the op reads only the shapes of its inputs.
- "resource": [what the op does to a resource, the kind of resource].
- "groups": the names in `tf_xla_ops_to_cluster` that stand for the op.

Python has no binding for the last four, so they are read through the library's exported C++ functions.
"""

import ctypes
import json
from collections import defaultdict
from pathlib import Path
from typing import Any

TARGET = Path(__file__).resolve().parents[1] / "src/graphweld/cluster/xla/kernels.txt"
DEVICES = ("CPU", "GPU", "DEFAULT", "XLA_CPU_JIT", "XLA_GPU_JIT")
ACCESSES = ("read", "write", "read-write")
RESOURCES = ("variable", "stack", "tensor-array")
STRING_TYPE = "RKNSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEEE"
WORD = 8
STRING_SIZE = 4 * WORD


class String(ctypes.Structure):
    """libstdc++'s std::string, for functions that only read it."""

    _fields_ = (("data", ctypes.c_char_p), ("size", ctypes.c_size_t), ("unused", ctypes.c_char * 16))


def word_at(address: int) -> int:
    return ctypes.c_size_t.from_address(address).value


def string_at(address: int) -> str:
    return ctypes.string_at(word_at(address), word_at(address + WORD)).decode()


class Registry:
    def __init__(self, library: Path) -> None:
        self._library = ctypes.CDLL(str(library))

    def _call(self, symbol: str, result: type, *arguments: Any) -> Any:
        function = getattr(self._library, f"_ZN10tensorflow{symbol}")
        function.restype = result
        return function(*arguments)

    def _ask(self, method: str, result: type, op: str) -> Any:
        name = String(op.encode(), len(op))
        return self._call(f"13XlaOpRegistry{len(method)}{method}E{STRING_TYPE}", result, ctypes.byref(name))

    def constant_inputs(self, op: str) -> list[str]:
        names = []
        entry = word_at(self._ask("CompileTimeConstantInputArgNames", ctypes.c_void_p, op) + 2 * WORD)
        while entry:  # std::unordered_set is one linked list
            names.append(string_at(entry + WORD))
            entry = word_at(entry)
        return sorted(names)

    def is_metadata(self, op: str) -> bool:
        return self._ask("IsMetadataOp", ctypes.c_bool, op)

    def resource_use(self, op: str) -> list[str]:
        symbol = "22GetResourceOpInfoForOpESt17basic_string_viewIcSt11char_traitsIcEE"
        found = self._call(symbol, ctypes.c_void_p, ctypes.c_size_t(len(op)), op.encode())
        if not found:
            return []
        access, resource = (ctypes.c_int * 2).from_address(found)
        return [ACCESSES[access], RESOURCES[resource]]

    def groups(self) -> dict[str, list[str]]:
        table = self._call("17GetAllowlistTableB5cxx11Ev", ctypes.c_void_p)
        capacity, _, control, slots = (word_at(table + WORD * field) for field in range(4))  # absl::flat_hash_map
        groups = {}
        for index, state in enumerate(ctypes.string_at(control, capacity)):
            if state < 0x80:
                slot = slots + index * (STRING_SIZE + 3 * WORD)
                names = range(word_at(slot + STRING_SIZE), word_at(slot + STRING_SIZE + WORD), STRING_SIZE)
                groups[string_at(slot)] = [string_at(name) for name in names]
        return groups


def encode_kernels(kernels: list[Any]) -> list[list[object]]:
    """Kernels that differ in one constraint alone become one."""
    rows = []
    for kernel in kernels:
        types: dict[str, int] = {}
        for constraint in kernel.constraint:
            allowed = sum(1 << number for number in set(constraint.allowed_values.list.type))
            if not constraint.allowed_values.list.b and not constraint.allowed_values.list.i:
                types[constraint.name] = types.get(constraint.name, allowed) & allowed
        rows.append((-kernel.priority, kernel.label, tuple(sorted(set(kernel.host_memory_arg))), types))
    for attribute in sorted({name for *_, types in rows for name in types}):
        merged: dict[object, Any] = {}
        for *rest, types in rows:
            key = (*rest, attribute in types, *sorted(item for item in types.items() if item[0] != attribute))
            kept = merged.setdefault(key, (*rest, types))[-1]
            if attribute in types:
                kept[attribute] |= types[attribute]
        rows = list(merged.values())
    encoded = []
    for _, label, host, types in sorted(rows, key=lambda row: (*row[:3], sorted(row[3].items()))):
        fields = [types, host, label]
        while fields and not fields[-1]:
            fields.pop()
        encoded.append(fields)
    return encoded


def main() -> None:
    import tensorflow as tf
    from tensorflow.python.framework import kernels

    if not tf.test.is_built_with_cuda():
        raise SystemExit("this build of TensorFlow has no GPU kernels: install the `tensorflow` wheel")
    tf.function(tf.negative, jit_compile=True)(1.0)  # XLA's kernels are registered on first use
    registry = Registry(Path(tf.__file__).parent / "libtensorflow_cc.so.2")
    groups = registry.groups()
    by_op: dict[str, dict[str, list[Any]]] = defaultdict(lambda: defaultdict(list))
    for kernel in kernels.get_all_registered_kernels().kernel:
        by_op[kernel.op][kernel.device_type].append(kernel)
    lines = [f"# Generated by tools/extract_kernel_tables.py from TensorFlow {tf.__version__}."]
    for op, devices in sorted(by_op.items()):
        facts = {
            **{device: encode_kernels(devices[device]) for device in DEVICES},
            "constant": registry.constant_inputs(op),
            "metadata": int(registry.is_metadata(op)),
            "resource": registry.resource_use(op),
            "groups": sorted(name for name, members in groups.items() if op in members),
        }
        if facts := {name: value for name, value in facts.items() if value}:
            lines.append(f"{op}\t{json.dumps(facts, separators=(',', ':'), sort_keys=True)}")
    TARGET.write_text("\n".join(lines) + "\n", encoding="ascii")


if __name__ == "__main__":
    main()
