"""Dates as people spell them: `2025-03-30`, `3/4/25`, `Sept 2015`, `3-Jan-24 9:30 pm`."""

import re
from collections.abc import Collection
from datetime import date, timedelta
from functools import lru_cache

import polars as pl

from orebody.table.cells.missing import misfits
from orebody.table.cells.numbers import spread
from orebody.table.kinds import MONTHS, WEEKDAYS

ORDERS = ("dmy", "mdy")

_MONTH_NUMBERS = {
    name[:length]: number for number, name in enumerate(MONTHS, 1) for length in (3, 4, 9)
}
_WEEKDAY = re.compile(rf"^(?:{'|'.join(f'{day}|{day[:3]}' for day in WEEKDAYS)})\.?,? ")
_YEAR = r"(?P<y>\d{4})"
_NAME = r"(?P<name>[a-z]{3,9})\.?"
_DAY = r"(?P<d>\d\d?)(?:st|nd|rd|th|\.)?"
# `a` and `b` are the day and the month in an order that the cell does not give away.
_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"{_YEAR}(?P<s>[-/.])(?P<m>\d\d?)(?P=s)(?P<d>\d\d?)",
        rf"{_YEAR}[-/](?P<m>\d\d)",
        rf"(?P<m>\d\d)/{_YEAR}",
        rf"(?P<a>\d\d?)(?P<s>[-/.])(?P<b>\d\d?)(?P=s){_YEAR}",
        r"(?P<a>\d\d?)/(?P<b>\d\d?)/(?P<y>\d\d)",
        rf"{_DAY}(?: of)?[-/ ]?{_NAME},?[-/ ]?(?P<y>\d{{4}}|\d\d)",
        rf"{_NAME}[-/ ]{_DAY},?[-/ ](?P<y>\d{{4}}|\d\d)",
        rf"{_NAME},?[-/ ]{_YEAR}",
        rf"{_NAME}(?:-| ?')(?P<y>\d\d)",
        rf"{_YEAR}[-/ ]{_NAME}(?:[-/ ]{_DAY})?",
    )
]
# These could as well be codes or amounts, so they count only in a column said to hold dates.
_DOUBTFUL_SPELLINGS = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"(?P<y>(?:19|20)\d\d)(?P<m>\d\d)(?P<d>\d\d)",
        r"(?P<a>\d\d?)(?P<s>[-.])(?P<b>\d\d?)(?P=s)(?P<y>\d\d)",
    )
]
_SERIAL_ZERO = date(1899, 12, 30)
_WITH_TIME = (
    r"(?i)^(?P<day>.+?)(?:(?:T|,? +(?:at )?)(?P<hour>\d\d?):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d)(?:[.,](?P<fraction>\d+))?)? ?(?:(?P<half>[ap])\.?m\.?)? ?"
    r"(?P<zone>Z|UTC|GMT)?(?:(?P<east>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?$"
)
_ISO_TIME = r"^[12]\d{3}-\d\d-\d\d[ T]\d\d:\d\d:[0-5]\d(?:\.\d{1,6})?$"


def parse_dates(
    cells: pl.Series, orders: Collection[str], expected: bool = False, forced: bool = False
) -> dict[str, pl.Series]:
    """The cells as dates under each day-month order, null where they are none.

    Times with a zone become UTC. `expected` says that the column is named as a date, and
    `forced` that the user says so: both admit spellings that could be something else.
    """
    if cells.head(1).str.contains(_ISO_TIME).any() and cells.str.contains(_ISO_TIME).all():
        layout = "%Y-%m-%dT%H:%M:%S%.f" if "T" in cells[0] else "%Y-%m-%d %H:%M:%S%.f"
        times = cells.str.to_datetime(layout, time_unit="us", strict=False, cache=False)
        if misfits(cells, times).is_empty():
            return dict.fromkeys(orders, times)

    distinct = cells.unique().drop_nulls()
    text = distinct.str.normalize("NFKC").str.strip_chars()
    text = _with_serial_times(text) if forced else text
    parts = text.str.extract_groups(_WITH_TIME).struct.unnest()
    days = parts["day"].unique().drop_nulls()
    readings = [_read_day(day, expected or forced, forced) for day in days]

    by_order: dict[str, pl.Series] = {}
    for order in orders:
        if by_order and all(reading["dmy"] == reading["mdy"] for reading in readings):
            return dict.fromkeys(orders, *by_order.values())
        dates = pl.Series([reading[order] for reading in readings], dtype=pl.Date)
        values = _with_time(spread(parts["day"], days, dates), parts)
        by_order[order] = spread(cells, distinct, values)
    return by_order


