"""The named passes. The code of each is imported when it first runs."""

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from typing import Any

from graphweld.core.errors import InvalidArgumentError
from graphweld.core.text import quoted, suggest


class Unit(Enum):
    """What a pass is called with."""

    FUNCTION = "each function, callees first"
    ENTRY = "each entry function"
    MODULE = "the module"
    GRAPH = "each entry's graph, exactly as it stands, and the XLA flags"


@dataclass(frozen=True)
class Pass:
    name: str
    summary: str
    target: str | Callable[..., object]  # or where it is, as "module:function" under `graphweld`
    unit: Unit = Unit.FUNCTION
    alias: str = ""  # TensorFlow's name for it
    forgets_shapes: bool = False  # it replaces the shapes that the text declared by what it can infer
    needs_one_run: bool = False  # it takes all outputs to be computed together
    drops_inner_ends: bool = False  # it cannot keep a value that exists only in a branch or a loop

    def load(self) -> Callable[..., Any]:
        if not isinstance(self.target, str):
            return self.target
        module, name = self.target.split(":")
        return getattr(importlib.import_module(f"graphweld.{module}"), name)


_OWN = "toolkit.adapters"
_XLA = "toolkit.clustering"
_PASSES = (
    Pass("prune", "Remove the nodes that no output needs.", "passes.prune:prune"),
    Pass("inline", "Inline calls, and branches on constants.", "passes.inline:inline_calls"),
    Pass(
        "functionalise",
        "Turn Switch and Merge into If, Case and While.",
        f"{_OWN}:functionalise_safely",
        drops_inner_ends=True,
    ),
    Pass("infer", "Infer shapes.", f"{_OWN}:infer"),
    Pass("fold", "Replace small known values by constants.", "passes.fold:fold_constants", forgets_shapes=True),
    Pass("cse", "Merge nodes that compute the same.", "passes.cse:merge_duplicates"),
    Pass("clean-up", "Remove identities and needless control edges.", "passes.plumbing:remove_plumbing"),
    Pass("lower-ops", "Rewrite composite ops into a smaller set.", "passes.lower_ops:lower_ops"),
    Pass(
        "decompose-resources",
        "Split updates of variables into reads, arithmetic and assignments.",
        f"{_OWN}:decompose_everywhere",
        Unit.MODULE,
        alias="tf-device-decompose-resource-ops",
    ),
    Pass(
        "decompose-resources-in-clusters",
        "The same, only in clusters and the functions that they use.",
        f"{_OWN}:decompose_in_clusters",
        Unit.MODULE,
        alias="tf-device-decompose-resource-ops-in-cluster",
    ),
    Pass(
        "lift-resources",
        "Make clusters pure: read their variables before, and assign them after.",
        f"{_OWN}:lift_outermost_clusters",
        Unit.MODULE,
        alias="tf-resource-op-lifting",
    ),
    Pass(
        "lift-variables",
        "Read variables at the start of a whole function, and assign them at its end.",
        "passes.lift_handles:lift_function",
        Unit.ENTRY,
        needs_one_run=True,
    ),
    Pass(
        "form-clusters",
        "Move the ops that share a _replication_info into a tf_device.cluster.",
        "passes.ordered_clusters:form_marked_clusters",
        alias="tf-tpu-cluster-formation",
    ),
    Pass("form-clusters-strict", "The same, with a cyclic dependency as an error.", f"{_OWN}:form_clusters_strictly"),
    Pass(
        "lower-lists",
        "Replace tensor lists by dense tensors.",
        "passes.lower_lists:lower_tensor_lists",
        Unit.ENTRY,
        alias="tfl-lower-static-tensor-list",
        forgets_shapes=True,
    ),
    Pass(
        "lower-lists-pass-through",
        "The same, leaving the lists that have no dense form.",
        f"{_OWN}:lower_lists_where_possible",
        Unit.ENTRY,
        forgets_shapes=True,
    ),
    Pass(
        "lower-tensor-arrays",
        "Replace TensorArrays by dense tensors.",
        "passes.lower_lists:lower_tensor_arrays",
        Unit.ENTRY,
        forgets_shapes=True,
    ),
    Pass("native-cluster", "Mark the clusters of the native policy.", f"{_XLA}:native_pass", Unit.GRAPH),
    Pass("xla-cluster", "Mark the clusters of the xla policy, with all of its steps.", f"{_XLA}:xla_pass", Unit.GRAPH),
    Pass("xla-clone-constants", "Give each user of a small constant its own copy.", f"{_XLA}:clone_pass", Unit.GRAPH),
    Pass("xla-scope", "Give the stages of a pipeline scopes of their own.", f"{_XLA}:scope_pass", Unit.GRAPH),
    Pass("xla-static-slices", "Compute the sizes of clustered slices outside.", f"{_XLA}:slices_pass", Unit.GRAPH),
    Pass(
        "xla-decluster", "Move nodes out that would cause copies or recompiling.", f"{_XLA}:decluster_pass", Unit.GRAPH
    ),
    Pass("encapsulate", "Turn each marked cluster into a function and a call.", f"{_XLA}:encapsulate_pass", Unit.GRAPH),
    Pass("build-launch-ops", "Turn those calls into _XlaCompile and _XlaRun.", f"{_XLA}:launch_pass", Unit.GRAPH),
)
_BY_NAME = {name: entry for entry in _PASSES for name in (entry.name, entry.alias) if name}


def list_passes() -> dict[str, str]:
    """The name of each pass, and what it does."""
    return {entry.name: entry.summary for entry in _PASSES}


def find_pass(name: str) -> Pass:
    if name not in _BY_NAME:
        raise InvalidArgumentError(
            f"there is no pass {quoted(name)}.{suggest(name, _BY_NAME)} `graphweld opt --list` lists them."
        )
    return _BY_NAME[name]
