"""Charts of how a model was learned: its loss as one thing varies, and a network's weights."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.charts.theme import (
    BLUE,
    INK,
    LOSS,
    MUTED,
    SOFT,
    WIDTH,
    Chart,
    data,
    labels_of,
    number_axis,
    placed,
    themed,
)
from orebody.core.words import NUMBER, capitalized, figure

_MOST_UNITS, _PITCH = 14, 25
_LEFT, _RIGHT = 190, 130


def loss_curve(curve: pl.DataFrame, setting: str, chosen: float) -> Chart:
    """`curve` has `value`, and `held_out_loss` or `training_loss` or both."""
    names = {"held_out_loss": "Held-out rows", "training_loss": "Rows learned from"}
    long = curve.unpivot(index="value", variable_name="rows", value_name="loss")
    long = long.with_columns(pl.col("rows").replace(names))
    is_sparse, title = curve.height < 14, capitalized(setting)
    x = alt.X(
        "value:Q", scale=alt.Scale(zero=False, nice=False), axis=number_axis(NUMBER, title, 8)
    )
    if is_sparse and (curve["value"] > 0).all():
        ticks = alt.Axis(title=title, values=curve["value"].to_list(), format=".3~r")
        x = alt.X("value:Q", scale=alt.Scale(type="log", nice=False, padding=14), axis=ticks)
    shown = [label for name, label in names.items() if name in curve]
    lines = (
        alt.Chart(data(long))
        .mark_line(strokeWidth=2.2, point=is_sparse)
        .encode(
            x,
            alt.Y("loss:Q", scale=alt.Scale(zero=False), axis=number_axis(NUMBER, "Loss")),
            alt.Color("rows:N", title=None, scale=alt.Scale(domain=shown, range=[BLUE, MUTED])),
        )
    )
    mark = alt.Chart(data(pl.DataFrame({"value": [chosen]}))).mark_rule(
        color=INK, strokeDash=[5, 4]
    )
    both = alt.layer(lines, mark.encode(x="value:Q")).properties(width=WIDTH - 140, height=220)
    return themed(both, "", f"The dashed line marks the one that was kept: {figure(chosen, 3)}")


def network(
    weights: Sequence[NDArray[Any]], inputs: Sequence[str], outputs: Sequence[str]
) -> Chart:
    """Each layer's strongest units, joined by lines as thick as their weights."""
    strengths = [*(np.abs(each).sum(axis=1) for each in weights), -np.arange(len(outputs))]
    kept = [np.sort(np.argsort(-each, kind="stable")[:_MOST_UNITS]) for each in strengths]
    height = _PITCH * max(*map(len, kept), 5)
    xs = np.linspace(_LEFT, WIDTH - _RIGHT, len(kept))
    ys = [height / 2 + 20 + _PITCH * (np.arange(len(each)) - (len(each) - 1) / 2) for each in kept]
    links = []
    for at, layer in enumerate(weights):
        own = layer[np.ix_(kept[at], kept[at + 1])]
        a, b = np.indices(own.shape).reshape(2, -1)
        sizes = np.abs(own.ravel()) / (np.abs(own).max() or 1)
        ends = {"x": xs[at], "y": ys[at][a], "x2": xs[at + 1], "y2": ys[at + 1][b]}
        color = np.where(own.ravel() > 0, BLUE, LOSS).tolist()
        links.append(
            pl.DataFrame(
                ends | {"width": 0.3 + 2.2 * sizes, "ink": 0.05 + 0.7 * sizes**2, "color": color}
            )
        )
    units = [pl.DataFrame({"x": x, "y": y}) for x, y in zip(xs, ys, strict=True)]
    headings = [
        f"{len(own)} of {len(each):,}" if len(own) < len(each) else f"{len(each)}"
        for own, each in zip(kept, strengths, strict=True)
    ]
    roles = ["in", *["hidden"] * (len(kept) - 2), "out"]
    titles = pl.DataFrame(
        {"x": xs, "y": 6, "text": list(map(" ".join, zip(headings, roles, strict=True)))}
    )

    def names(at: int, texts: Sequence[str], **place: Any) -> Any:
        frame = units[at].with_columns(text=labels_of(pl.Series(texts).gather(kept[at]), 30))
        return placed(frame).mark_text(**place).encode(text="text:N")

    layers = alt.layer(
        placed(pl.concat(links).sort("ink"))
        .mark_rule()
        .encode(
            x2="x2",
            y2="y2",
            strokeWidth=alt.StrokeWidth("width:Q", scale=None),
            opacity=alt.Opacity("ink:Q", scale=None),
            color=alt.Color("color:N", scale=None),
        ),
        placed(pl.concat(units)).mark_point(size=150, fill="white", stroke=INK, opacity=1),
        placed(titles).mark_text(color=SOFT).encode(text="text:N"),
        names(0, inputs, align="right", dx=-12),
        names(-1, outputs, align="left", dx=12),
    )
    remark = "A blue line is a positive weight and an orange one negative; thicker is stronger"
    return themed(layers.properties(width=WIDTH, height=height + 24), "", remark)
