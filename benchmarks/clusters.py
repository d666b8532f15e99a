"""k-means against scikit-learn, from the same start until no row moves."""

import numpy as np
import polars as pl
from sklearn.cluster import KMeans

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed


def race(rows, width, k, seed, target):
    x, start = workloads.blobs(rows, width, k, seed)
    frame = pl.DataFrame(x).rechunk()

    def ours():
        centers = ob.cluster(frame, scale="none", init=start).tables["centers"]
        return centers.select(frame.columns).to_numpy()

    def theirs():
        return KMeans(k, init=start, n_init=1, tol=0, max_iter=1000).fit(x).cluster_centers_

    (seconds, found), (peer, expected) = timed(ours), timed(theirs, runs=3)
    assert np.allclose(found, expected, atol=1e-9)
    job = f"k-means, {rows:,} × {width}, k = {k}, seed {seed}"
    return Race(job, seconds, "scikit-learn", peer, target)


def races():
    yield from (race(1_000_000, 16, 20, seed, 3) for seed in (0, 1, 2))
    yield race(1_000_000, 2, 8, 3, None)
    yield race(100_000, 100, 50, 4, None)
    yield race(1000, 4, 3, 5, None)
