"""`rules`: association rules among the items of baskets."""

from dataclasses import replace
from functools import partial
from typing import Annotated, Unpack

import numpy as np

from orebody.analysis.inputs import Data
from orebody.analysis.options import Names, option
from orebody.analysis.registry import analysis
from orebody.analysis.result import Result
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.words import quoted
from orebody.mining.patterns import closure, prefix_tree
from orebody.mining.patterns.baskets import Basket, Baskets, load_baskets
from orebody.mining.patterns.derive import EITHER, GIVEN, THEN, derive_rules
from orebody.mining.patterns.found_rules import Rules
from orebody.mining.patterns.frequent import (
    Frequent,
    Keep,
    Kept,
    Ranked,
    all_frequent,
    closed_frequent,
)
from orebody.mining.patterns.layouts import BasketOptions, Layout
from orebody.mining.patterns.lines import Item, Items
from orebody.mining.patterns.rules_report import report
from orebody.mining.patterns.thresholds import (
    MOST_PATTERNS,
    READABLE,
    MaxLength,
    MinCount,
    MinLength,
    MinSupport,
    Search,
    require_lengths,
)

_WAY_OUT = (
    "Limit their length with --max-length 3, or raise --min-support. The closed itemsets, from "
    "itemsets --keep closed, may be few."
)
_CONFIDENCES = (0.5, 0.3, 0.2, 0.1)
_ENOUGH_TOLD = 3
_MOST_FOR_CLASSES = 200_000  # itemsets, of which few hold a class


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
        float | None,
        option("The least share of the times that a rule must hold; by default 0.5.", ge=0, le=1),
    ] = None,
    min_length: MinLength = 2,
    max_length: MaxLength = None,
    keep: Keep = "all",
    target: Annotated[
        str | None, option("Find only the rules that lead to a value of this.", picks="column")
    ] = None,
    hierarchy: Annotated[
        Names, option("A wider level of the item, such as its category.", picks="column")
    ] = (),
    given: Annotated[Names, option("An item that the antecedent must hold.", title="ITEM")] = (),
    then: Annotated[Names, option("An item that the consequent must hold.", title="ITEM")] = (),
    not_given: Annotated[Names, option("An item barred from the antecedent.", title="ITEM")] = (),
    not_then: Annotated[Names, option("An item barred from the consequent.", title="ITEM")] = (),
    **shared: Unpack[BasketOptions],
) -> Result:
    """Finds every rule "baskets with these items also hold those" that passes the thresholds."""
    require_lengths(min_length, max_length)
    layout = Layout(basket, item, items, target, hierarchy, is_priced=not target)
    baskets = load_baskets(data, layout, shared)
    required = baskets.codes_of([*given, *then])
    sides = np.full(len(baskets.items), GIVEN if target else EITHER)
    sides[baskets.classes] = THEN
    sides[baskets.codes_of([*given, *not_then])] &= GIVEN
    sides[baskets.codes_of([*then, *not_given])] &= THEN
    for code in required:
        if not sides[code]:
            name = quoted(baskets.items[code])
            raise InputError(f"{name} is required on a side of the rule that it is barred from.")

    # Only the baskets with the required items can hold a rule, however rare those items are.
    among = baskets.only(baskets.holding(required)) if required else baskets
    search = Search(
        lambda count, most: all_frequent(Ranked(among, count), max_length, most),
        len(baskets),
        baskets.noun,
        _WAY_OUT,
    )
    choose = partial(search.readable_count, READABLE, len(among))
    if target and not required:
        choose = partial(_count_for_classes, baskets, search, max_length)
    frequent, threshold = search.at(min_support, min_count, choose)
    codes = frequent.ranked.code_of
    is_whole = (frequent.lengths >= max(2, min_length)) & _are_kept(frequent, keep, max_length)
    if required:
        is_whole &= prefix_tree.tally(frequent.sets, np.isin(codes, required)) == len(required)
        frequent = frequent.counted_in(baskets)
    wholes, is_required = np.flatnonzero(is_whole), np.isin(codes, [*required, *baskets.classes])

    def at(confidence: float) -> Rules:
        rows = derive_rules(frequent, wholes, sides[codes], confidence)
        return Rules(baskets, frequent, rows, threshold, confidence, is_required)

    if min_confidence is not None or not threshold.is_chosen:
        return report(at(_CONFIDENCES[0] if min_confidence is None else min_confidence), max_length)
    # In a shop with many products, even a strong rule holds well under half of the time.
    found = usual = at(_CONFIDENCES[0])
    for confidence in _CONFIDENCES[1:]:
        if len(found.strongest) < _ENOUGH_TOLD:
            found = max(found, at(confidence), key=lambda each: len(each.strongest))
    note = f"Lowered --min-confidence to {found.min_confidence}, since few strong rules reach 0.5."
    return report(found, max_length, [note] * (found is not usual))


def _count_for_classes(baskets: Baskets, search: Search[Frequent], max_length: int | None) -> int:
    """Low enough for the rarest class to have rules, if the others then do not have too many."""
    sizes = baskets.counts[baskets.classes]
    rarest = baskets.only(
        baskets.holding([baskets.classes[sizes.argmin()]]) if len(sizes) else sizes
    )
    within = replace(
        search, mine=lambda count, most: all_frequent(Ranked(rarest, count), max_length, most)
    )
    return max(
        within.readable_count(READABLE, len(rarest)), search.readable_count(_MOST_FOR_CLASSES)
    )


def _are_kept(frequent: Frequent, keep: Kept, max_length: int | None) -> Array:
    are_kept = np.full(len(frequent.sets), keep == "all")
    if keep != "all":
        if (closed := closed_frequent(frequent.ranked, keep, max_length, MOST_PATTERNS)) is None:
            raise LimitError(f"There are too many closed itemsets. {_WAY_OUT}")
        are_kept[
            closure.rows_in(frequent.sets, frequent.children, closed.ranks, closed.lengths)
        ] = True
    return are_kept
