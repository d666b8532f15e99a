"""The working, as a textbook does it: Apriori's passes (Agrawal and Srikant, 1994).

The answer comes from another algorithm, which has no candidates to show.
"""

from collections.abc import Iterator
from itertools import combinations, groupby, islice

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import counted, label
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.thresholds import Threshold

_MOST_BASKETS, _MOST_CANDIDATES = 20_000, 1000

Itemset = tuple[int, ...]


def working(baskets: Baskets, threshold: Threshold, max_length: int | None) -> list[Block]:
    text = (
        f"An itemset is frequent if it is in {threshold}. Each pass joins the frequent itemsets "
        "that differ in their last item, prunes a candidate if any part of it is infrequent, and "
        "counts the rest."
    )
    is_small = (
        len(baskets) <= _MOST_BASKETS and np.count_nonzero(baskets.counts) <= _MOST_CANDIDATES
    )
    passes = list(islice(_passes(baskets, threshold.count), max_length)) if is_small else []
    if not passes or passes[-1].height > _MOST_CANDIDATES:
        text += (
            f" Passes are shown for up to {_MOST_BASKETS:,} baskets, and until one has over "
            f"{_MOST_CANDIDATES:,} candidates."
        )
        passes = passes[:-1]
    rows = [
        (at, each.height, each["count"].null_count(), (each["outcome"] == "frequent").sum())
        for at, each in enumerate(passes, 1)
    ]
    summary = pl.DataFrame(rows, ["pass", "candidates", "pruned", "frequent"], orient="row")
    return [
        Block("Apriori's passes", text, table=summary if passes else None),
        *(
            Block(f"Pass {at}: {counted(each.height, 'candidate')}", table=each, most_rows=60)
            for at, each in enumerate(passes, 1)
        ),
    ]


def _passes(baskets: Baskets, min_count: int) -> Iterator[pl.DataFrame]:
    held = np.flatnonzero(baskets.counts)
    held = held[baskets.items.gather(held).arg_sort()]
    names = list(map(label, baskets.items.gather(held).to_list()))
    holders = [set(baskets.holding([code]).tolist()) for code in held.tolist()]

    def spelled(items: Itemset) -> str:
        return ", ".join(names[item] for item in items)

    candidates: list[Itemset] = [(item,) for item in range(len(held))]
    frequent: dict[Itemset, None] = {(): None}
    while candidates:
        rows: list[tuple[str, int | None, str]] = []
        for items in candidates:
            parts = (part for part in combinations(items, len(items) - 1) if part not in frequent)
            if missing := next(parts, None):
                rows.append((spelled(items), None, f"pruned: {{{spelled(missing)}}} is infrequent"))
                continue
            count = len(set.intersection(*(holders[item] for item in items)))
            rows.append((spelled(items), count, "frequent" if count >= min_count else "too rare"))
        schema = {"items": pl.String, "count": pl.Int64, "outcome": pl.String}
        yield pl.DataFrame(rows, schema, orient="row")
        if len(rows) > _MOST_CANDIDATES:
            return
        frequent = {
            items: None for items, row in zip(candidates, rows, strict=True) if row[2] == "frequent"
        }
        joined = (
            (*one, other[-1])
            for _, alike in groupby(frequent, lambda items: items[:-1])
            for one, other in combinations(alike, 2)
        )
        candidates = list(islice(joined, _MOST_CANDIDATES + 1))
