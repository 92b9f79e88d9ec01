"""From candidates to the `_XlaCluster` attributes."""

import zlib
from collections.abc import Sequence

from graphweld.cluster.clustering import Refusal, Rule
from graphweld.cluster.marking import Groups, Skeleton
from graphweld.cluster.summary import CLUSTER_ATTR
from graphweld.cluster.xla.calls import IFS, WHILES
from graphweld.cluster.xla.candidates import Candidates, Jit, KeepOut
from graphweld.cluster.xla.contraction import Contraction
from graphweld.cluster.xla.deadness import Deadness
from graphweld.cluster.xla.devices import Site, device_type, pick_device
from graphweld.cluster.xla.flags import XlaFlags
from graphweld.cluster.xla.frames import find_frames
from graphweld.cluster.xla.kernels import Signatures
from graphweld.cluster.xla.numbering import Numbering, skeleton
from graphweld.cluster.xla.resources import ResourceOrder
from graphweld.cluster.xla.scoping import INTERNAL_SCOPE
from graphweld.graph import Node

ALREADY_CLUSTERED = "_XlaAlreadyClustered"
_TPU_PROGRAMS = frozenset({"TPUExecute", "TPUExecuteAndUpdateVariables"})
_WEIGHTLESS = frozenset({"Const", "Identity"})


def mark(
    numbering: Numbering, flags: XlaFlags, jit: Jit, signatures: Signatures, keep_out: KeepOut | None
) -> list[Refusal]:
    nodes, order, _ = numbering
    if program := next((node for node in nodes if node.op in _TPU_PROGRAMS), None):
        detail = f"a graph with {program!r} is compiled for the TPU already"
        return [Refusal(Rule.JIT_OFF, (node,), detail=detail) for node in nodes]
    candidates = Candidates(nodes, flags, jit, signatures, keep_out)
    refusals = candidates.refusals
    if not candidates.admitted:
        return refusals
    frames = find_frames(order)
    acyclic = skeleton(numbering, frames)
    if not isinstance(acyclic, Skeleton):
        detail = "nothing is clustered, because a loop as a whole lies on a cycle"
        return refusals + [Refusal(Rule.JIT_OFF, (node,), acyclic, detail) for node in candidates.admitted]
    groups = Groups(nodes, candidates.admitted, acyclic)
    deadness = Deadness(() if flags.disable_deadness_safety_checks_for_debugging else order, frames)
    ordered = () if flags.disable_resource_variable_safety_checks_for_debugging else order
    resources = ResourceOrder(ordered, set(candidates.admitted))
    scope_attr = INTERNAL_SCOPE if jit.is_global else "_XlaScope"
    contraction = Contraction(groups, signatures, deadness, resources, scope_attr, flags.max_cluster_size)
    refusals += contraction.run()

    kept = set()
    for vertex, members in groups.members.items():
        if refusal := _why_not_kept(members, contraction.site(vertex), flags, jit):
            refusals.append(refusal)
        else:
            kept.add(vertex)
    prefix = f"cluster_{_fingerprint(nodes)}_" if flags.deterministic_cluster_names else "cluster_"
    names: dict[int, str] = {}
    for node in candidates.admitted:
        vertex = groups.find(node)
        if vertex not in kept:
            continue
        if node.op == "Fill" and all(groups.find(after) != vertex for after in node.successors()):
            detail = "only nodes outside its cluster use it, so it would hold memory for longer than they need"
            refusals.append(Refusal(Rule.FILL_USED_OUTSIDE, (node,), (node, *node.successors()[:1]), detail))
            continue
        if vertex not in names:
            names[vertex] = f"{prefix}{len(names)}"
        node.attrs[CLUSTER_ATTR], node.attrs[ALREADY_CLUSTERED] = names[vertex], True
    return refusals


def _why_not_kept(members: list[Node], site: Site, flags: XlaFlags, jit: Jit) -> Refusal | None:
    reason = jit.why_off(device_type(pick_device(site.devices) or ""))
    size = sum(node.op not in _WEIGHTLESS for node in members)
    is_large = size >= flags.min_cluster_size or any(node.op in IFS or node.op in WHILES for node in members)
    if (is_large and not reason) or any(map(jit.is_requested, members)):
        return None
    in_order = tuple(sorted(members, key=lambda node: node.id))
    if reason:
        return Refusal(Rule.JIT_OFF, in_order, detail=reason)
    return Refusal(Rule.TOO_SMALL, in_order, detail=f"its size is {size}, and the minimum is {flags.min_cluster_size}")


def _fingerprint(nodes: Sequence[Node]) -> int:
    return zlib.crc32(ascii([(node.name, node.op, node.inputs) for node in nodes]).encode())
