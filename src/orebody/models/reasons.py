"""Why one row gets its answer: the columns that move it most from the usual."""

from collections.abc import Callable, Sequence

import numpy as np
import polars as pl

from orebody.core.words import BLANK, shortened
from orebody.models.goal import Array
from orebody.prepare.encoding import Feature

_MOST_NAMED = 3
_NEGLIGIBLE = 0.02  # of a row's strongest push


def value_text(feature: Feature, value: float) -> str:
    """One encoded value."""
    if feature.type != "category":
        is_rounded = feature.type == "number" and value % 1 if np.isfinite(value) else False
        return (
            BLANK
            if np.isnan(value)
            else feature.show(float(f"{value:.6g}") if is_rounded else value)
        )
    others = (BLANK, "a new value")
    return shortened((*feature.members, *others)[int(value)], 60)


def _texts(feature: Feature, values: Array) -> pl.Series:
    distinct, places = np.unique(values, return_inverse=True)
    texts = [f"{feature.name} = {value_text(feature, each)}" for each in distinct.tolist()]
    return pl.Series(texts, dtype=pl.String).gather(places)


def told(
    features: Sequence[Feature],
    columns: Sequence[Array],
    pushes: Array,
    show: Callable[[float], str],
) -> pl.Series:
    """`tenure = 2 (+12 points), …`, from how far each column (across) pushes each row (down)."""
    rows, sizes = np.arange(len(pushes)), np.abs(pushes)
    parts = [pl.Series([None] * len(rows), dtype=pl.String)]
    for which in np.argsort(-sizes, axis=1, kind="stable")[:, :_MOST_NAMED].T:
        is_notable = sizes[rows, which] > _NEGLIGIBLE * sizes.max(axis=1)
        part = parts[0].clone()
        for at in np.unique(which[is_notable]):
            chosen = np.flatnonzero(is_notable & (which == at))
            effects = pl.Series([f" ({show(each)})" for each in pushes[chosen, at].tolist()])
            part.scatter(chosen, _texts(features[at], columns[at][chosen]) + effects)
        parts.append(part)
    joined = pl.select(pl.concat_str(map(pl.lit, parts), separator=", ", ignore_nulls=True))
    return joined.to_series().replace("", "nothing sets it apart from the usual row")


def signed(show: Callable[[float], str]) -> Callable[[float], str]:
    return lambda value: f"{'+' if value > 0 else '−'}{show(abs(value))}"


def as_points(change: float) -> str:
    return signed(lambda size: f"{size * 100:.{int(size < 0.1)}f} points")(change)


def as_odds(log_ratio: float) -> str:
    size = np.exp(min(abs(log_ratio), 20))
    factor = "over 1,000" if size > 1000 else f"{size:.3g}" if size < 999.5 else "1,000"
    return f"odds {'×' if log_ratio > 0 else '÷'} {factor}"


def against_rival(scores: Array, outcomes: Array) -> Array:
    """For rows of class scores, the strongest class other than the one that was answered."""
    others = scores.copy()
    others[np.arange(len(scores)), outcomes] = -np.inf
    return np.asarray(others.argmax(axis=1))
