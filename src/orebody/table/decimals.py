"""Keeping money exact. Frames hold floats; floats that are really decimals add up as decimals."""

from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

_MOST_PLACES = 6
_FLOAT_DIGITS = 15  # any decimal of this many digits survives as a float


def decimal_places(values: pl.Series) -> int | None:
    """The fewest decimal places that hold every one of these floats exactly, or None."""
    numbers = values.drop_nulls().cast(pl.Float64).to_numpy()
    largest = float(np.abs(numbers).max(initial=0))
    for places in range(_MOST_PLACES + 1):
        scale = 10.0**places
        if not fits_float(largest, places):
            break
        if all((np.rint(part * scale) / scale == part).all() for part in (numbers[:1000], numbers)):
            return places
    return None


def fits_float(largest: float, places: int) -> bool:
    return bool(largest * 10**places < 10**_FLOAT_DIGITS)


def exact_sum(values: pl.Series) -> Decimal | float:
    """The sum with no rounding where the values are decimals: 0.1 + 0.2 is 0.3."""
    if not values.dtype.is_float():
        return Decimal((values.cast(pl.Int128) if values.dtype.is_integer() else values).sum())
    places = decimal_places(values)
    if places is None:
        return float(values.cast(pl.Float64).sum())
    units = (values.cast(pl.Float64) * 10**places).round().cast(pl.Int128)
    return Decimal(units.sum()).scaleb(-places)


def as_plain_numbers(values: pl.Series) -> pl.Series:
    """Decimals as integers or floats, unless that would lose a digit."""
    if values.dtype == pl.Int128:
        values = values.cast(pl.Decimal(38, 0))
    if not isinstance(values.dtype, pl.Decimal):
        return values
    if values.dtype.scale == 0:
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.null_count() == values.null_count() else values
    # Through text, which is the one way to the nearest float that every platform agrees on.
    text = values.cast(pl.String)
    ends: list[Any] = [values.min(), values.max()]
    if fits_float(max(abs(float(end or 0)) for end in ends), values.dtype.scale):
        return text.cast(pl.Float64)
    digits = text.str.replace_all(r"[-.]", "").str.strip_chars("0").str.len_bytes()
    return values if (digits > _FLOAT_DIGITS).any() else text.cast(pl.Float64)
