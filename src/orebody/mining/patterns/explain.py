"""What itemsets and rules share when they are told to people."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import PERCENT, Format, label, listing
from orebody.mining.patterns.eclat import LENGTH
from orebody.mining.patterns.frequent import Frequent

FORMATS = {"support": PERCENT, "confidence": PERCENT, "lift": Format()}


def in_words(items: Iterable[object]) -> str:
    return listing(map(label, items))


def working(frequent: Frequent) -> Block:
    by_length = np.bincount(frequent.sets[:, LENGTH])[1:]
    return Block(
        "Frequent itemsets by size",
        f"An itemset is frequent if it is in {frequent.threshold}. Only frequent items are "
        "combined, and only frequent itemsets are extended.",
        table=pl.DataFrame({"items": np.arange(1, len(by_length) + 1), "frequent": by_length}),
    )
