"""The explanation as one HTML page. A model's strings enter it only as JSON, which the script shows as text."""

import base64
import hashlib
import html
import json
import math
import re
from collections.abc import Mapping
from dataclasses import asdict, replace
from importlib import resources
from string import Template
from typing import Any

from graphweld.cluster import Refusal
from graphweld.core.text import printable
from graphweld.graph import Node
from graphweld.report.explain.answers import refusals_by_node
from graphweld.report.explain.decisions import Decisions, does_work
from graphweld.report.explain.findings import Finding, census, finding_of, reason_of
from graphweld.report.explain.layout import Point, lay_out
from graphweld.report.explain.locating import located_removals
from graphweld.report.explain.overview import Overview
from graphweld.report.explain.picture import Box, picture_of
from graphweld.report.explain.text import compiling_sentences, headline
from graphweld.report.explain.wording import counted

_LONGEST_LINE = 34
_LETTER_WIDTHS = {"cluster": 7.4, "host": 6.8, "idle": 6.4}
# What surrounds the name of a fed or fetched node in the name of its argument or result.
_ENDPOINT_AFFIXES = re.compile(r"^_(arg|retval)_|_\d+_(\d+|retval)$")
_IDLE_NOUNS = {
    **dict.fromkeys(("VarHandleOp", "VariableV2", "Variable"), "variable"),
    **dict.fromkeys(("_Arg", "Placeholder", "PlaceholderV2"), "input"),
    "_Retval": "result",
    "Const": "constant",
}


def page_of(decisions: Decisions, overview: Overview, title: str, chosen: str | None) -> str:
    """`chosen` names the node that the page opens at."""
    data = _Data(decisions).all(overview, chosen)
    style, script = _resource("page.css"), _resource("page.js")
    return Template(_resource("page.html")).substitute(
        title=html.escape(printable(title)),
        headline=html.escape(headline(overview, decisions.policy)),
        policy=f"default-src 'none'; style-src {_digest(style)}; script-src {_digest(script)}",
        style=style,
        script=script,
        # Without a "<", nothing in it can end the element.
        data=json.dumps(data, separators=(",", ":")).replace("<", "\\u003c"),
    )


