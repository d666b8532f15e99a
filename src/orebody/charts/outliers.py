"""Where flagged rows lie in each column, among the rest."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.charts.theme import LOSS, MUTED, WIDTH, Chart, data, number_axis, themed
from orebody.core.words import Format, one_line, shortened

_MOST_NUMBERED = 5


def strips(
    panels: Sequence[tuple[str, NDArray[Any], NDArray[Any], Format]],
    numbers: NDArray[Any],
    rows: int,
) -> Chart:
    """A panel has a name, some ordinary values and the flagged ones, whose rows are `numbers`."""
    charts = []
    for name, ordinary, flagged, shown_as in panels:
        place: Any = {
            "x": alt.X(
                "x:Q", scale=alt.Scale(zero=False, padding=14), axis=number_axis(shown_as, ticks=8)
            ),
            "y": alt.Y("y:Q", scale=alt.Scale(domain=[-0.2, 1.2]), axis=None),
        }
        # The golden ratio spreads dots evenly, and the same way each time.
        plain, odd = (
            pl.DataFrame({"x": each, "y": (np.arange(len(each)) * 0.618 + 0.5) % 1})
            for each in (ordinary, flagged)
        )
        named = odd.with_columns(row=numbers).head(_MOST_NUMBERED)
        layers = (
            alt.Chart(data(plain)).mark_circle(color=MUTED, size=24, opacity=0.7).encode(**place),
            alt.Chart(data(odd)).mark_circle(color=LOSS, size=40, opacity=0.85).encode(**place),
            alt.Chart(data(named))
            .mark_text(align="left", dx=6, fontSize=11)
            .encode(text="row:N", **place),
        )
        title = alt.Title(shortened(one_line(name), 60), fontSize=12, frame="group", offset=2)
        charts.append(alt.layer(*layers, width=WIDTH, height=56, title=title))
    others = len(panels[0][1])
    part = f"; gray is {others:,} of the others" if others + len(numbers) < rows else ""
    told = f"Orange rows are flagged, and the strongest have their numbers{part}"
    return themed(alt.vconcat(*charts, spacing=10), "Where the outliers lie", told)
