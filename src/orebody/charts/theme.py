"""The one look of every chart, applied chart by chart and never to the whole process."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import polars as pl

from orebody.core.words import Format, label, shortened

Chart = alt.Chart | alt.LayerChart | alt.FacetChart | alt.ConcatChart | alt.HConcatChart

# After Okabe and Ito: these stay apart for readers with any common color blindness.
PALETTE = ["#0b6aa8", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7a6fb0", "#8c8c3c"]
BLUE, LIGHT_BLUE, LOSS = PALETTE[0], "#7fb2d6", "#d55e00"
INK, SOFT, RULE, MUTED = "#1b2733", "#566472", "#dde3e9", "#b4c2cf"
# For text on a fill, which keeps its color when the workbench darkens white and INK.
ON_DARK, ON_LIGHT = "#fefefe", "#111111"
FONT = "Arial, Helvetica, Liberation Sans, sans-serif"
WIDTH = 760

_CONFIG = {
    "font": FONT,
    "background": "white",
    "view": {"stroke": None},
    "mark": {"color": BLUE, "aria": False},
    "text": {"color": INK, "fontSize": 12},
    "range": {"category": PALETTE},
    "title": {"anchor": "start", "color": INK, "fontSize": 13, "subtitleColor": SOFT, "offset": 10},
    "axis": {
        "labelColor": SOFT,
        "labelFontSize": 12,
        "titleColor": SOFT,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": "#edf0f3",
        "domainColor": MUTED,
        "tickColor": MUTED,
    },
    "legend": {
        "labelColor": INK,
        "labelFontSize": 12,
        "titleColor": SOFT,
        "orient": "top",
        "labelLimit": 220,
    },
    "header": {"labelColor": INK, "labelFontSize": 12, "labelFontWeight": "bold"},
}


def data(frame: pl.DataFrame) -> alt.InlineData:
    """A chart's rows. Builders name the columns themselves, so users' names are never fields."""
    numbers = pl.selectors.decimal() | pl.selectors.float()
    finite = numbers.cast(pl.Float64).replace([float("inf"), float("-inf")], None).fill_nan(None)
    plain = frame.with_columns(finite, pl.selectors.temporal().dt.to_string("iso:strict"))
    return alt.InlineData(values=plain.to_dicts())


def placed(frame: pl.DataFrame) -> alt.Chart:
    """A chart whose rows give their own places, as `x` and `y` in pixels."""
    at: Any = {"x": alt.X("x:Q", scale=None, axis=None), "y": alt.Y("y:Q", scale=None, axis=None)}
    return alt.Chart(data(frame)).encode(**at)


def labels_of(values: pl.Series, most: int = 64) -> pl.Series:
    texts = [shortened(" ".join(label(value).split()), most) for value in values.to_list()]
    return pl.Series(texts, dtype=pl.String)


def class_colors(field: str, classes: Sequence[str], positive: int, title: str) -> alt.Color:
    """The class of interest gets the color that stands out. Too many classes get no legend."""
    in_order = [name for at, name in enumerate(classes) if at != positive]
    in_order.insert(1, classes[positive])
    has_legend = 1 < len(classes) <= len(PALETTE)
    legend = (
        alt.Legend(title=title, symbolType="square", columns=6, symbolOpacity=1)
        if has_legend
        else None
    )
    return alt.Color(field, scale=alt.Scale(domain=in_order, range=PALETTE), legend=legend)


def themed(chart: Any, title: str = "", subtitle: str = "") -> Chart:
    if title:
        chart = chart.properties(title=alt.Title(title, subtitle=subtitle or alt.Undefined))
    elif subtitle:  # Vega draws no subtitle without a title
        chart = chart.properties(title=alt.Title(subtitle, color=SOFT, fontWeight="normal"))
    finished: Chart = chart.properties(config=_CONFIG)
    return finished


def number_axis(shown_as: Format, title: str | None = None, ticks: int = 5) -> alt.Axis:
    if shown_as.style == "percent":
        return alt.Axis(
            title=title, format="~%", tickCount=ticks, domain=False, ticks=False, labelPadding=6
        )
    short = (
        "abs(datum.value) < 1000 ? format(datum.value, '~r') : replace(format(datum.value, '~s'), "
        "'G', 'B')"
    )
    return alt.Axis(
        title=title,
        labelExpr=short,
        tickCount=ticks,
        labelSeparation=6,
        domain=False,
        ticks=False,
        labelPadding=6,
    )
