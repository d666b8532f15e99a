"""C4.5 against Weka's J48, where that is installed, and CHAID against the CHAID package."""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import CHAID
import numpy as np
import polars as pl

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed
from benchmarks.trees import as_frame

ROWS, LEAF, DEPTH = 100_000, 20, 3
WEKA = Path(os.environ.get("WEKA_JAR", "/usr/share/java/weka.jar"))


def table(seed, gaps=0.0):
    frame = as_frame(*workloads.tree_data(ROWS, seed)).cast({"y": pl.String})
    rng = np.random.default_rng(seed)
    return frame.with_columns(
        column.scatter(np.flatnonzero(rng.random(ROWS) < gaps), None) for column in frame.drop("y")
    )


def ours(frame, **options):
    result = ob.tree(frame, target="y", min_leaf=LEAF, validate="none", **options)
    assert result.tables["rules"].height
    return result


def accuracy(result, frame):
    return (result.model.predict(frame)["prediction"] == frame["y"]).mean()


def against_weka(seed, gaps):
    frame, unseen = table(seed, gaps), table(seed + 100, gaps)
    seconds, result = timed(lambda: ours(frame, method="c45"))
    with tempfile.TemporaryDirectory() as folder:
        paths = Path(folder, "train.arff"), Path(folder, "test.arff")
        for rows, path in zip((frame, unseen), paths, strict=True):
            ob.convert(rows, path)
        j48 = ["java", "-cp", WEKA, "weka.classifiers.trees.J48", "-M", str(LEAF)]
        runs = [
            subprocess.check_output([*j48, "-t", paths[0], "-T", paths[1]], text=True)
            for _ in range(3)
        ]
    peer = sorted(float(re.search(r"build model: ([\d.]+)", run)[1]) for run in runs)[1]
    theirs = int(re.findall(r"\nCorrectly Classified Instances +(\d+)", runs[0])[-1]) / ROWS
    job = f"C4.5, 100,000 rows{f', {gaps:.0%} blank' if gaps else ''}, seed {seed}"
    print(f"{job}: accuracy {accuracy(result, unseen):.4f}, Weka {theirs:.4f}", file=sys.stderr)
    assert accuracy(result, unseen) > theirs - 0.005
    return Race(job, seconds, "Weka J48", peer, 15)


def against_chaid():
    frame, unseen = table(0), table(100)
    seconds, result = timed(lambda: ours(frame, method="chaid", max_depth=DEPTH))
    # The peer takes no numbers, so it is handed their tenths, and every column as codes.
    numbers = frame.select("^x.*$").to_numpy()
    edges = np.quantile(numbers, np.arange(1, 10) / 10, axis=0).T

    def coded(rows):
        tenths = map(np.searchsorted, edges, rows.select("^x.*$").to_numpy().T)
        codes = rows.select(pl.col("^c.*$").str.slice(1).cast(pl.Int64), pl.col("y").cast(pl.Int64))
        return np.column_stack([*tenths, codes.to_numpy()])

    def grow(cells):
        kinds = ["ordinal"] * len(edges) + ["nominal"] * (cells.shape[1] - len(edges) - 1)
        limits = {"max_depth": DEPTH, "min_parent_node_size": 2 * LEAF, "min_child_node_size": LEAF}
        peer = CHAID.Tree.from_numpy(cells[:, :-1], cells[:, -1], variable_types=kinds, **limits)
        return peer.tree_store

    cells, new = coded(frame), coded(unseen)
    peer_seconds, nodes = timed(lambda: grow(cells), runs=1, warm=False)
    reached, answers = {}, np.zeros(ROWS, int)
    for node in nodes:
        reached[node.node_id] = rows = (
            np.ones(ROWS, bool)
            if node.parent is None
            else reached[node.parent]
            & np.isin(new[:, nodes[node.parent].split.column_id], node.choices)
        )
        answers[rows] = max(node.members, key=node.members.get)
    theirs = np.mean(answers == new[:, -1])
    print(f"CHAID: accuracy {accuracy(result, unseen):.4f}, the peer {theirs:.4f}", file=sys.stderr)
    assert accuracy(result, unseen) > theirs - 0.005
    return Race("CHAID, 100,000 rows", seconds, "the CHAID package", peer_seconds, 100)


def races():
    if WEKA.exists():
        yield from (against_weka(seed, gaps) for gaps in (0, 0.05) for seed in (0, 1))
    else:
        print("Install Weka, or name its jar in WEKA_JAR, to time that peer.", file=sys.stderr)
    yield against_chaid()
