"""One series' forecast: each method is tried on its past, and the best are kept or combined."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from orebody.core.kernels import Array
from orebody.core.progress import stop_if_cancelled
from orebody.mining.series.arima import arima
from orebody.mining.series.drivers import Line, fit_line, regression, waves
from orebody.mining.series.expectation import Rhythm, lone_spikes
from orebody.mining.series.seasons import Season, filled, suits_logs
from orebody.mining.series.smoothing import Path, exponential, naive, theta

MethodName = Literal["naive", "smoothing", "theta", "arima", "regression"]

METHODS: dict[str, Callable[[Array, int, int], Path]] = {
    "naive": naive,
    "smoothing": exponential,
    "theta": theta,
    "arima": arima,
    "regression": regression,
}
FEWEST_STEPS = 4

_MOST_STEPS = 2000  # that a method learns from, or else eight seasons
_RIVAL, _CLEAR_WIN = 2.0, 0.8  # times the least error
_FEWEST_TO_WIDEN = 5


class Trial(NamedTuple):
    """Every tested step of every origin, end to end."""

    steps: Array
    actual: Array
    paths: dict[str, tuple[Array, Array]]  # by method: the means and deviations, as modeled
    origins: int
    horizon: int


class Scores(NamedTuple):
    mae: float
    rmse: float
    mape: float | None  # unless a value is zero
    coverage: float


@dataclass(frozen=True, eq=False)
class Forecaster:
    known: Array  # NaN for a gap, but not at the start
    drivers: Array  # by step and driver, on to the horizon
    rhythm: Rhythm
    horizon: int
    method: str | None
    deviates: float  # from the mean to either end of an interval
    origins: int  # at most

    @property
    def season(self) -> Season:
        return self.rhythm.season

    @cached_property
    def spikes(self) -> Array:
        """The steps that it does not learn from. A driver may explain them, so then it does."""
        return np.zeros(0, int) if self.drivers.size else lone_spikes(self.known, self.rhythm)

    @cached_property
    def _trusted(self) -> Array:
        trusted = self.known.copy()
        trusted[self.spikes] = np.nan
        return trusted

    @cached_property
    def values(self) -> Array:
        whole = filled(self._trusted, self.season.length)
        return whole.clip(np.nanmin(self.known) / 2) if np.nanmin(self.known) >= 0 else whole

    @cached_property
    def is_logged(self) -> bool:
        if self.drivers.size and self.values.min() > 0:  # their swings would hide those of the rest
            both = self.values, np.log(self.values)
            plain, logged = (self._line(each, self.drivers).deviation for each in both)
            return bool(logged * np.exp(both[1].mean()) < plain * np.exp(-1.5 / len(both[0])))
        return suits_logs(self.values, self.season.length)

    @cached_property
    def modeled(self) -> Array:
        return np.log(self.values) if self.is_logged else self.values

    def _columns(self, drivers: Array) -> Array:
        return np.column_stack([drivers, self.rhythm.marks, waves(len(drivers), self.season.year)])

    def _line(self, values: Array, drivers: Array) -> Line:
        return fit_line(values, self._columns(drivers)[: len(values)], self.season.length)

    @cached_property
    def line(self) -> Line:
        return self._line(self.modeled, self.drivers)

    def _paths(self, count: int, horizon: int, names: Sequence[str]) -> dict[str, Path]:
        """From the first so many values. Each method but naive gets them less the drivers' part."""
        stop_if_cancelled()
        season, past = self.season.length, self.modeled[:count]
        if np.isnan(self._trusted[count - 1]):  # a gap here was filled from values that come later
            own = filled(self._trusted[:count], season).clip(self.values.min())
            past = np.log(own) if self.is_logged else own
        columns, part = self._columns(self.drivers)[: count + horizon], np.zeros(count + horizon)
        if columns.size:
            part = columns @ self._line(past, self.drivers).weights[1:]
        rest = (past - part[:count])[-max(_MOST_STEPS, 8 * season) :]
        middle, size = rest.mean(), rest.std()
        paths = {}
        for name in names:
            if name == "naive":
                paths[name] = naive(past, season, horizon)
            elif size <= 1e-15 * abs(middle):
                paths[name] = Path(middle + part[count:], np.zeros(horizon), "a constant")
            else:
                means, spread, about = METHODS[name]((rest - middle) / size, season, horizon)
                paths[name] = Path(means * size + middle + part[count:], spread * size, about)
        return paths

    @cached_property
    def trial(self) -> Trial | None:
        """None if the series is too short to spare any of it."""
        count, season = len(self.known), self.season.length
        least = max(season * 3 // 2, FEWEST_STEPS, count // 2, int(1.5 * (self.season.year or 0)))
        if (room := count - least) < 1:
            return None
        horizon = min(self.horizon, max(room * 2 // 3, 1))
        wanted = min(self.origins, max(self.origins // 2, 36 // horizon), room - horizon + 1)
        stride = min(horizon, (room - horizon) // max(wanted - 1, 1))
        starts = count - horizon - stride * np.arange(wanted)[::-1]
        names = list(dict.fromkeys(["naive", self.method])) if self.method else list(METHODS)
        found = [self._paths(start, horizon, names) for start in starts.tolist()]
        steps = (starts[:, None] + np.arange(horizon)).ravel()
        is_known = ~np.isnan(self.known[steps])

        def joined(name: str, part: int) -> Array:
            return np.asarray(
                np.concatenate([np.asarray(each[name][part]) for each in found])[is_known]
            )

        paths = {name: (joined(name, 0), joined(name, 1)) for name in names}
        steps = steps[is_known]
        return Trial(steps, self.known[steps], paths, wanted, horizon) if len(steps) else None

    def _blend(self, paths: Sequence[tuple[Array, Array] | Path]) -> tuple[Array, Array]:
        return np.mean([each[0] for each in paths], axis=0), np.mean(
            [each[1] for each in paths], axis=0
        )

    def restored(self, modeled: Array) -> Array:
        """In the series' own units. One that was never below zero is not forecast to be."""
        values = np.exp(modeled.clip(max=200)) if self.is_logged else modeled
        return values.clip(0) if self.values.min() >= 0 else values

    def _expected(self, names: Sequence[str], means: Array, spread: Array) -> Array:
        """The mean of logs falls short of the log of the mean, by half the variance of a step."""
        if list(names) == ["naive"]:
            return self.restored(means)
        return self.restored(means + self.is_logged * min(spread.min(), 1) ** 2 / 2)

    def tested(self, names: Sequence[str]) -> Array:
        assert self.trial
        return self._expected(names, *self._blend([self.trial.paths[name] for name in names]))

    def _misses(self, names: Sequence[str]) -> Array:
        """In deviations."""
        assert self.trial
        means, spread = self._blend([self.trial.paths[name] for name in names])
        actual = self.modeled[self.trial.steps]
        return np.asarray(np.abs(actual - means) / (spread + 1e-9 * np.abs(actual).max() + 1e-300))

    def scores(self, names: Sequence[str]) -> Scores:
        assert self.trial
        actual = self.trial.actual
        errors = np.abs(self.tested(names) - actual)
        mape = float((errors / np.abs(actual)).mean()) if np.abs(actual).min() > 1e-100 else None
        held = float((self._misses(names) <= self.deviates).mean())
        return Scores(float(errors.mean()), float(np.sqrt((errors**2).mean())), mape, held)

    @cached_property
    def chosen(self) -> list[str]:
        """A mean of the good ones is steadier than a winner that a short test picks by luck."""
        if self.method or not self.trial:
            return [self.method] if self.method else ["smoothing", "theta"]
        errors = {name: self.scores([name]).mae for name in METHODS}
        if self.drivers.size:
            del errors["naive"]
        # A straight line strays the farthest when the trend turns, so it must win clearly.
        elif errors.pop("regression") < _CLEAR_WIN * min(errors.values()):
            errors["regression"] = self.scores(["regression"]).mae
        best = sorted(errors, key=errors.__getitem__)
        return [name for name in best if errors[name] <= _RIVAL * errors[best[0]]]

    @cached_property
    def widening(self) -> float:
        """By how much the test's errors passed what the methods expect of themselves."""
        if not self.trial or len(misses := self._misses(self.chosen)) < _FEWEST_TO_WIDEN:
            return 1.0
        return float(np.clip(np.sqrt((misses.clip(max=6) ** 2).mean()), 1, 3))

    @cached_property
    def paths(self) -> dict[str, Path]:
        return self._paths(len(self.known), self.horizon, self.chosen)

    def forecast(self, supposed: Array | None = None) -> Array:
        """Rows of the forecast, its lower end and its upper, with the drivers as `supposed`."""
        means, spread = self._blend(list(self.paths.values()))
        middle, doubt = means, np.zeros(self.horizon)
        if self.drivers.size:
            count, width = len(self.known), self.drivers.shape[1]
            ahead = (self.drivers if supposed is None else supposed)[count:]
            middle = means + (ahead - self.drivers[count:]) @ self.line.weights[1 : 1 + width]
            doubt = (ahead - self.drivers[count - 1]) ** 2 @ self.line.errors[1 : 1 + width] ** 2
        reach = self.deviates * np.sqrt((spread * self.widening) ** 2 + doubt)
        expected = self._expected(self.chosen, middle, spread)
        ends = self.restored(middle - reach), np.maximum(self.restored(middle + reach), expected)
        return np.stack([expected, *ends])


def reconciled(parts: Array, total: Array, is_floored: bool) -> tuple[Array, Array]:
    """Forecasts moved so that the parts add up: each by its variance (Wickramasuriya et al., 2019).

    Each has rows of the forecast and its two ends, which move with it.
    """
    variances, own = (parts[:, 2] - parts[:, 1]) ** 2, (total[2] - total[1]) ** 2
    shares = variances / np.maximum(variances.sum(axis=0) + own, 1e-300)
    moved = parts + (shares * (total[0] - parts[:, 0].sum(axis=0)))[:, None]
    moved = moved.clip(0) if is_floored else moved
    whole = total + (moved[:, 0].sum(axis=0) - total[0])
    return moved, whole.clip(0) if is_floored else whole


def added_up(parts: Array, changes: Array, is_floored: bool) -> Array:
    """The sum of the parts, with an interval by how much their past `changes` went together."""
    spreads = changes.std(axis=1)
    apart, together = (spreads**2).sum(), spreads.sum() ** 2
    is_judged = changes.shape[1] > 3 and together > apart
    tie = (
        np.clip((changes.sum(axis=0).var() - apart) / (together - apart), 0, 1) if is_judged else 1
    )
    reaches = np.abs(parts[:, 1:] - parts[:, :1])
    reach = np.sqrt((1 - tie) * (reaches**2).sum(axis=0) + tie * reaches.sum(axis=0) ** 2)
    whole = parts[:, 0].sum(axis=0) + np.stack([0 * reach[0], -reach[0], reach[1]])
    return np.asarray(whole.clip(0) if is_floored else whole)
