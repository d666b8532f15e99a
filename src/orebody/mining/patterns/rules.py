"""`rules`: association rules, and the few among them that are worth telling."""

from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING, Annotated, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Common, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.kernels import Array
from orebody.core.words import NUMBER, PERCENT, counted
from orebody.mining.patterns.baskets import Basket, Item, Items, load_baskets
from orebody.mining.patterns.derive import derive_rules
from orebody.mining.patterns.explain import FORMATS, in_words, working
from orebody.mining.patterns.frequent import (
    Frequent,
    MaxLength,
    MinCount,
    MinSupport,
    find_frequent,
)
from orebody.mining.patterns.significance import are_significant, evidence_for

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_TOLD = 8
_MOST_CONSIDERED = 5000


@analysis(takes="baskets", example=("grocery.basket", {"min_support": 0.33, "min_confidence": 0.5}))
def rules(
    data: Data,
    *,
    basket: Basket = None,
    item: Item = None,
    items: Items = None,
    min_support: MinSupport = None,
    min_count: MinCount = None,
    min_confidence: Annotated[
        float,
        option(
            "The least share of the baskets with the antecedent that hold the consequent too.",
            ge=0,
            le=1,
        ),
    ] = 0.5,
    max_length: MaxLength = None,
    **common: Unpack[Common],
) -> Result:
    """Finds every rule "baskets with these items also hold those" that passes the thresholds."""
    baskets = load_baskets(data, basket, item, items, common)
    frequent = find_frequent(baskets, min_support, min_count, max_length)
    found = derive_rules(frequent, min_confidence)

    @cache
    def ranked() -> Array:
        evidence = evidence_for(frequent.counts[found], len(baskets))
        order = pl.Series(evidence).arg_sort(descending=True).to_numpy()
        return found.take(order, axis=0)

    table = cache(lambda: _table(frequent, ranked()))
    strongest = cache(lambda: _strongest(frequent, ranked()))
    charts = {"strongest": lambda: _bars(strongest()), "rules": lambda: _scatter(table())}
    return Result(
        f"Association rules in {baskets.name}",
        findings=lambda: list(_findings(frequent, strongest(), len(found), min_confidence)),
        notes=frequent.notes,
        metrics={"baskets": len(baskets), "found": len(found), "min_count": frequent.min_count},
        tables={"rules": table, "strongest": strongest},
        charts=charts if len(found) else {},
        formats=FORMATS,
        view=lambda: [
            *(Block("", chart=name) for name in charts if len(found)),
            Block("Rules, the best evidenced first", table=table().drop("leverage", "conviction")),
        ],
        steps=lambda: [working(frequent), Block("Scoring a rule", _FORMULAS)],
    )


_FORMULAS = (
    "For A → B: support is the share of all baskets with both; confidence is that over the share "
    "with A; lift is confidence over the share with B, so 1 means no connection."
)


def _table(frequent: Frequent, found: Array) -> pl.DataFrame:
    baskets = len(frequent.baskets)
    given, then, both = frequent.counts[found].astype(np.int64).T
    with np.errstate(divide="ignore", invalid="ignore"):
        conviction = (baskets - then) * given / (baskets * (given - both))
    return pl.DataFrame(
        {
            "antecedent": frequent.lists(found[:, 0]),
            "consequent": frequent.lists(found[:, 1]),
            "count": both,
            "support": both / baskets,
            "confidence": both / given,
            "lift": both * baskets / (given * then),
            "leverage": (both * baskets - given * then) / baskets**2,
            # A rule that never fails has no finite conviction.
            "conviction": pl.Series(np.where(both == given, np.nan, conviction), nan_to_null=True),
        }
    )


def _strongest(frequent: Frequent, found: Array) -> pl.DataFrame:
    """The best evidenced rules, without variations on a pair of items already told."""
    candidates = _table(frequent, found[:_MOST_CONSIDERED])
    chosen: dict[int, set[object]] = {}
    for at, (given, then) in enumerate(candidates.select("antecedent", "consequent").iter_rows()):
        members = {*given, *then}
        if all(len(members & earlier) < 2 for earlier in chosen.values()):
            chosen[at] = members
            if len(chosen) == _MOST_TOLD:
                break
    rows = list(chosen)
    significant = pl.Series(are_significant(frequent, found[rows], len(found)), dtype=pl.Boolean)
    return candidates[rows].with_columns(significant=significant)


def _findings(
    frequent: Frequent, strongest: pl.DataFrame, found: int, min_confidence: float
) -> Iterator[str]:
    limits = f"at least {PERCENT(min_confidence, 0)} of the time and in {frequent.threshold}"
    if not found:
        yield f"No rule holds {limits}. Try a lower --min-confidence or --min-support."
        return
    significant = strongest.filter("significant")
    for rule in (significant.head(4) if significant.height else strongest.head(1)).iter_rows(
        named=True
    ):
        yield (
            f"Of the baskets with {in_words(rule['antecedent'])}, {PERCENT(rule['confidence'], 0)} "
            "also "
            f"hold {in_words(rule['consequent'])}: {NUMBER(rule['lift'], 1)} times the usual rate, "
            f"seen in {counted(rule['count'], 'basket')}."
        )
    caution = "" if significant.height else " None is stronger than chance alone could make it."
    yield f"{counted(found, 'rule holds', 'rules hold')} {limits}.{caution}"


def _bars(strongest: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import bars

    if strongest["significant"].any():
        strongest = strongest.filter("significant")
    sides = strongest.select("antecedent", "consequent").iter_rows()
    labels = pl.Series([f"{in_words(given)} → {in_words(then)}" for given, then in sides])
    panels = [
        (strongest["confidence"].alias("How often it holds"), PERCENT),
        (strongest["lift"].alias("Times the usual rate"), NUMBER),
    ]
    return bars(labels, panels)


def _scatter(table: pl.DataFrame) -> "Chart":
    from orebody.charts.basic import scatter

    return scatter(
        table["support"], table["confidence"], table["lift"], FORMATS, "A dot for each rule"
    )
