"""`itemsets`: the sets of items that often share a basket."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Unpack

import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.words import PERCENT, counted
from orebody.mining.patterns.baskets import Basket, Item, Items, load_baskets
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
    table = cache(lambda: _table(frequent))
    return Result(
        f"Frequent itemsets in {baskets.name}",
        findings=lambda: list(_findings(frequent, table())),
        notes=frequent.notes,
        metrics={"baskets": len(baskets), "found": len(frequent), "min_count": frequent.min_count},
        tables={"itemsets": table},
        charts={"itemsets": lambda: _chart(table())} if len(frequent) else {},
        formats=FORMATS,
        steps=lambda: [working(frequent)],
    )


def _table(frequent: Frequent) -> pl.DataFrame:
    counts = frequent.listing.counts
    return pl.DataFrame(
        {
            "items": frequent.listing.items,
            "count": counts,
            "support": counts / len(frequent.baskets),
        }
    )


def _findings(frequent: Frequent, table: pl.DataFrame) -> Iterator[str]:
    if table.is_empty():
        yield f"No item is in {frequent.threshold}. Try a lower --min-support or --min-count."
        return
    lengths = table["items"].list.len().to_numpy()
    yield f"{counted(table.height, 'itemset is', 'itemsets are')} in {frequent.threshold}."
    for length in sorted({1, min(2, lengths.max()), lengths.max()}):
        members, count, support = table.row(int((lengths == length).argmax()))
        what = {1: "item", 2: "pair"}.get(length, f"of the largest sets, with {length} items,")
        yield (
            f"The commonest {what} is {in_words(members)}: {counted(count, 'basket')} "
            f"({PERCENT(support)})."
        )


def _chart(table: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    combined = (table["items"].list.len() > 1).arg_true()
    top = table[combined.head(_MOST_BARS)] if len(combined) else table.head(_MOST_BARS)
    title = f"The commonest {'combinations' if len(combined) else 'items'}"
    return bars(top["items"], [(top["support"].alias("Share of baskets"), PERCENT)], title)
