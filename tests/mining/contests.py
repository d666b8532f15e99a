"""`compare` with defaults on German credit over several seeds, as it is and shuffled."""

import os
from pathlib import Path
from statistics import mean

import polars as pl

import orebody as ob

if __name__ == "__main__":
    frame = ob.read(Path(os.environ["OREBODY_REFERENCE_DATA"]) / "arff/credit-g.arff")
    real, shuffled = [], []
    for seed in range(5):
        mixed = frame.with_columns(pl.col("class").shuffle(seed))
        for scores, rows in ((real, frame), (shuffled, mixed)):
            scores.append(ob.compare(rows, target="class", seed=seed).metrics["auc"])
        print(f"seed {seed}: AUC {real[-1]:.3f}, shuffled {shuffled[-1]:.3f}", flush=True)
    print(f"mean: AUC {mean(real):.3f}, shuffled {mean(shuffled):.3f}")
    assert mean(real) >= 0.78
    assert abs(mean(shuffled) - 0.5) < 0.02
