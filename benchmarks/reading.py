"""Reading a CSV of 150 MB with every row checked, against pandas, which checks less."""

import tempfile
from pathlib import Path

import pandas as pd
import polars as pl

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed
from orebody.project.demo.generate import generate


def race(job, path):
    seconds, ours = timed(lambda: ob.read(path))
    peer_seconds, theirs = timed(lambda: pd.read_csv(path))
    assert ours.shape == theirs.shape
    return Race(
        f"reading {path.stat().st_size / 1e6:.0f} MB of {job}", seconds, "pandas", peer_seconds, 2
    )


def races():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "all.csv")
        generate(Path(folder), 2_500_000, seed=0)
        ob.read(Path(folder, "sales-*.csv")).write_csv(path)
        yield race("order lines", path)
        pl.DataFrame(workloads.regression(385_000)[0]).write_csv(path)
        yield race("floats", path)
