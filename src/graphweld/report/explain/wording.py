"""Each rule in words: what it means, and what would change the decision."""

from collections.abc import Sequence
from typing import NamedTuple

from graphweld.cluster import Rule
from graphweld.core.text import quoted

_MOST_LISTED = 4


class Wording(NamedTuple):
    title: str
    remedy: str
    witness: str = "path"  # what to call the refusal's path
    side: str = ""  # what to call each of its sides


_WORDING = {
    Rule.NO_DEFINITION: Wording(
        "the op is not supported",
        "Feed the tensors that it produces, or fetch outputs that do not need it. Until then the call cannot run.",
    ),
    Rule.HOST_KERNEL: Wording(
        "the op has only a host kernel",
        "Use an op that `graphweld ops` lists as compiled, or move this one to the start or the end of the model, "
        "where it splits no cluster.",
    ),
    Rule.DTYPE: Wording(
        "a type cannot be compiled",
        "Turn such values into real numbers or booleans early, or feed the tensors that follow from them.",
    ),
    Rule.BODY: Wording(
        "a node in its body cannot be compiled",
        "Move that node out of the loop, branch or function, or replace it by one that compiles.",
        "inside",
    ),
    Rule.GROWING_LIST: Wording(
        "a list has no known length",
        "Give the list a size or a maximum size, as `maximum_iterations` of `tf.while_loop` does.",
    ),
    Rule.LIST_LEAVES_CLUSTER: Wording(
        "a list or resource would cross a cluster's edge",
        "Stack the list before a host node needs it, and make no use of it wait for a host node.",
        "shared by",
    ),
    Rule.KEPT_OUT: Wording("kept out on request", "Narrow or drop the keep-out pattern or op."),
    Rule.MARKED_OFF: Wording(
        "marked as not to be compiled", "Remove `_XlaCompile=false`, which `jit_scope(compile_ops=False)` sets."
    ),
    Rule.JIT_OFF: Wording(
        "JIT is off for its device",
        "Pass --tf_xla_auto_jit=2, and on the CPU --tf_xla_cpu_global_jit too, or mark it `_XlaCompile=true`.",
    ),
    Rule.NO_FUEL: Wording("the clustering fuel ran out", "Raise or drop --tf_xla_clustering_fuel."),
    Rule.NOT_LISTED: Wording("the op is not among those to cluster", "Add the op to --tf_xla_ops_to_cluster."),
    Rule.BOUNDARY: Wording("an argument or result of the graph", "Nothing: these always stay outside."),
    Rule.NO_XLA_KERNEL: Wording(
        "XLA has no kernel for it",
        "Use an op and types that XLA compiles: If and While in place of Switch, Merge and Enter, and resource "
        "variables in place of reference variables.",
    ),
    Rule.EXCLUDED_OP: Wording(
        "auto-clustering declines the op",
        "Compile its function with `jit_compile=True`, or use what auto-clustering takes: stateless random ops, "
        "and resource variables in place of reference variables.",
    ),
    Rule.STATEFUL_CONSTANT: Wording(
        "it is stateful, and its value is needed to compile",
        "Make the shape or axis that depends on it a constant. Otherwise it has to be computed before the cluster.",
    ),
    Rule.LOOP_CONSTANT: Wording(
        "it triggers a loop's constants", "Nothing is lost: leaving it out lets the loop's constants be folded."
    ),
    Rule.CYCLE: Wording(
        "joining them would make a cycle",
        "Make the nodes in the middle of the path fit into the cluster too, or move them to before or after it.",
    ),
    Rule.SIZE_DEPENDS_ON_DATA: Wording(
        "a size depends on data",
        "Compute the size or axis from shapes and constants, or feed it. A mask can often replace a selection.",
    ),
    Rule.DEADNESS: Wording(
        "they run under different conditions",
        "Move both into the same branch or loop, or use an If or While op in place of Switch and Merge.",
        side="runs when",
    ),
    Rule.DEVICES: Wording("they are on different devices", "Place both on one device.", side="is on"),
    Rule.SCOPES: Wording(
        "they are in different scopes",
        "Give both the same `_XlaScope`, or none. Under the xla policy, Stage and Unstage ops make scopes too.",
        side="is in scope",
    ),
    Rule.TOO_LARGE: Wording("together they would be too large", "Raise --tf_xla_max_cluster_size."),
    Rule.INPUT_DEVICE: Wording(
        "an input comes from another device",
        "Place that input on the same device. Otherwise all of the joined cluster would wait for it.",
        side="is on",
    ),
    Rule.RESOURCE_ORDER: Wording(
        "a read must follow a write",
        "Remove the dependency of the read on the write, or use the written value directly. A cluster reads all its "
        "variables on entry and writes them on exit, whichever variables they are.",
        "order",
    ),
    Rule.TOO_SMALL: Wording(
        "its group is too small", "Lower --tf_xla_min_cluster_size, or mark a member `_XlaCompile=true`.", "group"
    ),
    Rule.FILL_USED_OUTSIDE: Wording(
        "a Fill that only outsiders use", "Nothing is lost: inside a cluster it would become a large constant."
    ),
    Rule.AVOIDS_COPY: Wording(
        "left its cluster to avoid a copy", "Nothing is lost: its result is needed in host memory outside the cluster."
    ),
    Rule.AVOIDS_RECOMPILING: Wording(
        "left its cluster to avoid recompiling",
        "Nothing is lost: the cluster is now compiled for this node's result, which varies less than its inputs.",
    ),
    Rule.SHAPE_OF_OUTSIDER: Wording(
        "it takes the shape of an outside tensor", "Nothing is lost: the cluster need not take that whole tensor."
    ),
}


def wording(rule: Rule) -> Wording:
    return _WORDING[rule]


def listed(names: Sequence[str]) -> str:
    rest = f" and {len(names) - _MOST_LISTED:,} more" if len(names) > _MOST_LISTED else ""
    return ", ".join(map(quoted, names[:_MOST_LISTED])) + rest


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
