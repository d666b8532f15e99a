"""Amounts by member: bars of several kinds, pictographs and heat maps. All start at zero."""

import math
from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.gallery.plot import Measure, Plot, plain_axis
from orebody.charts.theme import (
    BLUE,
    INK,
    LOSS,
    MUTED,
    ON_DARK,
    ON_LIGHT,
    PALETTE,
    SOFT,
    Chart,
    data,
)
from orebody.core.names import unused
from orebody.core.words import PERCENT

_ROW = 28
_PERSON = (
    "M0,-1a.36,.36 0 1 1 0,.72a.36,.36 0 1 1 0,-.72M-.62,1V.3a.5,.5 0 0 1 .5,-.5h.24a.5,.5 0 0 1 "
    ".5,.5V1Z"
)
_MOST_ICONS, _MOST_TEXTS = 20, 300


def _down(plot: Plot, members: list[str] | None = None) -> alt.Y:
    scale = alt.Scale(domain=members or plot.members("x"), paddingInner=0.25)
    return alt.Y(
        "x:N",
        scale=scale,
        axis=plain_axis(domain=False, labelLimit=plot.label_room, labelColor=INK),
    )


def _texts(measure: Measure, values: pl.Series) -> pl.Series:
    decimals = replace(measure.shown_as, rounded=True).decimals(values.drop_nulls())
    return pl.Series(["" if each is None else measure.shown_as(each, decimals) for each in values])


def _sized(plot: Plot, chart: Any, rows: float, *remarks: str) -> Chart:
    return plot.finished(
        chart.properties(width=plot.width - plot.label_room - 70, height=rows * _ROW), *remarks
    )


def _end_labels(base: Any) -> Any:
    return base.mark_text(align="left", dx=5, fontSize=11).encode(x="end:Q", text="text:N")


def bar(plot: Plot) -> Chart:
    measure, series = plot.measures[0], plot.members("series")
    shade = (
        pl.when(pl.col("x") == plot.others)
        .then(pl.lit(MUTED))
        .when(pl.col("v0") < 0)
        .then(pl.lit(LOSS))
    )
    frame = plot.frame.with_columns(
        text=_texts(measure, plot.frame["v0"]),
        end=pl.col("v0").clip(lower_bound=0),
        shade=shade.otherwise(pl.lit(BLUE)),
    )
    base, color = plot.base(frame).encode(y=_down(plot)), alt.Color("shade:N", scale=None)
    if plot.has_series:
        base, color = (
            base.encode(yOffset=alt.YOffset("series:N", scale=alt.Scale(domain=series))),
            plot.colors(),
        )
    bars = base.mark_bar().encode(x=alt.X("v0:Q", axis=measure.axis()), color=color)
    return _sized(
        plot,
        alt.layer(bars, _end_labels(base)),
        len(plot.members("x")) * max(1, 0.62 * len(series)),
    )


def stacked(plot: Plot, as_shares: bool = False) -> Chart:
    order = {name: at for at, name in enumerate(plot.members("series"))}
    frame = plot.frame.with_columns(layer=pl.col("series").replace_strict(order))
    measure = (
        Measure(f"Share of {plot.measures[0].title.lower()}", PERCENT)
        if as_shares
        else plot.measures[0]
    )
    x = alt.X("v0:Q", stack="normalize" if as_shares else "zero", axis=measure.axis())
    layers = [
        plot.base(frame)
        .mark_bar(stroke="white", strokeWidth=0.5)
        .encode(x=x, y=_down(plot), color=plot.colors(), order="layer:Q")
    ]
    if not as_shares:
        totals = frame.group_by("x", maintain_order=True).agg(
            total=pl.sum("v0"), end=pl.col("v0").clip(lower_bound=0).sum()
        )
        totals = totals.with_columns(text=_texts(measure, totals["total"]))
        layers.append(_end_labels(alt.Chart(data(totals)).encode(y=_down(plot))))
    return _sized(plot, alt.layer(*layers), len(plot.members("x")))


def percent(plot: Plot) -> Chart:
    return stacked(plot, as_shares=True)


