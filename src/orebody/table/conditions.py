"""Filters such as `country=UK` or `amount>=10`, from text to SQL."""

import operator
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from functools import lru_cache
from typing import Any

import polars as pl
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import suggest
from orebody.core.words import capitalized, label, listing, quoted
from orebody.table import sql
from orebody.table.calendar import FISCAL_GRAINS, Grain, fiscal_bounds, period_bounds
from orebody.table.cells.parsed import CONVENTIONS, parse
from orebody.table.duck import Engine
from orebody.table.fields import Field
from orebody.table.kinds import Kind, natural_order
from orebody.table.relative import period_named, relative_days

_CONDITION = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>|~)(.*)", re.DOTALL)
_COMPARISONS: dict[str, tuple[type[exp.Binary], Callable[[int, int], bool]]] = {
    "=": (exp.EQ, operator.eq),
    "<": (exp.LT, operator.lt),
    "<=": (exp.LTE, operator.le),
    ">": (exp.GT, operator.gt),
    ">=": (exp.GTE, operator.ge),
}


@dataclass(frozen=True)
class Condition:
    name: str
    operator: str
    value: str  # empty for the blank member
    group: int = 0  # `=` conditions on one name are alternatives only within a group
    period: Grain | None = None  # the kind that its words named, once they have become days

    def __str__(self) -> str:
        return f"{self.name}{self.operator}{self.value}"


def parse_conditions(where: str | Iterable[str] | Mapping[str, Any] | None) -> list[Condition]:
    """Conditions from `NAME=VALUE` texts, or from a mapping of names to one value or several."""
    if isinstance(where, Mapping):
        return [
            Condition(name, "=", "" if value is None else label(value))
            for name, values in where.items()
            for value in _some(name, values)
        ]
    conditions = []
    for text in [where] if isinstance(where, str) else where or ():
        if not (match := _CONDITION.fullmatch(text)):
            raise InputError(
                f"The filter {quoted(text)} has no comparison. Write NAME=VALUE, "
                "or use !=, <, <=, >, >= or ~ (contains)."
            )
        conditions.append(
            Condition(match[1].strip(), match[2].replace("==", "="), match[3].strip())
        )
    return conditions


def _some(name: str, values: object) -> list[object]:
    if not isinstance(values, list | tuple | set | frozenset):
        return [values]
    if not values:
        raise InputError(f"The filter on {quoted(name)} lists no values.")
    return list(values)


Filter = tuple[Field, Condition]


def settle(
    filters: Sequence[Filter],
    engine: Engine,
    require_numbers: Callable[[Field], object],
    today: date,
    names_members: bool = True,
) -> tuple[list[Filter], list[str]]:
    """The filters checked against the members that exist, and a note for each that names none.

    `country=uk` becomes `country=UK`, `size<large` learns the order of its scale, and
    `day=last month` becomes a range of days.
    """
    settled, notes = [], []
    for field, condition in filters:
        is_date = field.type in ("date", "datetime")
        if is_date:
            condition = replace(condition, period=period_named(condition.value))
        if is_date and (days := relative_days(condition.value, today, field.fiscal_shift)):
            notes.append(f"{capitalized(condition.value)} runs from {days[0]} to {days[1]}.")
            condition = replace(condition, value=f"{days[0]}..{days[1]}")
        if field.type == "text" and condition.value and condition.operator != "~":
            rows = exp.select(field.stored()).from_(sql.table(field.table))
            is_range = condition.operator not in ("=", "!=")
            named = exp.EQ(this=field.stored(), expression=sql.literal(condition.value))
            if is_range or engine.fetch(rows.where(named).limit(1)).is_empty():
                members = (
                    engine.fetch(rows.distinct().limit(10_000)).to_series().drop_nulls().sort()
                )
                alike = members.filter(members.str.to_lowercase() == condition.value.lower())
                if len(alike) == 1:
                    condition = replace(condition, value=alike[0])
                elif not is_range and not names_members:
                    notes.append(f"A filter names a {field.name} that is not in your rows.")
                elif not is_range:
                    hint = suggest(condition.value, members.to_list())
                    notes.append(f"No {field.name} is {quoted(condition.value)}. {hint}".strip())
                order = field.order or tuple(natural_order(members.to_list()) or ())
                field = replace(field, order=order)
                if is_range and _is_number(condition.value) and not order:
                    require_numbers(field)  # as text, "9" would be more than "10"
        settled.append((field, condition))
    return settled, notes


def _is_number(text: str) -> bool:
    return pl.Series([text]).cast(pl.Float64, strict=False)[0] is not None


