"""Seeded tables that trees find awkward."""

import numpy as np
import polars as pl


def awkward_table(seed, rows=None):
    """Ties, gaps, a constant column and few or many classes."""
    rng = np.random.default_rng(seed)
    rows, classes = rows or int(rng.choice([12, 70, 260])), int(rng.choice([2, 2, 3, 5]))
    smooth, steps, kind = rng.normal(size=rows), rng.integers(0, 4, rows), rng.integers(0, 6, rows)
    labels = ((smooth > 0.3) + steps * (kind % 2) + (rng.random(rows) < 0.25)) % classes
    labels[:2] = 0, 1

    def gappy(values):
        return pl.Series(values).scatter(
            np.flatnonzero(rng.random(rows) < rng.choice([0, 0.3])), None
        )

    columns = {
        "smooth": gappy(smooth),
        "steps": gappy(steps),
        "kind": gappy(np.char.add("k", kind.astype(str))),
    }
    return pl.DataFrame(
        columns | {"flat": np.ones(rows), "y": np.char.add("c", labels.astype(str))}
    )


def as_amount(frame):
    noise = np.random.default_rng(0).integers(0, 8, frame.height) / 8
    return frame.with_columns(y=pl.col("y").str.slice(1).cast(pl.Float64) + noise)
