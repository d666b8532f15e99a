"""A tree drawn from left to right, so that every leaf gets a line of its own to be read on."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.theme import INK, MUTED, SOFT, Chart, class_colors, data, themed
from orebody.core.words import shortened

_MOST_COLUMNS, _MOST_SPREAD_LEAVES = 6, 20  # a larger tree is drawn as an indented list
_ROW, _LINE, _INDENT, _WIDEST = 46, 19, 20, 640
_BAR = 84
_CHARACTER = 6.1  # the mean width of one, in pixels


@dataclass(frozen=True)
class Branch:
    condition: str  # what leads here from the parent
    weight: float  # the share of all rows that come this way
    shares: Sequence[float]  # of each class; with only one, the length of its bar
    outcome: str
    detail: str
    children: Sequence["Branch"] = ()

    def levels(self) -> Iterator[list["Branch"]]:
        level = list(self.children)
        while level:
            yield level
            level = [child for branch in level for child in branch.children]


@dataclass
class _Sketch:
    """Lines, words and leaves, in pixels."""

    links: list[dict[str, Any]] = field(default_factory=list)
    texts: list[dict[str, Any]] = field(default_factory=list)
    leaves: list[tuple[Branch, float]] = field(default_factory=list)
    width: float = 0  # up to the leaves' bars
    height: float = 0

    def link(self, x: float, y: float, x2: float, y2: float, size: float) -> None:
        self.links.append({"x": x, "y": y, "x2": x2, "y2": y2, "size": size})

    def text(self, x: float, y: float, text: str) -> None:
        self.texts.append({"x": x, "y": y, "text": text})


def draw_tree(
    root: Branch, classes: Sequence[str], positive: int, target: str, remark: str
) -> Chart:
    """The tree with branches as thick as their share of rows, and a bar of classes at each leaf."""
    levels = list(root.levels())
    leaves = sum(not branch.children for level in levels for branch in level)
    is_small = len(levels) <= _MOST_COLUMNS and leaves <= _MOST_SPREAD_LEAVES
    sketch = _spread_out(root, levels) if is_small else _indented(root)

    start, half = sketch.width + 6, 9 if is_small else 6
    after = start + _BAR + 8
    beside = max(len(branch.outcome) for branch, _ in sketch.leaves) * (_CHARACTER + 1.2) + 8
    segments, outcomes, details = [], [], []
    for branch, y in sketch.leaves:
        x = start
        for name, share in zip(classes, branch.shares, strict=True):
            if share or len(classes) == 1:
                segments.append(
                    {"x": x, "x2": x + share * _BAR, "y": y - half, "y2": y + half, "class": name}
                )
                x += share * _BAR
        outcomes.append({"x": after, "y": y - 7 * is_small, "text": branch.outcome})
        details.append(
            {"x": after + beside * (not is_small), "y": y + 8 * is_small, "text": branch.detail}
        )

    def layer(rows: list[dict[str, Any]]) -> alt.Chart:
        at = {"x": alt.X("x:Q", scale=None, axis=None), "y": alt.Y("y:Q", scale=None, axis=None)}
        return alt.Chart(data(pl.DataFrame(rows, infer_schema_length=None))).encode(**at)  # type: ignore[arg-type]

    layers = [
        layer(segments)
        .mark_rect()
        .encode(x2="x2", y2="y2", color=class_colors("class:N", classes, positive, target)),
        layer(outcomes).mark_text(align="left", fontWeight="bold").encode(text="text:N"),
        layer(details).mark_text(align="left", color=SOFT, fontSize=11).encode(text="text:N"),
    ]
    if sketch.links:
        rules = layer(sketch.links).mark_rule(color=MUTED, strokeCap="round")
        layers += [
            rules.encode(x2="x2", y2="y2", strokeWidth=alt.StrokeWidth("size:Q", scale=None)),
            layer(sketch.texts)
            .mark_text(align="left", color=INK, fontSize=11.5)
            .encode(text="text:N"),
        ]
    chart = alt.layer(*layers).properties(width=after, height=sketch.height)
    return themed(
        chart, "", f"The bars are the mean of {target}. {remark}" if len(classes) == 1 else remark
    )


def _spread_out(root: Branch, levels: list[list[Branch]]) -> _Sketch:
    """A column for each level."""
    room, edges, sketch = max(20, 104 // max(1, len(levels))), [8.0], _Sketch()
    for level in levels:
        longest = max(len(line) for branch in level for line in _wrapped(branch.condition, room))
        edges.append(edges[-1] + longest * _CHARACTER + 26)

    def place(branch: Branch, depth: int) -> float:
        if not branch.children:
            sketch.leaves.append((branch, (len(sketch.leaves) + 0.9) * _ROW))
            return sketch.leaves[-1][1]
        heights = [place(child, depth + 1) for child in branch.children]
        middle = (heights[0] + heights[-1]) / 2
        if not depth:
            sketch.link(-44, middle, edges[0], middle, 8)
            sketch.text(-46, middle - 12, "All rows")
        for child, y in zip(branch.children, heights, strict=True):
            x, end = edges[depth], edges[depth + 1 if child.children else -1]
            thickness = 1 + 7 * child.weight
            sketch.link(x, middle, x, y, thickness)
            sketch.link(x, y, end, y, thickness)
            # A leaf's line runs on to the last column, and its words may follow it.
            free = room if child.children else max(room, int((end - x - 26) / _CHARACTER))
            for up, line in enumerate(reversed(_wrapped(child.condition, free))):
                sketch.text(x + 9, y - thickness / 2 - 8 - 12 * up, line)
        return middle

    place(root, 0)
    sketch.width, sketch.height = edges[-1], (len(sketch.leaves) + 0.4) * _ROW
    return sketch


def _indented(root: Branch) -> _Sketch:
    """A line for each node, which keeps the width of a page however large the tree."""
    sketch, ends = _Sketch(), []

    def place(branch: Branch, x: float) -> None:
        sketch.height += _LINE
        y, words = (
            sketch.height,
            shortened(branch.condition or "All rows", int((_WIDEST - x) / _CHARACTER)),
        )
        sketch.text(x, y, words)
        end = x + len(words) * _CHARACTER + 8
        sketch.width = max(sketch.width, end)
        if not branch.children:
            sketch.leaves.append((branch, y))
            ends.append((end, y))
        for child in branch.children:
            below, thickness = sketch.height + _LINE, 1 + 5 * child.weight
            sketch.link(x + 5, y + 10, x + 5, below, thickness)
            sketch.link(x + 5, below, x + _INDENT - 5, below, thickness)
            place(child, x + _INDENT)

    place(root, 0)
    for end, y in ends:
        sketch.link(end, y, sketch.width, y, 0.4)
    sketch.height += _LINE
    return sketch


def _wrapped(text: str, room: int) -> list[str]:
    return textwrap.wrap(text, room, max_lines=3, placeholder="…", break_long_words=False) or [""]
