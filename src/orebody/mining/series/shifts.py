"""Level shifts: steps that a smooth trend and the series' own wandering cannot explain."""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array

_MOST_BLOCKS, _MOST_TRIED = 800, 16
_SHORTEST = 5  # blocks that a level must last
_LONG_SEASON = 60  # steps; a level that lasts less than such a season is a holiday
_BARS = 4.8, 4.0  # standard errors, of a step and of a bend; chance reaches about 3.5
_CURVES = 0, 1, 4, 12


class Shift(NamedTuple):
    step: int  # the first at the new level
    size: float
    strength: float  # in standard errors


class _Break(NamedTuple):
    place: int
    is_bend: bool  # the slope changes there, and not the level


class _Fit(NamedTuple):
    sizes: Array
    strengths: Array
    cost: float  # Schwarz's criterion
    gains: Array  # the strength that one more step, or bend, would have at each place


def _trend(count: int, curves: int) -> Array:
    """A line that may curve at evenly spaced places."""
    along = np.linspace(0, 1, count)[:, None]
    squares = np.maximum(along - np.arange(curves) / max(curves, 1), 0) ** 2
    return np.column_stack([np.ones(count), along, squares])


def _term(count: int, at: _Break) -> Array:
    return (np.arange(count) - at.place + 1.0).clip(0, None if at.is_bend else 1)


def _fit(values: Array, trend: Array, breaks: list[_Break], memory: float | None = None) -> _Fit:
    """Least squares on the trend and the breaks, where each error remembers the one before."""
    count, kept = len(values), memory or 0.0
    both = np.column_stack([*(_term(count, each) for each in breaks), trend, values])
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
    spread = np.sqrt(rest @ rest / (count - len(weights))) + 1e-7
    errors = spread * np.sqrt((inverse**2).sum(axis=1))

    # Less the memory, a step is 1 and then 1 - memory, and a bend is the sum of the steps after it.
    columns, shape = np.column_stack([rest, basis]), np.append(1, np.full(count - 1, 1 - kept))
    products, gains = kept * columns + (1 - kept) * _sums_onward(columns), []
    for own_products, own_shape in ((products, shape), (_sums_onward(products), shape.cumsum())):
        lengths = (own_shape**2).cumsum()[::-1]
        free = np.maximum(lengths - (own_products[:, 1:] ** 2).sum(axis=1), 1e-6 + 1e-9 * lengths)
        gains.append(np.abs(own_products[:, 0]) / (spread * np.sqrt(free)))
    cost = 2 * count * np.log(spread) + np.log(count) * (
        trend.shape[1] + sum(3 - each.is_bend for each in breaks)
    )
    return _Fit(
        weights[: len(breaks)], np.abs(weights / errors)[: len(breaks)], cost, np.array(gains)
    )


def _sums_onward(columns: Array) -> Array:
    return np.asarray(columns[::-1].cumsum(axis=0)[::-1])


def _with_trend(
    values: Array, trend: Array, memory: float | None, shortest: int
) -> tuple[list[_Break], _Fit]:
    """Adds the likeliest breaks one by one, then drops the weakest until all are clear."""

    def likeliest(others: list[_Break], memory: float | None) -> tuple[_Break, float]:
        gains = _fit(values, trend, others, memory).gains
        for edge in (0, len(values)):
            gains[:, max(edge - shortest + 1, 0) : edge + shortest] = -1
        for place, is_bend in others:
            gains[int(is_bend), max(place - shortest + 1, 0) : place + shortest] = -1
        kind, place = divmod(int(gains.argmax()), len(values))
        return _Break(place, kind == 1), gains.max()

    def settle() -> None:
        for at in range(len(breaks)):
            breaks[at] = likeliest(breaks[:at] + breaks[at + 1 :], memory)[0]

    breaks: list[_Break] = []
    while len(breaks) < min(_MOST_TRIED, len(values) // 12):
        found, gain = likeliest(breaks, memory)
        if gain < 3:
            break
        breaks.append(found)
        if len(breaks) <= 4:
            settle()
    while breaks:
        bars = [_BARS[each.is_bend] for each in breaks]
        if (margins := _fit(values, trend, breaks).strengths / bars).min() >= 1:
            break
        del breaks[int(margins.argmin())]
    settle()
    return breaks, _fit(values, trend, breaks)


def level_shifts(values: Array, season: int) -> tuple[list[Shift], Array]:
    """The shifts, and what they and any changes of slope add at each step.

    For a series without gaps, spikes or season. A long one is searched in blocks.
    """
    size = -(-len(values) // _MOST_BLOCKS)
    size = -(-size // season) * season if 2 * size >= season > 1 and size > 1 else size
    count, scale, levels = len(values) // size, values.std(), np.zeros(len(values))
    if count < 3 * _SHORTEST or scale <= 1e-13 * np.abs(values).max():
        return [], levels
    blocks = (values[: count * size].reshape(count, size).mean(axis=1) - values.mean()) / scale
    shortest = max(_SHORTEST, season // size if season > _LONG_SEASON else 0)
    tries = (
        _with_trend(blocks, _trend(count, curves), memory, shortest)
        for curves in _CURVES
        if curves * 20 <= count
        for memory in (0.0, None)
    )
    breaks, fit = min(tries, key=lambda each: each[1].cost)
    shifts = []
    for (place, is_bend), change, strength in zip(
        breaks, fit.sizes * scale, fit.strengths, strict=True
    ):
        if is_bend:
            levels += change / size * _term(len(values), _Break(place * size - size // 2, True))
        elif strength >= _BARS[0] - 1:
            shifts.append(Shift(_exactly(values, place, size), float(change), float(strength)))
            levels[shifts[-1].step :] += change
    return sorted(shifts), levels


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
