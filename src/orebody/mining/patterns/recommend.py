"""`recommend`: what goes with these items, or what to offer each customer next."""

from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Annotated, Any, Literal, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data
from orebody.analysis.options import Names, Seed, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Block, Result
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array, read_only
from orebody.core.names import unused
from orebody.core.words import NUMBER, PERCENT, STRENGTH, counted, label
from orebody.mining.patterns.baskets import Basket, Baskets, load_baskets
from orebody.mining.patterns.explain import in_words, share
from orebody.mining.patterns.layouts import BasketOptions, Layout
from orebody.mining.patterns.lines import Item, Items
from orebody.table.values import texts

if TYPE_CHECKING:
    from orebody.charts.theme import Chart
    from orebody.mining.patterns.holdout import Trial
    from orebody.mining.patterns.links import Links

_MOST_ROWS = 50_000_000
_POPULAR = "most popular"
_WORKINGS = {
    "rules": (
        "An item scores the highest confidence among the rules that lead to it from one or two of "
        "the items held, and have a lift above 1. Its share of all baskets counts as such a rule."
    ),
    "similar": (
        "Two items are as similar as the cosine of their columns of baskets, shrunk where those "
        "are few. An item scores the sum of its similarities to the items held. With ratings, each "
        "column and each term is weighted by the rating less the rater's mean."
    ),
    "hopfield": (
        "Each of the commonest items is a neuron, and the weight between two is their covariance. "
        "The items held are switched on. Then, one at a time, so is the neuron that lowers the "
        "energy most, until none does. An item scores that fall in energy."
    ),
}


@analysis(takes="baskets", example=("grocery.basket", {"given": ["Bread"]}))
def recommend(
    data: Data,
    *,
    basket: Basket = None,
    item: Item = None,
    items: Items = None,
    given: Annotated[
        Names, option("An item at hand. Without one, each basket gets its own list.", title="ITEM")
    ] = (),
    method: Annotated[
        Literal["rules", "similar", "hopfield"] | None,
        option("By default rules, or similar with --rating."),
    ] = None,
    rating: Annotated[
        str | None, option("The column that says how much an item was liked.", picks="column")
    ] = None,
    top: Annotated[int, option("How many items to recommend.", ge=1, le=1000)] = 5,
    seed: Seed = 0,
    **shared: Unpack[BasketOptions],
) -> Result:
    """Recommends items with a reason for each, and tests the method beside "most popular"."""
    from orebody.mining.patterns import holdout, links  # SciPy is slow to import

    if rating and method not in (None, "similar"):
        raise InputError(f"--method {method} takes no --rating. Use --method similar.")
    chosen = method or ("similar" if rating else "rules")
    layout = Layout(basket, item, items, rating=rating)
    layout = layout if given else replace(layout, owners=("customer", "order"))
    baskets = _without_repeats(load_baskets(data, layout, shared))
    codes = np.array(baskets.codes_of(given), np.uint32)
    if baskets.is_attributes and not given:
        raise InputError(
            f"Each row of {baskets.name} has a value in each column, so it lacks nothing. Name an "
            "item with --given, or the columns of order lines with --basket and --item."
        )
    asking = baskets
    if given:
        asking = replace(
            baskets,
            offsets=np.array([0, len(codes)]),
            codes=read_only(codes),
            owners=None,
            ratings=None,
        )
    if len(asking) * top > _MOST_ROWS:
        raise LimitError(
            f"That would be over {_MOST_ROWS:,} recommendations. Lower --top, or add --where."
        )
    learned, trial = links.learn(chosen, baskets, top), holdout.try_out(chosen, baskets, top, seed)
    table, scores = cache(lambda: _table(learned, asking, top)), _scores(chosen, trial)
    scores = scores if rating else scores.drop("rmse")
    ours, popular = scores.rows(named=True)
    return Result(
        f"Recommendations from {baskets.name}",
        findings=lambda: [*_findings(table(), asking), *_verdict(trial, scores, top)],
        notes=baskets.notes,
        metrics={
            "baskets": len(baskets),
            "method": chosen,
            "tested": len(trial.hits),
            "hit_rate": ours["hit_rate"],
            "popular_hit_rate": popular["hit_rate"],
        }
        | ({"rmse": ours["rmse"]} if rating else {}),
        tables={"recommendations": table, "comparison": scores},
        charts={"recommendations": lambda: _chart(table(), not given)}
        | ({"comparison": lambda: _compared(scores, top)} if len(trial.hits) else {}),
        formats={"hit_rate": PERCENT, "score": STRENGTH},
        steps=[
            Block("How items are scored", _WORKINGS[chosen]),
            Block("How it is tested", _TESTING),
        ],
    )


