"""Proposing a star for one flat table: its date, its measures, its dimensions and its key."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl
from sqlglot import exp

from orebody.core.names import unused, words_of
from orebody.core.words import Style
from orebody.project.proposal.hierarchies import Dependencies, Hierarchy, find_hierarchies
from orebody.table.kinds import GROUPING_KINDS, named_as_average
from orebody.table.table import Table
from orebody.warehouse.definition import Cube, Dimension, Measure

# Column names are the only sign of what a number means. Earlier words make the main measure.
REVENUE_WORDS = ("revenue", "sales", "turnover", "amount", "total", "spend", "value", "charges")
PROFIT_WORDS = ("profit", "earnings")
OUTCOME_WORDS = {
    "churn", "churned", "exited", "attrition", "cancelled", "canceled", "returned", "default",
    "fraud", "survived", "approved", "converted", "response", "outcome", "target", "class", "label",
}  # fmt: skip
_MONEY_WORDS = (
    *REVENUE_WORDS[:4],
    "spend",
    "charges",
    *PROFIT_WORDS,
    "cost",
    "price",
    "tax",
    "fee",
    "fare",
    "salary",
)
_QUANTITY_WORDS = {"quantity", "qty", "units"}
_UNMEASURED_WORDS = {
    "year",
    "month",
    "quarter",
    "week",
    "day",
    "hour",
    "line",
    "status",
    "lat",
    "latitude",
    "lon",
    "longitude",
    *("to", "by", "parent", "manager"),  # which point to another row
}
_MAIN_DATE_WORDS = {
    "order",
    "sold",
    "sale",
    "sales",
    "transaction",
    "invoice",
    "purchase",
    "created",
}
_SECONDARY_DATE_WORDS = {
    "ship",
    "shipped",
    "delivery",
    "due",
    "birth",
    "dob",
    "updated",
    "joined",
    "end",
}
PLACE_WORDS = {"country", "region", "state", "province", "county", "city", "town"}
_FILLER_WORDS = {"id", "name", "code", "key", "no", "nr", "number", "#"}


@dataclass(frozen=True)
class Proposal:
    cube: Cube
    dimensions: dict[str, Dimension]


def propose(
    table: Table,
    source: str,
    taken: set[str],
    is_whole: bool = True,
    pointers: Collection[str] = (),
) -> Proposal:
    """`taken` are names that no dimension may have, and `pointers` columns that refer to one.

    A key is proposed only for a whole table.
    """
    usable = [name for name in table.frame.columns if not table.about(name).doubt]
    known = Dependencies(table)
    date = main_date(table, usable)
    identifiers = [name for name in usable if table.kind(name) == "identifier" or name in pointers]
    unique = [name for name in identifiers if known.size(name) == table.frame.height]
    repeated = [name for name in identifiers if name not in unique]
    # An order determines its customer and its address, but it is no level above or below them.
    orders = [
        name for name in repeated if date and known.size(date) > 1 and known.determines(name, date)
    ]
    labels = [name for name in usable if _is_label(table, name) or name in repeated]
    labels = [name for name in labels if name not in pointers]

    dimensions: dict[str, Dimension] = {}
    for found in find_hierarchies(known, [name for name in labels if name not in orders]):
        name = unused(_dimension_name(found), {*taken, *dimensions})
        dimensions[name] = Dimension(
            source=[source], hierarchy=found.levels, attributes=found.attributes
        )
    placed = {column for dimension in dimensions.values() for column in dimension.levels}
    counted = orders + [name for name in repeated if name not in orders and "id" in words_of(name)]
    amounts = [name for name in usable if name not in pointers]
    cube = Cube(
        source=[source],
        key=unique[:1] if is_whole else [],
        date=date,
        dimensions={name: [] for name in dimensions},
        attributes=[name for name in labels if name not in placed],
        measures=_measures(table, amounts, counted, "lines" if orders else "rows"),
    )
    return Proposal(cube, dimensions)


def _is_label(table: Table, name: str) -> bool:
    """A status, such as a web server's 404, is one even as a number."""
    is_status = table.kind(name) == "number" and words_of(name)[-1:] == ["status"]
    return is_status or table.kind(name) in GROUPING_KINDS


def main_date(table: Table, columns: list[str]) -> str | None:
    def merit(name: str) -> tuple[bool, bool, int]:
        words = set(words_of(name))
        return (
            not words & _SECONDARY_DATE_WORDS,
            bool(words & _MAIN_DATE_WORDS),
            table.frame[name].count(),
        )

    return max((name for name in columns if table.kind(name) == "date"), key=merit, default=None)


def stem_of(column: str) -> str:
    words = words_of(column)
    return "_".join([word for word in words if word not in _FILLER_WORDS] or words) or "item"


