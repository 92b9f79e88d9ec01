"""The flags of `TF_XLA_FLAGS`."""

import re
import shlex
from dataclasses import dataclass, fields, replace
from typing import Any

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted, suggest

_PREFIX = "tf_xla_"
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_SINGLE_GPU = re.compile(r"single-gpu\((.*)\)")
# TensorFlow's other flags, by the type of their values. They are checked, and have no bearing on clusters.
_IGNORED: dict[str, type] = {
    **dict.fromkeys(
        """
        tf_dump_graphs_in_tfg tf_mlir_composite_tpuexecute_side_effects tf_serialize_mlir_to_compressed_bytecode
        tf_mlir_enable_convert_control_to_data_outputs_pass tf_mlir_enable_debug_info_serialization
        tf_mlir_enable_merge_control_flow_pass tf_mlir_enable_mlir_bridge tf_mlir_enable_multiple_local_cpu_devices
        tf_mlir_enable_strict_clusters tf_mlir_enable_tpu_variable_runtime_reformatting_pass
        tf_xla_check_cluster_input_numerics tf_xla_check_cluster_output_numerics tf_xla_clustering_debug
        tf_xla_compile_on_demand tf_xla_disable_constant_folding tf_xla_disable_full_embedding_pipelining
        tf_xla_disable_full_embedding_pipelining_with_summaries tf_xla_disable_strict_signature_checks
        tf_xla_enable_device_api_for_gpu tf_xla_enable_xla_devices tf_xla_persistent_cache_read_only
        tf_xla_print_cluster_outputs tf_xla_sparse_core_disable_table_stacking tf_xla_use_device_api
        tf_xla_use_device_api_for_auto_jit tf_xla_use_device_api_for_compile_on_demand
        tf_xla_use_device_api_for_xla_launch
        """.split(),  # noqa: SIM905
        bool,
    ),
    "tf_xla_embedding_parallel_iterations": int,
    "tf_xla_sparse_core_minibatch_max_division_level": int,
    "tf_xla_sparse_core_stacking_mem_limit_bytes": int,
    "tf_xla_sparse_core_stacking_table_shard_limit_bytes": int,
    "tf_xla_call_module_disabled_checks": str,
    "tf_xla_persistent_cache_device_types": str,
    "tf_xla_persistent_cache_directory": str,
    "tf_xla_persistent_cache_prefix": str,
}


@dataclass(frozen=True)
class XlaFlags:
    """Each field is the flag whose name is `tf_xla_` and the field's."""

    auto_jit: int = 2  # global JIT is on above zero
    auto_jit_single_gpu: int | None = None  # `single-gpu(N)`: the level for a graph that uses exactly one GPU
    cpu_global_jit: bool | None = None  # unless given, it is on for a graph that names no device but the CPU
    min_cluster_size: int = 4
    max_cluster_size: int = 2**31 - 1
    clustering_fuel: int = 2**63 - 1
    ops_to_cluster: tuple[str, ...] = ()
    cluster_exclude_ops: tuple[str, ...] = ()
    deterministic_cluster_names: bool = False
    disable_deadness_safety_checks_for_debugging: bool = False
    disable_resource_variable_safety_checks_for_debugging: bool = False
    enable_lazy_compilation: bool = True
    always_defer_compilation: bool = False
    async_compilation: bool = False

    @classmethod
    def parse(cls, text: str = "") -> "XlaFlags":
        """Read flags such as `--tf_xla_min_cluster_size=2 --tf_xla_cpu_global_jit`. The last of a name wins."""
        try:
            words = shlex.split(text)
        except ValueError as error:
            raise InvalidArgumentError(f"cannot read the XLA flags {quoted(text)}: {str(error).lower()}") from None
        flags = cls()
        for word in words:
            flags = replace(flags, **_changes(word))
        return flags


_TYPES: dict[str, type] = {
    _PREFIX + field.name: bool if field.default is None else type(field.default)
    for field in fields(XlaFlags)
    if field.name != "auto_jit_single_gpu"
}


def _changes(word: str) -> dict[str, Any]:
    if not word.startswith("--"):
        raise InvalidArgumentError(f"an XLA flag has the form --name or --name=value, but found {quoted(word)}")
    name, equals, text = word[2:].partition("=")
    kind = _TYPES.get(name) or _IGNORED.get(name)
    if kind is None:
        raise InvalidArgumentError(f"there is no XLA flag {quoted(name)}.{suggest(name, [*_TYPES, *_IGNORED])}")
    if not equals and kind is not bool:
        raise InvalidArgumentError(f"the XLA flag --{name} needs a value, as in --{name}=VALUE")
    if name == "tf_xla_auto_jit":
        return _jit_levels(text)
    value: Any = _value(name, kind, text) if equals else True
    if name == "tf_xla_cluster_exclude_ops" and (others := [op for op in value if op != "Where"]):
        raise InvalidArgumentError(f"the XLA flag --{name} accepts only 'Where', but found {quoted(others[0])}")
    return {} if name in _IGNORED else {name.removeprefix(_PREFIX): value}


def _jit_levels(text: str) -> dict[str, Any]:
    if text == "fusible":
        return {"auto_jit": 1, "auto_jit_single_gpu": None, "ops_to_cluster": ("FUSIBLE",)}
    if single := _SINGLE_GPU.fullmatch(text):
        return {"auto_jit": 0, "auto_jit_single_gpu": _value("tf_xla_auto_jit", int, single[1])}
    return {"auto_jit": _value("tf_xla_auto_jit", int, text), "auto_jit_single_gpu": None}


def _value(name: str, kind: type, text: str) -> Any:
    if kind is bool:
        if text.lower() not in _BOOLEANS:
            raise InvalidArgumentError(f"the XLA flag --{name} needs true or false, but found {quoted(text)}")
        return _BOOLEANS[text.lower()]
    if kind is int:
        if not _INTEGER.fullmatch(text):
            raise InvalidArgumentError(f"the XLA flag --{name} needs an integer, but found {quoted(text)}")
        return int(text)
    return tuple(filter(None, text.split(","))) if kind is tuple else text
