"""Charts over time: forecasts, a decomposition, a control chart and stretches of a series."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.charts.theme import (
    BLUE,
    INK,
    LIGHT_BLUE,
    LOSS,
    MUTED,
    PALETTE,
    SOFT,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, Format, one_line, shortened

_MOST_POINTS = 1600


def thinned(frame: pl.DataFrame, by: str, most: int = _MOST_POINTS) -> pl.DataFrame:
    """The lowest and the highest row of each stretch, which draw the same outline."""
    if frame.height <= most:
        return frame
    size = -(-2 * frame.height // most)
    values = frame[by].to_numpy()
    stretches = np.pad(values, (0, -len(values) % size), "edge").reshape(-1, size)
    blanks, starts = np.isnan(stretches), np.arange(len(stretches)) * size
    ends = (
        np.where(blanks, np.inf, stretches).argmin(1),
        np.where(blanks, -np.inf, stretches).argmax(1),
    )
    return frame[
        np.unique(np.concatenate([starts + each for each in ends]).clip(max=len(values) - 1))
    ]


def _over_time(frame: pl.DataFrame, ticks: int = 8, **size: Any) -> alt.Chart:
    """Times are drawn as the wall clock had them, wherever the reader is."""
    times = frame["time"]
    axis: Any = {"title": None, "grid": False, "tickCount": ticks, "labelSeparation": 8}
    if times.dtype.is_numeric():
        along = alt.X(
            "time:Q", scale=alt.Scale(zero=False, nice=False), axis=alt.Axis(format="~f", **axis)
        )
        return alt.Chart(data(frame), **size).encode(along)
    if times.dtype == pl.Datetime:
        times = times.dt.replace_time_zone(None)
    formats: Any = {
        "quarter": "%b %Y",
        "month": "%b %Y",
        "week": "%d %b",
        "date": "%d %b",
        "day": "%d %b",
        "hours": "%H:%M",
        "minutes": "%H:%M",
    }
    along = alt.X("time:T", scale=alt.Scale(type="utc"), axis=alt.Axis(format=formats, **axis))
    return alt.Chart(data(frame.with_columns(time=times.dt.epoch("ms"))), **size).encode(along)


def _up(field: str, shown_as: Format, ticks: int = 5) -> alt.Y:
    axis = number_axis(shown_as, ticks=ticks)
    axis["minExtent"] = 36
    return alt.Y(f"{field}:Q", axis=axis, scale=alt.Scale(zero=False))


def _fan(frame: pl.DataFrame, shown_as: Format, ticks: int, **size: Any) -> Any:
    past, ahead = frame.filter(pl.col("forecast").is_null()), frame.drop_nulls("forecast")
    joint = (
        past.drop_nulls("value")
        .tail(1)
        .with_columns(forecast="value", lower="value", upper="value")
    )
    future = _over_time(pl.concat([joint, thinned(ahead, "forecast")]), ticks)
    is_few = frame.height <= 40
    return alt.layer(
        future.mark_area(color=LIGHT_BLUE, opacity=0.4).encode(_up("lower", shown_as), y2="upper"),
        _over_time(thinned(past, "value"), ticks)
        .mark_line(color=INK, strokeWidth=1.5, point=is_few and {"color": INK})
        .encode(_up("value", shown_as)),
        future.mark_line(color=BLUE, strokeWidth=2.2).encode(_up("forecast", shown_as)),
        **size,
    )


def fan(frame: pl.DataFrame, shown_as: Format, title: str, subtitle: str) -> Chart:
    """Rows of `time` with a `value`, then with a `forecast`, `lower` and `upper`."""
    return themed(_fan(frame, shown_as, 8, width=WIDTH, height=280), title, subtitle)


def _panel_title(text: str) -> alt.Title:
    return alt.Title(shortened(one_line(text), 60), fontSize=12, frame="group", offset=4)


def fans(panels: Sequence[tuple[str, pl.DataFrame]], shown_as: Format, whole: int) -> Chart:
    charts = [
        _fan(frame, shown_as, 3, width=215, height=120, title=_panel_title(shortened(name, 32)))
        for name, frame in panels
    ]
    part = f"The largest {len(panels)} of {whole:,} series. " * (len(panels) < whole)
    return themed(alt.concat(*charts, columns=3, spacing=20), "", f"{part}Each has its own scale")


def components(parts: pl.DataFrame, shown_as: Format, is_multiplied: bool) -> Chart:
    own = NUMBER if is_multiplied else shown_as

    def panel(name: str, color: str, numbers: Format) -> Any:
        frame = thinned(parts.select("time", value=name), "value")
        return (
            _over_time(frame)
            .mark_line(color=color, strokeWidth=1.5)
            .encode(_up("value", numbers, 3))
        )

    rows = (
        (
            "Values and trend",
            130,
            [panel("value", MUTED, shown_as), panel("trend", BLUE, shown_as)],
        ),
        ("Season", 80, [panel("season", BLUE, own)] * (parts["season"].n_unique() > 1)),
        ("Remainder", 80, [panel("remainder", SOFT, own)]),
    )
    charts = (
        alt.layer(*layers, width=WIDTH, height=height, title=_panel_title(title))
        for title, height, layers in rows
        if layers
    )
    sign = "×" if is_multiplied else "+"
    return themed(
        alt.vconcat(*charts, spacing=12),
        "Decomposition",
        f"Value = trend {sign} season {sign} remainder",
    )


def control_chart(frame: pl.DataFrame, events: pl.DataFrame, shown_as: Format, title: str) -> Chart:
    """`frame` has `value`, `expected`, `lower` and `upper`; `events` have `rank` and `is_shift`.

    Below it is each value's `deviation` between its limits, where a long series can still be read.
    """
    dots, shifts = events.filter(~pl.col("is_shift")), events.filter("is_shift")
    rules = _over_time(shifts).mark_rule(color=LOSS, strokeDash=[5, 3], strokeWidth=1.5)
    size: Any = {"width": WIDTH, "height": 190}

    def marks(field: str, numbers: Format) -> list[Any]:
        base = _over_time(dots).encode(_up(field, numbers))
        return [
            rules,
            base.mark_circle(color=LOSS, size=55, opacity=1),
            base.mark_text(align="left", dx=6, fontSize=11).encode(text="rank:N"),
        ]

    band = _over_time(thinned(frame, "expected")).mark_area(color=LIGHT_BLUE, opacity=0.35)
    values = _over_time(thinned(frame, "value")).mark_line(
        color=INK, strokeWidth=1 if frame.height > 300 else 1.5
    )
    upper = alt.layer(
        *[band.encode(_up("lower", shown_as), y2="upper")] * (frame.height <= _MOST_POINTS),
        values.encode(_up("value", shown_as)),
        *marks("value", shown_as),
        title=_panel_title(
            "Values" + ", and the band that was expected" * (frame.height <= _MOST_POINTS)
        ),
        **size,
    )
    limit = frame["limit"][0]
    limits = alt.Chart(data(pl.DataFrame({"deviation": [-limit, limit]}))).mark_rule(color=BLUE)
    lower = alt.layer(
        _over_time(thinned(frame, "deviation"))
        .mark_line(color=SOFT, strokeWidth=1)
        .encode(_up("deviation", NUMBER)),
        limits.encode(_up("deviation", NUMBER)),
        *marks("deviation", NUMBER),
        title=_panel_title("Deviations from the expected, and the control limits"),
        **size,
    )
    told = "Dots are the strongest spikes and dips, by rank. Dashed lines are level shifts"
    return themed(alt.vconcat(upper, lower, spacing=14), title, told)


def shapes(
    stretches: Sequence[tuple[str, NDArray[Any]]], title: str, times: pl.Series | None = None
) -> Chart:
    """Stretches of one length, laid over each other. The first stands out."""
    names = labels_of(pl.Series([name for name, _ in stretches]), 40)
    names = pl.Series(
        [f"{name} ({at})" if names[:at].eq(name).any() else name for at, name in enumerate(names)]
    )
    along = pl.Series(range(1, len(stretches[0][1]) + 1)) if times is None else times
    frames = (
        thinned(pl.DataFrame({"time": along, "value": values}), "value", 600).with_columns(
            name=pl.lit(name)
        )
        for name, (_, values) in zip(names, stretches, strict=True)
    )
    colors = alt.Scale(domain=names.to_list(), range=[INK, *PALETTE])
    chart = (
        _over_time(pl.concat(frames), width=WIDTH, height=220)
        .mark_line(strokeWidth=1.6, opacity=0.85)
        .encode(
            _up("value", NUMBER),
            color=alt.Color("name:N", scale=colors, legend=alt.Legend(title=None, columns=4)),
        )
    )
    return themed(chart, title, "Each is shifted and scaled to a mean of 0 and a deviation of 1")


def places(frame: pl.DataFrame, spans: pl.DataFrame, shown_as: Format, title: str) -> Chart:
    """A series with stretches shaded: rows of `time`, `end`, `name` and `is_odd`."""
    ends = spans["end"]
    if not ends.dtype.is_numeric():
        ends = (ends.dt.replace_time_zone(None) if ends.dtype == pl.Datetime else ends).dt.epoch(
            "ms"
        )
    color = pl.when("is_odd").then(pl.lit(LOSS)).otherwise(pl.lit(BLUE))
    marked = _over_time(spans.with_columns(end=ends, color=color))
    shade = alt.Color("color:N", scale=None)
    layers = (
        marked.mark_rect(opacity=0.25).encode(x2="end", color=shade),
        marked.mark_rule(opacity=0.5).encode(color=shade),
        _over_time(thinned(frame, "value"))
        .mark_line(color=INK, strokeWidth=1)
        .encode(_up("value", shown_as)),
        marked.mark_text(y=-7, align="left", fontSize=11).encode(text="name:N"),
    )
    return themed(alt.layer(*layers, width=WIDTH, height=200), title)
