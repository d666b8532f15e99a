"""Lengths of time as people type them: `5m`, `36 hours`, `7y`."""

import calendar
import re
from datetime import datetime, timedelta

from orebody.core.errors import InputError
from orebody.core.words import quoted

_UNITS = {
    "seconds": "s sec secs second seconds",
    "minutes": "m min mins minute minutes",
    "hours": "h hour hours",
    "days": "d day days",
    "weeks": "w week weeks",
    "months": "mo month months",
    "years": "y year years",
}
_BY_SPELLING = {word: unit for unit, words in _UNITS.items() for word in words.split()}
_DURATION = re.compile(r"(\d{1,8}) ?([a-z]+)")
_MONTHS_IN = {"months": 1, "years": 12}


def _parsed(text: str, what: str, examples: str) -> tuple[int, str]:
    if re.search(r"\d ?M$", text.strip()):
        raise InputError(f"{what} {text} could be minutes or months. Write the unit out.")
    match = _DURATION.fullmatch(text.strip().lower())
    if not match or match[2] not in _BY_SPELLING:
        raise InputError(
            f"{what} cannot be {quoted(text)}. Write a whole number and a unit, such as {examples}."
        )
    return int(match[1]), _BY_SPELLING[match[2]]


def length_of(text: str, what: str) -> timedelta:
    """A length that is the same whenever it starts. `what` names the option, for an error."""
    count, unit = _parsed(text, what, "30s, 5m, 36h or 90d")
    if unit in _MONTHS_IN:
        days = round(count * _MONTHS_IN[unit] * 365 / 12)
        raise InputError(f"{what} cannot be in {unit}, which differ in length. Write {days}d.")
    return timedelta(**{unit: count})


def earlier_by(moment: datetime, text: str, what: str) -> datetime:
    """The moment that lies so long before this one."""
    count, unit = _parsed(text, what, "12h, 90d, 6mo or 7y")
    try:
        if unit not in _MONTHS_IN:
            return moment - timedelta(**{unit: count})
        year, month = divmod(moment.year * 12 + moment.month - 1 - count * _MONTHS_IN[unit], 12)
        day = min(moment.day, calendar.monthrange(year, month + 1)[1])
        return moment.replace(year, month + 1, day)
    except (ValueError, OverflowError):
        raise InputError(f"{what} {text} reaches back before the year 1.") from None


def in_words(span: timedelta) -> str:
    """`3 days`, `5 minutes`: the largest unit of which there are at least two."""
    seconds = max(0, int(span.total_seconds()))
    for size, unit in ((86_400, "days"), (3600, "hours"), (60, "minutes")):
        if seconds >= 2 * size:
            return f"{seconds // size:,} {unit}"
    return "a minute" if seconds >= 45 else "moments"
