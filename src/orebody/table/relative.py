"""Dates that move with the day: `this quarter`, `last 12 months`, `year to date`."""

import re
from datetime import date, timedelta

from orebody.table.calendar import Grain, first_day, periods_after

_UNIT = r"(day|week|month|quarter|year|fiscal quarter|fiscal year)"
_COUNTED = re.compile(rf"(this|current|last|previous|past|next) (?:(\d{{1,4}}) )?{_UNIT}s?")
_SO_FAR = re.compile(rf"{_UNIT} to date")
_OTHER_WORDS = {
    "today": "this day",
    "yesterday": "last day",
    "tomorrow": "next day",
    **{f"{unit[0]}td": f"{unit} to date" for unit in ("week", "month", "quarter", "year")},
}


def period_named(text: str) -> Grain | None:
    """The month, in `month to date`, and the week, in `2025-W10`."""
    if re.match(r"\s*\d{4}-?W\d", text, re.IGNORECASE):
        return "week"
    match = _matched(text)
    return match.groups()[-1].replace(" ", "_") if match else None  # type: ignore[return-value]


def _matched(text: str) -> re.Match[str] | None:
    words = " ".join(text.lower().replace("_", " ").split())
    words = _OTHER_WORDS.get(words, words)
    return _COUNTED.fullmatch(words) or _SO_FAR.fullmatch(words)


def relative_days(text: str, today: date, shift: int | None) -> tuple[date, date] | None:
    """The first and last day that the words mean. `last` counts whole periods before this one."""
    match, grain = _matched(text), period_named(text)
    if not (match and grain) or ("fiscal" in grain and shift is None):
        return None
    start = first_day(today, grain, shift or 0)
    if match.re is _SO_FAR:
        return start, today
    count = int(match[2] or 1)
    offsets = {"this": (1 - count, 1), "current": (1 - count, 1), "next": (1, count + 1)}
    try:
        first, after = (
            periods_after(start, grain, each) for each in offsets.get(match[1], (-count, 0))
        )
    except (ValueError, OverflowError):
        return None
    return (first, after - timedelta(1)) if count else None
