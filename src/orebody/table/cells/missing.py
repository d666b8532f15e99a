"""The words that stand for a missing number or date. Among categories they are plain values."""

import polars as pl

_MISSING = [
    "", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none",
    "nil", "missing", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!",
    "#null!",
]  # fmt: skip


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def present(cells: pl.Series) -> pl.Series:
    """The cells that hold something other than a blank or a word for one."""
    cells = cells.drop_nulls()
    return cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(_MISSING))


def misfits(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that hold something, yet gave no value."""
    if values.null_count() == cells.null_count():
        return cells.clear()
    return present(cells.filter(values.is_null()))
