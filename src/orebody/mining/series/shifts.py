"""Level shifts: steps that a smooth trend and the series' own wandering cannot explain."""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array

_MOST_BLOCKS, _MOST_TRIED = 800, 16
_SHORTEST = 5  # blocks that a level must last
_LONG_SEASON = 60  # steps; a level that lasts less than such a season is a holiday
_BAR = 4.8  # standard errors; every place is tried, so chance reaches about 3.5
_BENDS = 0, 1, 3, 6, 12


class Shift(NamedTuple):
    step: int  # the first at the new level
    size: float
    strength: float  # in standard errors


class _Fit(NamedTuple):
    sizes: Array
    strengths: Array
    cost: float  # Schwarz's criterion
    gains: Array  # the strength that one more shift would have, at each place


def _trend(count: int, bends: int) -> Array:
    """A line that may curve at evenly spaced places."""
    along = np.linspace(0, 1, count)[:, None]
    curves = np.maximum(along - np.arange(bends) / max(bends, 1), 0) ** 2
    return np.column_stack([np.ones(count), along, curves])


def _fit(values: Array, trend: Array, places: list[int], memory: float | None = None) -> _Fit:
    """Least squares on the trend and the steps, where each error remembers the one before."""
    count = len(values)
    both = np.column_stack([np.arange(count)[:, None] >= np.array(places), trend, values])
    kept = memory or 0.0
    for turn in range(3):
        rows = np.vstack([both[:1] * np.sqrt(1 - kept**2), both[1:] - kept * both[:-1]])
        basis, upper = np.linalg.qr(rows[:, :-1])
        inverse = np.linalg.inv(upper)
        weights = inverse @ (basis.T @ rows[:, -1])
        if memory is not None or turn == 2:
            break
        misses = values - both[:, :-1] @ weights
        own = misses[1:] @ misses[:-1] / (misses @ misses + 1e-300)
        # Fitting takes memory out of the errors, by about this much.
        kept = float(np.clip(own + (1 + own) * (len(weights) + 1) / count, 0, 0.99))
    rest = rows[:, -1] - basis @ (basis.T @ rows[:, -1])
    spread = np.sqrt(rest @ rest / (count - len(weights))) + 1e-9
    errors = spread * np.sqrt((inverse**2).sum(axis=1))

    def onward(columns: Array) -> Array:
        """The product with a step at each place, which here is 1 and then 1 - memory."""
        return np.asarray(kept * columns + (1 - kept) * columns[::-1].cumsum(axis=0)[::-1])

    free = 1 + (1 - kept) ** 2 * np.arange(count)[::-1] - (onward(basis) ** 2).sum(axis=1)
    gains = np.abs(onward(rest)) / (spread * np.sqrt(np.maximum(free, 1e-6)))
    cost = 2 * count * np.log(spread) + np.log(count) * (trend.shape[1] + 3 * len(places))
    return _Fit(weights[: len(places)], np.abs(weights / errors)[: len(places)], cost, gains)


def _with_trend(
    values: Array, trend: Array, memory: float | None, shortest: int
) -> tuple[list[int], _Fit]:
    """Adds the likeliest steps one by one, then drops the weakest until all are clear."""
    places: list[int] = []

    def openings(taken: list[int], memory: float | None) -> Array:
        gains = _fit(values, trend, taken, memory).gains
        for edge in (0, *taken, len(values)):
            gains[max(edge - shortest + 1, 0) : edge + shortest] = -1
        return gains

    while len(places) < min(_MOST_TRIED, len(values) // 12):
        gains = openings(places, memory)
        if gains.max() < 2.5:
            break
        places.append(int(gains.argmax()))
    while places and (strengths := _fit(values, trend, places).strengths).min() < _BAR:
        del places[int(strengths.argmin())]
    for at in range(len(places)):
        places[at] = int(openings(places[:at] + places[at + 1 :], None).argmax())
    return places, _fit(values, trend, places)


def level_shifts(values: Array, season: int) -> list[Shift]:
    """For a series without gaps, spikes or season. A long one is searched in blocks."""
    size = -(-len(values) // _MOST_BLOCKS)
    size = -(-size // season) * season if 2 * size >= season > 1 and size > 1 else size
    count, scale = len(values) // size, values.std()
    if count < 3 * _SHORTEST or scale <= 1e-12 * np.abs(values).max():
        return []
    blocks = (values[: count * size].reshape(count, size).mean(axis=1) - values.mean()) / scale
    shortest = max(_SHORTEST, season // size if season > _LONG_SEASON else 0)
    tries = (
        _with_trend(blocks, _trend(count, bends), memory, shortest)
        for bends in _BENDS
        if bends * 25 <= count
        for memory in (0.0, None)
    )
    places, fit = min(tries, key=lambda each: each[1].cost)
    return sorted(
        Shift(_exactly(values, place, size), float(change * scale), float(strength))
        for place, change, strength in zip(places, fit.sizes, fit.strengths, strict=True)
        if strength >= _BAR - 1
    )


def _exactly(values: Array, block: int, size: int) -> int:
    """The step around this block that parts the values before from those after the best."""
    if size == 1:
        return block
    start = (block - 4) * size
    own = values[start : start + 8 * size]
    own = own - np.arange(len(own)) * np.median(np.diff(own.reshape(8, -1).mean(axis=1))) / size
    before = np.arange(1, len(own))
    gaps = np.cumsum(own - own.mean())[:-1] ** 2 / (before * (len(own) - before))
    return start + 1 + int(gaps.argmax())
