"""The season of a series: whether it has one, how long it is, and the series split by it."""

from typing import Annotated, NamedTuple

import numpy as np

from orebody.analysis.options import option
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.mining.series.clock import Clock

SeasonLength = Annotated[
    int | None, option("The steps in a season, or 1 for none; by default it is found.", ge=1)
]

_EXPECTED, _UNEXPECTED = 0.01, 1e-3  # p-values: for a cycle of the calendar, and for any other
_SHARED = 0.5
_NEIGHBORS, _MOST_HARMONICS, _MOST_SEARCHED = 12, 60, 20_000


class Season(NamedTuple):
    length: int = 1  # steps; 1 is no season
    name: str = ""  # of the calendar's cycle
    year: float | None = None  # steps, if a yearly wave comes on top


def filled(values: Array, season: int = 1) -> Array:
    """Gaps on a line between their neighbors, after allowing for the season."""
    is_gap = np.isnan(values)
    if not is_gap.any():
        return values
    steps, pattern = np.arange(len(values)), np.zeros(len(values))
    for _ in range(4 if season > 1 else 1):
        line = np.interp(steps, steps[~is_gap], (values - pattern)[~is_gap])
        guess = np.where(is_gap, line + pattern, values)
        pattern = np.resize(seasonal_pattern(guess, season), len(values))
    return guess


def moving_average(values: Array, window: int) -> Array:
    """Centered, with half weights at the ends of an even window. The ends continue in a line."""
    half, middle = window // 2, values.mean()
    sums = np.cumsum(np.append(0, values - middle))
    means = (sums[window:] - sums[:-window]) / window + middle
    means = means if window % 2 else (means[1:] + means[:-1]) / 2
    reach, away = min(window, len(means) - 1), np.arange(1, half + 1)
    before, after = (
        (means[a] - means[b]) / max(reach, 1) for a, b in ((0, reach), (-1, -1 - reach))
    )
    return np.concatenate([means[0] + before * away[::-1], means, means[-1] + after * away])


