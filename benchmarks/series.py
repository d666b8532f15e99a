"""Like stretches against STUMPY, and forecasts against statsmodels."""

import warnings

import numpy as np
import polars as pl
import stumpy
from statsmodels.tsa.statespace.sarimax import SARIMAX

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed


def stretches(rows, length, seed, target, is_timed=False):
    values, query = workloads.series(rows, length, seed)
    frame = pl.DataFrame({"value": values})
    if is_timed:
        frame = frame.with_columns(time=pl.int_range(rows))

    def ours():
        return ob.similar(frame, query=query, top=1).tables["matches"]["start", "distance"].row(0)

    def theirs():
        distances = stumpy.mass(query, values)
        return distances.argmin(), distances.min()

    (seconds, found), (peer, expected) = timed(ours), timed(theirs, runs=3)
    assert np.allclose(found, expected, rtol=0, atol=1e-4)
    job = f"similar, {rows:,} values{' with times' * is_timed}, query {length}, seed {seed}"
    return Race(job, seconds, "STUMPY", peer, target)


def repeats(rows, length):
    values = workloads.series(rows, length, 3)[0]
    frame = pl.DataFrame({"value": values})
    stumpy.config.STUMPY_EXCL_ZONE_DENOM = length / (length - 1)
    (seconds, found), (peer, expected) = (
        timed(lambda: ob.similar(frame, length=length).metrics["distance"], runs=3),
        timed(lambda: float(stumpy.stump(values, length)[:, 0].min()), runs=1),
    )
    assert np.isclose(found, expected)
    return Race(f"repeated shapes, {rows:,} values, length {length}", seconds, "STUMPY", peer)


def seasonal_arima():
    """Ours tries seven orders from seven origins. The peer fits the winning order once."""
    shocks = np.random.default_rng(0).normal(size=253)
    changes = np.convolve(shocks, np.convolve([1, -0.4], [1, *[0] * 11, -0.6]), "valid")
    values = changes.cumsum().reshape(-1, 12).cumsum(axis=0).ravel()
    frame = pl.DataFrame({"value": values})

    def theirs():
        with warnings.catch_warnings(action="ignore"):
            return SARIMAX(values, order=(0, 1, 1), seasonal_order=(0, 1, 1, 12)).fit(disp=0)

    seconds = timed(lambda: ob.forecast(frame, method="arima", season=12).tables["forecast"])[0]
    job = "ARIMA, 240 values, chosen and backtested"
    return Race(job, seconds, "statsmodels, one fit", timed(theirs)[0])


def races():
    yield from (stretches(10_000_000, 256, seed, 10) for seed in (0, 1))
    yield stretches(10_000_000, 256, 2, 10, is_timed=True)
    yield stretches(1_000_000, 4096, 2, None)
    yield stretches(10_000, 32, 2, None)
    yield repeats(50_000, 100)
    yield seasonal_arima()
