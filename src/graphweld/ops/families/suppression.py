"""Non-maximum suppression: choosing the best boxes that do not overlap too much."""

import heapq

import numpy as np

from graphweld.core import dtypes
from graphweld.core.shapes import check_allocation, format_shape
from graphweld.graph import Node
from graphweld.ops.context import HostContext
from graphweld.ops.operands import require
from graphweld.ops.registry import host_op

Array = np.ndarray


@host_op("NonMaxSuppression")
def suppress_v1(
    context: HostContext, node: Node, boxes: Array, scores: Array, most: Array, *, iou_threshold: float
) -> Array:
    return _select(boxes, scores, most, np.array(iou_threshold, np.float32))[0]


@host_op("NonMaxSuppressionV2", "NonMaxSuppressionV3")
def suppress_v3(
    context: HostContext, node: Node, boxes: Array, scores: Array, most: Array, overlap: Array, low: Array | None = None
) -> Array:
    return _select(boxes, scores, most, overlap, low)[0]


@host_op("NonMaxSuppressionV4", "NonMaxSuppressionV5")
def suppress_v5(
    context: HostContext,
    node: Node,
    boxes: Array,
    scores: Array,
    most: Array,
    overlap: Array,
    low: Array,
    sigma: Array | None = None,
    *,
    pad_to_max_output_size: bool,
) -> list[Array]:
    chosen, their_scores = _select(boxes, scores, most, overlap, low, sigma)
    results = [chosen] if sigma is None else [chosen, their_scores]
    if pad_to_max_output_size:
        check_allocation(dtypes.int32, (int(most),))
        results = [np.pad(x, (0, int(most) - len(chosen))) for x in results]
    return [*results, np.array(len(chosen))]


class _Boxes:
    def __init__(self, boxes: Array) -> None:
        corners = boxes.astype(np.float32).T
        # Any two opposite corners describe a box.
        self.lows, self.highs = np.minimum(corners[:2], corners[2:]), np.maximum(corners[:2], corners[2:])
        self.areas = np.prod(self.highs - self.lows, 0)

    def overlaps(self, one: int, others: Array) -> Array:
        """Intersection over union, which is zero for a box without area."""
        highs = np.minimum(self.highs[:, others], self.highs[:, one, None])
        lows = np.maximum(self.lows[:, others], self.lows[:, one, None])
        common, areas = np.prod(np.maximum(highs - lows, 0), 0), self.areas[others]
        return np.where((areas <= 0) | (self.areas[one] <= 0), 0, common / (self.areas[one] + areas - common))


def _select(
    boxes: Array, scores: Array, most: Array, overlap: Array, low: Array | None = None, sigma: Array | None = None
) -> tuple[Array, Array]:
    """The indices of the chosen boxes, best first, and their scores."""
    require(boxes.shape[1:] == (4,), f"the boxes must have the shape [n,4], and have {format_shape(boxes.shape)}")
    require(scores.shape == (len(boxes),), f"{len(boxes)} boxes need as many scores, not {format_shape(scores.shape)}")
    count = int(_scalar(most, "max_output_size"))
    require(count >= 0, f"max_output_size must not be negative, and is {count}")
    most_overlap = _scalar(overlap, "iou_threshold")
    require(0 <= most_overlap <= 1, f"iou_threshold must be in [0, 1], and is {most_overlap}")
    floor = float(np.finfo(np.float32).min) if low is None else _scalar(low, "score_threshold")
    softness = 0 if sigma is None else _scalar(sigma, "soft_nms_sigma")
    require(softness >= 0, f"soft_nms_sigma must not be negative, and is {softness}")

    candidates = np.flatnonzero(scores.astype(np.float32) > floor)
    candidates = candidates[np.argsort(-scores[candidates], kind="stable")]
    with np.errstate(all="ignore"):
        if softness:
            return _lower_overlapping(_Boxes(boxes), scores.copy(), candidates, count, floor, softness)
        chosen = _drop_overlapping(_Boxes(boxes), candidates, count, most_overlap)
    return chosen, scores[chosen]


def _scalar(x: Array, name: str) -> float:
    require(x.ndim == 0, f"{name} must be a scalar, and has the shape {format_shape(x.shape)}")
    return float(x)


def _drop_overlapping(boxes: _Boxes, candidates: Array, count: int, most_overlap: float) -> Array:
    chosen: list[int] = []
    while len(candidates) and len(chosen) < count:
        chosen.append(candidates[0])
        candidates = candidates[1:][~(boxes.overlaps(candidates[0], candidates[1:]) > most_overlap)]
    return np.array(chosen, np.int32)


def _lower_overlapping(
    boxes: _Boxes, scores: Array, candidates: Array, count: int, floor: float, sigma: float
) -> tuple[Array, Array]:
    """Soft suppression. A box is lowered only when it is the best, by the boxes chosen since it last was."""
    queue = [(-float(scores[i]), i, 0) for i in candidates.tolist()]
    chosen: list[int] = []
    while queue and len(chosen) < count:
        _, best, seen = heapq.heappop(queue)
        before = scores[best]
        overlaps = boxes.overlaps(best, np.array(chosen[seen:][::-1], np.intp)).astype(scores.dtype)
        for weight in np.exp(-0.5 / sigma * overlaps * overlaps):
            scores[best] *= weight
        if scores[best] == before:
            chosen.append(best)
        elif scores[best] > floor:
            heapq.heappush(queue, (-float(scores[best]), best, len(chosen)))
    return np.array(chosen, np.int32), scores[chosen]