def waterfall(plot: Plot) -> Chart:
    measure, total = plot.measures[0], unused("Total", plot.members("x"))
    steps = plot.frame.with_columns(pl.col("v0").fill_null(0)).select(
        "x", "tip", "pick", "v0",
        start=pl.col("v0").cum_sum() - pl.col("v0"),
        shade=pl.when(pl.col("v0") < 0).then(pl.lit(LOSS)).otherwise(pl.lit(BLUE)),
    )  # fmt: skip
    whole = float(steps["v0"].sum())
    closing = {
        "x": total,
        "tip": f"{total}: {measure.shown_as(whole)}",
        "pick": "",
        "v0": whole,
        "start": 0.0,
        "shade": SOFT,
    }
    frame = pl.concat([steps, pl.DataFrame([closing])]).with_columns(
        stop=pl.col("start") + pl.col("v0")
    )
    frame = frame.with_columns(
        text=_texts(measure, frame["v0"]),
        end=pl.max_horizontal("start", "stop"),
        next=pl.col("x").shift(-1),
    )
    y = _down(plot, frame["x"].to_list())
    base = plot.base(frame).encode(y=y)
    links = (
        alt.Chart(data(frame.head(-1))).mark_rule(color=MUTED).encode(y=y, y2="next:N", x="stop:Q")
    )
    bars = base.mark_bar().encode(
        x=alt.X("start:Q", axis=measure.axis()), x2="stop", color=alt.Color("shade:N", scale=None)
    )
    return _sized(plot, alt.layer(links, bars, _end_labels(base)), frame.height)


def pareto(plot: Plot) -> Chart:
    frame = plot.frame.with_columns(
        running=pl.col("v0").fill_null(0).cum_sum() / pl.col("v0").sum()
    )
    is_needed = pl.col("running").shift(fill_value=0) < 0.8
    frame = frame.with_columns(
        shade=pl.when(is_needed & (pl.col("x") != plot.others))
        .then(pl.lit(BLUE))
        .otherwise(pl.lit(MUTED))
    )
    slant = -40 if 7 * sum(map(len, plot.members("x"))) > 0.7 * plot.width else 0
    slant = -90 if slant and plot.width < 28 * frame.height else slant
    x = alt.X(
        "x:N",
        scale=alt.Scale(domain=plot.members("x"), paddingInner=0.2),
        axis=plain_axis(labelAngle=slant, labelLimit=130),
    )
    base = plot.base(frame).encode(x=x)
    bars = base.mark_bar().encode(
        y=alt.Y("v0:Q", axis=plot.measures[0].axis()), color=alt.Color("shade:N", scale=None)
    )
    right = Measure("Running share", PERCENT).axis()
    right.orient, right.grid = "right", False
    share = alt.Y("running:Q", scale=alt.Scale(domain=[0, 1]), axis=right)
    line = alt.layer(
        base.mark_line(color=PALETTE[1], strokeWidth=2).encode(y=share),
        base.mark_circle(color=PALETTE[1], opacity=1).encode(y=share),
        alt.Chart(data(pl.DataFrame({"running": [0.8]})))
        .mark_rule(color=MUTED, strokeDash=[5, 4])
        .encode(y=share),
    )
    chart = (
        alt.layer(bars, line)
        .resolve_scale(y="independent")
        .properties(width=plot.width - 120, height=300)
    )
    return plot.finished(chart, "The dashed line is 80% of the total")


