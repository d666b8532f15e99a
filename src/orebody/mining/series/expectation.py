"""What a series was expected to be at each step, by means that its odd values do not sway."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.series.seasons import (
    Season,
    by_phase,
    filled,
    moving_average,
    season_of,
    suits_logs,
)
from orebody.mining.series.shifts import Shift, level_shifts
from orebody.mining.series.timeline import Timeline
from orebody.prepare.scaling import FROM_MEAN_GAP, robust_spread

_STEADYING = 30  # cycles' worth of the overall spread that go into each phase's own
_FEWEST_MONTHS, _CLEAR_DAY = 4, 5.0  # standard errors
_WILD, _MOST_WILD = 7.0, 0.02  # deviations; of the values


class Rhythm(NamedTuple):
    season: Season
    marks: Array  # by step, a column for each day of the month that differs, such as a payday


def rhythm_of(
    values: Array, line: Timeline, start: int, stated: int | None, shared: int = 1, ahead: int = 0
) -> Rhythm:
    """For values without gaps, from that step of the line. The marks go on so many `ahead`."""
    marks = _days_of_month(values, line, start, ahead)
    plain = values - _marked(values - _running_median(values, 7), marks)
    tame = _tamed(plain, _running_median(plain, 7), 8)
    both = (plain,) if np.array_equal(plain, tame) else (plain, tame)
    return Rhythm(
        max(
            (season_of(each, line.clock, stated, shared) for each in both),
            key=lambda each: each.length,
        ),
        marks,
    )


def _days_of_month(values: Array, line: Timeline, start: int, ahead: int) -> Array:
    count, found = len(values), [np.empty((len(values) + ahead, 0))]
    if not line.clock.steps_a_year or count < 30 * _FEWEST_MONTHS:
        return found[0]
    days = line.times(start + np.arange(count + ahead + 1)).cast(int).to_numpy()
    dates = days.astype("M8[D]" if abs(days[0]) < 1e7 else "M8[us]").astype("M8[D]")
    months = dates.astype("M8[M]")
    numbers = np.where(
        months[1:] > months[:-1], 0, (dates - months).astype(int)[:-1] + 1
    )  # 0 is the last
    numbers[1:][months[1:-1] > months[:-2]] = 1
    rest = values - _expected(values, next(iter(line.clock.seasons), 1))[0]
    spread = robust_spread(rest) + 1e-12 * np.abs(values).max()
    for number in range(31):
        own = rest[numbers[:count] == number]
        if (
            len(own) >= _FEWEST_MONTHS
            and abs(np.median(own)) > max(2, _CLEAR_DAY * 1.25 / np.sqrt(len(own))) * spread
        ):
            found.append((numbers == number)[:, None])
    return np.hstack(found)


def _marked(rest: Array, marks: Array) -> Array:
    """What the marked days add."""
    own = marks[: len(rest)]
    return np.asarray(own @ np.array([np.median(rest[each > 0]) for each in own.T]))


@dataclass(frozen=True, eq=False)
class Expectation:
    """Of one series, from its first value to its last."""

    first: int
    known: Array
    is_logged: bool
    expected: Array  # as modeled
    spreads: Array
    shifts: list[Shift]
    season: int

    def restored(self, modeled: Array) -> Array:
        values = np.exp(modeled.clip(max=200)) if self.is_logged else modeled
        return np.asarray(values if np.nanmin(self.known) < 0 else values.clip(0))

    @property
    def deviations(self) -> Array:
        """0 at a gap."""
        modeled = np.log(self.known) if self.is_logged else self.known
        return np.asarray(np.nan_to_num((modeled - self.expected) / self.spreads))


def expectation(known: Array, first: int, rhythm: Rhythm, seeks_shifts: bool = True) -> Expectation:
    season, marks = rhythm.season.length, rhythm.marks
    whole, is_logged = filled(known, season), False
    if whole.min() > 0:  # a season whose lows are near zero cannot just be added to a trend
        expected = _expected(whole, season, marks)[0]
        is_logged = (season > 1 and expected.min() <= 0) or suits_logs(
            _tamed(whole, expected, 4).clip(whole.min()), season
        )
    modeled, levels, shifts = (
        np.log(whole) if is_logged else whole,
        np.zeros(len(whole)),
        list[Shift](),
    )
    for _ in range(2 if seeks_shifts else 0):
        adjusted = modeled - _expected(modeled - levels, season, marks)[1]
        shifts, levels = level_shifts(_tamed(adjusted, _short_median(adjusted), 3), season)
    expected = levels + _expected(modeled - levels, season, marks)[0]
    floor = 1e-13 * max(np.abs(modeled).max(), 1e4 * np.ptp(modeled)) + 1e-300
    spreads = np.maximum(_spreads(modeled - expected, ~np.isnan(known), season), floor)
    return Expectation(first, known, is_logged, expected, spreads, shifts, season)


def lone_spikes(known: Array, rhythm: Rhythm) -> Array:
    """The few steps that are far out alone. The last two are spared: they may start a change."""
    if len(known) < max(3 * rhythm.season.length, 16) or np.isnan(known[-1]):
        return np.zeros(0, int)
    sizes = np.abs(expectation(known, 0, rhythm, seeks_shifts=False).deviations)
    beside = np.maximum(sizes[:-3], sizes[2:-1])
    found = 1 + np.flatnonzero((sizes[1:-2] > _WILD) & (beside < sizes[1:-2] / 3))
    return found[: len(found) * (len(found) <= max(1, _MOST_WILD * len(known)))]


def _expected(values: Array, season: int, marks: Array | None = None) -> tuple[Array, Array]:
    """With the part of it that the season and the marked days make."""
    window = max(2 * season + 1, int(np.clip(len(values) // 4, 9, 31)))
    trend = moving_average(values, season) if season > 1 else _running_median(values, window)
    days = np.zeros(len(values))
    for _ in range(3 if season > 1 else 1):
        pattern = _typical(values - trend - days, season)
        days = days if marks is None else _marked(values - trend - pattern, marks)
        trend = _running_median(values - pattern - days, window)
    pattern = _typical(values - trend - days, season) + days
    return trend + pattern, pattern


def _running_median(values: Array, window: int) -> Array:
    """Taken about a line, so that a steady trend does not bend it at the ends."""
    from scipy.ndimage import median_filter

    count, window = len(values), min(window, len(values) - 1) // 2 * 2 + 1
    half = window // 2
    if not half:
        return values
    ends = []
    for own in (values[:window], values[: -window - 1 : -1]):
        slope = np.median(own[half:] - own[: half + 1]) / half
        rest = own - slope * np.arange(window)
        ends.append(np.median(rest) + slope * np.arange(-half, 0))
    padded = np.concatenate([ends[0], values, ends[1][::-1]])
    middle = median_filter(padded, window, mode="nearest")
    # On a steep trend the median is the value itself. Smoothed, it leaves noise to be measured.
    smooth = moving_average(middle, half // 2 * 2 + 1)
    return np.asarray(smooth + median_filter(padded - smooth, window, mode="mirror"))[
        half : half + count
    ]


def _typical(rest: Array, season: int) -> Array:
    """What each phase adds: a mean without its wild values."""
    if season == 1:
        return np.zeros(len(rest))
    cycles = by_phase(rest, season)
    middle = np.nanmedian(cycles, axis=0)
    gaps = cycles - middle
    moved = gaps[np.abs(gaps) > 0]
    reach = 4 * robust_spread(moved) if len(moved) else 0
    # Of two values far apart, the usual one is that which fits the phases on either side.
    is_split = ~(np.abs(gaps) <= reach).any(axis=0)
    around = (np.roll(middle, 1) + np.roll(middle, -1)) / 2
    nearest = cycles[np.nanargmin(np.abs(cycles - around), axis=0), np.arange(season)]
    is_tame = np.abs(gaps) <= reach
    pattern = middle + np.where(is_tame, gaps, 0).sum(axis=0) / np.maximum(is_tame.sum(axis=0), 1)
    pattern = np.where(is_split, nearest, pattern)
    return np.resize(pattern - pattern.mean(), len(rest))


def _spreads(gaps: Array, is_known: Array, season: int) -> Array:
    """Wider in the phases that swing more, such as a shop's busy hours."""
    cycles = len(gaps) / season
    sizes = np.abs(gaps[is_known])
    # Counts that are mostly alike have a median gap near 0, which would flag all the rest.
    overall = max(robust_spread(sizes), float(np.quantile(sizes, 0.9)) / 1.645 * (len(sizes) >= 50))
    overall *= np.sqrt(cycles / max(cycles - 1, 1)) if season > 1 else 1
    overall *= 1 + 8 / len(sizes)
    if season == 1 or cycles < 8:
        return np.full(len(gaps), overall)
    own = np.nanmean(by_phase(np.abs(gaps).clip(max=6 * overall), season), axis=0) * FROM_MEAN_GAP
    return np.resize(
        np.maximum((cycles * own + _STEADYING * overall) / (cycles + _STEADYING), 0.9 * own),
        len(gaps),
    )


def _short_median(values: Array) -> Array:
    """It keeps a step sharp."""
    from scipy.ndimage import median_filter

    return np.asarray(median_filter(values, 9, mode="mirror"))


def _tamed(values: Array, expected: Array, deviations: float) -> Array:
    """With the wild values at what was expected."""
    gaps = values - expected
    spread = robust_spread(gaps[gaps != 0]) if gaps.any() else 0
    return np.where(np.abs(gaps) > deviations * spread, expected, values)
