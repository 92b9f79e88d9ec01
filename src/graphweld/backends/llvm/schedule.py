"""Turns a laid-out program into a list of kernel launches, and says where each of their buffers lives."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from graphweld.backends.llvm.arena import Lifetime, plan_arena
from graphweld.backends.llvm.expression import Slot, Tracer, linear_offset
from graphweld.backends.llvm.fusion import Fusion, fuse, without_reshapes
from graphweld.backends.llvm.kernels import depthwise, loops, matmul, reduction, winograd
from graphweld.backends.llvm.kernels.base import Kernel, Planner
from graphweld.core.dim import Dim, Shape
from graphweld.prim import Tensor
from graphweld.prim import primitives as p

_ANCHOR_PLANS = {
    p.reduce: reduction.plan_reduce,
    p.scan: loops.plan_scan,
    depthwise.depthwise: depthwise.plan_depthwise,
    winograd.winograd_input: winograd.plan_winograd_input,
    winograd.winograd_output: winograd.plan_winograd_output,
}


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    slots: tuple[Slot, ...]
    origins: tuple[str, ...]

    @property
    def kind(self) -> str:
        return self.kernel.kind


@dataclass(frozen=True)
class Schedule:
    """The buffer table holds the arena, then the results, then the `inputs`."""

    launches: tuple[Launch, ...]
    results: tuple[Tensor, ...]
    inputs: tuple[Tensor, ...]
    checks: tuple[Tensor, ...]  # in the order of their launches
    places: dict[Tensor, tuple[int, Dim]]  # an entry of the buffer table, and an offset in bytes
    arena_bytes: Dim


def schedule(
    planner: Planner, results: Sequence[Tensor], checks: Sequence[Tensor] = (), given: Collection[Tensor] = ()
) -> Schedule:
    fusion = fuse(results, checks, given)
    launches = [launch for root in fusion.roots if 0 not in root.shape for launch in _launches(planner, fusion, root)]
    places: dict[Tensor, tuple[int, Dim]] = {}
    for entry, result in enumerate(results, 1):
        source = without_reshapes(result)
        if source in places or fusion.is_external(source):
            # The caller owns each result, so one that is also an input or another result is a copy.
            copy = replace(source, op=p.reshape, inputs=(source,), value=None)
            launches += _piece(planner, fusion, copy, copy)
            source = copy
        places[source] = (entry, 0)

    inputs: list[Tensor] = []
    spans: dict[Tensor, list[int]] = {}
    for time, launch in enumerate(launches):
        for tensor, _ in launch.slots:
            if tensor not in places and fusion.is_external(tensor):
                inputs.append(tensor)
                places[tensor] = (len(results) + len(inputs), 0)
            elif tensor not in places:
                spans.setdefault(tensor, [time, time])[1] = time
    offsets, arena_bytes = plan_arena([Lifetime(x.size * x.dtype.itemsize, *span) for x, span in spans.items()])
    places.update({tensor: (0, offset) for tensor, offset in zip(spans, offsets)})
    ordered_checks = tuple(root for root in fusion.roots if root.op is p.check)
    return Schedule(tuple(launches), tuple(results), tuple(inputs), ordered_checks, places, arena_bytes)


def _launch(kernel: Kernel, tracer: Tracer) -> Launch:
    return Launch(kernel, tuple(tracer.slots), tuple(filter(None, tracer.origins)))


def _launches(planner: Planner, fusion: Fusion, root: Tensor) -> Iterator[Launch]:
    if (anchor := fusion.anchors.get(root)) is not None:
        tracer = Tracer(fusion.in_memory, Slot(root), *map(Slot, fusion.buffers_read(anchor)))
        if anchor.op is matmul.matmul:
            yield _launch(matmul.plan_matmul(planner, tracer, root, anchor, fusion.views[anchor]), tracer)
        else:
            yield _launch(_ANCHOR_PLANS[anchor.op](planner, tracer, root, anchor), tracer)
    elif root.op is p.check:
        tracer = Tracer(fusion.in_memory)
        tracer.origins[root.origin] = None
        yield _launch(loops.plan_check(tracer, root), tracer)
    elif root.op is p.concat:
        corner: list[Dim] = [0] * root.rank
        for part in root.inputs:
            yield from _piece(planner, fusion, root, part, corner)
            corner[root.params["axis"]] += part.shape[root.params["axis"]]
    elif root.op is p.pad:
        yield from _padded_pieces(planner, fusion, root)
    else:
        yield from _piece(planner, fusion, root, root)


def _padded_pieces(planner: Planner, fusion: Fusion, root: Tensor) -> Iterator[Launch]:
    """The borders, an axis at a time, each inside those of the axes before it; then the middle."""
    x, filler = root.inputs
    lows = [low for low, _ in root.params["padding"]]
    for axis, (low, high) in enumerate(root.params["padding"]):
        for start, size in ((0, low), (low + x.shape[axis], high)):
            corner = [*lows[:axis], start, *[0] * (root.rank - axis - 1)]
            yield from _piece(planner, fusion, root, filler, corner, (*x.shape[:axis], size, *root.shape[axis + 1 :]))
    yield from _piece(planner, fusion, root, x, lows)


def _piece(
    planner: Planner,
    fusion: Fusion,
    root: Tensor,
    source: Tensor,
    corner: Sequence[Dim] = (),
    region: Shape | None = None,
) -> list[Launch]:
    """The launch, if there is anything to do, that writes a box of `root` from `corner` on."""
    if 0 in (source.shape if region is None else region):
        return []
    tracer = Tracer(fusion.in_memory, Slot(root, linear_offset(corner, root.shape) if corner else 0))
    kernel = loops.plan_map(planner, tracer, source, root, region)
    tracer.origins[root.origin] = None
    return [_launch(kernel, tracer)]
