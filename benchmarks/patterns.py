"""Itemsets, rules and sequences against rusket and pyfim, by the fastest miner of each."""

import os
import warnings
from itertools import pairwise
from pathlib import Path

import fim
import numpy as np
import polars as pl
import rusket
from scipy.sparse import csr_matrix

import orebody as ob
from benchmarks import workloads
from benchmarks.race import Race, timed


def order_lines(offsets, items):
    return pl.DataFrame(
        {"order": np.repeat(np.arange(len(offsets) - 1), np.diff(offsets)), "item": items}
    )


def itemsets(job, offsets, items, count, target=None):
    lines, baskets = order_lines(offsets, items), len(offsets) - 1
    seconds, found = timed(
        lambda: ob.itemsets(lines, basket="order", item="item", min_count=count).tables["itemsets"]
    )
    matrix = csr_matrix((np.ones(len(items), bool), items, offsets))
    # With an empty basket, pyfim also reports the itemsets that are in every other one.
    lists = [items[start:stop].tolist() for start, stop in pairwise(offsets)] + [[]]
    peers = {
        "rusket": lambda: rusket.fpgrowth(matrix, (count - 0.5) / baskets, use_colnames=False),
        "pyfim": lambda: fim.fpgrowth(lists, supp=-count),
    }
    results = {name: timed(call, runs=3, warm=False) for name, call in peers.items()}
    assert len(results["rusket"][1]) == len(results["pyfim"][1]) == found.height
    assert sum(each for _, each in results["pyfim"][1]) == found["count"].sum()
    fastest = min(results, key=lambda name: results[name][0])
    return Race(job, seconds, fastest, results[fastest][0], target)


def rules():
    lines = order_lines(*workloads.baskets(1_000_000)).with_columns(
        item=pl.format("item {}", "item")
    )
    options = {"basket": "order", "item": "item", "min_count": 200, "min_confidence": 0.5}
    seconds, found = timed(lambda: ob.rules(lines, **options).tables["rules"], runs=3)

    def peer():
        miner = rusket.FPGrowth.from_transactions(
            frame, "order", "item", min_support=199.5 / 1_000_000
        )
        return miner.association_rules(metric="confidence", min_threshold=0.5 - 1e-9)

    frame = lines.to_pandas()
    peer_seconds, theirs = timed(peer, runs=1, warm=False)
    assert len(theirs) == found.height
    return Race("order lines to rules, 1M baskets", seconds, "rusket", peer_seconds, 4)


def condensed(job, offsets, items, count, keep):
    lines = order_lines(offsets, items)
    seconds, found = timed(
        lambda: ob.itemsets(lines, min_count=count, keep=keep).tables["itemsets"]
    )
    lists = [items[start:stop].tolist() for start, stop in pairwise(offsets)] + [[]]
    peer, theirs = timed(lambda: fim.fpgrowth(lists, keep[0], supp=-count), runs=3, warm=False)
    assert len(theirs) == found.height
    return Race(f"{keep} {job}", seconds, "pyfim", peer)


def sequences(seed, count):
    offsets, items = workloads.sequences(100_000, seed=seed)
    events = order_lines(offsets, items).with_row_index("time")
    options = {"sequence": "order", "time": "time", "item": "item", "min_count": count}
    seconds, found = timed(lambda: ob.sequences(events, **options).tables["patterns"])
    lists = [items[start:stop].tolist() for start, stop in pairwise(offsets)]
    # The function is deprecated for a class, which is the same miner behind a regrouping.
    with warnings.catch_warnings(action="ignore"):
        peer, theirs = timed(lambda: rusket.prefixspan(lists, count), runs=3, warm=False)
    assert (len(theirs), theirs["support"].sum()) == (found.height, found["count"].sum())
    return Race(f"sequences, count {count}, seed {seed}", seconds, "rusket", peer, 3)


def public(folder, name, count):
    lists = ob.read(Path(folder, "baskets", name))["items"].cast(pl.List(pl.Int32)).list.sort()
    offsets = np.append(0, lists.list.len().cum_sum())
    job = f"itemsets, {name}, count {count}", offsets, lists.explode().to_numpy().copy(), count
    yield itemsets(*job)
    yield condensed(*job, "closed")
    yield condensed(*job, "maximal")


def races():
    for seed in (0, 1):
        yield itemsets(
            f"itemsets, sparse, seed {seed}", *workloads.baskets(1_000_000, seed=seed), 200, 4
        )
    for seed in (0, 1):
        yield itemsets(
            f"itemsets, dense, seed {seed}", *workloads.dense_baskets(10_000, seed=seed), 3700, 3
        )
    yield rules()
    for seed in (0, 1):
        yield sequences(seed, 500)
        yield sequences(seed, 100)
    if folder := os.environ.get("OREBODY_REFERENCE_DATA"):
        yield from public(folder, "chess.dat", 1600)
        yield from public(folder, "mushroom.dat", 813)
        yield from public(folder, "retail.dat.gz", 5)
