"""The entropy graph: a block for each branch, as wide as its rows and as high as its impurity."""

from collections.abc import Mapping

import altair as alt
import polars as pl

from orebody.charts.theme import LIGHT_BLUE, SOFT, Chart, data, labels_of, number_axis, themed
from orebody.core.words import NUMBER, shortened

_WIDTH, _MOST_BLOCKS, _LETTER_WIDTH = 370, 60, 6
_MOST_TIMES_WHOLE = 4


def impurity_graph(panels: Mapping[str, pl.DataFrame], impurity: str, whole: float) -> Chart:
    """Each panel has `branch`, `rows` and the impurity. Its area is what the split leaves."""
    blocks = {name: _blocks(branches, impurity) for name, branches in panels.items()}
    highest = max(whole, *(each["height"].to_numpy().max() for each in blocks.values()))
    top = min(highest, _MOST_TIMES_WHOLE * whole)  # or one wild branch would flatten the rest
    height = alt.Y("height:Q", scale=alt.Scale(domain=[0, top]), axis=number_axis(NUMBER, ticks=3))
    across = alt.Scale(domain=[0, 1])
    charts = []
    for name, frame in blocks.items():
        shown = frame.with_columns(pl.col("height").clip(upper_bound=top))
        base = alt.Chart(data(shown), width=_WIDTH, height=110)
        layers = [
            base.mark_rect(color=LIGHT_BLUE, stroke="white", strokeWidth=0.5).encode(
                x=alt.X("start:Q", axis=None, scale=across), x2="end", y=height, y2=alt.datum(0)
            ),
            base.mark_text(baseline="top", y=114, fontSize=11).encode(x="middle:Q", text="label:N"),
            alt.Chart(data(pl.DataFrame({"height": [whole]})))
            .mark_rule(color=SOFT, strokeDash=[4, 3])
            .encode(y=height),
        ]
        heading = alt.Title(shortened(name, 50), fontSize=12, frame="group", offset=4)
        charts.append(alt.layer(*layers, title=heading))
    return themed(
        alt.concat(*charts, columns=2, spacing=30),
        f"The {impurity} that each split leaves",
        f"A branch is as wide as its share of the rows. The dashes mark the {impurity} before."
        + " The tallest are cut off." * bool(top < highest),
    )


def _blocks(branches: pl.DataFrame, impurity: str) -> pl.DataFrame:
    """The purest first. Very many are merged with their neighbors, which keeps the area."""
    rows, together = pl.col("rows"), -(-branches.height // _MOST_BLOCKS)
    frame = (
        branches.sort(impurity, maintain_order=True)
        .group_by((pl.int_range(pl.len()) // together).alias("block"), maintain_order=True)
        .agg(
            rows.sum(),
            pl.when(pl.len() == 1).then(pl.first("branch")).otherwise(pl.lit("")).alias("branch"),
            height=(pl.col(impurity) * rows).sum() / rows.sum(),
        )
        .with_columns(share=rows / rows.sum(), end=rows.cum_sum() / rows.sum())
    )
    rooms = (frame["share"] * _WIDTH / _LETTER_WIDTH).cast(pl.Int64)
    labels = [
        shortened(text, room) if room >= min(len(text), 5) and room else ""
        for text, room in zip(labels_of(frame["branch"]), rooms, strict=True)
    ]
    return frame.select(
        "height",
        "end",
        start=pl.col("end") - pl.col("share"),
        middle=pl.col("end") - pl.col("share") / 2,
        label=pl.Series(labels),
    )
