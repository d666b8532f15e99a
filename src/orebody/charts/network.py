"""Named dots and the arrows between them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.sparse.csgraph import connected_components, shortest_path

from orebody.charts.theme import BLUE, LIGHT_BLUE, SOFT, WIDTH, Chart, placed, themed
from orebody.core.words import shortened

_STEP = 125  # pixels from a dot to its neighbor
_STRETCH = (1.25, 0.8)  # names need more room across than down
_MARGIN = (70, 30)
_DOT = 7
_LONGEST_NAME = 30


@dataclass(frozen=True)
class Arrow:
    """With several starts or ends, it passes through a joint."""

    starts: Sequence[str]
    ends: Sequence[str]
    weight: float
    text: str = ""


def draw_network(arrows: Sequence[Arrow], title: str, subtitle: str = "") -> Chart:
    names = list(dict.fromkeys(name for each in arrows for name in (*each.starts, *each.ends)))
    heaviest, size = max(each.weight for each in arrows) or 1, len(names)
    lines: list[tuple[int, int, float, str]] = []
    for each in arrows:
        starts, ends = ([names.index(name) for name in side] for side in (each.starts, each.ends))
        width = 1 + 4 * each.weight / heaviest
        if len(starts) + len(ends) > 2:
            lines += [(start, size, width, "") for start in starts]
            starts, size = [size], size + 1
        lines += [(starts[0], end, width, each.text * (end == ends[0])) for end in ends]
    lengths = np.zeros((size, size))
    for start, end, *_ in lines:
        lengths[start, end] = 1 if max(start, end) < len(names) else 0.7
    places = _places(lengths)

    strokes, heads = [], []
    for start, end, width, text in lines:
        along = places[end] - places[start]
        unit = along / (np.hypot(*along) or 1)
        aside = np.array([-unit[1], unit[0]]) * 5 * bool(lengths[end, start])
        tip = places[end] + aside - unit * (_DOT + 7) * (end < len(names))
        (x, y), (text_x, text_y) = places[start] + aside, places[start] + along * 0.5 + 2.5 * aside
        strokes.append({"x": x, "y": y, "x2": tip[0], "y2": tip[1], "width": width})
        if end < len(names):
            angle = np.degrees(np.arctan2(unit[0], -unit[1])) % 360
            heads.append({"x": tip[0], "y": tip[1], "angle": angle, "size": 60 + 25 * width})
        strokes[-1] |= {"text": text, "text_x": text_x, "text_y": text_y}
    dots = pl.DataFrame(places[: len(names)], ["x", "y"], orient="row").with_columns(
        text=pl.Series([shortened(name, _LONGEST_NAME) for name in names]),
        text_y=places[: len(names), 1] + _label_sides(places, lengths)[: len(names)] * 16,
    )
    joints = pl.DataFrame(places[len(names) :], ["x", "y"], orient="row")
    edges = pl.DataFrame(strokes)
    layers = [
        placed(edges)
        .mark_rule(color=LIGHT_BLUE)
        .encode(x2="x2", y2="y2", strokeWidth=alt.StrokeWidth("width:Q", scale=None)),
        placed(pl.DataFrame(heads))
        .mark_point(shape="triangle", filled=True, color=LIGHT_BLUE, opacity=1)
        .encode(angle=alt.Angle("angle:Q", scale=None), size=alt.Size("size:Q", scale=None)),
        *[placed(joints).mark_circle(size=70, color=LIGHT_BLUE, opacity=1)] * bool(joints.height),
        placed(dots).mark_circle(size=4 * _DOT**2, color=BLUE, opacity=1),
        *_haloed(edges.select("text", x="text_x", y="text_y"), color=SOFT, fontSize=11),
        *_haloed(dots.select("text", "x", y="text_y")),
    ]
    width, height = places.max(axis=0) + _MARGIN
    return themed(
        alt.layer(*layers).properties(width=int(width), height=int(height)), title, subtitle
    )


def _haloed(labels: pl.DataFrame, **style: Any) -> list[alt.Chart]:
    base = placed(labels).encode(text="text:N")
    halo: Any = style | {"stroke": "white", "strokeWidth": 4, "strokeJoin": "round"}
    return [base.mark_text(**halo), base.mark_text(**style)]


def _label_sides(places: NDArray[Any], lengths: NDArray[Any]) -> NDArray[Any]:
    """1 to name a dot below it, and -1 above: away from its lines."""
    pull = ((places[None, :, 1] - places[:, None, 1]) * (lengths + lengths.T > 0)).sum(axis=1)
    return np.where(pull > 1, -1, 1)


def _places(lengths: NDArray[Any]) -> NDArray[Any]:
    """Each connected part is laid out alone. They then fill the page in rows, the largest first."""
    distances = shortest_path(lengths, directed=False)
    _, parts = connected_components(lengths, directed=False)
    places, margins = np.zeros((len(lengths), 2)), 2 * np.array(_MARGIN)
    left = top = bottom = 0.0
    for part in np.argsort(-np.bincount(parts), kind="stable"):
        members = np.flatnonzero(parts == part)
        own = _spread(distances[np.ix_(members, members)]) * _STEP * _STRETCH
        own -= own.min(axis=0)
        own[:, 0] *= min(1, (WIDTH + 100 - margins[0]) / (own[:, 0].max() or 1))
        width, height = own.max(axis=0) + margins
        if left and left + width > WIDTH + 160:
            left, top = 0, bottom
        places[members] = own + _MARGIN + (left, top)
        left, bottom = left + width, max(bottom, top + height)
    return places


def _spread(distances: NDArray[Any]) -> NDArray[Any]:
    """Stress majorization (Gansner, Koren and North, 2004), turned so that it is widest across."""
    size = len(distances)
    weights = (distances + np.eye(size)) ** -2.0 - np.eye(size)
    inverse = np.linalg.pinv(np.diag(weights.sum(axis=1)) - weights)
    best, least = np.zeros((size, 2)), np.inf
    for places in np.random.default_rng(0).normal(size=(12, size, 2)):
        for _ in range(120):
            apart = np.linalg.norm(places[:, None] - places, axis=2)
            pulls = weights * distances / np.maximum(apart, 1e-9)
            places = inverse @ (np.diag(pulls.sum(axis=1)) - pulls) @ places
        if (stress := (weights * (apart - distances) ** 2).sum()) < least - 1e-9:
            best, least = places, stress
    turned = best @ np.linalg.svd(best)[2].T
    return np.asarray(turned * (-1 if turned[0, 0] > 0 else 1))
