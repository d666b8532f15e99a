"""CART against one LightGBM tree, scikit-learn and, where R is installed, rpart."""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import lightgbm
import numpy as np
import polars as pl
from sklearn.tree import DecisionTreeClassifier

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed

DEPTH, LEAF = 12, 20

RPART = f"""
rows <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
limits <- rpart::rpart.control(maxdepth = {DEPTH}, minbucket = {LEAF}, minsplit = {2 * LEAF},
                               cp = 0, xval = 0, maxsurrogate = 0, maxcompete = 0)
cat(system.time(rpart::rpart(y ~ ., rows, method = "class", control = limits))[["elapsed"]])
"""


def as_frame(numbers, codes, labels):
    """Categories are text, as they come from a file."""
    columns = {f"x{at}": np.ascontiguousarray(column) for at, column in enumerate(numbers.T)}
    columns |= {
        f"c{at}": "k" + pl.Series(column).cast(pl.String) for at, column in enumerate(codes.T)
    }
    return pl.DataFrame(columns | {"y": labels}, nan_to_null=True)


def ours(frame):
    result = ob.tree(
        frame, target="y", max_depth=DEPTH, min_leaf=LEAF, prune=False, validate="none"
    )
    assert result.tables["rules"].height
    return result.model


def one_lightgbm_tree(matrix, labels, categories):
    settings = {"objective": "binary", "max_depth": DEPTH, "num_leaves": 2**DEPTH, "verbose": -1}
    settings |= {"min_data_in_leaf": LEAF, "learning_rate": 1}
    # CART does not smooth or cap its category splits, so for equal answers neither may the peer.
    settings |= {"cat_smooth": 0, "cat_l2": 0, "min_data_per_group": 1, "max_cat_threshold": 256}
    rows = lightgbm.Dataset(matrix, labels, categorical_feature=categories)
    return lightgbm.train(settings, rows, num_boost_round=1)


def against_lightgbm(job, make, target=None):
    numbers, codes, labels = make(0)
    frame, matrix = as_frame(numbers, codes, labels), np.hstack([numbers, codes])
    seconds, model = timed(lambda: ours(frame))
    categories = list(range(numbers.shape[1], matrix.shape[1]))
    peer_seconds, peer = timed(lambda: one_lightgbm_tree(matrix, labels, categories))
    unseen = make(1)
    accuracy = np.mean(model.predict(as_frame(*unseen))["prediction"].to_numpy() == unseen[2])
    peer_accuracy = np.mean((peer.predict(np.hstack(unseen[:2])) > 0.5) == unseen[2])
    print(f"{job}: accuracy {accuracy:.4f}, LightGBM {peer_accuracy:.4f}", file=sys.stderr)
    assert accuracy > peer_accuracy - 0.005
    return Race(job, seconds, "one LightGBM tree", peer_seconds, target)


def rough_data(seed):
    """Rounded values, so many ties, and a fifth of them blank."""
    numbers, codes, labels = workloads.tree_data(1_000_000, seed + 10)
    numbers = numbers.round(1)
    numbers[np.random.default_rng(seed).random(numbers.shape) < 0.2] = np.nan
    return numbers, codes, labels


def races():
    main = against_lightgbm("CART, 1M rows", lambda seed: workloads.tree_data(1_000_000, seed), 2)
    yield main
    numbers, codes, labels = workloads.tree_data(1_000_000)
    matrix = np.hstack([numbers, codes]).astype(np.float32)
    peer = DecisionTreeClassifier(max_depth=DEPTH, min_samples_leaf=LEAF)
    seconds, _ = timed(lambda: peer.fit(matrix, labels), runs=1, warm=False)
    yield Race(main.job, main.ours, "scikit-learn", seconds, 40)
    if shutil.which("Rscript"):
        with tempfile.TemporaryDirectory() as folder:
            as_frame(numbers, codes, labels).write_csv(path := Path(folder, "rows.csv"))
            seconds = float(subprocess.check_output(["Rscript", "-e", RPART, path]))
        yield Race(main.job, main.ours, "rpart", seconds, 25)
    else:
        print("Install R and its rpart package to time that peer.", file=sys.stderr)
    yield against_lightgbm("CART, 1M rows with ties and 20% blanks", rough_data)
