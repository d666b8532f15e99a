"""`rules`: association rules, and the few among them that are worth telling."""

import math
from collections.abc import Iterator
from functools import cache
from statistics import NormalDist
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

_MOST_TOLD = 8
_MOST_CONSIDERED = 5000
_FALSE_ALARM = 0.05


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
    def ranked() -> tuple[Array, Array]:
        evidence = _evidence(frequent.counts[found], len(baskets))
        order = pl.Series(evidence).arg_sort(descending=True).to_numpy()
        return found[order], evidence[order]

    table = cache(lambda: _table(frequent, ranked()[0]))
    strongest = cache(lambda: _strongest(frequent, *ranked()))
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


def _evidence(counts: Array, baskets: int) -> Array:
    """The G-test of independence as a z-score, negative where the items avoid each other.

    Lift alone would put flukes among rare items first. Confidence breaks the tie between A → B
    and B → A.
    """

    def term(count: Array) -> Array:
        return count * np.log(np.maximum(count, 1))

    given, then, both = counts.astype(np.float64).T
    cells = (
        term(both) + term(given - both) + term(then - both) + term(baskets - given - then + both)
    )
    margins = term(given) + term(baskets - given) + term(then) + term(baskets - then)
    g = np.maximum(2 * (cells - margins + baskets * np.log(baskets)), 0)
    return np.round(np.sign(both * baskets - given * then) * np.sqrt(g), 4) + both / given * 1e-5  # type: ignore[no-any-return]


def _strongest(frequent: Frequent, found: Array, evidence: Array) -> pl.DataFrame:
    """The best evidenced rules, without variations on a pair of items already told."""
    candidates = _table(frequent, found[:_MOST_CONSIDERED])
    chosen: dict[int, set[object]] = {}
    for at, (given, then) in enumerate(candidates.select("antecedent", "consequent").iter_rows()):
        members = {*given, *then}
        if all(len(members & earlier) < 2 for earlier in chosen.values()):
            chosen[at] = members
            if len(chosen) == _MOST_TOLD:
                break
    # Every pair of frequent items was a chance for a fluke, whether or not it made a rule.
    tried = max(len(frequent.code_of) ** 2 // 2, len(frequent), len(found), 1)
    bar = NormalDist().inv_cdf(1 - _FALSE_ALARM / tried)
    rows = list(chosen)
    beyond_size = [_beyond_basket_size(frequent, rule) for rule in found[rows]]
    return candidates[rows].with_columns(
        significant=pl.Series(np.minimum(evidence[rows], beyond_size) > bar)
    )


def _beyond_basket_size(frequent: Frequent, rule: Array) -> float:
    """A z-score against what large baskets alone explain, since they hold more of everything.

    Were items drawn at random, a basket of s items would hold k given ones in proportion to
    s(s-1)...(s-k+1), so those moments of the sizes give the lift that is no news.
    """
    baskets_of_size = np.bincount(np.diff(frequent.baskets.offsets))
    sizes = np.arange(len(baskets_of_size), dtype=float)
    given, then, both = (
        np.prod([np.maximum(sizes - taken, 0) for taken in range(length)], axis=0) @ baskets_of_size
        for length in frequent.sets[rule, LENGTH]
    )
    size_lift = max(1.0, both * len(frequent.baskets) / (given * then))
    trials, anywhere, hits = frequent.counts[rule].tolist()
    chance = 1 - (1 - anywhere / len(frequent.baskets)) ** size_lift
    if hits <= trials * chance:
        return 0.0
    misses = trials - hits
    surprise = hits * math.log(hits / (trials * chance))
    surprise += misses * math.log(misses / (trials * (1 - chance))) if misses else 0
    return math.sqrt(2 * max(surprise, 0))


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
