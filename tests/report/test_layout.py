"""The layered drawing."""

import random
from itertools import combinations

import pytest

from graphweld.report.explain.layout import lay_out


@pytest.mark.parametrize("seed", range(10))
def test_boxes_do_not_overlap_and_edges_go_down_around_them(seed):
    choose = random.Random(seed)
    sizes = [(choose.randint(40, 300), choose.randint(25, 120)) for _ in range(40)]
    edges = sorted({tuple(sorted(choose.sample(range(40), 2))) for _ in range(60)})
    layout = lay_out(sizes, edges)

    def overlaps(centre, size, other_centre, other_size):
        return all(abs(a - b) < (s + t) / 2 for a, b, s, t in zip(centre, other_centre, size, other_size))

    boxes = list(zip(layout.centres, sizes))
    assert not any(overlaps(*one, *other) for one, other in combinations(boxes, 2))
    assert all(0 <= x - width / 2 <= x + width / 2 <= layout.width for (x, _), (width, _) in boxes)
    for source, target in edges:
        route = layout.routes[source, target]
        heights = [y for _, y in (layout.centres[source], *route, layout.centres[target])]
        assert heights == sorted(heights) and heights[0] < heights[-1]
        assert not any(overlaps(point, (0, 0), *box) for point in route for box in boxes)


def test_crossed_chains_are_untangled():
    centres = lay_out([(50, 30)] * 4, [(0, 3), (1, 2)]).centres
    assert (centres[0][0], centres[1][0]) == (centres[3][0], centres[2][0])


def test_nothing_to_draw():
    assert lay_out([], []).centres == []
