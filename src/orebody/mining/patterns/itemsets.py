"""`itemsets`: the sets of items that often share a basket."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.words import PERCENT, counted
from orebody.mining.patterns.apriori import working
from orebody.mining.patterns.baskets import Basket, load_baskets
from orebody.mining.patterns.explain import FORMATS, in_words
from orebody.mining.patterns.frequent import (
    Closed,
    Frequent,
    Keep,
    Kept,
    Ranked,
    all_frequent,
    closed_frequent,
)
from orebody.mining.patterns.layouts import BasketOptions, Layout
from orebody.mining.patterns.lines import Item, Items
from orebody.mining.patterns.thresholds import (
    Cut,
    MaxLength,
    MinCount,
    MinLength,
    MinSupport,
    Search,
    Top,
    require_lengths,
)

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_BARS = 15


@analysis(takes="baskets", example=("grocery.basket", {"min_support": 0.33}))
def itemsets(
    data: Data,
    *,
    basket: Basket = None,
    item: Item = None,
    items: Items = None,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_length: MinLength = 1,
    max_length: MaxLength = None,
    keep: Keep = "all",
    top: Top = None,
    **shared: Unpack[BasketOptions],
) -> Result:
    """Finds every set of items that is in enough baskets, with its exact count."""
    require_lengths(min_length, max_length)
    baskets = load_baskets(data, Layout(basket, item, items), shared)

    def mine(count: int, most: int) -> Frequent | Closed | None:
        if keep == "all":
            return all_frequent(Ranked(baskets, count), max_length, most)
        return closed_frequent(Ranked(baskets, count), keep, max_length, most)

    closed = "Keep only the closed ones with --keep closed, limit" if keep == "all" else "Limit"
    way_out = f"{closed} their length with --max-length 3, or raise --min-support."
    search = Search(mine, len(baskets), baskets.noun, way_out)
    found, kept = search.lengthy(min_support, min_count, min_length, top)

    @cache
    def table() -> pl.DataFrame:
        counts, lists = found.listing.counts, found.listing.items
        every = pl.DataFrame({"items": lists, "count": counts, "support": counts / len(baskets)})
        return (every.filter(lists.list.len() >= min_length) if min_length > 1 else every)[
            : kept.size
        ]

    return Result(
        f"{'Frequent' if keep == 'all' else keep.title()} itemsets in {baskets.name}",
        findings=lambda: list(_findings(table(), kept, keep)),
        notes=[*baskets.notes, *kept.notes],
        metrics={"baskets": len(baskets), "found": kept.size, "min_count": kept.threshold.count},
        tables={"itemsets": table},
        charts={"itemsets": lambda: _chart(table())} if kept.size else {},
        formats=FORMATS,
        steps=lambda: working(baskets, kept.threshold, max_length),
    )


def _findings(table: pl.DataFrame, kept: Cut, keep: Kept) -> Iterator[str]:
    yield kept.summary("itemset" if keep == "all" else f"{keep} itemset")
    lengths = table["items"].list.len().to_numpy()
    for length in sorted({*np.unique(lengths)[:2], *np.unique(lengths)[-1:]}):
        members, count, support = table.row(int((lengths == length).argmax()))
        what = {1: "item", 2: "pair"}.get(length, f"set of {length:,} items")
        what = what if keep == "all" else f"{keep} set of {counted(int(length), 'item')}"
        yield (
            f"The commonest {what} is {in_words(members)}: {counted(count, kept.threshold.noun)} "
            f"({PERCENT(support)})."
        )


def _chart(table: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    combined = (table["items"].list.len() > 1).arg_true()
    top = table[combined.head(_MOST_BARS)] if len(combined) else table.head(_MOST_BARS)
    title = f"The commonest {'combinations' if len(combined) else 'items'}"
    return bars(top["items"], [(top["support"].alias("Share of baskets"), PERCENT)], title)
