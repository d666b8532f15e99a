"""Charts of an equation: its curve, the sizes of its effects, and its errors."""

from statistics import NormalDist
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from orebody.charts.scores import guide
from orebody.charts.theme import (
    BLUE,
    INK,
    LIGHT_BLUE,
    MUTED,
    PALETTE,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, Format, shortened

_MOST_EFFECTS, _MOST_DOTS, _MOST_NAMED = 15, 1000, 3
_FREE = alt.Scale(zero=False)


def fitted_curve(
    dots: pl.DataFrame,
    curve: pl.DataFrame,
    titles: tuple[str, str],
    shown_as: Format,
    is_date: bool,
    remark: str,
) -> Chart:
    """Both have `x` and `y`, and the curve may have `lower` and `upper`. A date is in days."""
    across, up = (shortened(each, 60) for each in titles)
    x = alt.X("x:Q", scale=_FREE, axis=number_axis(NUMBER, across, 8))
    if is_date:
        dots, curve = (each.with_columns(pl.col("x") * 864e5) for each in (dots, curve))
        x = alt.X("x:T", scale=alt.Scale(type="utc"), axis=alt.Axis(title=across, tickCount=6))
    y = alt.Y("y:Q", scale=_FREE, axis=number_axis(shown_as, up))
    line = alt.Chart(data(curve))
    layers = [
        alt.Chart(data(dots))
        .mark_circle(size=40, opacity=0.55 if dots.height > 99 else 0.9)
        .encode(x, y),
        line.mark_line(color=PALETTE[1], strokeWidth=2.4).encode(x, y),
    ]
    if "lower" in curve:
        band = line.mark_area(color=PALETTE[1], opacity=0.15)
        layers.insert(0, band.encode(x, alt.Y("lower:Q", scale=_FREE), y2="upper"))
    return themed(alt.layer(*layers).properties(width=WIDTH - 40, height=320), "", remark)


def effect_sizes(sizes: pl.DataFrame, title: str) -> Chart:
    """`term`, `estimate`, `lower` and `upper`; the largest first, and pale if it may be zero."""
    top = sizes.sort(pl.col("estimate").abs(), descending=True, maintain_order=True)[:_MOST_EFFECTS]
    is_clear = (pl.col("lower") * pl.col("upper") > 0).fill_null(not top["lower"].count())
    frame = top.with_columns(
        term=labels_of(top["term"], 48),
        color=pl.when(is_clear).then(pl.lit(BLUE)).otherwise(pl.lit(MUTED)),
    ).with_row_index("row")
    base = alt.Chart(data(frame), width=WIDTH - 240, height=alt.Step(24)).encode(
        y=alt.Y("row:O", axis=None)
    )
    along = alt.X("estimate:Q", scale=alt.Scale(padding=12), axis=number_axis(NUMBER, ticks=7))
    layers = [
        base.mark_circle(size=80, opacity=1).encode(
            x=along, color=alt.Color("color:N", scale=None)
        ),
        base.mark_text(align="right", x=-8).encode(text="term:N"),
        alt.Chart(data(pl.DataFrame({"zero": [0]}))).mark_rule(color=INK).encode(x="zero:Q"),
    ]
    remarks = [f"The largest {top.height} of {sizes.height:,}"] * (top.height < sizes.height)
    if top["lower"].count():
        spans = base.mark_rule(color=LIGHT_BLUE, strokeWidth=3, strokeCap="round")
        layers.insert(0, spans.encode(x="lower:Q", x2="upper"))
        remarks.append("A line is a 95% interval. A pale dot could be zero")
    return themed(alt.layer(*layers), shortened(title, 120), ". ".join(remarks))


def residual_panels(rows: pl.DataFrame, subject: str) -> Chart:
    """Errors against the fit, against the normal law, and against leverage."""
    rows = rows.drop_nulls()
    places = (rows["standardized"].rank("ordinal").to_numpy() - 0.5) / max(rows.height, 1)
    swaying = rows["cooks_distance"].arg_sort(descending=True)[:_MOST_NAMED].to_numpy()
    others = np.random.default_rng(0).permutation(rows.height)[:_MOST_DOTS]
    chosen = list(dict.fromkeys([*swaying.tolist(), *others.tolist()]))
    shown = rows[chosen].with_columns(
        normal=pl.Series(map(NormalDist().inv_cdf, places[chosen]), dtype=pl.Float64)
    )

    def panel(x: str, y: str, titles: tuple[str, str], is_diagonal: bool = False) -> Any:
        frame = shown.select("row", x=x, y=y)
        ends: Any = [frame["x"].min(), frame["x"].max()]
        place: Any = {
            "x": alt.X("x:Q", scale=_FREE, axis=number_axis(NUMBER, titles[0], 4)),
            "y": alt.Y("y:Q", scale=_FREE, axis=number_axis(NUMBER, titles[1])),
        }
        dots = alt.Chart(data(frame)).mark_circle(size=28, opacity=0.55).encode(**place)
        names = alt.Chart(data(frame[: _MOST_NAMED * (x == "leverage")]))
        texts = names.mark_text(align="right", dx=-5, fontSize=11).encode(text="row:N", **place)
        line = guide(ends, ends if is_diagonal else [0, 0])
        return alt.layer(dots, line, texts).properties(width=205, height=200)

    panels = alt.hconcat(
        panel("fitted", "residual", (f"Fitted {shortened(subject, 24)}", "Error")),
        panel("normal", "standardized", ("If errors were normal", "Standardized error"), True),
        panel("leverage", "standardized", ("Leverage", "Standardized error")),
        spacing=24,
    )
    part = f"{shown.height:,} of {rows.height:,} rows. " * (shown.height < rows.height)
    remark = (
        "Dots should scatter along the dashed lines. The rows that sway the fit most are numbered"
    )
    return themed(panels, "", part + remark)
