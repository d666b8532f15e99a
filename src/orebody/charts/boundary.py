"""A model's answers over two columns as shaded regions, with the rows as dots."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import polars as pl

from orebody.charts.theme import (
    BLUE,
    INK,
    LOSS,
    MUTED,
    WIDTH,
    Chart,
    class_colors,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, shortened

_MILLISECONDS_A_DAY = 86_400_000


class Side(NamedTuple):
    name: str
    low: float
    high: float
    members: Sequence[str]  # of a category, which lie at 0, 1, 2, ...
    is_date: bool  # in days


def decision_regions(
    regions: pl.DataFrame,
    dots: pl.DataFrame,
    sides: Sequence[Side],
    classes: Sequence[str],
    positive: int,
    target: str,
    remark: str,
    lines: pl.DataFrame | None = None,
    is_ruled: bool = False,
) -> Chart:
    """An `outcome` is a position in `classes`, or where there are none, an amount.

    `lines` are strokes from `x` and `y` to `x2` and `y2`, heavier where `is_main`.
    """
    places: dict[str, Any] = {}
    for axis, channel, side in zip("xy", (alt.X, alt.Y), sides, strict=True):
        title, unit = shortened(side.name, 60), _MILLISECONDS_A_DAY if side.is_date else 1
        scale = alt.Scale(domain=[side.low * unit, side.high * unit], nice=False, zero=False)
        ticks = number_axis(NUMBER, title, 8)
        if side.members:
            names = f"members.{axis}[datum.value]"
            ticks = alt.Axis(
                title=title,
                values=list(range(len(side.members))),
                labelExpr=names,
                ticks=False,
                labelPadding=6,
                labelOverlap=False,
            )
            ticks.labelAngle = -35 if axis == "x" and sum(map(len, side.members)) > 80 else 0
        elif side.is_date:
            scale.type, ticks = "utc", alt.Axis(title=title, tickCount=6)
            stretched = pl.selectors.starts_with(axis) * unit
            regions, dots = regions.with_columns(stretched), dots.with_columns(stretched)
            lines = None if lines is None else lines.with_columns(stretched)
        ticks.grid = False
        places[axis] = channel(f"{axis}:{'T' if side.is_date else 'Q'}", scale=scale, axis=ticks)
    if classes:
        regions, dots = (
            each.with_columns(outcome=pl.Series(classes).gather(each["outcome"].cast(pl.Int64)))
            for each in (regions, dots)
        )
        color = class_colors("outcome:N", classes, positive, target)
    else:
        amounts = np.concatenate([regions["outcome"], dots["outcome"]])
        shades = alt.Scale(range=["#cfe3f1", BLUE, "#06304d"], interpolate="lab")
        if amounts.min() < 0 < amounts.max():
            shades = alt.Scale(range=[LOSS, MUTED, BLUE], domainMid=0, interpolate="lab")
        color = alt.Color("outcome:Q", title=target, scale=shades).legend(orient="right")
    members = {
        axis: labels_of(pl.Series(side.members, dtype=pl.String), 24).to_list()
        for axis, side in zip("xy", sides, strict=True)
    }
    shading = alt.Chart(data(regions)).mark_rect(
        fillOpacity=0.22 if classes else 0.55, stroke="white", strokeWidth=0.7 * is_ruled
    )
    rows = alt.Chart(data(dots)).mark_circle(size=34, opacity=0.9, stroke="white", strokeWidth=0.5)
    layers = alt.layer(
        shading.encode(x2="x2", y2="y2", color=color, **places), rows.encode(color=color, **places)
    )
    if "is_ringed" in dots:
        rings = alt.Chart(data(dots.filter("is_ringed")))
        layers += rings.mark_point(size=75, color=INK, strokeWidth=0.8, opacity=0.55).encode(
            **places
        )
    if lines is not None:
        width = alt.when("datum.is_main").then(alt.value(2)).otherwise(alt.value(1))
        strokes = alt.Chart(data(lines)).mark_rule(color=INK)
        layers += strokes.encode(x2="x2", y2="y2", strokeWidth=width, **places)
    return themed(
        layers.add_params(alt.param(name="members", value=members)).properties(
            width=WIDTH - 80, height=400
        ),
        "",
        remark,
    )
