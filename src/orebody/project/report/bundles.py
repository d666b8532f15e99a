"""The report's strongest association rules, where its rows are order lines."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from orebody.analysis.result import Result
from orebody.core.names import words_of
from orebody.core.words import capitalized
from orebody.mining.patterns.rules import rules
from orebody.project.report.subject import Section, Subject, spoken
from orebody.table.table import Table

_BASKET_WORDS = {"order", "basket", "transaction", "invoice", "ticket", "receipt"}
_ITEM_WORDS = {"product", "item", "sku", "article", "description"}
_MIN_CONFIDENCE = 0.2
_MAX_LENGTH = 3


def bundles(subject: Subject) -> Iterator[Section]:
    """Rules among the products, or among their groups if single products show none."""
    star = subject.query.star
    is_basket = {
        name: set(words_of(name))
        for name, level in star.columns.items()
        if level.type in ("text", "integer")
    }
    basket = next(
        (
            name
            for name, words in is_basket.items()
            if words & _BASKET_WORDS and words <= {*_BASKET_WORDS, "id", "no", "number", "#"}
        ),
        None,
    )
    items = _item_levels(subject)
    if (
        not basket
        or not items
        or subject.ask([f"distinct:{basket}"]).values.item() in (0, subject.overall["count"])
    ):
        return
    found = None
    for item in items:
        attempt = _mine(subject.query.to_table([basket, item]), basket=basket, item=item)
        if attempt.metrics["found"]:
            found = section(
                attempt, f"Each {spoken(basket)} is a basket, and its items go by {spoken(item)}. "
            )
            if attempt.tables["strongest"]["significant"].any():
                break
    if found:
        yield found


def _item_levels(subject: Subject) -> list[str]:
    """The product's level and the one above it."""
    star = subject.query.star
    for name, dimension in star.dimensions.items():
        if dimension.hierarchy and _ITEM_WORDS & {
            *words_of(name),
            *words_of(dimension.hierarchy[-1]),
        }:
            levels = dimension.hierarchy[::-1][:2]
            return [column if column in star.columns else f"{name}.{column}" for column in levels]
    return [name for name in subject.sizes if _ITEM_WORDS & set(words_of(name))][:1]


def _mine(table: Table, **layout: Any) -> Result:
    return rules(
        replace(table, notes=()), min_confidence=_MIN_CONFIDENCE, max_length=_MAX_LENGTH, **layout
    )


def basket_file(table: Table) -> Section:
    return section(_mine(table), "")


def section(mined: Result, preface: str) -> Section:
    strongest = mined.tables["strongest"]
    conclusion, *rest = mined.findings
    text = preface + "".join(rest[-1:])
    if strongest.height and not strongest["significant"].any():
        conclusion = "Nothing is bought together more often than chance could explain."
        text = f"{preface}These are the strongest rules, and none of them is a reason to act."
    chart = (lambda: mined.charts["strongest"]) if mined.charts else None
    return Section(
        "Bought together", capitalized(conclusion), text, chart, tables={"rules": strongest}
    )
