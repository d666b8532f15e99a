"""The words that stand for a missing number or date. Among categories they are plain values."""

import polars as pl

_MISSING = [
    "", "-", "--", "–", "—", ".", "..", "?", "na", "n/a", "n.a.", "nan", "nat", "null", "none",
    "nil", "missing", "<na>", "\\n", "#n/a", "#div/0!", "#value!", "#ref!", "#name?", "#num!",
    "#null!",
]  # fmt: skip
_FEW = 64


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in _MISSING


def present(cells: pl.Series) -> pl.Series:
    """The cells that hold something other than a blank or a word for one."""
    cells = cells.drop_nulls()
    if len(cells) <= _FEW:  # each Polars call has a fixed cost, which a wide table pays often
        return pl.Series(
            cells.name, [cell for cell in cells.to_list() if not is_missing(cell)], pl.String
        )
    return cells.filter(~cells.str.strip_chars().str.to_lowercase().is_in(_MISSING))


def has_misfit(cells: pl.Series, values: pl.Series) -> bool:
    return bool(len(misfits(cells.head(_FEW), values.head(_FEW))) or len(misfits(cells, values)))


def misfits(cells: pl.Series, values: pl.Series) -> pl.Series:
    """The cells that hold something, yet gave no value."""
    if values.null_count() == cells.null_count():
        return cells.clear()
    return present(cells.filter(values.is_null()))