_TESTING = (
    "Baskets are held out, a fifth at a time, and the method learns from the rest. One item of "
    "each is hidden. A hit is a basket whose hidden item is among those recommended from its other "
    "items."
)


def _without_repeats(baskets: Baskets) -> Baskets:
    """An item rated twice gets the mean."""
    owners = np.repeat(np.arange(len(baskets)), np.diff(baskets.offsets))
    keys = owners << 32 | baskets.codes
    if baskets.ratings is None:
        keys, ratings = pl.Series(keys).sort().unique(maintain_order=True).to_numpy(), None
    else:
        means = (
            pl.DataFrame({"key": keys, "rating": baskets.ratings})
            .group_by("key")
            .mean()
            .sort("key")
        )
        keys, ratings = means["key"].to_numpy(), means["rating"].to_numpy()
    offsets = np.searchsorted(keys, np.arange(len(baskets) + 1) << 32)
    return replace(
        baskets, offsets=offsets, codes=read_only(keys.astype(np.uint32)), ratings=ratings
    )


def _table(learned: "Links", asking: Baskets, top: int) -> pl.DataFrame:
    from orebody.mining.patterns.links import mean_ratings

    if asking.is_attributes:  # another value of a column that is given cannot go with it
        held = asking.items.gather(asking.codes).str.split("=").list.first()
        every = _table(learned, replace(asking, is_attributes=False), len(asking.items))
        is_open = ~pl.col("item").str.split("=").list.first().is_in(held.implode())
        return every.filter(is_open)[:top].with_columns(rank=pl.int_range(pl.len()) + 1)
    found = learned.suggest(asking, top)
    owners, places = np.nonzero(found.ranks >= 0)
    ranks, sources = found.ranks[owners, places], found.sources[owners, places]
    columns: dict[str, Any] = {
        "rank": places + 1,
        "item": learned.ranked.names.gather(ranks),
        "score": found.scores[owners, places],
    }
    if asking.ratings is not None:
        predicted = mean_ratings(asking, asking.ratings)[owners] + found.departures[owners, places]
        columns["rating"] = predicted.clip(asking.ratings.min(), asking.ratings.max())
    # Many rows share a reason, which is then put into words once.
    keys = pl.Series((sources.astype(np.int64) + 1) << 32 | ranks)
    distinct = keys.unique().sort()
    columns["reason"] = _reasons(
        learned, (distinct.to_numpy() >> 32) - 1, distinct.to_numpy().astype(np.uint32)
    ).gather(distinct.search_sorted(keys))
    if asking.owners is not None:
        columns = {
            unused(asking.owners.name, list(columns)): asking.owners.gather(owners)
        } | columns
    return pl.DataFrame(columns)


