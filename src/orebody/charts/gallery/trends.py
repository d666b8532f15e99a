"""Lines and areas along time, or any other scale."""

from typing import Any

import altair as alt
import numpy as np
import polars as pl

from orebody.charts.gallery.plot import Plot
from orebody.charts.theme import PALETTE, Chart

_HEIGHT = 320
_MOST_DOTS = 60


def _along(plot: Plot) -> tuple[alt.X, Any]:
    """Periods lie at their true distance, so that one without facts leaves a gap."""
    places, labels = plot.frame.select("place", "x").unique("place").sort("place")
    room = max(2, plot.width // (30 + 7 * max(map(len, labels))))
    stride = next(
        (n for n in (1, 2, 3, 4, 6, 12) if len(places) <= room * n), len(places) // room + 1
    )
    shown = np.arange(0, len(places), stride)
    ticks = alt.param(
        name="ticks", value={"places": places[shown].to_list(), "labels": labels[shown].to_list()}
    )
    axis = alt.Axis(
        title=None,
        grid=False,
        values=places[shown].to_list(),
        labelExpr="ticks.labels[indexof(ticks.places, datum.value)]",
        labelFlush=False,
    )
    return alt.X("place:Q", axis=axis, scale=alt.Scale(zero=False, nice=False, padding=14)), ticks


def _dots(plot: Plot) -> dict[str, Any]:
    """Too many to show are still there to be pointed at."""
    is_sparse = plot.frame["place"].n_unique() <= _MOST_DOTS
    return {"size": 36 if is_sparse else 60, "opacity": float(is_sparse)}


def line(plot: Plot) -> Chart:
    x, ticks = _along(plot)
    base = plot.base().encode(
        x=x, y=alt.Y("v0:Q", axis=plot.measures[0].axis()), color=plot.colors()
    )
    layers = alt.layer(
        base.mark_line(strokeWidth=2, strokeJoin="round"), base.mark_circle(**_dots(plot))
    )
    return plot.finished(layers.add_params(ticks).properties(width=plot.width - 60, height=_HEIGHT))


def two_axis(plot: Plot) -> Chart:
    x, ticks = _along(plot)
    sides = []
    for at, (color, side) in enumerate([(PALETTE[0], "left"), (PALETTE[5], "right")]):
        axis = plot.measures[at].axis()
        axis.orient, axis.titleColor, axis.labelColor, axis.grid = side, color, color, not at
        base = plot.base().encode(x=x, y=alt.Y(f"v{at}:Q", axis=axis))
        dashes = [6, 3] if at else [1, 0]
        sides.append(
            alt.layer(
                base.mark_line(color=color, strokeDash=dashes),
                base.mark_circle(color=color, **_dots(plot)),
            )
        )
    both = alt.layer(*sides).resolve_scale(y="independent").add_params(ticks)
    return plot.finished(
        both.properties(width=plot.width - 120, height=_HEIGHT),
        "The dashed line is on the right axis",
    )


def area(plot: Plot) -> Chart:
    x, ticks = _along(plot)
    series = pl.DataFrame({"series": plot.members("series")}).with_row_index("layer")
    # A stack needs every series at every place.
    grid = plot.frame.select("place").unique(maintain_order=True).join(series, how="cross")
    frame = grid.join(plot.frame, on=["place", "series"], how="left").with_columns(
        pl.col("v0").fill_null(0)
    )
    y = alt.Y("v0:Q", stack="zero", axis=plot.measures[0].axis())
    base = plot.base(frame).encode(x=x, y=y, color=plot.colors(), order="layer:Q")
    layers = alt.layer(base.mark_area(opacity=0.85), base.mark_circle(size=70, opacity=0))
    return plot.finished(layers.add_params(ticks).properties(width=plot.width - 60, height=_HEIGHT))
