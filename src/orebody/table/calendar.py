"""The levels of a date: year, quarter, month, week and day, in SQL and as labels.

A fiscal year is named for the year in which it ends. `shift` is the number of months from its
first month to the next January: 9 for April. Moved that much later, a date is in its fiscal year.
"""

import re
from datetime import date, timedelta
from typing import Literal

import polars as pl
from sqlglot import exp

from orebody.table import sql

Grain = Literal["year", "quarter", "month", "week", "day", "fiscal_year", "fiscal_quarter"]
GRAINS: tuple[Grain, ...] = ("year", "quarter", "month", "week", "day")
FISCAL_GRAINS: tuple[Grain, ...] = ("fiscal_year", "fiscal_quarter")

_LABELS = {"quarter": "%Y-Q%q", "month": "%Y-%m", "week": "%G-W%V", "day": "%Y-%m-%d"}
_LABELS["fiscal_quarter"] = "FY%Y-Q%q"
MONTHS_IN = {"year": 12, "quarter": 3, "month": 1, "fiscal_year": 12, "fiscal_quarter": 3}
_FISCAL_PERIOD = re.compile(r"(?:FY ?)?(\d{4}(?:-?Q[1-4])?)", re.IGNORECASE | re.ASCII)
_PERIOD = re.compile(r"(\d{4})(?:-?Q([1-4])|-(\d\d)|-?W(\d\d))?", re.IGNORECASE | re.ASCII)


def period_key(moment: sql.Node, grain: Grain, shift: int = 0) -> sql.Node:
    """What names the period: a year's number, which is quickest to group by, or a first day."""
    if shift:
        moment = exp.Add(
            this=moment, expression=exp.Interval(this=sql.literal(shift), unit=exp.var("MONTH"))
        )
    return exp.Year(this=moment) if grain.endswith("year") else period_start(moment, grain)


def period_start(moment: sql.Node, grain: Grain) -> sql.Node:
    """The first day of the period. Engines agree on this, but not on week numbers or formats."""
    if grain != "day":
        unit = grain.removeprefix("fiscal_").upper()
        moment = exp.TimestampTrunc(this=moment, unit=exp.var(unit))
    return sql.cast(moment, "date")


def period_labels(keys: pl.Series, grain: Grain) -> pl.Series:
    """`2025`, `2025-Q1`, `2025-03`, `2025-W01`, `2025-03-30`, `FY2025`. They sort in time order."""
    if grain.endswith("year"):
        years = keys.cast(pl.String)
        years = years if (keys.min() or 1000) >= 1000 else years.str.zfill(4)  # type: ignore[operator]
        return "FY" + years if grain in FISCAL_GRAINS else years
    return keys.cast(pl.Date).dt.to_string(_LABELS[grain])


def fiscal_bounds(label: str, shift: int) -> tuple[date, date] | None:
    """Like `period_bounds`, for a fiscal year or quarter."""
    match = _FISCAL_PERIOD.fullmatch(label)
    bounds = match and period_bounds(match[1])
    if not bounds or bounds[0].year < 2:
        return None
    return months_after(bounds[0], -shift), months_after(bounds[1], -shift)


def period_bounds(label: str) -> tuple[date, date] | None:
    """The first day of a labeled year, quarter, month or week, and the first day after it."""
    if not (match := _PERIOD.fullmatch(label)):
        return None
    year, quarter, month, week = (int(part) if part else None for part in match.groups())
    assert year is not None
    try:
        if week is not None:
            start = date.fromisocalendar(year, week, 1)
            return start, start + timedelta(7)
        start = date(year, quarter * 3 - 2 if quarter else 1 if month is None else month, 1)
        return start, months_after(
            start, MONTHS_IN["quarter" if quarter else "month" if month else "year"]
        )
    except ValueError:
        return None


def months_after(start: date, months: int) -> date:
    """The first day of the month that lies so many months after `start`'s, or before it."""
    year, month = divmod(start.year * 12 + start.month - 1 + months, 12)
    return date(year, month + 1, 1)


def first_day(day: date, grain: Grain, shift: int = 0) -> date:
    """Of the period that holds this day."""
    if grain in ("day", "week"):
        return day - timedelta(day.weekday() if grain == "week" else 0)
    since_start = day.month - 1 + (shift if grain in FISCAL_GRAINS else 0)
    return months_after(day, -(since_start % MONTHS_IN[grain]))


def starts_period(day: date, grain: Grain) -> bool:
    return first_day(day, grain) == day


def periods_after(start: date, grain: Grain, count: int) -> date:
    """The first day of the period that lies so many after the one that begins on `start`."""
    if grain in ("day", "week"):
        return start + timedelta(count * (7 if grain == "week" else 1))
    return months_after(start, count * MONTHS_IN[grain])


def can_give(held: Grain, wanted: Grain) -> bool:
    """Whether each period of the one grain lies within one of the other."""
    if held == "month":
        return wanted not in ("day", "week")
    return held in ("day", wanted) or (held, wanted) == ("quarter", "year")