def _reasons(learned: "Links", sources: Array, ranks: Array) -> pl.Series:
    ranked, known = learned.ranked, np.maximum(sources, 0)
    noun, is_rated = ranked.baskets.noun, ranked.baskets.ratings is not None
    parts = ranked.baskets.counts[ranked.code_of[ranks]] / len(ranked.baskets)
    linked = np.flatnonzero(sources >= 0)
    popular = "Popular: in {} of all " + f"{noun}s"
    reasons = pl.Series(
        [popular.format(share(part)) for part in parts[sources < 0]], dtype=pl.String
    )
    if not len(linked):
        return reasons
    if learned.pairs:
        names = learned.pairs.lists(known[linked]).cast(pl.List(pl.String)).list.join(" + ")
        confidence = pl.Series(learned.weights[known[linked], ranks[linked]]).round(4)
        said = confidence.replace_strict({each: share(each) for each in confidence.unique()})
        return reasons.append("In " + said + f" of the {noun}s with " + names)
    start = (
        "Recalled by "
        if learned.method == "hopfield"
        else "Liked by those who like "
        if is_rated
        else "Often with "
    )
    return reasons.append(start + texts(ranked.names.gather(known[linked])))


def _scores(method: str, trial: "Trial") -> pl.DataFrame:
    rates = trial.hits.mean(axis=0).tolist() if len(trial.hits) else [None, None]
    table = pl.DataFrame(
        {"method": [method, _POPULAR], "hit_rate": pl.Series(rates, dtype=pl.Float64)}
    )
    errors = np.sqrt((trial.errors**2).mean(axis=0)).tolist() if len(trial.errors) else [None, None]
    return table.with_columns(rmse=pl.Series(errors, dtype=pl.Float64))


def _findings(table: pl.DataFrame, asking: Baskets) -> Iterator[str]:
    if table.is_empty():
        yield "There is no other item to recommend."
    elif asking.owners is None:
        best, reason = table["item"][0], table["reason"][0]
        others = f" Next: {in_words(table['item'][1:5])}." * (table.height > 1)
        held = in_words(asking.items.gather(asking.codes))
        yield f"With {held}, offer {label(best)} ({reason[0].lower()}{reason[1:]}).{others}"
    else:
        best, count = _commonest(table.filter(rank=1)).row(0)
        yield (
            f"Each {table.columns[0]} has its own list, of items that it lacks. {label(best)} "
            f"comes first most often: for {count:,} of the {len(asking):,}."
        )


def _verdict(trial: "Trial", scores: pl.DataFrame, top: int) -> Iterator[str]:
    if not len(trial.hits):
        yield "It could not be tested: too few baskets have two items."
        return
    (_, ours, *error), (_, popular, *usual) = scores.rows()
    won, lost = (int((trial.hits[:, at] > trial.hits[:, 1 - at]).sum()) for at in (0, 1))
    is_clear = (abs(won - lost) - 1) ** 2 > 3.84 * (won + lost) > 0  # McNemar's test at 5%
    verdict = (
        "no clear difference"
        if not is_clear
        else "a real gain"
        if won > lost
        else "so those do better"
    )
    yield (
        f"In {counted(len(trial.hits), 'held-out basket')}, a hidden item was in the top {top} "
        f"{PERCENT(ours)} of the time, against {PERCENT(popular)} for the most popular items: "
        f"{verdict}."
    )
    if len(trial.errors):
        yield (
            f"A predicted rating is typically off by {NUMBER(error[0], 2)}, and an item's mean "
            f"rating by {NUMBER(usual[0], 2)}."
        )


def _commonest(table: pl.DataFrame) -> pl.DataFrame:
    return table["item"].value_counts().sort("count", "item", descending=[True, False])


def _chart(table: pl.DataFrame, is_for_each: bool) -> "Chart":
    from orebody.charts.basic import bars

    if not is_for_each:
        return bars(table["item"], [(table["score"].alias("Score"), STRENGTH)], "Recommended")
    counts = _commonest(table)[:15]
    return bars(
        counts["item"], [(counts["count"].alias("Lists"), NUMBER)], "Recommended most often"
    )


def _compared(scores: pl.DataFrame, top: int) -> "Chart":
    from orebody.charts.basic import bars

    panel = scores["hit_rate"].alias(f"Hidden items found in the top {top}"), PERCENT
    return bars(scores["method"], [panel], "On held-out baskets")