def by_phase(values: Array, season: int) -> Array:
    """A row for each cycle, the last filled out with NaN."""
    cycles = np.full(-(-len(values) // season) * season, np.nan)
    cycles[: len(values)] = values
    return cycles.reshape(-1, season)


def _phase_means(values: Array, season: int) -> Array:
    """Of the steps that have a whole moving average, where every phase has one."""
    inner = values.copy()
    if len(values) >= 2 * season:
        inner[: season // 2] = inner[len(values) - season // 2 :] = np.nan
    return np.asarray(np.nanmean(by_phase(inner, season), axis=0))


def seasonal_pattern(values: Array, season: int) -> Array:
    """What each phase adds, counted from the first value."""
    if season == 1 or len(values) <= season:
        return np.zeros(season)
    means = _phase_means(values - moving_average(values, season), season)
    return np.asarray(means - means.mean())


def decomposed(values: Array, season: int, is_multiplied: bool) -> tuple[Array, Array, Array]:
    """The classical trend, season and remainder: factors of the values, or terms."""
    trend = moving_average(values, season if season > 1 else min(len(values) // 8 * 2 + 1, 101))
    if not is_multiplied:
        pattern = np.resize(seasonal_pattern(values, season), len(values))
        return trend, pattern, values - trend - pattern
    trend = trend.clip(values.min() / 2)
    means = _phase_means(values / trend, season)
    pattern = np.resize(means / means.mean(), len(values))
    return trend, pattern, values / trend / pattern


def suits_logs(values: Array, season: int) -> bool:
    """Whether the swings grow with the level, by Box and Cox's likelihood of the changes."""
    if values.min() <= 0 or len(values) < season + 8:
        return False

    def spread(series: Array) -> float:
        changes = np.diff(series - np.resize(seasonal_pattern(series, season), len(series)))
        return float(np.abs(changes - np.median(changes)).mean())

    logs = np.log(values)
    plain, relative = spread(values), spread(logs) * np.exp(logs.mean())
    if plain <= 1e-12 * values.max():
        return False
    return bool(relative < plain * np.exp(-1.5 / (len(values) - season)))


def season_of(values: Array, clock: Clock, stated: int | None, shared: int = 1) -> Season:
    """For a series without gaps. Less evidence is needed for one `shared` by its total."""
    if stated is not None:
        if stated > 1 and len(values) < 2 * stated:
            raise InputError(
                f"A season of {stated:,} needs {2 * stated:,} steps to learn from, and there are "
                f"{len(values):,}."
            )
        return Season(stated, clock.seasons.get(stated, ""))
    found, longest = Season(), max(clock.seasons, default=0)
    recent = values[-max(_MOST_SEARCHED, 4 * longest) :]
    for length, name in clock.seasons.items():
        least = length * (3 if found.length > 1 else 2)
        bar = _SHARED if length == shared else _EXPECTED
        if len(recent) >= least and _chance(recent, length, found.length) < bar:
            found = Season(length, name)
    year = clock.steps_a_year
    if year and len(values) >= 2 * round(year) and _chance(values, round(year), 1, 3) < _EXPECTED:
        return found._replace(year=year)
    cycle = _likeliest_cycle(recent) if found.length == 1 else None
    if cycle and year and min(cycle % 30.44, -cycle % 30.44) < 1 < cycle / 40:
        return found  # months of days, which are of no one length
    if cycle and _chance(recent, cycle, 1) < _UNEXPECTED * 10 / len(recent):
        return Season(cycle, clock.seasons.get(cycle, ""))
    return found


def _detrended(values: Array) -> Array:
    steps = np.arange(len(values)) - (len(values) - 1) / 2
    rest = values - values.mean()
    rest = rest - steps * (steps @ rest) / (steps @ steps)
    size = np.abs(rest).max()
    return np.asarray(rest / size if size > 1e-12 * np.abs(values).max() else rest * 0)


def _chance(values: Array, length: int, shorter: int, harmonics: int = _MOST_HARMONICS) -> float:
    """A p-value: the power at the cycle's frequencies, against that at the frequencies around.

    Those that a `shorter` season has too are passed over.
    """
    from scipy import special

    cycles = len(values) // length
    rest = _detrended(values)
    if not rest.any():
        return 1.0
    # Take out most of the memory from step to step, so that nearby frequencies are comparable.
    noise = rest - np.resize(np.nanmean(by_phase(rest, length), axis=0), len(rest))
    memory = np.clip(noise[1:] @ noise[:-1] / (noise @ noise + 1e-300), 0, 1)
    white = np.append(rest[0] * (1 - memory), rest[1:] - memory * rest[:-1])
    if cycles > 2:
        white = white.clip(*np.quantile(white, [0.5 / length / 2, 1 - 0.5 / length / 2]))
    power = np.abs(np.fft.rfft(white[-cycles * length :])) ** 2
    others = np.flatnonzero(np.arange(len(power)) % cycles)
    chances = []
    for harmonic in range(1, min(length // 2, harmonics) + 1):
        if shorter > 1 and harmonic * shorter % length == 0:
            continue
        at = harmonic * cycles
        start = int(
            np.clip(others.searchsorted(at) - _NEIGHBORS // 2, 0, max(len(others) - _NEIGHBORS, 0))
        )
        near = power[others[start : start + _NEIGHBORS]]
        freedom = 1 if 2 * harmonic == length else 2
        ratio = power[at] / (near.mean() + 1e-20)
        chances.append(max(special.fdtrc(freedom, 2 * len(near), ratio), 1e-300))
    if not chances:
        return 1.0
    together = special.chdtrc(2 * len(chances), -2 * np.log(chances).sum())
    return float(2 * min(together, min(chances) * len(chances)))


def _likeliest_cycle(values: Array) -> int | None:
    """The highest peak of the autocorrelation, moved to where its phases differ the most."""
    count = len(values)
    if count < 12:
        return None
    rest = _detrended(values - moving_average(values, count // 3 | 1))
    echoes = np.fft.irfft(np.abs(np.fft.rfft(rest, 2 * count)) ** 2)[: count // 3 + 2]
    inner = echoes[1:-1]
    rise = inner - np.minimum.accumulate(echoes)[1:-1]
    peaks = np.flatnonzero((inner > echoes[:-2]) & (inner >= echoes[2:]) & (rise > 0.2 * echoes[0]))
    if not len(peaks):
        return None
    lag = int(peaks[inner[peaks].argmax()]) + 1

    def merit(length: int) -> float:
        means = np.nanmean(by_phase(rest, length), axis=0)
        left = rest - np.resize(means, count)
        return float(-count * np.log(left @ left + 1e-12 * count) - 3 * length)

    near = {round(lag / part) + off for part in range(1, 7) for off in range(-3, 4)}
    return max(sorted(each for each in near if 2 <= each <= count // 3), key=merit, default=None)
