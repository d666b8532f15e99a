"""The report's strongest association rules, where its rows are order lines."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from orebody.analysis.result import Result
from orebody.core.names import words_of
from orebody.core.words import capitalized, spoken
from orebody.mining.patterns.lines import line_columns, named_as
from orebody.mining.patterns.rules import rules
from orebody.project.report.subject import Section, Subject
from orebody.table.table import Table

_ITEM_WORDS = {"product", "item", "sku", "article", "description"}
_MIN_CONFIDENCE = 0.2
_MAX_LENGTH = 3


def bundles(subject: Subject) -> Iterator[Section]:
    """Rules among the products, or among their groups if single products show none."""
    basket, items = _basket_level(subject), _item_levels(subject)
    if not basket:
        return
    found, extra = None, line_columns(subject.query.column_names(), {}, True).values()
    for item in items:
        attempt = _mine(subject.query.to_table([basket, item, *extra]), basket=basket, item=item)
        if attempt.metrics["found"]:
            found = section(
                attempt, f"Each {spoken(basket)} is a basket, and its items go by {spoken(item)}. "
            )
            if attempt.tables["strongest"].height:
                break
    if found:
        yield found


def _basket_level(subject: Subject) -> str | None:
    """A column named like `Order ID` that some rows share."""
    columns = subject.query.star.columns
    name = named_as(
        "order", (each for each in columns if columns[each].type in ("text", "integer"))
    )
    baskets = subject.ask([f"distinct:{name}"]).values.item() if name else 0
    return name if 0 < baskets < subject.row_count else None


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
    if mined.metrics["found"] and not strongest.height:
        conclusion = "Nothing is bought together more often than chance could explain."
        text = f"{preface}These are the strongest rules, and none of them is a reason to act."
    chart = (lambda: mined.charts["strongest"]) if mined.charts else None
    return Section(
        "Bought together", capitalized(conclusion), text, chart, tables={"rules": strongest}
    )
