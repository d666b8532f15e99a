"""One number on a dial, against red, amber and green bands."""

import math
from typing import Any

import altair as alt
import polars as pl

from orebody.charts.gallery.plot import Plot
from orebody.charts.theme import INK, PALETTE, SOFT, Chart, data

_RED, _AMBER, _GREEN = PALETTE[5], "#f0c541", PALETTE[2]
_RADIUS, _THICKNESS = 135, 34


def standing(value: float, bands: tuple[float, float]) -> str:
    """`bands` are where amber starts and where green does. If they fall, less is better."""
    sign = 1 if bands[0] < bands[1] else -1
    return ("red", "amber", "green")[sum(sign * value >= sign * edge for edge in bands)]


def dial(plot: Plot, bands: tuple[float, float]) -> Chart:
    value, measure = plot.frame["v0"][0], plot.measures[0]
    first, second = sorted(bands)
    low, high = (
        min(0, value, first - (second - first)),
        max(value * 1.05, second + (second - first)),
    )
    middle = _RADIUS + 70

    def angle(number: float) -> float:
        return math.pi * ((number - low) / (high - low) - 0.5)

    def at(number: float, radius: float) -> dict[str, Any]:
        return {
            "x": middle + radius * math.sin(angle(number)),
            "y": _RADIUS + 30 - radius * math.cos(angle(number)),
        }

    edges = list(map(angle, (low, first, second, high)))
    colors = [_RED, _AMBER, _GREEN][:: 1 if bands[0] < bands[1] else -1]
    arcs = alt.Chart(data(pl.DataFrame({"start": edges[:-1], "stop": edges[1:], "color": colors})))
    center, show = at(low, 0), measure.shown_as.brief
    place: dict[str, Any] = {
        "x": alt.X("x:Q", scale=None, axis=None),
        "y": alt.Y("y:Q", scale=None, axis=None),
    }

    def texts(rows: list[dict[str, object]], **style: Any) -> Any:
        return alt.Chart(data(pl.DataFrame(rows))).mark_text(**style).encode(text="text:N", **place)

    tip = at(value, _RADIUS - 8)
    needle = alt.Chart(data(pl.DataFrame([center | {"x2": tip["x"], "y2": tip["y"]}]))).encode(
        **place
    )
    verdict = f"{measure.title}, in the {standing(value, bands)}"  # color is never the only sign
    chart = alt.layer(
        arcs.mark_arc(
            outerRadius=_RADIUS,
            innerRadius=_RADIUS - _THICKNESS,
            stroke="white",
            strokeWidth=2,
            **center,
        ).encode(
            theta=alt.Theta("start:Q", scale=None, stack=None),
            theta2="stop",
            color=alt.Color("color:N", scale=None),
        ),
        *(
            texts(
                [{**at(edge, _RADIUS + 10), "text": show(edge) if edge else "0"}],
                color=SOFT,
                align="left" if angle(edge) > 0.3 else "right" if angle(edge) < -0.3 else "center",
            )
            for edge in (low, first, second)
        ),
        needle.mark_rule(color=INK, strokeWidth=4, strokeCap="round").encode(x2="x2", y2="y2"),
        needle.mark_circle(color=INK, size=200, opacity=1),
        texts([{**center, "text": show(value)}], dy=36, fontSize=28, fontWeight="bold"),
        texts([{**center, "text": verdict}], dy=62, color=SOFT),
    )
    return plot.finished(chart.properties(width=2 * middle, height=_RADIUS + 110))
