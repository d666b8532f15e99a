"""Small bar charts of terms, one for each group or topic."""

from collections.abc import Sequence

import altair as alt
import polars as pl

from orebody.charts.theme import Chart, data, labels_of, themed
from orebody.core.words import one_line, shortened

_MOST_PANELS, _MOST_TERMS = 12, 8


def term_panels(panels: Sequence[tuple[str, pl.Series, pl.Series]], title: str) -> Chart:
    """Each has a name, its terms and their weights. A negative weight is drawn in orange."""
    charts, width = [], 360 if len(panels) <= 2 else 240 if len(panels) in (3, 5, 6, 9) else 180
    for name, terms, weights in panels[:_MOST_PANELS]:
        frame = pl.DataFrame(
            {"term": labels_of(terms.head(_MOST_TERMS), 26), "weight": weights.head(_MOST_TERMS)}
        )
        color = (
            pl.when(pl.col("weight") < 0).then(pl.lit("#d55e0055")).otherwise(pl.lit("#0b6aa844"))
        )
        frame = frame.with_columns(pl.col("weight").abs(), color=color).with_row_index("at")
        rows = alt.Chart(data(frame), width=width, height=alt.Step(20)).encode(
            alt.Y("at:O", axis=None, scale=alt.Scale(paddingInner=0.12))
        )
        bars = rows.mark_bar().encode(
            alt.X("weight:Q", axis=None), color=alt.Color("color:N", scale=None)
        )
        words = rows.mark_text(align="left", x=4).encode(text="term:N")
        heading = alt.Title(shortened(one_line(name), 30), fontSize=12, frame="group", offset=4)
        charts.append(alt.layer(bars, words, title=heading))
    part = f"The first {len(charts)} of {len(panels):,}" * (len(charts) < len(panels))
    return themed(alt.concat(*charts, columns=760 // width, spacing=16), title, part)
