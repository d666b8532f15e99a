"""Bars, lines, dots, intervals and histograms. Each takes its titles from its Series."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.theme import (
    BLUE,
    LIGHT_BLUE,
    LOSS,
    MUTED,
    SOFT,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, Format, label, shortened

MOST_BARS = 25
MOST_POINTS = 2000

_SCALE_ENDS: list[tuple[int, Any, int]] = [(0, "left", 0), (-1, "right", 185)]


def _part_of(shown: int, whole: int, what: str) -> str:
    return f"The first {shown:,} of {whole:,} {what}" if shown < whole else ""


def bars(labels: pl.Series, panels: Sequence[tuple[pl.Series, Format]], title: str = "") -> Chart:
    """Horizontal bars in the order given, from zero, with a panel for each series of values."""
    names = labels_of(labels.head(MOST_BARS))
    width = (WIDTH - 120) // len(panels) - 30 * (len(panels) > 1)
    row = alt.Y("row:O", axis=None, scale=alt.Scale(paddingInner=0.3))
    height = alt.Step(26)
    # Rows are placed by number, so two members with one label keep a bar each.
    caption = alt.Chart(
        data(pl.DataFrame({"name": names}).with_row_index("row")), width=1, height=height
    )
    charts: list[Any] = [caption.mark_text(align="right").encode(y=row, text="name:N")]
    for values, shown_as in panels:
        numbers = values.head(MOST_BARS).cast(pl.Float64)
        decimals = replace(shown_as, rounded=True).decimals(numbers.drop_nulls())
        texts = ["" if value is None else shown_as(value, decimals) for value in numbers]
        color = BLUE if len(charts) == 1 else LIGHT_BLUE
        frame = pl.DataFrame({"value": numbers, "text": texts}).with_row_index("row")
        frame = frame.with_columns(
            end=pl.col("value").clip(lower_bound=0).fill_null(0),
            color=pl.when(pl.col("value") < 0).then(pl.lit(LOSS)).otherwise(pl.lit(color)),
        )
        base = alt.Chart(data(frame), width=width, height=height).encode(y=row)
        bar = base.mark_bar().encode(
            x=alt.X("value:Q", axis=None), color=alt.Color("color:N", scale=None)
        )
        text = base.mark_text(align="left", dx=5).encode(x="end:Q", text="text:N")
        heading = alt.Title(shortened(values.name, 60), color=SOFT, fontSize=12, frame="group")
        charts.append(alt.layer(bar, text, title=heading))
    chart = alt.hconcat(*charts, spacing=22).resolve_scale(y="shared")
    return themed(chart, title, _part_of(len(names), len(labels), "bars"))


def lines(
    times: pl.Series,
    values: pl.Series,
    shown_as: Format = NUMBER,
    series: pl.Series | None = None,
    title: str = "",
    stressed: Collection[object] = (),
) -> Chart:
    """Values over labeled periods, a line a member of `series`. `stressed` periods get a dot."""
    frame = pl.DataFrame({"time": labels_of(times), "value": values})
    frame = frame.with_columns(series=pl.lit("") if series is None else labels_of(series))
    members = frame["series"].unique(maintain_order=True)
    periods = frame["time"].unique().sort()
    frame = frame.filter(
        pl.col("series").is_in(members.head(8).implode()),
        pl.col("time").is_in(periods.tail(MOST_POINTS).implode()),
    )
    stride = next((n for n in (1, 2, 3, 4, 6, 12) if len(periods) <= 10 * n), len(periods) // 8)
    axis = alt.Axis(title=None, labelAngle=0, values=periods.gather_every(stride).to_list())
    base = alt.Chart(data(frame), width=WIDTH + 40, height=250).encode(
        x=alt.X("time:O", axis=axis, scale=alt.Scale(type="point", padding=0.3)),
        y=alt.Y("value:Q", axis=number_axis(shown_as)),
    )
    line = base.mark_line(strokeWidth=2, point=len(periods) <= 16, strokeJoin="round")
    if series is not None:
        line = line.encode(color=alt.Color("series:N", title=None, sort=None))
    layers = [line]
    if stressed:
        points = frame.filter(pl.col("time").is_in([label(time) for time in stressed]))
        texts = [f"{time}: {shown_as.brief(value)}" for time, value, _ in points.rows()]
        marked = base.properties(data=data(points.with_columns(text=pl.Series(texts))))
        layers += [
            marked.mark_point(filled=True, size=60, opacity=1),
            marked.mark_text(align="right", dx=-8, dy=-6, fontWeight="bold").encode(text="text:N"),
        ]
    cuts = _part_of(min(8, len(members)), len(members), "lines")
    if len(periods) > MOST_POINTS:
        cuts = f"The last {MOST_POINTS:,} of {len(periods):,} periods. {cuts}"
    return themed(alt.layer(*layers), title or values.name, cuts)


def scatter(
    x: pl.Series, y: pl.Series, shade: pl.Series, formats: Mapping[str, Format], title: str
) -> Chart:
    frame = pl.DataFrame({"x": x, "y": y, "shade": shade}).head(MOST_POINTS).sort("shade")
    chart = (
        alt.Chart(data(frame), width=WIDTH, height=300)
        .mark_circle(size=70, opacity=0.85)
        .encode(
            x=alt.X(
                "x:Q",
                scale=alt.Scale(zero=False),
                axis=number_axis(formats.get(x.name, NUMBER), x.name, 8),
            ),
            y=alt.Y(
                "y:Q",
                scale=alt.Scale(zero=False),
                axis=number_axis(formats.get(y.name, NUMBER), y.name),
            ),
            color=alt.Color(
                "shade:Q", title=shade.name, scale=alt.Scale(range=[MUTED, BLUE, "#06304d"])
            ).legend(orient="right"),
        )
    )
    return themed(chart, title, _part_of(frame.height, len(x), "points"))


def intervals(
    labels: pl.Series, values: pl.Series, lower: pl.Series, upper: pl.Series, shown_as: Format
) -> Chart:
    """A dot for each label, on a line that spans its interval."""
    frame = pl.DataFrame({"value": values, "lower": lower, "upper": upper}).head(MOST_BARS)
    names = labels_of(labels.head(MOST_BARS))
    frame = frame.with_columns(
        name=names, text=pl.Series(list(map(shown_as, frame["value"])))
    ).with_row_index("row")
    base = alt.Chart(data(frame), width=WIDTH - 160, height=alt.Step(38)).encode(
        y=alt.Y("row:O", axis=None)
    )
    along = alt.X(
        "value:Q", scale=alt.Scale(zero=False, padding=20), axis=number_axis(shown_as, ticks=7)
    )
    layers = [
        base.mark_rule(color=LIGHT_BLUE, strokeWidth=4, strokeCap="round").encode(
            x="lower:Q", x2="upper"
        ),
        base.mark_circle(size=90, opacity=1).encode(x=along),
        base.mark_text(dy=-12, fontSize=11).encode(x="value:Q", text="text:N"),
        base.mark_text(align="right", x=-8).encode(text="name:N"),
    ]
    return themed(alt.layer(*layers), values.name, _part_of(frame.height, len(labels), "groups"))


def distributions(
    panels: Mapping[str, tuple[Sequence[str], Sequence[int], bool]], whole: int
) -> Chart:
    """Small charts of (labels, counts, whether the labels run along a scale), four to a row."""
    charts = []
    for name, (labels, counts, is_scale) in panels.items():
        frame = pl.DataFrame(
            {"label": labels_of(pl.Series(labels), 22), "count": counts}
        ).with_row_index("at")
        heading = alt.Title(shortened(name, 28), fontSize=12, frame="group", offset=4)
        base = alt.Chart(data(frame), width=185, height=90)
        if is_scale:
            place = alt.X("at:O", axis=None, scale=alt.Scale(paddingInner=0.08))
            marks = base.mark_bar().encode(x=place, y=alt.Y("count:Q", axis=None))
            ends = [
                alt.Chart(data(frame[at]))
                .mark_text(align=align, baseline="top", color=SOFT, fontSize=11, x=x, y=94)
                .encode(text="label:N")
                for at, align, x in _SCALE_ENDS
            ]
            charts.append(alt.layer(marks, *ends, title=heading))
        else:
            rows = base.encode(
                y=alt.Y(
                    "at:O", axis=None, scale=alt.Scale(domain=list(range(5)), paddingInner=0.15)
                )
            )
            marks = rows.mark_bar(color="#c5dcec").encode(x=alt.X("count:Q", axis=None))
            names = rows.mark_text(align="left", x=3, fontSize=11).encode(text="label:N")
            sizes = rows.mark_text(align="right", x=183, fontSize=11, color=SOFT).encode(
                text=alt.Text("count:Q", format=",")
            )
            charts.append(alt.layer(marks, names, sizes, title=heading))
    return themed(
        alt.concat(*charts, columns=4, spacing=26), "", _part_of(len(panels), whole, "columns")
    )
