"""Which columns of a table are a series' time and value, and its times as dates or numbers."""

import re
from collections.abc import Collection
from datetime import date
from typing import Annotated

import polars as pl

from orebody.analysis.options import option
from orebody.core.errors import InputError
from orebody.core.names import fold, words_of
from orebody.core.words import listing, quoted
from orebody.table.calendar import period_bounds
from orebody.table.kinds import MONTHS
from orebody.table.read import read_cells
from orebody.table.table import Table, not_of_kind

Time = Annotated[
    str | None, option("The column of dates or periods; by default the first.", picks="column")
]
Value = Annotated[
    str | None, option("The column of values; by default the only one.", picks="column")
]

PERIOD_WORDS = ("year", "quarter", "month", "week", "day", "hour")

_TIME_WORDS = {*PERIOD_WORDS, "date", "time", "timestamp", "period", "t", "step"}
_QUARTER_FIRST = re.compile(r"^(Q[1-4])[-/ ]?(\d{4})$")
_PARTS_OF_YEAR = {
    "month": {
        text: number
        for number, name in enumerate(MONTHS, 1)
        for text in (name, name[:3], name[:4], str(number), f"{number:02}")
    },
    "quarter": {f"{start}{n}": 3 * n - 2 for n in range(1, 5) for start in ("", "q")},
    "week": {
        f"{start}{n:{pad}}": n for n in range(1, 54) for start in ("", "w") for pad in ("", "02")
    },
}


def times_of(table: Table, name: str | None) -> tuple[pl.Series | None, list[str]]:
    """The times, if there are any, and the columns that they come from."""
    if name is None:
        dated = [each for each in table.names if table.frame[each].dtype in (pl.Date, pl.Datetime)]
        doubted = [each for each in table.names if "--date-order" in table.about(each).doubt]
        named = [
            each for each in table.names if set(words_of(each)) <= _TIME_WORDS and words_of(each)
        ]
        name = next(iter([*dated, *doubted, *named]), None) or next(
            (each for each in table.names if _looks_dated(table.frame[each])), None
        )
        if name is None:
            return None, []
    values = table.use(name)
    if joined := _with_year(table, values.name):
        return joined
    if values.dtype in (pl.Date, pl.Datetime):
        return values, [values.name]
    if values.dtype.is_numeric():
        return _as_digits_of_dates(values), [values.name]
    is_text = values.dtype in (pl.String, pl.Categorical, pl.Enum) and values.count()
    if is_text and (found := _from_text(values.cast(pl.String))) is not None:
        return found, [values.name]
    raise InputError(not_of_kind(values, "date"))


def _looks_dated(values: pl.Series) -> bool:
    first = values.head(20).drop_nulls()
    if first.dtype.is_integer() and len(first) and first[0] > 1e7:
        return _as_digits_of_dates(values).dtype == pl.Date
    if first.dtype != pl.String or first.is_empty() or not first.str.contains(r"\d{4}").all():
        return False
    try:
        found = _from_text(first)
    except InputError:  # the other rows may settle the order of day and month
        return True
    return found is not None and found.dtype.is_temporal()


def _from_text(values: pl.Series) -> pl.Series | None:
    cells = read_cells(values)
    if cells.use(values.name).dtype != pl.String:
        typed = cells.use(values.name)
        return typed if typed.dtype.is_numeric() or typed.dtype in (pl.Date, pl.Datetime) else None
    starts = {}
    for text in values.unique().drop_nulls():
        tidy = _QUARTER_FIRST.sub(r"\2\1", text.strip().upper()).replace(" ", "").replace("M", "-")
        if not (bounds := period_bounds(tidy)):
            return None
        starts[text] = bounds[0]
    return values.replace_strict(starts, default=None, return_dtype=pl.Date)


def _as_digits_of_dates(values: pl.Series) -> pl.Series:
    """202503 and 20250330 are dates, if every value is one."""
    if values.dtype.is_integer() and 190_001 <= (first := values[0] or 0) <= 21_991_231:
        digits = values.cast(pl.String)
        days = (digits + "01" if first < 1e6 else digits).str.to_date("%Y%m%d", strict=False)
        if (
            days.count() == values.count()
            and days.is_between(date(1900, 1, 1), date(2199, 12, 31)).all()
        ):
            return days.alias(values.name)
    return values


def _with_year(table: Table, name: str) -> tuple[pl.Series, list[str]] | None:
    """A year in one column, and its month, quarter or week in another."""
    named = {fold(each): each for each in table.names}
    if "year" not in named or fold(name) not in ("year", *_PARTS_OF_YEAR):
        return None
    years = table.frame[named["year"]]
    if not years.dtype.is_integer() or not years.is_between(1000, 9999).all():
        return None
    for part, numbers in _PARTS_OF_YEAR.items():
        if part not in named or fold(name) not in ("year", part):
            continue
        given = table.frame[named[part]]
        if not (given.dtype.is_integer() or given.dtype in (pl.String, pl.Categorical, pl.Enum)):
            continue
        texts = given.cast(pl.String).str.strip_chars().str.to_lowercase()
        parts = texts.replace_strict(numbers, default=None, return_dtype=pl.Int64)
        if parts.count() == texts.count():
            year, number = pl.lit(years), pl.lit(parts)
            monday = pl.date(year, 1, 4).dt.truncate("1w") + pl.duration(weeks=number - 1)
            firsts = pl.select(monday if part == "week" else pl.date(year, number, 1)).to_series()
            return firsts.alias(given.name), [years.name, given.name]
    return None


def values_of(table: Table, name: str | None, taken: Collection[str]) -> pl.Series | None:
    """As floats. None if the table has no numbers, so that its rows can only be counted."""
    if name is None:
        numbers = [
            each
            for each in table.names
            if each not in taken
            and (
                table.kind(each) == "number"
                or (table.frame.width == 1 and table.frame[each].dtype.is_numeric())
            )
        ]
        if len(numbers) > 1:
            raise InputError(
                f"Say which column to follow with --value: "
                f"{listing(map(quoted, numbers), joiner='or')}."
            )
        if not numbers:
            return None
        name = numbers[0]
    if (name := table.resolve(name)) in taken:
        raise InputError(f"{quoted(name)} cannot be the value and have another part too.")
    if table.frame[name].dtype == pl.String:  # as pandas leaves numbers with one odd blank
        table = read_cells(table.use(name))
    return table.finite(name)
