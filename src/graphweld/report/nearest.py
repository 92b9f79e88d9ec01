"""Offering the nearest of very many names."""

import heapq
from collections.abc import Iterable
from itertools import pairwise

from graphweld.core.text import suggest

_SHORTLIST = 500


def suggest_among_many(name: str, choices: Iterable[str], suffix: str = "") -> str:
    """`suggest`, with `suffix` after every name."""
    # A careful comparison with each of 100,000 names takes seconds, so shared pairs of letters make a short list.
    pairs = set(pairwise(name))

    def likeness(other: str) -> float:
        return len(pairs.intersection(pairwise(other))) / (1 + len(name) + len(other))

    return suggest(name + suffix, (other + suffix for other in heapq.nlargest(_SHORTLIST, choices, key=likeness)))
