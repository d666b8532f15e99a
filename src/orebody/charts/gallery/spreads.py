"""How numbers are spread, alone or against each other: histograms, boxes, dots and bubbles."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import altair as alt
import numpy as np
import polars as pl

from orebody.charts.gallery.plot import Measure, Plot, plain_axis
from orebody.charts.theme import BLUE, INK, LIGHT_BLUE, MUTED, SOFT, Chart, data

MOST_POINTS = 2000

_HEIGHT = 360
_MOST_BINS, _MOST_OUTLIERS, _MOST_NAMED = 40, 40, 25


class Fit(NamedTuple):
    slope: float
    intercept: float
    r_squared: float


def fit_of(x: pl.Series, y: pl.Series) -> Fit | None:
    """By least squares, on all the points."""
    a, b = x.to_numpy(), y.to_numpy()
    if len(a) < 3 or not np.ptp(a) or not np.ptp(b):
        return None
    across, up = a - a.mean(), b - b.mean()
    slope = float(across @ up / (across @ across))
    return Fit(slope, float(b.mean() - slope * a.mean()), slope * float(across @ up / (up @ up)))


def bins_of(values: pl.Series) -> pl.DataFrame:
    """Bins of a round width, near that of Freedman and Diaconis. Each holds its lower edge."""
    numbers = values.to_numpy()
    span, (first, third) = float(np.ptp(numbers)), np.quantile(numbers, [0.25, 0.75])
    wanted = (
        min(max(2 * (third - first) / len(numbers) ** (1 / 3), span / _MOST_BINS), span / 5) or 1
    )
    wanted = max(wanted, 1 if (numbers % 1 == 0).all() else 0, np.abs(numbers).max() * 1e-12)
    power = 10.0 ** math.floor(math.log10(wanted))
    width = next(power * each for each in (1, 2, 5, 10) if power * each >= wanted)
    places = np.floor(np.round(numbers / width, 9)).astype(np.int64)
    counts = np.bincount(places - places.min())
    edges = [float(f"{width * at:.14g}") for at in range(places.min(), places.max() + 2)]
    return pl.DataFrame({"from": edges[:-1], "to": edges[1:], "count": counts})


def histogram(plot: Plot) -> Chart:
    bins, measure = bins_of(plot.frame["v0"]), plot.measures[0]
    tips = [
        f"{measure.shown_as(low)} to under {measure.shown_as(high)}: {count:,}"
        for low, high, count in bins.rows()
    ]
    bars = plot.base(bins.with_columns(tip=pl.Series(tips), zero=0)).mark_rect(
        stroke="white", strokeWidth=0.6
    )
    axis = measure.axis(plot.width // 90)
    axis.grid = False
    x = alt.X("from:Q", scale=alt.Scale(zero=False, nice=False), axis=axis)
    chart = bars.encode(
        x=x, x2="to", y=alt.Y("count:Q", axis=Measure("How many").axis()), y2="zero"
    )
    return plot.finished(chart.properties(width=plot.width - 60, height=_HEIGHT - 60))


def boxes_of(frame: pl.DataFrame) -> pl.DataFrame:
    """Whiskers reach the last values within 1.5 interquartile ranges of the box."""
    value = pl.col("v0")
    first, third = value.quantile(0.25, "linear"), value.quantile(0.75, "linear")
    is_near = value.is_between(first - 1.5 * (third - first), third + 1.5 * (third - first))
    return frame.group_by("x", maintain_order=True).agg(
        count=pl.len(),
        low=value.filter(is_near).min(),
        q25=first,
        median=value.median(),
        q75=third,
        high=value.filter(is_near).max(),
        outliers=value.filter(~is_near).unique().sort(),
    )


def box(plot: Plot) -> Chart:
    boxes, measure = boxes_of(plot.frame), plot.measures[0]
    show = measure.shown_as.brief
    tips = [
        f"{name}{name and ': '}median {show(middle)}, half from {show(first)} to {show(third)}, of "
        f"{count:,}"
        for name, count, _, first, middle, third, *_ in boxes.rows()
    ]
    far = [
        (name, values[at])
        for name, values in boxes.select("x", "outliers").rows()
        for at in np.unique(
            np.linspace(0, len(values) - 1, min(len(values), _MOST_OUTLIERS)).astype(int)
        )
    ]
    y = alt.Y(
        "x:N",
        scale=alt.Scale(domain=boxes["x"].to_list()),
        axis=plain_axis(domain=False, labelColor=INK, labelLimit=plot.label_room),
    )
    base = plot.base(boxes.drop("outliers").with_columns(tip=pl.Series(tips))).encode(y=y)
    x = alt.X("low:Q", scale=alt.Scale(zero=False), axis=measure.axis(plot.width // 110))
    dots = alt.Chart(data(pl.DataFrame(far, {"x": pl.String, "low": pl.Float64}, orient="row")))
    chart = alt.layer(
        base.mark_rule(color=SOFT).encode(x=x, x2="high"),
        base.mark_bar(size=20, color=LIGHT_BLUE).encode(x="q25:Q", x2="q75"),
        base.mark_tick(size=20, thickness=2.5, color=INK, opacity=1).encode(x="median:Q"),
        dots.mark_circle(size=18, opacity=0.6).encode(x=x, y=y),
    ).properties(width=plot.width - plot.label_room - 20, height=38 * boxes.height)
    thinned = "Of many outliers, some are drawn" * (len(far) < boxes["outliers"].list.len().sum())
    return plot.finished(chart, "A box holds the middle half, and its line is the median", thinned)


def sampled(plot: Plot) -> Plot:
    if plot.frame.height <= MOST_POINTS:
        return plot
    kept = np.sort(np.random.default_rng(0).choice(plot.frame.height, MOST_POINTS, replace=False))
    remark = f"A random {MOST_POINTS:,} of {plot.frame.height:,} points are drawn"
    return replace(plot, frame=plot.frame[kept], remarks=[*plot.remarks, remark])


def _axes(plot: Plot) -> dict[str, Any]:
    """Fixed to all the points, so that they hold still while a slider moves."""

    def scale(column: str) -> alt.Scale:
        ends = plot.frame[column].min(), plot.frame[column].max()
        return alt.Scale(domain=ends, zero=False, nice=False, padding=26)  # type: ignore[arg-type]

    return {
        "x": alt.X("v0:Q", scale=scale("v0"), axis=plot.measures[0].axis(plot.width // 100)),
        "y": alt.Y("v1:Q", scale=scale("v1"), axis=plot.measures[1].axis()),
    }


def _names(plot: Plot, base: Any, rise: int) -> list[Any]:
    is_few = 1 < plot.frame["x"].n_unique() <= _MOST_NAMED
    return (
        [base.mark_text(dy=-rise, fontSize=10.5, color=SOFT).encode(text="x:N")] if is_few else []
    )


def scatter(plot: Plot, fit: Fit | None) -> Chart:
    base, remark = plot.base().encode(**_axes(plot)), ""
    is_crowded = plot.frame.height > 200
    layers = [
        base.mark_circle(size=26 if is_crowded else 70, opacity=0.5 if is_crowded else 0.85).encode(
            color=plot.colors()
        ),
        *_names(plot, base, 11),
    ]
    if fit:
        ends = plot.frame.select(v0=pl.concat([pl.min("v0"), pl.max("v0")])).with_columns(
            v1=fit.intercept + fit.slope * pl.col("v0")
        )
        layers.append(
            alt.Chart(data(ends))
            .mark_line(color=INK, strokeWidth=1.5, clip=True)
            .encode(**_axes(plot))
        )
        remark = f"The line is the least-squares fit, with R² {fit.r_squared:.2f}"
    return plot.finished(
        alt.layer(*layers).properties(width=plot.width - 60, height=_HEIGHT), remark
    )


def bubble(plot: Plot) -> Chart:
    """With a `moment` column, a slider shows one at a time. A picture shows the last."""
    moments = plot.members("moment") if "moment" in plot.frame.columns else []
    frame = plot.frame.sort("v2", descending=True)  # so that no small one is hidden
    if moments:
        frame = frame.with_columns(
            turn=pl.col("moment").replace_strict({name: at for at, name in enumerate(moments)})
        )
    base = plot.base(frame).encode(**_axes(plot))
    area = alt.Size(
        "v2:Q",
        scale=alt.Scale(domain=[0, max(frame["v2"]) or 1], range=[0, 2400 * plot.width / 760]),
        legend=None,
    )
    color = plot.colors() if plot.has_series else alt.value(BLUE)
    layers = [
        base.mark_circle(opacity=0.65, stroke="white").encode(size=area, color=color),
        *_names(plot, base, -20),
    ]
    chart = alt.layer(*layers)
    if moments:
        slider = alt.binding_range(min=0, max=len(moments) - 1, step=1, name="Time ")
        when = alt.Chart(data(frame.select("turn", "moment").unique(maintain_order=True)))
        caption = when.mark_text(
            x=8, y=8, align="left", baseline="top", fontSize=34, fontWeight="bold", color=MUTED
        ).encode(text="moment:N")
        chart = alt.layer(
            *(each.transform_filter("datum.turn == turn") for each in (caption, *layers))
        )
        chart = chart.add_params(alt.param(name="turn", value=len(moments) - 1, bind=slider))
    return plot.finished(
        chart.properties(width=plot.width - 60, height=_HEIGHT),
        f"A bubble's area is its {plot.measures[2].title.lower()}",
    )
