"""Small panels of how a model's mean answer moves with each column."""

from collections.abc import Collection
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.theme import RULE, Chart, data, labels_of, number_axis, themed
from orebody.core.words import NUMBER, Format, capitalized, shortened


def dependence_panels(
    curves: pl.DataFrame, dates: Collection[str], shown_as: Format, answer: str
) -> Chart:
    """`curves` has `name`, `value`, `mean`, and for a column that runs along a scale, `number`."""
    ends: Any = [curves["mean"].min(), curves["mean"].max()]
    height = alt.Y(
        "mean:Q",
        scale=alt.Scale(domain=ends, padding=10, zero=False, nice=False),
        axis=number_axis(shown_as, ticks=4),
    )
    panels: list[Any] = []
    for (name,), curve in curves.group_by("name", maintain_order=True):
        title = alt.Title(shortened(name, 32), fontSize=12, frame="group", offset=4)
        frame = curve.select("mean", x=pl.col("number") * (864e5 if name in dates else 1))
        if curve["number"].has_nulls():
            names = labels_of(curve["value"], 22)
            along = alt.X(
                "x:N",
                sort=None,
                axis=alt.Axis(
                    title=None,
                    labelAngle=-30 * (sum(map(len, names)) > 30),
                    grid=True,
                    gridColor=RULE,
                    ticks=False,
                    labelPadding=6,
                ),
            )
            marks = alt.Chart(data(frame.with_columns(x=names))).mark_circle(size=80, opacity=1)
        else:
            along = alt.X(
                "x:Q", scale=alt.Scale(zero=False, nice=False), axis=number_axis(NUMBER, ticks=4)
            )
            if name in dates:
                along = alt.X(
                    "x:T", scale=alt.Scale(type="utc"), axis=alt.Axis(title=None, tickCount=3)
                )
            marks = alt.Chart(data(frame)).mark_line(strokeWidth=2.2, point=curve.height < 8)
        panels.append(marks.encode(along, height).properties(width=210, height=130, title=title))
    remark = f"{capitalized(shortened(answer, 70))}, on average, if every row had that value"
    return themed(alt.concat(*panels, columns=3, spacing=26), "", remark)
