"""A tree drawn from left to right, so that every leaf gets a line of its own to be read on."""

import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.theme import INK, MUTED, PALETTE, SOFT, Chart, data, themed

_ROW = 46
_BAR = 84
_CHARACTER = 6.1  # the mean width of one, in pixels


@dataclass(frozen=True)
class Branch:
    condition: str  # what leads here from the parent
    weight: float  # the share of all rows that come this way
    shares: Sequence[float]  # of each class
    outcome: str
    detail: str
    children: Sequence["Branch"] = ()

    def levels(self) -> Iterator[list["Branch"]]:
        level = list(self.children)
        while level:
            yield level
            level = [child for branch in level for child in branch.children]


def draw_tree(
    root: Branch, classes: Sequence[str], positive: int, target: str, subtitle: str = ""
) -> Chart:
    """The tree with branches as thick as their share of rows, and a bar of classes at each leaf."""
    levels = list(root.levels())
    room = max(20, 104 // max(1, len(levels)))
    edges = [8.0]
    for level in levels:
        longest = max(len(line) for branch in level for line in _wrapped(branch.condition, room))
        edges.append(edges[-1] + longest * _CHARACTER + 26)
    links: list[dict[str, Any]] = []
    texts: list[dict[str, Any]] = []
    leaves: list[tuple[Branch, float]] = []

    def place(branch: Branch, depth: int) -> float:
        if not branch.children:
            leaves.append((branch, (len(leaves) + 0.9) * _ROW))
            return leaves[-1][1]
        heights = [place(child, depth + 1) for child in branch.children]
        middle = (heights[0] + heights[-1]) / 2
        if not depth:
            links.append({"x": -44, "y": middle, "x2": edges[0], "y2": middle, "size": 8})
            texts.append({"x": -46, "y": middle - 12, "text": "All rows"})
        for child, y in zip(branch.children, heights, strict=True):
            x, end = edges[depth], edges[depth + 1 if child.children else -1]
            thickness = 1 + 7 * child.weight
            links.append({"x": x, "y": middle, "x2": x, "y2": y, "size": thickness})
            links.append({"x": x, "y": y, "x2": end, "y2": y, "size": thickness})
            # A leaf's line runs on to the last column, and its words may follow it.
            free = room if child.children else max(room, int((end - x - 26) / _CHARACTER))
            for up, line in enumerate(reversed(_wrapped(child.condition, free))):
                texts.append({"x": x + 9, "y": y - thickness / 2 - 8 - 12 * up, "text": line})
        return middle

    place(root, 0)
    start = edges[-1] + 6
    segments, outcomes, details = [], [], []
    for branch, y in leaves:
        x = start
        for name, share in zip(classes, branch.shares, strict=True):
            if share:
                segments.append(
                    {"x": x, "x2": x + share * _BAR, "y": y - 9, "y2": y + 9, "class": name}
                )
                x += share * _BAR
        outcomes.append({"x": start + _BAR + 8, "y": y - 7, "text": branch.outcome})
        details.append({"x": start + _BAR + 8, "y": y + 8, "text": branch.detail})

    def layer(rows: list[dict[str, Any]]) -> alt.Chart:
        at = {"x": alt.X("x:Q", scale=None, axis=None), "y": alt.Y("y:Q", scale=None, axis=None)}
        return alt.Chart(data(pl.DataFrame(rows))).encode(**at)  # type: ignore[arg-type]

    in_color_order = [name for at, name in enumerate(classes) if at != positive]
    in_color_order.insert(
        1, classes[positive]
    )  # the class of interest gets the color that stands out
    colors = alt.Scale(domain=in_color_order, range=PALETTE)
    legend = (
        alt.Legend(title=target, symbolType="square", columns=6)
        if len(classes) <= len(PALETTE)
        else None
    )
    layers = [
        layer(segments)
        .mark_rect()
        .encode(x2="x2", y2="y2", color=alt.Color("class:N", scale=colors, legend=legend)),
        layer(outcomes).mark_text(align="left", fontWeight="bold").encode(text="text:N"),
        layer(details).mark_text(align="left", color=SOFT, fontSize=11).encode(text="text:N"),
    ]
    if links:
        rules = layer(links).mark_rule(color=MUTED, strokeCap="round")
        layers += [
            rules.encode(x2="x2", y2="y2", strokeWidth=alt.StrokeWidth("size:Q", scale=None)),
            layer(texts).mark_text(align="left", color=INK, fontSize=11.5).encode(text="text:N"),
        ]
    chart = alt.layer(*layers).properties(width=start + _BAR + 8, height=(len(leaves) + 0.4) * _ROW)
    return themed(chart, "", subtitle)


def _wrapped(text: str, room: int) -> list[str]:
    return textwrap.wrap(text, room, max_lines=3, placeholder="…", break_long_words=False) or [""]