def predicate(filters: Sequence[Filter]) -> sql.Node:
    """All the filters together. Several `=` on one name mean any of them."""
    alternatives: dict[object, list[sql.Node]] = defaultdict(list)
    required: list[sql.Node] = []
    for field, condition in filters:
        test = _test(field, condition)
        (
            alternatives[field.identity, condition.group] if condition.operator == "=" else required
        ).append(test)
    return sql.all_of([*(sql.any_of(each) for each in alternatives.values()), *required])


def _test(field: Field, condition: Condition) -> sql.Node:
    sign, text = condition.operator, condition.value
    if sign == "!=":
        equal = _test(field, replace(condition, operator="="))
        return exp.Not(this=exp.Coalesce(this=equal, expressions=[exp.false()]))
    if sign == "~":
        haystack = exp.Lower(this=sql.cast(field.stored(), "text"))
        return exp.Contains(this=haystack, expression=exp.Lower(this=sql.literal(text)))
    if not text:
        if sign != "=":
            raise InputError(f"The filter {quoted(condition)} has no value to compare with.")
        return sql.is_null(field.stored())
    if field.type in ("date", "datetime"):
        return _within(field, sign, *_span(field, text))
    node, holds = _COMPARISONS[sign]
    if sign != "=" and text in field.order:
        rank = field.order.index(text)
        members = [member for at, member in enumerate(field.order) if holds(at, rank)]
        return exp.In(
            this=field.stored(), expressions=list(map(sql.literal, members)) or [exp.null()]
        )
    value = text if field.type == "text" else _value(field, text)
    return node(this=field.stored(), expression=sql.literal(value))


def date_bounds(field: Field, condition: Condition) -> list[date] | None:
    """The days at whose start a filter on a date changes its answer; None if it can within one."""
    if condition.operator == "~":
        return None
    if not condition.value:
        return []
    start, end = _span(field, condition.value)
    bounds = {"<": [start], ">=": [start], "<=": [end], ">": [end]}.get(
        condition.operator, [start, end]
    )
    return None if any(isinstance(each, datetime) for each in bounds) else bounds


@lru_cache(1000)
def _span(field: Field, text: str) -> tuple[date, date]:
    """The start of the period, day or instant that `text` names, and the start of the next."""
    first, is_range, last = text.partition("..")
    if is_range and ".." not in last:
        return _span(field, first.strip())[0], _span(field, last.strip())[1]
    is_fiscal = field.grain in FISCAL_GRAINS or text[:2].upper() == "FY"
    if is_fiscal and field.fiscal_shift is not None:
        bounds = fiscal_bounds(text, field.fiscal_shift)
    else:
        bounds = period_bounds(text)
    if bounds:
        return bounds
    start: date = _value(field, text)
    if isinstance(start, datetime):
        start = start.replace(tzinfo=None)
        return start, start + timedelta(microseconds=1)
    if not re.search(r"\b\d\d?(?!\d)", text):  # a month by name, such as "March 2025"
        return period_bounds(f"{start:%Y-%m}") or (start, start)
    return start, start + timedelta(1) if start < date.max else datetime.combine(start, time.max)


def _within(field: Field, sign: str, start: date, end: date) -> sql.Node:
    # Bounds on the stored column, not on its period, let the engine skip whole row groups.
    lower = {"=": start, ">=": start, ">": end}.get(sign)
    upper = {"=": end, "<=": end, "<": start}.get(sign)
    bounds = [(exp.GTE, lower), (exp.LT, upper)]
    tests = [node(this=field.stored(), expression=sql.literal(day)) for node, day in bounds if day]
    return sql.all_of(tests)


def _value(field: Field, text: str) -> Any:
    kinds: dict[sql.Type, Kind] = {"boolean": "boolean", "date": "date", "datetime": "date"}
    kind = kinds.get(field.type, "number")
    parsed = parse(pl.Series([text]), kind, CONVENTIONS[kind], forced=kind != "date")
    values = [each[0] for each in parsed.values.values() if each[0] is not None]
    if not values or (kind == "date" and len(set(values)) > 1):
        example = {
            "date": "2025-03-30, 2025-Q1, 2025-01..2025-06 or last 12 months",
            "boolean": "true or false",
        }
        raise InputError(
            f"{quoted(text)} is not a value that {field.name} can be compared with. "
            f"Write it like {example.get(kind, '1234.5')}."
        )
    return values[0]


def describe(conditions: Iterable[Condition]) -> str:
    return listing(map(str, conditions))
