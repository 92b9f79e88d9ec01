"""Giving every node a full device name, as TensorFlow's placer does with soft placement on."""

from collections.abc import Sequence

from graphweld.cluster.xla.devices import JIT_TYPES, Device, parse_device
from graphweld.cluster.xla.kernels import Signatures
from graphweld.core import dtypes
from graphweld.core.text import quoted
from graphweld.graph import Node

# The machine of TensorFlow's auto-clustering tests.
_DEVICE_COUNTS = {"CPU": 32, "GPU": 8, "XLA_CPU": 32, "XLA_GPU": 8}
_FIRST_CPU = Device("localhost", "0", "0", "CPU", "0")
_READS_ONLY_SHAPE = frozenset({"Shape", "Rank", "Size"})


def is_placed(nodes: Sequence[Node]) -> bool:
    return all(all(device) and str(device) == name for name, device in _requests(nodes).items())


def place(order: Sequence[Node], signatures: Signatures) -> None:
    """`order` is topological. A node that asks for no device gets a GPU only if another node asks for one."""
    requests = _requests(order)
    if not any(requests):
        for node in order:
            node.device = str(_FIRST_CPU)
        return
    has_gpu = any(device.type == "GPU" for device in requests.values())
    completed: dict[Device, str] = {}
    for group in _colocation_groups(order, signatures):
        wanted = Device()
        for name in dict.fromkeys(node.device for node in group):
            wanted = wanted.filled_from(requests[name])
        if not wanted.type and len(group) == 1 and group[0].op in _READS_ONLY_SHAPE and group[0].inputs:
            wanted = wanted.filled_from(parse_device(group[0].inputs[0].node.device) or Device())
        wanted = _soften(wanted._replace(type=wanted.type or ("GPU" if has_gpu else "CPU")), group, signatures)
        if wanted not in completed:
            fuller = (
                device for device in requests.values() if device.job and device.type and device.agrees_with(wanted)
            )
            completed[wanted] = str(wanted.filled_from(next(fuller, _FIRST_CPU)).filled_from(_FIRST_CPU))
        for node in group:
            is_free_generator = len(group) == 1 and not node.device and _generates(node, signatures)
            node.device = "" if is_free_generator else completed[wanted]
    _place_generators([node for node in order if not node.device], has_gpu, signatures)


def _requests(nodes: Sequence[Node]) -> dict[str, Device]:
    requests: dict[str, Device] = {}
    for node in nodes:
        if node.device not in requests:
            device = parse_device(node.device)
            if device is None:
                raise node.error(f"has the malformed device name {quoted(node.device)}")
            requests[node.device] = device
    return requests


def _soften(wanted: Device, group: list[Node], signatures: Signatures) -> Device:
    """Another device stands in for one that does not exist, or that lacks a kernel."""
    if wanted.number and int(wanted.number) >= _DEVICE_COUNTS.get(wanted.type, int(wanted.number) + 1):
        wanted = wanted._replace(number="0")
    if wanted.type in JIT_TYPES and not all(_can_run(node, wanted.type, signatures) for node in group):
        return wanted if wanted.type == "CPU" else wanted.host
    return wanted


def _can_run(node: Node, device_type: str, signatures: Signatures) -> bool:
    # An XLA device also has the kernels that move tensors and hold resources, which are those of any device.
    kinds = (device_type, JIT_TYPES[device_type]) if device_type.startswith("XLA_") else (device_type,)
    return node.is_call or any(map(signatures[node].has_kernel, kinds))


def _colocation_groups(order: Sequence[Node], signatures: Signatures) -> list[list[Node]]:
    """Nodes go together if `_class` says so, or if a resource or a reference passes between them."""
    groups = {node: [node] for node in order}
    for node in order:
        named = node.typed_attr("_class", "list(string)") if "_class" in node.attrs else ()
        partners = [node.graph.get(entry.removeprefix("loc:@")) for entry in named]
        if not node.is_call and not node.op.endswith("PartitionedCall"):
            for source, dtype in zip(node.inputs, signatures[node].inputs):
                if dtype is dtypes.resource or source.is_ref:
                    partners.append(source.node)
        for partner in partners:
            if partner is not None and groups[partner] is not groups[node]:
                smaller, larger = sorted((groups[node], groups[partner]), key=len)
                larger += smaller
                groups.update(dict.fromkeys(smaller, larger))
    return list({id(group): group for group in groups.values()}.values())


def _generates(node: Node, signatures: Signatures) -> bool:
    return not node.inputs and len(signatures[node].outputs) == 1 and not node.output().is_ref


def _place_generators(nodes: list[Node], has_gpu: bool, signatures: Signatures) -> None:
    """A node that makes a tensor out of nothing goes to its consumers, if they agree."""
    default = _FIRST_CPU._replace(type="GPU" if has_gpu else "CPU")
    for node in nodes:
        names = {user.device for user, _ in node.uses()}
        wanted = parse_device(names.pop()) if len(names) == 1 else None
        node.device = str(_soften(wanted or default, [node], signatures))
