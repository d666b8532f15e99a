"""A decision tree from left to right, with each node's value and the best path marked."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import polars as pl

from orebody.charts.theme import BLUE, INK, MUTED, SOFT, Chart, placed, themed
from orebody.core.words import one_line, shortened

_ROW, _CHARACTER, _BEND, _LONGEST = 38, 6.4, 16, 30
_SHAPES = {"decision": "square", "chance": "circle", "payoff": "triangle-left"}


class Twig(NamedTuple):
    name: str
    details: str
    kind: str
    value: str
    is_best: bool
    children: Sequence["Twig"]


def draw_decisions(root: Twig, title: str, subtitle: str) -> Chart:
    widths: list[float] = []
    lines: list[dict[str, Any]] = []
    nodes: list[dict[str, Any]] = []

    def name_of(twig: Twig) -> str:
        return shortened(one_line(twig.name), _LONGEST)

    def measure(twig: Twig, depth: int) -> None:
        inside = len(twig.value) + 3 if twig.children else 0
        needed = (
            _CHARACTER * max(len(name_of(twig)) + inside, len(twig.details) * 0.9) + 2 * _BEND + 10
        )
        widths[depth:] = [max(needed, *widths[depth : depth + 1], 0), *widths[depth + 1 :]]
        for child in twig.children:
            measure(child, depth + 1)

    def place(twig: Twig, depth: int) -> float:
        left, right = sum(widths[:depth]), sum(widths[: depth + 1])
        below = [place(child, depth + 1) for child in twig.children]
        y = (
            (below[0] + below[-1]) / 2
            if below
            else _ROW * (0.6 + sum(each["is_end"] for each in nodes))
        )
        ways = [
            (left + _BEND, y, right, y, twig),
            *(
                (right, y, right + _BEND, end, child)
                for end, child in zip(below, twig.children, strict=True)
            ),
        ]
        for x, start, x2, end, own in ways:
            lines.append(
                {
                    "x": x,
                    "y": start,
                    "x2": x2,
                    "y2": end,
                    "color": BLUE if own.is_best else MUTED,
                    "width": 3.0 if own.is_best else 1.4,
                }
            )
        nodes.append(
            {
                "x": right,
                "y": y,
                "left": left + _BEND + 3,
                "is_end": not below,
                "name": name_of(twig),
                "details": twig.details,
                "value": twig.value,
                "shape": _SHAPES[twig.kind],
                "color": BLUE if twig.is_best else MUTED,
            }
        )
        return y

    measure(root, 0)
    place(root, 0)
    frame, color = pl.DataFrame(nodes), alt.Color("color:N", scale=None)
    starts, is_end = placed(frame.with_columns(x="left")), pl.col("is_end")
    bold: Any = {"fontWeight": "bold", "color": INK}
    layers = [
        placed(pl.DataFrame(lines))
        .mark_rule(strokeCap="round")
        .encode(
            x2="x2:Q", y2="y2:Q", color=color, strokeWidth=alt.StrokeWidth("width:Q", scale=None)
        ),
        placed(frame)
        .mark_point(filled=True, size=170, opacity=1)
        .encode(shape=alt.Shape("shape:N", scale=None), color=color),
        starts.mark_text(align="left", dy=-9).encode(text="name:N"),
        starts.mark_text(align="left", dy=10, fontSize=11, color=SOFT).encode(text="details:N"),
        placed(frame.filter(~is_end))
        .mark_text(align="right", dx=-9, dy=-9, **bold)
        .encode(text="value:N"),
        placed(frame.filter(is_end)).mark_text(align="left", dx=11, **bold).encode(text="value:N"),
    ]
    return themed(
        alt.layer(
            *layers, width=sum(widths) + 70, height=_ROW * (frame.filter(is_end).height + 0.2)
        ),
        title,
        subtitle,
    )
