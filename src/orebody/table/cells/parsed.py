"""One way to ask whether cells are numbers, dates or true/false."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from orebody.core.names import words_of
from orebody.table.cells.dates import ORDERS, parse_dates
from orebody.table.cells.missing import misfits, present
from orebody.table.cells.numbers import MARKS, parse_numbers
from orebody.table.kinds import Kind

# A convention is what a cell may leave open: the decimal mark, or the order of day and month.
CONVENTIONS: dict[Kind, tuple[str, ...]] = {"number": MARKS, "date": ORDERS, "boolean": ("",)}

_TRUTH = {"true": True, "false": False}
_FORCED_TRUTH = {
    **_TRUTH,
    **dict.fromkeys(["yes", "y", "t", "1"], True),
    **dict.fromkeys(["no", "n", "f", "0"], False),
}


@dataclass(frozen=True)
class Parsed:
    values: dict[str, pl.Series]  # by convention, null where a cell does not fit
    unit: str = ""


def named_as_date(name: str) -> bool:
    words = set(words_of(name))
    return bool({"date", "datum", "dob"} & words) and "to" not in words  # not `sales to date`


def parse(
    cells: pl.Series, kind: Kind, conventions: Collection[str], forced: bool = False
) -> Parsed:
    if kind == "number":
        return Parsed(*parse_numbers(cells, conventions, forced))
    if kind == "date":
        return Parsed(parse_dates(cells, conventions, named_as_date(cells.name), forced))
    words = cells.str.strip_chars().str.to_lowercase()
    truth = _FORCED_TRUTH if forced else _TRUTH
    return Parsed({"": words.replace_strict(truth, default=None, return_dtype=pl.Boolean)})


def strangers(cells: pl.Series, kind: Kind) -> pl.Series:
    """The cells that are not of this kind, under the convention that suits the most."""
    parsed = parse(cells, kind, CONVENTIONS[kind])
    return min((misfits(cells, values) for values in parsed.values.values()), key=len)


def first_stranger(cells: pl.Series, kind: Kind) -> str | None:
    found = strangers(present(cells), kind)
    return found[0] if len(found) else None
