"""Charts of segments: a map, a profile, a dendrogram, a U-matrix and the choice of their number."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.charts.matrix import heat_map
from orebody.charts.theme import (
    INK,
    LOSS,
    MUTED,
    ON_DARK,
    ON_LIGHT,
    PALETTE,
    SOFT,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    themed,
)
from orebody.core.words import NUMBER, one_line, shortened

_MOST_NAMED, _MOST_NUMBERED = 12, 40
_SHAPES = ["circle", "square", "triangle-up", "diamond"]


def _color(segment: int) -> str:
    """Segments count from 1."""
    return PALETTE[(segment - 1) % len(PALETTE)] if segment else MUTED


def segment_map(
    x: pl.Series, y: pl.Series, segments: NDArray[Any], names: Sequence[str], subtitle: str
) -> Chart:
    present = np.unique(segments).tolist()
    keys = labels_of(
        pl.Series(["In no segment", *(f"{at}  {name}" for at, name in enumerate(names, 1))])
    )
    frame = pl.DataFrame({"x": x, "y": y, "number": segments, "key": keys.gather(segments)})
    domain = keys.gather(present).to_list()
    legend = (
        alt.Legend(title=None, columns=2, labelLimit=360, symbolOpacity=1)
        if len(present) <= _MOST_NAMED
        else None
    )
    shapes = [_SHAPES[max(each - 1, 0) // len(PALETTE) % len(_SHAPES)] for each in present]
    place: Any = {
        name: channel(
            f"{name}:Q",
            scale=alt.Scale(zero=False, padding=14),
            axis=number_axis(NUMBER, shortened(values.name, 60), 7),
        )
        for name, channel, values in (("x", alt.X, x), ("y", alt.Y, y))
    }
    dots = (
        alt.Chart(data(frame), width=WIDTH, height=400)
        .mark_point(filled=True, size=70 if frame.height < 200 else 26, opacity=0.7)
        .encode(
            color=alt.Color(
                "key:N",
                scale=alt.Scale(domain=domain, range=list(map(_color, present))),
                legend=legend,
            ),
            shape=alt.Shape("key:N", scale=alt.Scale(domain=domain, range=shapes), legend=legend),
            **place,
        )
    )
    numbered = frame.filter(pl.col("number").is_between(1, _MOST_NUMBERED))
    # The row nearest the middle, since the middle of a ring is not in it.
    across, down = (((pl.col(at) - pl.col(at).mean()) / (frame[at].std() or 1)) ** 2 for at in "xy")
    middle = pl.col("x", "y").get((across + down).arg_min())
    middles = numbered.group_by("number", maintain_order=True).agg(middle)
    marks = alt.Chart(data(middles)).encode(text="number:N", **place)
    font: Any = {"fontSize": 15, "fontWeight": "bold", "dy": -12 * (frame.height < 200)}
    layers = dots, marks.mark_text(stroke="white", strokeWidth=4, **font), marks.mark_text(**font)
    return themed(alt.layer(*layers), "Map of the segments", subtitle)


def profile(
    gaps: NDArray[Any],
    cells: Sequence[Sequence[tuple[str, str]]],
    columns: Sequence[str],
    whole: tuple[int, int],
) -> Chart:
    """A row for each column. A cell has a category's member, if it is one, and a value."""
    step = int(np.clip((WIDTH - 120) // gaps.shape[1], 64, 150))
    texts = [
        [f"{shortened(one_line(member), step // 7 - 4)} {value}".strip() for member, value in row]
        for row in cells
    ]
    told = "Blue is above the average of all rows, and orange below"
    if gaps.shape != whole:
        told += f". {len(gaps)} of {whole[0]:,} columns, {gaps.shape[1]} of {whole[1]:,} segments"
    across = [str(number) for number in range(1, gaps.shape[1] + 1)]
    shades = np.tanh(gaps / 1.5)
    return heat_map(
        shades, columns, across, "What sets each segment apart", told, np.array(texts), (step, 28)
    )


def dendrogram(
    splits: Sequence[tuple[int, float]], names: Sequence[str], segments: Sequence[int], what: str
) -> Chart:
    """Split i parts its node into nodes 2i + 1 and 2i + 2. A node of several segments has 0."""
    parts = {node: (2 * at + 1, 2 * at + 2, height) for at, (node, height) in enumerate(splits)}
    lines: list[tuple[float, float, float, float, str]] = []
    leaves: list[str] = []

    def draw(node: int) -> tuple[float, float]:
        if node not in parts:
            leaves.append(names[node])
            return len(leaves) - 1, 0
        *children, height = parts[node]
        ends = [draw(int(child)) for child in children]
        for child, (across, low) in zip(children, ends, strict=True):
            lines.append((across, across, low, height, _color(segments[int(child)])))
        lines.append((ends[0][0], ends[1][0], height, height, _color(segments[node])))
        return (ends[0][0] + ends[1][0]) / 2, height

    draw(0)
    schema: Any = dict.fromkeys(("x", "x2", "y", "y2"), pl.Float64) | {"color": pl.String}
    along = alt.X("x:Q", axis=None, scale=alt.Scale(domain=[-0.6, len(leaves) - 0.4], nice=False))
    branches = (
        alt.Chart(data(pl.DataFrame(lines, schema, orient="row")), width=WIDTH, height=280)
        .mark_rule(strokeWidth=2, strokeCap="square")
        .encode(
            along,
            alt.Y("y:Q", axis=number_axis(NUMBER, what)),
            x2="x2",
            y2="y2",
            color=alt.Color("color:N", scale=None),
        )
    )
    ends = (
        alt.Chart(data(pl.DataFrame({"name": leaves}).with_row_index("x")))
        .mark_text(angle=270, align="right", y=286, fontSize=11, color=SOFT)
        .encode(along, text="name:N")
    )
    return themed(alt.layer(branches, ends), "Dendrogram", "Each segment has its color of the map")


def u_matrix(
    down: pl.Series, across: pl.Series, rows: pl.Series, gaps: pl.Series, segments: pl.Series
) -> Chart:
    cells = pl.DataFrame({"y": down, "x": across, "rows": rows, "gap": gaps, "segment": segments})
    cells = cells.with_columns(
        color=pl.Series(list(map(_color, segments))),
        is_dark=pl.col("gap") > (pl.col("gap").min() + pl.col("gap").max()) / 2,
    )
    side = round(len(cells) ** 0.5)
    step = alt.Step(360 // side)
    base = alt.Chart(width=step, height=step).encode(
        alt.X("x:O", axis=None), alt.Y("y:O", axis=None)
    )
    shades = alt.Color("gap:Q", scale=alt.Scale(range=["#f7f9fb", "#243444"]), legend=None)
    ink = alt.when("datum.is_dark").then(alt.value(ON_DARK)).otherwise(alt.value(ON_LIGHT))
    numbers = base.mark_text(fontSize=min(11, 220 // side)).encode(text="segment:N", color=ink)
    walls = alt.layer(base.mark_rect().encode(color=shades), numbers)
    sizes = alt.Size("rows:Q", scale=alt.Scale(range=[0, (330 // side) ** 2]), legend=None)
    crowds = base.mark_circle(opacity=0.9).encode(sizes, color=alt.Color("color:N", scale=None))
    panels = (
        each.properties(title=alt.Title(title, color=SOFT, fontSize=12))
        for each, title in (
            (walls, "Dark units are far from their neighbors"),
            (crowds, "Rows on each unit"),
        )
    )
    chart = alt.hconcat(*panels, data=data(cells), spacing=30).resolve_scale(color="independent")
    return themed(chart, "U-matrix of the map")


def curves(scores: pl.DataFrame, chosen: int, subtitle: str) -> Chart:
    panels = []
    for name, title in (
        ("sse", "Sum of squares"),
        ("silhouette", "Silhouette"),
        ("stability", "Stability"),
    ):
        base = alt.Chart(
            data(scores.select("k", value=name).drop_nulls()), width=220, height=160
        ).encode(
            alt.X(
                "k:Q",
                axis=alt.Axis(title="Segments", tickMinStep=1, format="d", grid=False),
                scale=alt.Scale(domain=[1, scores.height], nice=False),
            ),
            alt.Y("value:Q", axis=number_axis(NUMBER)),
        )
        marked = base.transform_filter(alt.datum.k == chosen)
        layers = base.mark_line(point=True), marked.mark_circle(size=130, color=LOSS, opacity=1)
        panels.append(
            alt.layer(*layers, title=alt.Title(title, color=INK, fontSize=12, frame="group"))
        )
    return themed(alt.hconcat(*panels, spacing=20), "", subtitle)
