"""Device names, and the device that a cluster runs on."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

# The kernels that each kind of device compiles with.
JIT_TYPES = {"CPU": "XLA_CPU_JIT", "GPU": "XLA_GPU_JIT", "XLA_CPU": "XLA_CPU_JIT", "XLA_GPU": "XLA_GPU_JIT"}
ALWAYS_COMPILING = frozenset({"XLA_CPU", "XLA_GPU"})

_NUMBER = r"(?:\*|[0-9]{1,9})"
_PART = re.compile(
    rf"job:(?P<job>\*|[A-Za-z]\w*)|replica:(?P<replica>{_NUMBER})|task:(?P<task>{_NUMBER})"
    rf"|(?:device:|(?=(?:cpu|CPU|gpu|GPU):))(?P<type>\*|[A-Za-z]\w*)(?::(?P<number>{_NUMBER}))?",
    re.ASCII,
)


class Device(NamedTuple):
    """A field that the name leaves open is empty."""

    job: str = ""
    replica: str = ""
    task: str = ""
    type: str = ""
    number: str = ""

    def __str__(self) -> str:
        return f"/job:{self.job}/replica:{self.replica}/task:{self.task}/device:{self.type}:{self.number}"

    @property
    def host(self) -> "Device":
        return self._replace(type="CPU", number="0")

    def agrees_with(self, other: "Device") -> bool:
        return all(mine == theirs or not mine or not theirs for mine, theirs in zip(self, other))

    def filled_from(self, other: "Device") -> "Device":
        return Device(*(mine or theirs for mine, theirs in zip(self, other)))


@lru_cache(maxsize=4096)
def parse_device(name: str) -> Device | None:
    """None for a malformed name."""
    fields: dict[str, str] = {}
    for part in filter(None, name.split("/")):
        match = _PART.fullmatch(part)
        if match is None:
            return None
        fields.update((field, value) for field, value in match.groupdict().items() if value not in (None, "*"))
    if fields.get("type") in ("cpu", "gpu"):
        fields["type"] = fields["type"].upper()
    return Device(**fields)


@lru_cache(maxsize=4096)
def device_type(name: str) -> str:
    return (parse_device(name) or Device()).type


class Site(NamedTuple):
    """Where the nodes of a group are placed, by full names."""

    devices: frozenset[str]
    resource_device: str = ""  # that of the ops which take or make a resource


@lru_cache(maxsize=4096)
def shared_site(one: Site, other: Site) -> Site | None:
    """The site of two groups together, if they can run on one device."""
    devices = one.devices | other.devices
    chosen = pick_device(devices)
    if chosen is None or not {one.resource_device, other.resource_device} <= {"", chosen}:
        return None
    return Site(devices, one.resource_device or other.resource_device)


def pick_device(names: Iterable[str]) -> str | None:
    """A GPU takes the work of a CPU. No other two devices go together."""
    match sorted((device_type(name), name) for name in names):
        case [(_, name)] | [("CPU", _), ("GPU", name)]:
            return name
    return None
