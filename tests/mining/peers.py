"""python -m tests.mining.peers grows trees on random tables beside Weka's J48 and R's rpart."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import orebody as ob

WEKA = os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar")
RPART = """
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, na.strings = "")
tree <- rpart::rpart(y ~ ., rows, xval = 0)
leaves <- tree$frame[tree$frame$var == "<leaf>", ]
cat(nrow(leaves), format(sum(leaves$dev), digits = 15))
"""


def random_table(rng, classes, digits):
    """Columns that each tell a little. With no classes, the target is an amount."""
    rows, gaps = int(rng.choice([30, 100, 400, 2000])), rng.choice([0, 0, 0.05, 0.25])
    score, columns = rng.normal(size=rows) * rng.choice([0.3, 1]), {}
    for at in range(rng.integers(2, 8)):
        if rng.random() < 0.5:
            column = pl.Series((rng.normal(size=rows) * rng.choice([2, 30])).round(digits))
            score += column.to_numpy() / column.std() * rng.random()
        else:
            members = [f"v{code}" for code in range(rng.choice([2, 3, 5, 12]))]
            codes = rng.integers(0, len(members), rows)
            column = pl.Series(members, dtype=pl.Enum(members)).gather(codes)
            score += rng.normal(size=len(members))[codes]
        columns[f"a{at}"] = column.scatter(np.flatnonzero(rng.random(rows) < gaps), None)
    if classes:
        labels = np.searchsorted(np.quantile(score, np.arange(1, classes) / classes), score)
        score = np.char.add("c", labels.astype(str))
    return pl.DataFrame(columns | {"y": score})


def beside_weka(rng, folder):
    leaf, path = int(rng.choice([1, 2, 2, 5])), Path(folder, "rows.arff")
    ob.convert(random_table(rng, rng.choice([2, 2, 3, 6]), 0), path)
    j48 = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-no-cv", "-M", str(leaf), "-t", path]
    text = subprocess.check_output(j48, text=True)
    labels = "Number of Leaves", "Size of the tree", "\nCorrectly Classified Instances"
    theirs = [int(re.search(rf"{label}[\s:]+(\d+)", text)[1]) for label in labels]
    result = ob.tree(path, target="y", method="c45", min_leaf=leaf, validate="none")
    ours = [result.metrics[name] for name in ("leaves", "nodes", "train_correct")]
    # Where a row's blend of leaves is an exact tie, Weka's rounding picks the class.
    chances = np.sort(result.model.predict(path).select("^probability_.*$").to_numpy())
    tied = np.count_nonzero(chances[:, -1] - chances[:, -2] < 1e-12)
    return ours, theirs[:2] + ours[2:] if abs(ours[2] - theirs[2]) <= tied else theirs


def beside_rpart(rng, folder):
    """Leaves, and their errors or sum of squares."""
    frame, path = random_table(rng, rng.choice([0, 2, 3]), 3), Path(folder, "rows.csv")
    frame = frame.filter(pl.any_horizontal(pl.exclude("y").is_not_null()))  # as rpart would
    frame.write_csv(path)
    theirs = list(map(float, subprocess.check_output(["Rscript", "-e", RPART, path]).split()))
    limits = {"min_split": 20, "min_leaf": 7, "cp": 0.01, "surrogates": 5}
    found = ob.tree(frame, target="y", validate="none", **limits).metrics
    return [
        found["leaves"],
        found.get("train_sse") or frame.height - found["train_correct"],
    ], theirs


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--tables", type=int, default=200)
    count, differing = parser.parse_args().tables, {beside_weka: 0, beside_rpart: 0}
    with tempfile.TemporaryDirectory() as folder:
        for compare in differing:
            for seed in range(count):
                ours, theirs = compare(np.random.default_rng(seed), folder)
                if not np.allclose(ours, theirs, rtol=1e-9):
                    differing[compare] += 1
                    print(f"{compare.__name__}, seed {seed}: {ours} against {theirs}", flush=True)
            print(f"{compare.__name__}: {count - differing[compare]} of {count} agree", flush=True)
    sys.exit(bool(differing[beside_weka]))
