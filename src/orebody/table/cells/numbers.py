"""Numbers as people write them: `$1,234.50`, `1.234,5`, `(500)`, `12%`, `7 kg`."""

import re
from collections.abc import Collection

import numpy as np
import polars as pl

from orebody.table.cells.missing import has_misfit, is_missing

MARKS = (".", ",")
CURRENCY_SIGNS = frozenset([*"$€£¥₹₩₽₺₪฿", "R$", "A$", "C$", "US$", "HK$"])

_CURRENCY = (
    r"(?:US|HK|[RAC])?\$|[€£¥₹₩₽₺₪฿]"
    r"|(?:USD|EUR|GBP|CHF|JPY|INR|CAD|AUD|CNY|SEK|NOK|DKK|PLN|BRL|Rs\.?|kr\.?|zł)"
)
_MEASURE = r"kg|g|mg|t|lbs?|oz|km|m|cm|mm|mi|ft|m2|l|ml|kWh|kW|h|min|s|ms|pcs|units|°C|°F"
UNIT = rf"%|{_CURRENCY}|{_MEASURE}"
_SHAPE = (
    rf"^(?P<open>\()?(?P<sign>[-+])?(?:(?P<before>{_CURRENCY})(?P<gap> )?)?(?P<inner>[-+(])?"
    r"(?P<digits>[.,]?[0-9][0-9.,' ]*?)(?P<exponent>[eE][-+]?[0-9]+)?"
    rf"(?: ?(?P<after>%|{_CURRENCY})| (?P<measure>{_MEASURE}))?(?P<close>[)-])?$"
)
_DIGITS = {
    ".": r"^(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[,' ]\d{3})+|[1-9]\d?(?:,\d\d)+,\d{3})?(?:\.\d*)?$",
    ",": r"^(?:0|[1-9]\d*|[1-9]\d{0,2}(?:[.' ]\d{3})+)?(?:,\d+)?$",
}
# A leading zero or a dialing prefix marks a code, which must stay as it is.
_CODE = r"^(?:[-+]?0[0-9]|\+[0-9]{8,}$)"
_WHOLE_WITH_POINTS = r"^[-+]?(?:[0-9]+|[1-9][0-9]{0,2}\.[0-9]{3})$"
_PROBE = 64
LARGEST_EXACT = 2**53


def parse_numbers(
    cells: pl.Series, marks: Collection[str], forced: bool = False
) -> tuple[dict[str, pl.Series], str]:
    """The cells as numbers under each decimal mark, null where they are none, and their unit.

    Where the mark makes no difference, the same Series stands under both.
    `forced` reads codes such as `007` as numbers too.
    """
    head = [cell for cell in cells.head(_PROBE).to_list() if cell and not is_missing(cell)]
    pointed = [cell for cell in head if "." in cell]
    if not pointed and (whole := plain_numbers(cells, pl.Int64, forced)) is not None:
        return dict.fromkeys(marks, whole), ""
    # `1.234` could be read with either mark, and `1.5` with only one.
    if "." in marks and (real := plain_numbers(cells, pl.Float64, forced)) is not None:
        could_be_comma = "," in marks and all(
            re.search(_WHOLE_WITH_POINTS, cell) for cell in pointed
        )
        if (
            not could_be_comma
            or not cells.filter(real.is_not_null()).str.contains(_WHOLE_WITH_POINTS).all()
        ):
            return {".": real}, ""
    distinct = cells.unique().drop_nulls()
    by_mark, unit = _spelled(distinct, marks, forced)
    return {mark: spread(cells, distinct, values) for mark, values in by_mark.items()}, unit


def spread(cells: pl.Series, distinct: pl.Series, values: pl.Series) -> pl.Series:
    """Each cell's value, given the values of the distinct cells."""
    return values.gather(cells.cast(pl.Enum(distinct)).to_physical()).alias(cells.name)


def plain_numbers(cells: pl.Series, dtype: type[pl.DataType], forced: bool) -> pl.Series | None:
    """The fast path: the numbers, if Polars can cast every cell as it is."""
    values = cells.cast(dtype, strict=False)
    if has_misfit(cells, values):
        return None
    # Two comparisons clear nearly every column, in half the time of the pattern.
    is_suspect = cells.is_between(pl.lit("00"), pl.lit("0:")) | cells.str.starts_with("+")
    if not forced and is_suspect.any() and cells.str.contains(_CODE).any():
        return None
    if (
        dtype == pl.Float64
        and not np.abs(values.drop_nulls().to_numpy()).max(initial=0) < LARGEST_EXACT
    ):
        huge = cells.filter(values.abs() >= LARGEST_EXACT)
        return (
            None if not forced and huge.str.contains(r"^[-+]?\d+$").any() else values.fill_nan(None)
        )
    return values


def _spelled(
    cells: pl.Series, marks: Collection[str], forced: bool
) -> tuple[dict[str, pl.Series], str]:
    text = (
        cells.str.normalize("NFKC")
        .str.strip_chars()
        .str.replace_many({"−": "-", "–": "-", "’": "'"})
    )
    parts = text.str.extract_groups(_SHAPE).struct.unnest().with_columns(text=text)
    parts = parts.with_columns(unit=pl.coalesce("before", "after", "measure"))
    units = parts["unit"].drop_nulls()
    unit = "" if units.is_empty() else units.mode().sort()[0]

    bracketed = (pl.col("open") == "(") | (pl.col("inner") == "(")
    signs = [pl.col(name) == "-" for name in ("sign", "inner", "close")]
    minuses = pl.sum_horizontal(bracketed, *signs)
    sound = (bracketed.fill_null(False) == pl.col("close").eq_missing(")")) & (minuses <= 1)
    # `USD100` and `Rs5` may be codes; a sign needs no gap.
    sound &= ~(pl.col("before").str.contains(r"[A-Za-z]$") & pl.col("gap").is_null()).fill_null(
        False
    )
    if unit == "%":
        sound &= pl.col("unit").eq_missing("%") | (pl.col("digits") == "0")
    else:
        sound &= pl.col("unit").fill_null(unit) == unit
    digits = pl.col("digits")
    if forced:
        digits = digits.str.replace(r"^0+(\d)", "$1")
    else:
        sound &= ~pl.col("text").str.replace_all(" ", "").str.contains(_CODE)

    by_mark = {}
    for mark in marks:
        bare = digits.str.replace_all(rf"[^0-9{mark}]", "").str.replace(",", ".", literal=True)
        # Shifting the exponent gives the nearest float; dividing by 100 would round twice.
        exponent = pl.col("exponent").fill_null("e-2" if unit == "%" else "")
        number = pl.concat_str(
            pl.when(minuses == 1).then(pl.lit("-")).otherwise(pl.lit("")), bare, exponent
        )
        written = parts.select(pl.when(sound & digits.str.contains(_DIGITS[mark])).then(number))
        by_mark[mark] = _narrowest(written.to_series(), forced)
    return by_mark, unit


def _narrowest(written: pl.Series, forced: bool) -> pl.Series:
    whole = written.cast(pl.Int64, strict=False)
    if whole.null_count() == written.null_count():
        return whole
    real = written.cast(pl.Float64, strict=False)
    would_round = (real.abs() >= LARGEST_EXACT) & written.str.contains(r"^-?\d+$")
    return real if forced else real.set(would_round.fill_null(False), None)