def pie(plot: Plot) -> Chart:
    values, radius = plot.frame["v0"], min(140, plot.width // 2 - 50)
    shares = (values / values.sum()).to_list()
    frame = plot.frame.with_row_index("at").with_columns(
        text=pl.Series([PERCENT(each, 0) if each >= 0.015 else "" for each in shares])
    )
    base = plot.base(frame).encode(theta=alt.Theta("v0:Q", stack=True), order="at:Q")
    slices = base.mark_arc(outerRadius=radius, stroke="white", strokeWidth=1.5).encode(
        color=plot.colors("x")
    )
    chart = alt.layer(slices, base.mark_text(radius=radius + 20).encode(text="text:N"))
    whole = (
        f"{plot.measures[0].title}: {plot.measures[0].shown_as.brief(float(values.sum()))} in all"
    )
    return plot.finished(chart.properties(width=2 * radius + 80, height=2 * radius + 60), whole)


def pictograph(plot: Plot) -> Chart:
    measure, values = plot.measures[0], plot.frame["v0"].fill_null(0)
    room = max(5, min(_MOST_ICONS, (plot.width - plot.label_room - 70) // 22))
    least = max(values.to_list()) / room
    power = 10.0 ** math.floor(math.log10(least))
    unit = next(power * each for each in (1, 2, 5, 10) if power * each >= least)
    unit = max(unit, 1) if (values % 1 == 0).all() else unit
    frame = plot.frame.with_columns(icons=values / unit, text=_texts(measure, values)).with_columns(
        end=pl.col("icons").ceil()
    )
    icons = (
        frame.with_columns(at=pl.int_ranges(pl.col("end").cast(pl.Int64)))
        .filter(pl.col("end") > 0)
        .explode("at")
    )
    icons = icons.with_columns(
        area=(pl.col("icons") - pl.col("at")).clip(upper_bound=1) * 330, at=pl.col("at") + 0.5
    )
    x = alt.X("at:Q", axis=None, scale=alt.Scale(domain=[0, room], nice=False))
    shape = "circle" if measure.shown_as.style == "currency" or (values % 1 != 0).any() else _PERSON
    marks = (
        plot.base(icons)
        .mark_point(shape=shape, filled=True, opacity=1)
        .encode(x=x, y=_down(plot), size=alt.Size("area:Q", scale=None))
    )
    chart = alt.layer(marks, _end_labels(plot.base(frame).encode(y=_down(plot))))
    return _sized(
        plot,
        chart,
        frame.height * 1.1,
        f"{measure.title}: a whole symbol is {measure.shown_as.brief(unit)}",
    )


def heatmap(plot: Plot) -> Chart:
    measure, across, values = plot.measures[0], plot.members("series"), plot.frame["v0"]
    low, high = min(values.drop_nulls(), default=0), max(values.drop_nulls(), default=0)
    scale = alt.Scale(
        domain=[0, max(high, 0)], range=["#eef5fa", "#084d7a"], interpolate="lab", nice=True
    )
    reach = max(-low, high) or 1
    if low < 0:
        scale = alt.Scale(
            domain=[-reach, 0, reach], range=[LOSS, "#f7f9fb", BLUE], interpolate="lab"
        )
    frame = plot.frame.with_columns(
        text=_texts(measure, values), is_dark=values.abs() > 0.6 * reach
    )
    step = min(110, (plot.width - plot.label_room - 90) / len(across))
    slant = 0 if 7 * max(map(len, across)) <= step else -90
    x = alt.X(
        "series:N",
        scale=alt.Scale(domain=across),
        axis=plain_axis(
            domain=False, labelAngle=slant, orient="top", labelLimit=140, labelOverlap=step < 12
        ),
    )
    y = _down(plot)
    y["scale"].paddingInner = 0
    base = plot.base(frame).encode(x=x, y=y)
    legend = alt.Legend(
        title=None,
        orient="right",
        labelExpr=measure.axis()["labelExpr"],
        format="~%" if measure.shown_as.style == "percent" else alt.Undefined,
    )
    layers = [
        base.mark_rect(stroke="white").encode(color=alt.Color("v0:Q", scale=scale, legend=legend))
    ]
    if frame.height <= _MOST_TEXTS and 6.5 * max(map(len, frame["text"])) < step:
        ink = alt.when("datum.is_dark").then(alt.value(ON_DARK)).otherwise(alt.value(ON_LIGHT))
        layers.append(base.mark_text(fontSize=11).encode(text="text:N", color=ink))
    chart = alt.layer(*layers).properties(
        width=step * len(across), height=_ROW * len(plot.members("x"))
    )
    return plot.finished(chart, measure.title)
