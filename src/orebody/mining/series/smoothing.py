"""Forecasts that follow a series' level: seasonal naive, exponential smoothing and Theta."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, kernel
from orebody.mining.series.seasons import seasonal_pattern

_DAMPING = 0.8, 0.98


class Path(NamedTuple):
    """For each step ahead."""

    means: Array
    deviations: Array
    about: str  # the fitted model, in words


def least_squares(errors: Callable[[Array], Array], start: Sequence[float]) -> Array:
    from scipy.optimize import leastsq

    if not len(start):
        return np.zeros(0)
    limits = {"ftol": 1e-6, "xtol": 1e-6, "maxfev": 40 * (len(start) + 1), "factor": 1.0}
    with np.errstate(all="ignore"):  # in the covariance, which is not used
        return np.asarray(leastsq(errors, start, full_output=True, **limits)[0])


def criterion(errors: Array, parameters: int) -> float:
    """Akaike's, corrected for few values."""
    count, parameters = len(errors), parameters + 1
    if count <= parameters + 1:
        return np.inf
    penalty = 2 * parameters * count / (count - parameters - 1)
    return float(count * np.log(errors @ errors / count + 1e-20) + penalty)


def deviation(errors: Array, parameters: int) -> float:
    return float(np.sqrt(errors @ errors / max(len(errors) - parameters, 1)))


def naive(values: Array, season: int, horizon: int) -> Path:
    spread = deviation(values[season:] - values[:-season], 0)
    cycles = np.arange(horizon) // season + 1
    about = "the value one season earlier" if season > 1 else "the last value"
    return Path(np.resize(values[-season:], horizon), spread * np.sqrt(cycles), about)


@kernel
def smoothed(values: Array, rates: Array, states: Array) -> Array:
    """The one-step errors of additive exponential smoothing.

    `rates` are alpha, beta, gamma and the damping. `states` are the level, the slope and what each
    phase adds; they are left as they stand after the last value.
    """
    alpha, beta, gamma, damping = rates
    errors, level, slope, phase = np.empty(len(values)), states[0], states[1], 2
    for step in range(len(values)):
        slope *= damping
        errors[step] = error = values[step] - level - slope - states[phase]
        level += slope + alpha * error
        slope += beta * error
        states[phase] += gamma * error
        phase = phase + 1 if phase + 1 < len(states) else 2
    states[0], states[1] = level, slope
    return errors


@kernel
def _settings(free: Array, trend: int, pattern: Array) -> tuple[Array, Array]:
    """Rates within their bounds, and first states. `trend` is 0 for none, 1 straight, 2 damped."""
    rates, states = np.array([0.0, 0.0, 0.0, 1.0]), np.zeros(2 + len(pattern))
    shares, at = 0.5 + 0.4999 * np.sin(free), 2
    rates[0], states[0] = shares[0], free[1]
    for phase in range(len(pattern)):
        states[2 + phase] = pattern[phase]
    if len(pattern) > 1:
        rates[2], at = shares[at] * (1 - rates[0]), at + 1
    if trend:
        rates[1], states[1] = shares[at] * rates[0], free[at + 1]
    if trend == 2:
        rates[3] = _DAMPING[0] + (_DAMPING[1] - _DAMPING[0]) * shares[at + 2]
    return rates, states


@kernel
def _errors(free: Array, values: Array, trend: int, pattern: Array) -> Array:
    rates, states = _settings(free, trend, pattern)
    return smoothed(values, rates, states)


class Smoothing(NamedTuple):
    rates: Array
    states: Array  # after the last value
    errors: Array
    parameters: int


def fit_smoothing(values: Array, trend: int, pattern: Array) -> Smoothing:
    plain = (values - np.resize(pattern, len(values)))[: max(10, len(pattern))]
    slope = (plain[-1] - plain[0]) / len(plain)
    start = [
        -0.4,
        plain[:3].mean(),
        *[-0.9] * (len(pattern) > 1),
        *[-0.9, slope, 0.5][: trend + (trend > 0)],
    ]
    free = least_squares(lambda each: _errors(each, values, trend, pattern), start)
    rates, states = _settings(free, trend, pattern)
    return Smoothing(rates, states, smoothed(values, rates, states), len(start))


def exponential(values: Array, season: int, horizon: int) -> Path:
    pattern = seasonal_pattern(values, season)
    trends = range(3 if len(values) >= 10 else 2 if len(values) >= 6 else 1)
    fits = [fit_smoothing(values, trend, pattern) for trend in trends]
    rates, states, errors, count = min(fits, key=lambda fit: criterion(fit.errors, fit.parameters))
    alpha, beta, gamma, damping = rates
    ahead = np.arange(horizon)
    carried = np.cumsum(damping ** (ahead + 1))
    means = states[0] + carried * states[1] + states[2 + (len(values) + ahead) % season]
    echoes = alpha + beta * carried + gamma * ((ahead + 1) % season == 0)
    spread = deviation(errors, count + season - 1) * np.sqrt(
        np.cumsum(np.append(1, echoes[:-1] ** 2))
    )
    parts = [f"level α = {alpha:.2f}", *[f"trend β = {beta:.2f}"] * bool(beta)]
    parts += [f"damping φ = {damping:.2f}"] * bool(damping < 1) + [f"season γ = {gamma:.2f}"] * (
        season > 1
    )
    return Path(means, spread, ", ".join(parts))


def without_season(
    method: Callable[[Array, int, int], Path], values: Array, season: int, horizon: int
) -> Path:
    """The method on the series less its season, which is then put back."""
    count = len(values)
    pattern = np.resize(seasonal_pattern(values, season), count + horizon)
    means, spread, about = method(values - pattern[:count], 1, horizon)
    learned = np.sqrt((count + season - 1) / max(count - season + 1, 1))
    return Path(means + pattern[count:], spread * learned, about)


def theta(values: Array, season: int, horizon: int) -> Path:
    """Simple smoothing that drifts by half the slope, as Hyndman and Billah (2003) restate it."""
    if season > 1:
        return without_season(theta, values, season, horizon)
    count, ahead = len(values), np.arange(horizon)
    rates, states, errors, _ = fit_smoothing(values, 0, np.zeros(1))
    alpha, drift = rates[0], np.polyfit(np.arange(count), values, 1)[0] / 2
    means = states[0] + drift * (ahead + (1 - (1 - alpha) ** count) / alpha)
    spread = deviation(errors, 2) * np.sqrt(1 + ahead * alpha**2)
    return Path(means, spread, f"α = {alpha:.2f}, and half the trend's slope")
