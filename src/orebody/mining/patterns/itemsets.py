"""`itemsets`: the sets of items that often share a basket."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.kernels import Array
from orebody.core.words import PERCENT, counted
from orebody.mining.patterns.baskets import Basket, Item, Items, load_baskets
from orebody.mining.patterns.eclat import LENGTH
from orebody.mining.patterns.explain import FORMATS, in_words, working
from orebody.mining.patterns.frequent import (
    Frequent,
    MaxLength,
    MinCount,
    MinSupport,
    find_frequent,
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
    max_length: MaxLength = None,
    **common: Unpack[Common],
) -> Result:
    """Finds every set of items that is in enough baskets, with its exact count."""
    baskets = load_baskets(data, basket, item, items, common)
    frequent = find_frequent(baskets, min_support, min_count, max_length)
    return Result(
        f"Frequent itemsets in {baskets.name}",
        findings=lambda: list(_findings(frequent)),
        notes=frequent.notes,
        metrics={"baskets": len(baskets), "found": len(frequent), "min_count": frequent.min_count},
        tables={"itemsets": lambda: _table(frequent)},
        charts={"itemsets": lambda: _chart(frequent)} if len(frequent) else {},
        formats=FORMATS,
        steps=lambda: [working(frequent)],
    )


def _table(frequent: Frequent, rows: Array | None = None) -> pl.DataFrame:
    counts = frequent.counts[frequent.commonest_first if rows is None else rows].astype(np.int64)
    return pl.DataFrame(
        {"items": frequent.lists(rows), "count": counts, "support": counts / len(frequent.baskets)}
    )


def _findings(frequent: Frequent) -> Iterator[str]:
    if not len(frequent):
        yield f"No item is in {frequent.threshold}. Try a lower --min-support or --min-count."
        return
    order = frequent.commonest_first
    lengths = frequent.sets[order, LENGTH]
    yield f"{counted(len(frequent), 'itemset is', 'itemsets are')} in {frequent.threshold}."
    for length in sorted({1, 2, int(lengths.max())} & set(np.unique(lengths).tolist())):
        members, count, support = _table(frequent, order[lengths == length][:1]).row(0)
        what = {1: "item", 2: "pair"}.get(length, f"of the largest sets, with {length} items,")
        yield (
            f"The commonest {what} is {in_words(members)}: {counted(count, 'basket')} "
            f"({PERCENT(support)})."
        )


def _chart(frequent: Frequent) -> "Chart":
    from orebody.charts.basic import bars

    order = frequent.commonest_first
    combined = order[frequent.sets[order, LENGTH] > 1]
    top = _table(frequent, (combined if len(combined) else order)[:_MOST_BARS])
    title = f"The commonest {'combinations' if len(combined) else 'items'}"
    return bars(top["items"], [(top["support"].alias("Share of baskets"), PERCENT)], title)
