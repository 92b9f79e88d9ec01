"""What `model.explain` returns."""

from dataclasses import asdict
from functools import cached_property
from typing import Any

from graphweld.report.explain.answers import about_node, about_pair
from graphweld.report.explain.decisions import Decisions
from graphweld.report.explain.overview import Overview, overview_of
from graphweld.report.explain.text import answer_lines, overview_lines


class Explanation:
    """Print it. It shows `answer` if a node was asked about, and otherwise `overview`."""

    def __init__(self, decisions: Decisions, title: str, node: str | None = None, other: str | None = None) -> None:
        self._decisions = decisions
        self._title = title
        self.policy = decisions.policy
        self.notes = decisions.notes
        if node is None:
            self.answer = None
        else:
            self.answer = about_node(node, decisions) if other is None else about_pair(node, other, decisions)

    @cached_property
    def overview(self) -> Overview:
        return overview_of(self._decisions)

    def as_dict(self) -> dict[str, Any]:
        """The same without abridging, as data for JSON."""
        return {"policy": self.policy, "notes": self.notes, **asdict(self.answer or self.overview)}

    def as_html(self) -> str:
        """A page that needs no other file, with a picture of the whole graph."""
        from graphweld.report.explain.page import page_of

        now = self.answer.subjects[0].now if self.answer else None
        return page_of(self._decisions, self.overview, self._title, now.name if now else None)

    def __str__(self) -> str:
        lines = answer_lines(self.answer) if self.answer else overview_lines(self.overview, self.policy, self.notes)
        return "\n".join(lines)

    __repr__ = __str__
