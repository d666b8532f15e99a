"""A flow chart: steps from left to right, joined by bands as wide as what passes."""

from collections import Counter
from collections.abc import Sequence
from itertools import cycle
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import polars as pl

from orebody.charts.theme import INK, PALETTE, SOFT, WIDTH, Chart, placed, themed
from orebody.core.words import shortened

_HEIGHT, _BAR, _GAP, _LINE = 260, 9, 10, 14
_LABEL = 170  # the room for a name outside the first and the last step

Node = tuple[int, str]


class Flow(NamedTuple):
    step: int  # of its start, from 0
    start: str
    end: str
    amount: int
    origin: str  # bands of one origin share a color


def draw_flows(flows: Sequence[Flow], title: str, subtitle: str = "") -> Chart:
    leaving, arriving = Counter[Node](), Counter[Node]()
    for step, start, end, amount, _ in flows:
        leaving[step, start] += amount
        arriving[step + 1, end] += amount
    sizes, steps = leaving | arriving, 2 + max(each.step for each in flows)
    scale = _HEIGHT / sum(each.amount for each in flows if each.step == 0)
    stride = (WIDTH + 100 - 2 * _LABEL) / (steps - 1)
    tops: dict[Node, float] = {}
    colors = dict(zip(dict.fromkeys(each.origin for each in flows), cycle(PALETTE), strict=False))
    for step in range(steps):
        nodes = sorted((node for node in sizes if node[0] == step), key=lambda node: -sizes[node])
        sources = {
            node: [(step - 1, each.start) for each in flows if (each.step + 1, each.end) == node]
            for node in nodes
        }
        wishes = {node: np.mean([tops[each] for each in sources[node]] or 0) for node in nodes}
        free = 0.0
        for node in sorted(nodes, key=wishes.__getitem__):
            tops[node] = max(free, min((tops[each] for each in sources[node]), default=0))
            free = tops[node] + max(sizes[node] * scale, _LINE) + _GAP

    used = [Counter[Node](), Counter[Node]()]
    bands: list[dict[str, Any]] = []
    amounts, along = [], np.linspace(0, 1, 17)
    ordered = sorted(
        flows, key=lambda each: (tops[each.step, each.start], tops[each.step + 1, each.end])
    )
    for number, (step, start, end, amount, origin) in enumerate(ordered):
        ends = (step, start), (step + 1, end)
        left, right = (
            tops[node] + side[node] * scale for node, side in zip(ends, used, strict=True)
        )
        for node, side in zip(ends, used, strict=True):
            side[node] += amount
        x, height = _LABEL + step * stride + _BAR, max(amount * scale, 1)
        for part in along:
            y = left + (right - left) * part * part * (3 - 2 * part)
            at_x = x + part * (stride - _BAR)
            bands.append(
                {"x": at_x, "y": y, "y2": y + height, "band": number, "color": colors[origin]}
            )
        if height >= 10:
            amounts.append(
                {"x": x + stride - _BAR - 5, "y": right + height / 2, "text": f"{amount:,}"}
            )
    bars = pl.DataFrame(
        [
            (
                _LABEL + step * stride,
                top,
                top + max(sizes[step, name] * scale, 1),
                step,
                shortened(name, 24),
            )
            for (step, name), top in tops.items()
        ],
        ["x", "y", "y2", "step", "text"],
        orient="row",
    ).with_columns(x2=pl.col("x") + _BAR)
    names = bars.with_columns(y=(pl.col("y") + pl.col("y2")) / 2)
    layers = [
        placed(pl.DataFrame(bands))
        .mark_area(opacity=0.35, orient="vertical")
        .encode(y2="y2", detail="band:N", color=alt.Color("color:N", scale=None)),
        placed(bars).mark_rect(color=INK).encode(x2="x2", y2="y2"),
        placed(names.filter(step=0)).mark_text(align="right", dx=-6).encode(text="text:N"),
        placed(names.filter(pl.col("step") > 0))
        .mark_text(align="left", dx=_BAR + 6)
        .encode(text="text:N"),
    ]
    if amounts:
        numbers = placed(pl.DataFrame(amounts)).encode(text="text:N")
        layers.append(numbers.mark_text(align="right", color=SOFT, fontSize=11))
    height = int(bars["y2"].to_numpy().max()) + _GAP
    return themed(alt.layer(*layers).properties(width=WIDTH + 100, height=height), title, subtitle)
