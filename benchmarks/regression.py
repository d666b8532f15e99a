"""Least squares and logistic regression, with standard errors, against statsmodels."""

import sys
import tracemalloc

import numpy as np
import polars as pl
import statsmodels.api as sm

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed


def added_megabytes(call):
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def race(rows, width, seed, is_logistic, target):
    x, amounts, classes = workloads.regression(rows, width, seed)
    y = classes if is_logistic else amounts
    frame, x = pl.DataFrame(x).with_columns(y=y).rechunk(), sm.add_constant(x)

    def ours():
        table = ob.regress(frame, target="y", validate="none").tables["coefficients"]
        return table["estimate", "std_error"].to_numpy()

    def theirs():
        fit = sm.Logit(y, x).fit(disp=0) if is_logistic else sm.OLS(y, x).fit()
        return np.column_stack([fit.params, fit.bse])

    (seconds, found), (peer, expected) = timed(ours), timed(theirs, runs=3, warm=False)
    assert np.allclose(found, expected, rtol=1e-6, atol=1e-10)
    job = f"{'logistic' if is_logistic else 'least squares'}, {rows:,} × {width}, seed {seed}"
    memory = f"{added_megabytes(ours):,.0f} MB, statsmodels {added_megabytes(theirs):,.0f} MB"
    print(f"{job}: arrays above the input take {memory}", file=sys.stderr)
    return Race(job, seconds, "statsmodels", peer, target)


def races():
    for is_logistic, rows, target in ((False, 5_000_000, 10), (True, 1_000_000, 4)):
        yield from (race(rows, 20, seed, is_logistic, target) for seed in (0, 1))
        yield race(100_000, 200, 2, is_logistic, None)
        yield race(1000, 5, 3, is_logistic, None)