def _with_serial_times(text: pl.Series) -> pl.Series:
    """A spreadsheet's 45719.375 is 09:00 on that day."""
    serials = text.str.extract(r"^([0-9]{5}[.,][0-9]+)$").str.replace(",", ".", literal=True)
    seconds = (serials.cast(pl.Float64) * 86_400).round().cast(pl.Int64)
    times = (seconds * 1000 + (_SERIAL_ZERO - date(1970, 1, 1)).days * 86_400_000).cast(
        pl.Datetime("ms")
    )
    return times.dt.to_string("%Y-%m-%d %H:%M:%S").fill_null(text)


@lru_cache(maxsize=20_000)  # every batch of a file has much the same days
def _read_day(text: str, expected: bool, forced: bool) -> dict[str, date | None]:
    text = _WEEKDAY.sub("", " ".join(text.lower().split()))
    for spelling in _SPELLINGS + _DOUBTFUL_SPELLINGS if expected else _SPELLINGS:
        if match := spelling.fullmatch(text):
            part = match.groupdict()
            if "a" in part:
                first, second = int(part["a"]), int(part["b"])
                return {
                    "dmy": _date(part["y"], second, first),
                    "mdy": _date(part["y"], first, second),
                }
            month = _MONTH_NUMBERS.get(part["name"], 0) if "name" in part else int(part["m"])
            return dict.fromkeys(ORDERS, _date(part["y"], month, int(part.get("d") or 1)))
    if forced and re.fullmatch(r"[0-9]{4}", text):
        return dict.fromkeys(ORDERS, _date(text, 1, 1))
    if forced and re.fullmatch(r"[0-9]{5}", text):
        return dict.fromkeys(ORDERS, _SERIAL_ZERO + timedelta(int(text)))
    return dict.fromkeys(ORDERS)


def _date(year: str, month: int, day: int) -> date | None:
    # Two-digit years turn at 1950, as in current spreadsheets.
    century = 0 if len(year) == 4 else 2000 if int(year) < 50 else 1900
    try:
        found = date(century + int(year), month, day)
    except ValueError:
        return None
    return found if 1500 <= found.year < 2500 or found.year in (1, 9999) else None


def _with_time(days: pl.Series, parts: pl.DataFrame) -> pl.Series:
    if parts["hour"].null_count() == parts.height:
        return days

    def number(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False).fill_null(0)

    half = pl.col("half").str.to_lowercase()
    hour = number("hour")
    sound = pl.when(half.is_null()).then(hour <= 24).otherwise(hour <= 12)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    offset = number("zone_hour") * 60 + number("zone_minute")
    offset = pl.when(pl.col("east") == "-").then(-offset).otherwise(offset)
    seconds = (hour * 60 + number("minute") - offset) * 60 + number("second")
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False)
    moment = pl.lit(days).cast(pl.Datetime("us")) + pl.duration(
        microseconds=seconds * 1_000_000 + fraction.fill_null(0)
    )
    zoned = pl.col("zone").is_not_null() | pl.col("east").is_not_null()
    if parts.select(zoned.any()).item():
        # Beside times with a zone, one without is not a known instant.
        moment, sound = moment.dt.replace_time_zone("UTC"), sound & zoned
    return parts.select(pl.when(sound).then(moment)).to_series()