def _dimension_name(found: Hierarchy) -> str:
    finest = found.levels[-1]
    return "place" if PLACE_WORDS & set(words_of(finest)) else stem_of(finest)


def _rank(name: str) -> int:
    words, leading = words_of(name), (*REVENUE_WORDS, *PROFIT_WORDS)
    return min((leading.index(word) for word in words if word in leading), default=len(leading))


def amounts_of(table: Table, columns: list[str]) -> list[str]:
    return [
        name for name in columns if table.kind(name) == "number" and _is_amount(table.frame[name])
    ]


def _measures(
    table: Table, columns: list[str], counted: list[str], row_name: str
) -> dict[str, Measure]:
    numbers = amounts_of(table, columns)
    averaged = [name for name in numbers if _is_averaged(table, name)]
    summed = sorted((name for name in numbers if name not in averaged), key=_rank)

    def named(*words: str) -> str | None:
        return next((name for name in summed if set(words) & set(words_of(name))), None)

    definitions: list[tuple[str, dict[str, str | None]]] = []
    revenue, profit, quantity = (
        named(*REVENUE_WORDS[:5]),
        named(*PROFIT_WORDS),
        named(*_QUANTITY_WORDS),
    )
    price = next((name for name in averaged if "price" in words_of(name)), None)
    if not revenue and quantity and price:
        revenue = unused("revenue", columns)
        definitions.append(
            (revenue, {"sum": f"{_spelled(quantity)} * {_spelled(price)}", "format": "currency"})
        )
    definitions += [(name, {"sum": name, "format": _style(table, name)}) for name in summed]
    definitions += [(_plural(stem_of(name)), {"distinct": name}) for name in counted]
    definitions += [(row_name, {"count": "*"})]
    definitions += [
        (f"average_{'_'.join(words_of(name))}", {"mean": name, "format": _style(table, name)})
        for name in averaged
    ]
    if revenue and profit and revenue != profit:
        definitions.append(
            (
                "margin",
                {"formula": f"{_spelled(profit)} / {_spelled(revenue)}", "format": "percent"},
            )
        )
    definitions += [
        (f"{stem_of(name)}_rate", {"mean": flag, "format": "percent"})
        for name in columns
        if OUTCOME_WORDS & set(words_of(name)[-1:]) and (flag := _as_flag(table.frame[name]))
    ]
    measures: dict[str, Measure] = {}
    for name, definition in definitions:
        measures[unused(name, measures)] = Measure.model_validate(definition)
    return measures


def _as_flag(values: pl.Series) -> str | None:
    """An expression that is 1 for yes and 0 for no, if those are all that the column holds."""
    if values.dtype.is_nested() or len(members := values.drop_nulls().unique().to_list()) != 2:
        return None
    no, yes = sorted(members, key=lambda each: str(each).lower())
    if (str(no).lower(), str(yes).lower()) not in (("no", "yes"), ("false", "true"), ("0", "1")):
        return None
    no, yes = (exp.convert(each).sql() for each in (no, yes))
    return f"case {_spelled(values.name)} when {yes} then 1 when {no} then 0 end"


def _style(table: Table, name: str) -> Style | None:
    words, values = set(words_of(name)), table.frame[name]
    if table.format(name).style in ("percent", "currency"):
        return table.format(name).style
    if "discount" in words and _is_share(values):
        return "percent"
    return "currency" if words & set(_MONEY_WORDS) and not values.dtype.is_integer() else None


def _is_amount(values: pl.Series) -> bool:
    """Not a year, a position or a yes/no flag."""
    words = words_of(values.name)
    is_flag = values.dtype.is_integer() and values.min() == 0 and values.max() == 1
    return not is_flag and not (words and words[-1] in _UNMEASURED_WORDS and "per" not in words)


def _is_share(values: pl.Series) -> bool:
    return bool(values.is_between(0, 1).all())


def _is_averaged(table: Table, name: str) -> bool:
    words, values = set(words_of(name)), table.frame[name]
    if named_as_average(name):
        return True
    if words & {"total", "count", *_QUANTITY_WORDS}:
        return False
    if table.about(name).unit == "%":
        return True
    is_rate = not values.dtype.is_integer() and _is_share(values)
    is_grade = values.dtype.is_integer() and len(values) >= 50 and values.is_between(0, 10).all()
    return (is_rate or is_grade) and not words & set(_MONEY_WORDS)


def _plural(noun: str) -> str:
    if noun.endswith("y") and noun[-2:-1] not in "aeiou":
        return noun[:-1] + "ies"
    return noun + ("es" if noun.endswith(("s", "x", "ch", "sh")) else "s")


def _spelled(name: str) -> str:
    """A name as an expression must write it."""
    return exp.to_identifier(name).sql("duckdb")
