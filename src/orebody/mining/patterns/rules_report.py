"""Association rules as findings, tables and charts."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Any

import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.words import NUMBER, PERCENT, counted, label
from orebody.mining.patterns.apriori import working
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.explain import FORMATS, in_words, share
from orebody.mining.patterns.found_rules import Rules

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_FINDINGS, _MOST_BARS = 4, 10
_DETAILS = ("leverage", "conviction", "p_value", "corrected_p")
_FORMULAS = (
    "For A → B: support is the share of all baskets with both; confidence is that over the share "
    "with A; lift is confidence over the share with B, so 1 means no connection."
)


def report(found: Rules, max_length: int | None, notes: Sequence[str] = ()) -> Result:
    baskets, threshold, table = found.baskets, found.threshold, cache(found.table)
    strongest = cache(lambda: found.table(found.strongest))

    def shown() -> tuple[pl.DataFrame, str]:
        if strongest().height:
            return strongest(), ""
        caution = "These add little" if found.has_significant else "These may be chance"
        return found.table(found.simplest[:_MOST_BARS]), caution

    def view() -> Iterator[Block]:
        yield from (Block("", chart=name) for name in charts)
        if strongest().height:
            yield Block("The strongest rules", table=strongest().drop(_DETAILS))
        title, most = "All rules, the best evidenced first", 10 if strongest().height else 20
        yield Block(title, table=table().drop(_DETAILS), most_rows=most)

    charts = {
        "strongest": lambda: _bars(*shown()),
        "network": lambda: _network(*shown()),
        "rules": lambda: _scatter(found),
    }
    money = replace(baskets.money, rounded=True)
    return Result(
        f"Association rules in {baskets.name}",
        findings=lambda: list(_findings(found)),
        notes=[*baskets.notes, *threshold.notes, *notes],
        metrics={"baskets": len(baskets), "found": len(found), "min_count": threshold.count},
        tables={"rules": table, "strongest": strongest},
        charts=charts if len(found) else {},
        formats=FORMATS | {"value": money, "missed_value": money},
        view=lambda: list(view()) if len(found) else [],
        steps=lambda: [
            *working(baskets, threshold, max_length),
            Block("Scoring a rule", _FORMULAS),
        ],
    )


def _findings(found: Rules) -> Iterator[str]:
    baskets = found.baskets
    limits = f"at least {share(found.min_confidence)} of the time and in {found.threshold}"
    summary = f"{counted(len(found), 'rule holds', 'rules hold')} {limits}."
    if not len(found):
        yield f"No rule holds {limits}. Try a lower --min-confidence or --min-support."
        if len(baskets.codes) <= len(baskets):
            yield "No basket has two items. A wider --basket, such as the customer, may have."
        elif found.threshold.is_chosen and baskets.counts.max() < len(baskets) / 50:
            yield "Every item is rare. A wider --item, such as its category, may show more."
    elif not len(found.strongest):
        yield f"{summary} " + (
            "None adds clearly to what simpler rules, the usual rates or large baskets explain."
            if found.has_significant
            else "None is clearly more than chance would give."
        )
        yield _sentence(baskets, found.table(found.simplest[:1]).row(0, named=True))
    else:
        for rule in found.table(found.strongest[:_MOST_FINDINGS]).iter_rows(named=True):
            missed = rule.get("missed_value") and baskets.money.brief(rule["missed_value"])
            gain = f" If the rest did too, sales would rise by {missed}." if missed else ""
            yield _sentence(baskets, rule) + gain
        yield summary


def _sentence(baskets: Baskets, rule: dict[str, Any]) -> str:
    noun, verb = baskets.noun, "have" if baskets.is_attributes or baskets.classes else "hold"
    return (
        f"Of the {noun}s with {in_words(rule['antecedent'])}, {share(rule['confidence'])} "
        f"also {verb} {in_words(rule['consequent'])}: {NUMBER(rule['lift'], 1)} times the "
        f"usual rate, seen in {counted(rule['count'], noun)}."
    )


def _bars(shown: pl.DataFrame, caution: str) -> "Chart":
    from orebody.charts.basic import bars

    sides = shown[:_MOST_BARS].select("antecedent", "consequent").iter_rows()
    labels = pl.Series([f"{in_words(given)} → {in_words(then)}" for given, then in sides])
    panels = [
        (shown["confidence"].head(_MOST_BARS).alias("How often it holds"), PERCENT),
        (shown["lift"].head(_MOST_BARS).alias("Times the usual rate"), NUMBER),
    ]
    return bars(labels, panels, caution)


def _network(shown: pl.DataFrame, caution: str) -> "Chart":
    from orebody.charts.network import Arrow, draw_network

    arrows = [
        Arrow(tuple(map(label, given)), tuple(map(label, then)), lift, share(confidence))
        for given, then, lift, confidence in shown[
            "antecedent", "consequent", "lift", "confidence"
        ].rows()
    ]
    legend = "An arrow is a rule, with how often it holds. The thicker, the higher its lift."
    return draw_network(arrows, caution or "What leads to what", legend)


def _scatter(found: Rules) -> "Chart":
    from orebody.charts.basic import scatter

    table = found.table(found.telling if len(found.telling) else slice(None))
    which = "significant rule that no simpler one implies" if len(found.telling) else "rule"
    return scatter(
        table["support"], table["confidence"], table["lift"], FORMATS, f"A dot for each {which}"
    )
