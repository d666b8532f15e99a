"""How firm a choice is: lines that cross, a tornado, regions of choice, and risk profiles."""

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
    PALETTE,
    SOFT,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, PERCENT, figure, one_line, shortened

_MOST_BARS = 12


def _colors(options: Sequence[str]) -> alt.Color:
    return alt.Color(
        "option:N",
        scale=alt.Scale(domain=list(options), range=PALETTE),
        legend=alt.Legend(title=None, columns=4),
    )


def crossing_lines(
    places: NDArray[Any],
    values: NDArray[Any],
    options: Sequence[str],
    sign: int,
    now: float,
    flips: Sequence[float],
    name: str,
    title: str,
) -> Chart:
    """`values` are by option and place. Of many options, those that come nearest to the best."""
    gains = np.nan_to_num(sign * values, nan=-1e300)
    shown = np.sort(
        np.argsort((gains.max(axis=0) - gains).min(axis=1), kind="stable")[: len(PALETTE)]
    )
    names = labels_of(pl.Series([options[at] for at in shown]), 40)
    frame = pl.DataFrame(
        {
            "x": np.tile(places, len(shown)),
            "y": values[shown].ravel(),
            "option": names.gather(np.arange(len(shown)).repeat(len(places))),
        }
    )
    along = alt.X(
        "x:Q",
        axis=number_axis(NUMBER, shortened(one_line(name), 80), 10),
        scale=alt.Scale(domain=[places[0], places[-1]], nice=False),
    )
    up = alt.Y("y:Q", axis=number_axis(NUMBER), scale=alt.Scale(zero=False))
    marks = [
        (now, f"now {figure(now, 4)}", 8),
        *(
            (each, f"flips at {figure(each, 4)}", 24 + 15 * (at % 3))
            for at, each in enumerate(flips)
        ),
    ]
    own = pl.DataFrame(
        [each for each in marks if places[0] <= each[0] <= places[-1]],
        {"x": float, "text": str, "top": float},
        orient="row",
    )
    rules = alt.Chart(data(own)).encode(along)
    layers = (
        rules.mark_rule(color=SOFT, strokeDash=[4, 3]),
        alt.Chart(data(frame), width=WIDTH, height=280)
        .mark_line(strokeWidth=2.2)
        .encode(along, up, _colors(names.to_list())),
        rules.mark_text(align="left", dx=5, fontSize=11).encode(
            y=alt.Y("top:Q", scale=None, axis=None), text="text:N"
        ),
    )
    return themed(
        alt.layer(*layers),
        shortened(one_line(title), 110),
        f"The {'highest' if sign > 0 else 'lowest'} line is the best choice",
    )


def tornado(table: pl.DataFrame, base: float, measure: str) -> Chart:
    own = table.drop_nulls("swing").head(_MOST_BARS).with_row_index("at")
    sides = [
        own.select(
            "at",
            end=f"value_at_{side}",
            start=pl.lit(base),
            side=pl.lit(f"input {side}"),
            text=pl.Series([figure(each, 4) for each in own[side]], dtype=pl.String),
        )
        for side in ("low", "high")
    ]
    ends = pl.concat(sides).filter(pl.col("end") != base)
    row = alt.Y("at:O", axis=None, scale=alt.Scale(paddingInner=0.3, domain=own["at"].to_list()))
    along = alt.X(
        "end:Q",
        axis=number_axis(NUMBER, measure.capitalize(), 7),
        scale=alt.Scale(zero=False, padding=60),
    )
    colors = alt.Color(
        "side:N",
        scale=alt.Scale(domain=["input low", "input high"], range=[LIGHT_BLUE, BLUE]),
        legend=alt.Legend(title=None),
    )
    names = own.select("at", name=labels_of(own["input"], 46))
    layers = [
        alt.Chart(data(ends)).mark_bar().encode(along, row, colors, x2="start"),
        alt.Chart(data(pl.DataFrame({"end": [base]}))).mark_rule(color=INK).encode(along),
        alt.Chart(data(names)).mark_text(align="right", x=-8).encode(row, text="name:N"),
        *(
            alt.Chart(data(ends.filter(part)))
            .mark_text(align=align, dx=dx, fontSize=11, color=SOFT)  # type: ignore[arg-type]
            .encode(along, row, text="text:N")
            for part, align, dx in (
                (pl.col("end") < base, "right", -4),
                (pl.col("end") > base, "left", 4),
            )
        ),
    ]
    chart = alt.layer(*layers, width=WIDTH - 220, height=26 * max(own.height, 1))
    return themed(
        chart, "Each input at its low and its high", "The best choice is made anew each time"
    )


def regions(
    grid: pl.DataFrame, options: Sequence[str], first: tuple[str, float], second: tuple[str, float]
) -> Chart:
    """Rows of `first`, `second` and `choice`. Each input comes with its present value."""
    own, place = grid.drop_nulls("choice"), {}
    cells = {"option": labels_of(own["choice"], 40)}
    for field, channel, column, (name, _) in (
        ("x", alt.X, "first", first),
        ("y", alt.Y, "second", second),
    ):
        steps = grid[column].unique().sort()
        half = (steps[1] - steps[0]) / 2
        cells |= {field: own[column] - half, f"{field}2": own[column] + half}
        scale = alt.Scale(domain=[steps[0] - half, steps[-1] + half], nice=False, zero=False)
        place[field] = channel(
            f"{field}:Q", axis=number_axis(NUMBER, shortened(one_line(name), 70), 7), scale=scale
        )
    chosen = labels_of(
        pl.Series([each for each in options if each in own["choice"]], dtype=pl.String), 40
    )
    tiles = alt.Chart(data(pl.DataFrame(cells)), width=WIDTH - 120, height=360).mark_rect(
        strokeWidth=0.6
    )
    now = alt.Chart(data(pl.DataFrame({"x": [first[1]], "y": [second[1]]}))).encode(**place)  # type: ignore[arg-type]
    layers = (
        tiles.encode(color=_colors(chosen.to_list()), x2="x2", y2="y2", **place),
        now.mark_point(
            size=130, filled=True, color="#fefefe", stroke="#111111", opacity=1, clip=True
        ),
    )
    return themed(
        alt.layer(*layers),
        "The best choice for each pair of values",
        "The dot is where they are now",
    )


def risk_profiles(profile: pl.DataFrame, minimizes: bool) -> Chart:
    """Rows of `option`, `payoff` and `cumulative`, which rise within each option."""
    options = profile["option"].unique(maintain_order=True).head(len(PALETTE))
    own = profile.filter(pl.col("option").is_in(options.implode())).select(
        "option", "payoff", "cumulative"
    )
    starts = own.unique("option", keep="first", maintain_order=True).with_columns(cumulative=0.0)
    frame = pl.concat([starts, own]).with_row_index("at")
    chart = (
        alt.Chart(
            data(frame.with_columns(option=labels_of(frame["option"], 40))), width=WIDTH, height=240
        )
        .mark_line(interpolate="step-after", strokeWidth=2.2, opacity=0.9)
        .encode(
            alt.X(
                "payoff:Q",
                axis=number_axis(NUMBER, "Cost" if minimizes else "Payoff", 8),
                scale=alt.Scale(zero=False, padding=16),
            ),
            alt.Y("cumulative:Q", axis=number_axis(PERCENT)),
            _colors(labels_of(options, 40).to_list()),
            order="at:Q",
        )
    )
    side = "left" if minimizes else "right"
    return themed(
        chart,
        "The chance of ending at or below each amount",
        f"A line further to the {side} is better, and a steeper one is safer",
    )
