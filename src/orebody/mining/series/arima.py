"""Seasonal ARIMA: the orders by tests and Akaike's criterion, the weights by likelihood."""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, kernel
from orebody.mining.series.smoothing import (
    Path,
    criterion,
    deviation,
    least_squares,
    without_season,
)

_LONGEST_SEASON = 24  # a longer one is taken out beforehand
_KPSS_BAR = 0.463  # at 5%
_ORDERS = (0, 0), (0, 1), (1, 0), (1, 1), (0, 2), (2, 0), (2, 1)
_LEAD_IN = 2  # values that every order takes as given, so that their likelihoods compare


class Order(NamedTuple):
    p: int
    q: int
    season: int  # if more than 1, there is one seasonal moving-average term
    has_mean: bool


@kernel
def _stable(free: Array) -> Array:
    """The weights of a stationary autoregression, through its partial autocorrelations."""
    weights = np.zeros(len(free))
    for order in range(len(free)):
        last, before = 0.999 * np.sin(free[order]), weights.copy()
        for at in range(order):
            weights[at] -= last * before[order - 1 - at]
        weights[order] = last
    return weights


@kernel
def weights_of(free: Array, order: Order) -> tuple[Array, Array, float]:
    """The autoregressive weights, the moving-average polynomial and the mean."""
    p, q, season, has_mean = order
    moving, own = np.zeros(q + 1 + season * (season > 1)), _stable(free[p : p + q])
    for at in range(q + 1):
        weight = -own[at - 1] if at else 1.0
        moving[at] += weight
        if season > 1:
            moving[season + at] -= weight * 0.999 * np.sin(free[p + q])
    return _stable(free[:p]), moving, free[-1] if has_mean else 0.0


@kernel
def innovations(
    changes: Array, free: Array, order: Order, lead_in: int, horizon: int
) -> tuple[Array, Array, Array]:
    """The standardized errors, those scaled so that least squares maximizes the likelihood, and
    the changes continued. The moving average is exact, by a banded Cholesky factor."""
    auto, moving, mean = weights_of(free, order)
    band, count = len(moving), len(changes) - lead_in
    covariances = np.zeros(band)
    for lag in range(band):
        for at in range(band - lag):
            covariances[lag] += moving[at] * moving[at + lag]
    factor, errors = np.zeros((count + horizon, band)), np.zeros(count + horizon)
    path, logs = np.zeros(len(changes) + horizon), 0.0
    for at in range(len(changes)):
        path[at] = changes[at] - mean
    for row in range(count + horizon):
        reach, expected = min(row, band - 1), 0.0
        for lag in range(reach, -1, -1):
            left = covariances[lag]
            for more in range(1, reach - lag + 1):
                left -= factor[row, lag + more] * factor[row - lag, more]
            factor[row, lag] = left / factor[row - lag, 0] if lag else np.sqrt(max(left, 1e-12))
            expected += factor[row, lag] * errors[row - lag]
        for lag in range(len(auto)):
            expected += auto[lag] * path[lead_in + row - 1 - lag]
        if row < count:
            errors[row] = (path[lead_in + row] - expected) / factor[row, 0]
            logs += np.log(factor[row, 0])
        else:
            path[lead_in + row] = expected
    return errors[:count], errors[:count] * np.exp(logs / count), path[len(changes) :] + mean


@kernel
def _recurred(given: Array, weights: Array, before: Array) -> Array:
    """Each value, plus the weighted results before it. `before` has the first of those."""
    path = np.concatenate((before, given))
    for at in range(len(before), len(path)):
        for lag in range(len(weights)):
            path[at] += weights[lag] * path[at - 1 - lag]
    return path[len(before) :]


def _wanders(values: Array) -> bool:
    """By the KPSS test."""
    count, rest = len(values), values - values.mean()
    lags = int(3 * np.sqrt(count) / 13)
    variance = rest @ rest + sum(
        2 * (1 - lag / (lags + 1)) * (rest[lag:] @ rest[:-lag]) for lag in range(1, lags + 1)
    )
    return bool(variance > 1e-18 and (rest.cumsum() ** 2).sum() > _KPSS_BAR * count * variance)


def fit_order(changes: Array, order: Order, lead_in: int) -> Array:
    start = [0.2] * order.p + [0.3] * order.q + [0.5] * (order.season > 1)
    return least_squares(
        lambda free: innovations(changes, free, order, lead_in, 0)[1],
        start + [changes.mean() or 0.01] * order.has_mean,
    )


def arima(values: Array, season: int, horizon: int) -> Path:
    if season > 1 and (season > _LONGEST_SEASON or len(values) < 2 * season + 4):
        return without_season(arima, values, season, horizon)
    differencing = np.array([1.0, *[0.0] * (season - 1), -1.0] if season > 1 else [1.0])
    changes, d = np.convolve(values, differencing, "valid"), 0
    while d < 2 - (season > 1) and len(changes) > 5 and _wanders(changes):
        changes, differencing, d = np.diff(changes), np.convolve(differencing, [1, -1]), d + 1
    has_mean = d + (season > 1) < 2
    orders = [
        Order(p, q, season, has_mean)
        for p, q in _ORDERS
        if len(changes) >= 8 + 4 * (p + q) or not p + q
    ]
    if has_mean and d + (season > 1):  # a drift must earn its place
        orders += [each._replace(has_mean=False) for each in orders[:4]]
    lead_in = min(_LEAD_IN, max(each.p for each in orders))

    def merit(fit: tuple[Order, Array]) -> float:
        return criterion(innovations(changes, fit[1], fit[0], lead_in, 0)[1], len(fit[1]))

    order, free = min(((each, fit_order(changes, each, lead_in)) for each in orders), key=merit)
    errors, _, ahead = innovations(changes, free, order, lead_in, horizon)
    auto, moving, _ = weights_of(free, order)
    whole = -np.convolve(differencing, np.append(1, -auto))[1:]
    shock = np.append(moving, np.zeros(horizon))[:horizon]
    echoes = _recurred(shock, whole, np.zeros(len(whole)))
    about = f"ARIMA({order.p},{d},{order.q})" + f"(0,1,1)[{season}]" * (season > 1)
    return Path(
        _recurred(ahead, -differencing[1:], values),
        deviation(errors, len(free)) * np.sqrt(np.cumsum(echoes**2)),
        about + " with drift" * bool(order.has_mean and d + (season > 1)),
    )
