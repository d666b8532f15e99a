"""Charts of many numbers at once: heat maps, point clouds and scatter matrices."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.charts.theme import (
    BLUE,
    LOSS,
    ON_DARK,
    ON_LIGHT,
    RULE,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, shortened

_MOST_POINTS = 1000


def heat_map(
    values: NDArray[Any],
    down: Sequence[str],
    across: Sequence[str],
    title: str,
    subtitle: str,
    texts: NDArray[Any] | None = None,
    cell: tuple[int, int] | None = None,
) -> Chart:
    """Numbers from -1 to 1 in a grid, or `texts` shaded by them. A NaN leaves its cell empty."""
    rows, columns = np.nonzero(~np.isnan(values))
    cells = pl.DataFrame({"row": rows, "column": columns, "value": values[rows, columns]})
    if texts is not None:
        cells = cells.with_columns(text=texts[rows, columns])
    step, height = cell or (
        (110, 56)
        if texts is not None and len(across) <= 5
        else (52 if len(across) <= 10 else 34, 28)
    )

    def axis(**settings: Any) -> alt.Axis:
        # Cells are placed by number, and their names are looked up in a parameter of the chart.
        return alt.Axis(
            title=None, domain=False, ticks=False, labelPadding=6, labelLimit=170, **settings
        )

    names = alt.param(
        name="names",
        value={
            "down": labels_of(pl.Series(down), 28).to_list(),
            "across": labels_of(pl.Series(across), 28).to_list(),
        },
    )
    slanted = max(map(len, across)) > max(6, step // 7 - 1)
    base = alt.Chart(data(cells), width=alt.Step(step), height=alt.Step(height)).encode(
        x=alt.X(
            "column:O",
            scale=alt.Scale(domain=list(range(len(across)))),
            axis=axis(labelExpr="names.across[datum.value]", labelAngle=-40 if slanted else 0),
        ),
        y=alt.Y(
            "row:O",
            scale=alt.Scale(domain=list(range(len(down)))),
            axis=axis(labelExpr="names.down[datum.value]"),
        ),
    )
    colors = alt.Scale(domain=[-1, 0, 1], range=[LOSS, "#f7f9fb", BLUE], interpolate="lab")
    tiles = base.mark_rect(stroke="white").encode(
        color=alt.Color("value:Q", scale=colors, legend=None)
    )
    ink = alt.when("abs(datum.value) > 0.7").then(alt.value(ON_DARK)).otherwise(alt.value(ON_LIGHT))
    text = alt.Text("value:Q", format=".2f") if texts is None else alt.Text("text:N")
    numbers = base.mark_text(fontSize=11).encode(text=text, color=ink)
    return themed(alt.layer(tiles, numbers).add_params(names), title, subtitle)


def _sampled(frame: pl.DataFrame, seed: int, most: int) -> tuple[pl.DataFrame, str]:
    if frame.height <= most:
        return frame, ""
    return frame.sample(most, seed=seed), f"A random {most:,} of {frame.height:,} rows"


def points(x: pl.Series, y: pl.Series, groups: pl.Series | None, seed: int, title: str) -> Chart:
    frame = pl.DataFrame({"x": x, "y": y} | ({} if groups is None else {"group": groups}))
    frame, part = _sampled(frame, seed, _MOST_POINTS)
    color: dict[str, Any] = {}
    if groups is not None:
        frame = frame.with_columns(group=labels_of(frame["group"]))
        color = {"color": alt.Color("group:N", title=groups.name)}
    chart = alt.Chart(data(frame), width=WIDTH, height=380).mark_circle(size=40, opacity=0.7)
    return themed(
        chart.encode(_position(alt.X, "x", x.name, 8), _position(alt.Y, "y", y.name, 5), **color),
        title,
        part,
    )


def _position(channel: Any, field: str, title: str | None, ticks: int, **settings: Any) -> Any:
    axis = number_axis(NUMBER, title and shortened(title, 24), ticks)
    for name, value in settings.items():
        axis[name] = value
    return channel(f"{field}:Q", scale=alt.Scale(zero=False, padding=6), axis=axis)


def scatter_matrix(columns: Sequence[pl.Series], seed: int) -> Chart:
    """Each pair once, in a triangle."""
    frame, part = _sampled(
        pl.DataFrame({f"v{at}": each for at, each in enumerate(columns)}), seed, _MOST_POINTS // 2
    )
    size, last = min(260, (WIDTH - 40) // (len(columns) - 1) - 14), len(columns) - 1
    lines = [
        alt.hconcat(
            *(
                alt.Chart(width=size, height=size * 0.8, view=alt.ViewBackground(stroke=RULE))
                .mark_circle(size=50 if frame.height < 100 else 14, opacity=0.55)
                .encode(
                    _position(
                        alt.X, f"v{x}", columns[x].name if y == last else None, 3, labels=y == last
                    ),
                    _position(
                        alt.Y,
                        f"v{y}",
                        None if x else columns[y].name,
                        3,
                        labels=not x,
                        minExtent=0 if x else 40,
                    ),
                )
                for x in range(y)
            ),
            spacing=10,
        )
        for y in range(1, len(columns))
    ]
    return themed(alt.vconcat(*lines, data=data(frame), spacing=10), "Each pair of numbers", part)