class _Data:
    """What the script shows. Nodes, boxes, findings and texts refer to each other by position."""

    def __init__(self, decisions: Decisions) -> None:
        self._decisions = decisions
        self._index = {node: number for number, node in enumerate(decisions.graph)}
        self._texts: dict[str, int] = {}
        self._findings: list[dict[str, Any]] = []
        self._of_refusals: dict[int, int] = {}

    def all(self, overview: Overview, chosen: str | None) -> dict[str, Any]:
        decisions, picture = self._decisions, picture_of(self._decisions)
        labels = [self._label(box) for box in picture.boxes]
        sizes = [_size(box, lines) for box, lines in zip(picture.boxes, labels)]
        layout = lay_out(sizes, picture.edges)
        box_of = {node: number for number, box in enumerate(picture.boxes) for node in (*box.nodes, *box.constants)}
        ends = refusals_by_node(decisions)
        return {
            "size": [layout.width, layout.height],
            "boxes": [self._box(*parts) for parts in zip(picture.boxes, labels, sizes, layout.centres)],
            "edges": [[*edge, layout.routes.get(edge, [])] for edge in picture.edges],
            "faintEdges": picture.faint_edges,
            "nodes": [self._node(node, box_of[node], ends.get(node, [])) for node in decisions.graph],
            "removed": [
                [printable(gone.name), self._text(gone.op), self._text(" ".join(gone.history)), self._at(gone.node)]
                for gone in located_removals(decisions)
            ],
            "reasons": [
                {
                    "title": reason.finding.title,
                    "remedy": reason.finding.remedy,
                    "between": reason.between_clusters,
                    "nodes": [self._named(name) for name in reason.nodes],
                }
                for reason in overview.host_reasons
            ],
            "separations": [[each.count, self._finding(each.finding)] for each in overview.separations],
            "notes": decisions.notes,
            "chosen": None if chosen is None else self._named(chosen),
            "findings": self._findings,
            "texts": list(self._texts),
        }

    def _node(self, node: Node, box: int, ends: list[Refusal]) -> list[Any]:
        decisions, findings = self._decisions, []
        if node in decisions.reasons:
            ends = [decisions.reasons[node], *ends]
        elif node not in decisions.cluster_of and does_work(node):
            findings.append(self._finding(reason_of(node, decisions)))
        findings += map(self._refusal, ends)
        inputs = [self._index[before] for before in node.predecessors()]
        if node in decisions.cluster_of:
            place = "cluster" if decisions.counted([node]) else "idle"
        else:
            place = "host" if does_work(node) else "idle"
        return [printable(node.name), self._text(node.op), box, self._text(place), inputs, findings]

    def _box(self, box: Box, lines: list[str], size: Point, centre: Point) -> dict[str, Any]:
        decisions = self._decisions
        data = {"kind": box.kind, "lines": lines, "size": size, "at": centre}
        if box.kind != "cluster":
            return data | {"nodes": [self._index[node] for node in box.nodes]}
        name = decisions.cluster_of[box.nodes[0]]
        apart = [
            (other, refusal) for other, refusals in decisions.separations.get(name, {}).items() for refusal in refusals
        ]
        apart.sort(key=lambda entry: entry[0] not in decisions.clusters)
        return data | {
            "nodes": [self._index[node] for node in decisions.counted(box.nodes)],
            "history": compiling_sentences(decisions.compiling[name]) if name in decisions.compiling else [],
            "findings": [self._refusal(refusal) for _, refusal in apart],
        }

    def _label(self, box: Box) -> list[str]:
        decisions, first = self._decisions, box.nodes[0]
        if box.kind == "cluster":
            members = decisions.counted(box.nodes)
            lines = [decisions.cluster_of[first], counted(len(members), "node"), _op_list(census(members))]
        elif box.kind == "idle":
            noun = _IDLE_NOUNS.get(first.op, first.op)
            name = _tail(_ENDPOINT_AFFIXES.sub("", first.name) if first.op in ("_Arg", "_Retval") else first.name)
            lines = [counted(len(box.nodes), noun) if len(box.nodes) > 1 else name]
        elif len(box.nodes) == 1:
            lines = [first.op, _tail(first.name)]
        else:
            ops = census(box.nodes)
            many = counted(len(box.nodes), "node")
            lines = [first.op, many] if len(ops) == 1 else [_op_list(ops), many]
        return [_head(printable(line)) for line in lines]

    def _refusal(self, refusal: Refusal) -> int:
        if id(refusal) not in self._of_refusals:
            self._of_refusals[id(refusal)] = self._finding(finding_of(refusal, self._decisions))
        return self._of_refusals[id(refusal)]

    def _finding(self, finding: Finding) -> int:
        data: dict[str, Any] = {}
        for key, value in asdict(replace(finding, between=[]) if finding.witness_shows_both else finding).items():
            data[key] = self._text(value) if isinstance(value, str) else [self._step(**step) for step in value]
        self._findings.append(data)
        return len(self._findings) - 1

    def _step(self, name: str, op: str, place: str, remark: str) -> list[Any]:
        """A node of a body is not in the picture, and is given by its name and op."""
        return [[printable(name), printable(op)] if place == "body" else self._named(name), self._text(remark)]

    def _named(self, name: str) -> int:
        return self._index[self._decisions.graph[name]]

    def _at(self, node: Node | None) -> int | None:
        return None if node is None else self._index[node]

    def _text(self, text: str) -> int:
        return self._texts.setdefault(printable(text), len(self._texts))


def _size(box: Box, lines: list[str]) -> Point:
    width = round(max(map(len, lines)) * _LETTER_WIDTHS[box.kind]) + 26
    if box.kind != "cluster":
        return max(width, len(lines[0]) * 8 + 20), 12 + 15 * len(lines)
    growth = round(math.log2(len(box.nodes)) ** 2)
    return max(width, 150 + 2 * growth), 62 + growth // 2


def _op_list(ops: Mapping[str, int]) -> str:
    """The commonest, as far as they fit. Constants and reads say least about what a group does."""
    names = sorted(ops, key=lambda op: op in ("Const", "ReadVariableOp"))
    count = 1
    while count < len(names) and len(", ".join(names[: count + 1])) <= _LONGEST_LINE - 3:
        count += 1
    return ", ".join(names[:count]) + (", …" if count < len(names) else "")


def _head(text: str) -> str:
    return text if len(text) <= _LONGEST_LINE else f"{text[: _LONGEST_LINE - 1]}…"


def _tail(name: str) -> str:
    return name if len(name) <= _LONGEST_LINE else f"…{name[1 - _LONGEST_LINE :]}"


def _resource(name: str) -> str:
    return resources.files("graphweld.report.explain").joinpath(name).read_text("utf-8")


def _digest(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"
