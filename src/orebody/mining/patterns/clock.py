"""The times of events as whole ticks, so that a gap at its limit is decided exactly."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import time, timedelta
from decimal import Decimal, InvalidOperation
from typing import Literal

import numpy as np
import polars as pl

from orebody.core.durations import length_of
from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.words import NUMBER, exact, quoted
from orebody.mining.patterns.lines import named_as
from orebody.table.read import read_cells
from orebody.table.table import Table, not_of_kind

NEVER = 1 << 62

_DAY = 86_400_000_000
_UNITS = {"day": _DAY, "hour": _DAY // 24, "minute": 60_000_000, "second": 1_000_000}
_LARGEST = 1 << 60


@dataclass(frozen=True)
class Clock:
    kind: Literal["step", "number", "date", "datetime"] = "step"
    ticks: int = 1  # in a day, or in one unit of a number
    column: str = ""

    @property
    def unit(self) -> str:
        return {"step": "steps", "number": f"units of {self.column}"}.get(self.kind, "days")

    def length(self, text: str, what: str) -> int:
        try:
            number = Decimal(text)
        except InvalidOperation:
            if self.kind in ("date", "datetime"):
                return min(length_of(text, what) // timedelta(microseconds=1), NEVER)
            raise InputError(
                f"{what} cannot be {quoted(text)}: the times are no dates. Give a plain number of "
                f"{self.unit}."
            ) from None
        if not number.is_finite() or number < 0:
            raise InputError(f"{what} cannot be {quoted(text)}. Give a length of 0 or more.")
        if self.kind == "datetime" and number:
            raise InputError(f"{what} {text} needs a unit, as in {text}d, {text}h or {text}m.")
        return min(int(min(number, Decimal(NEVER)) * self.ticks), NEVER)

    def in_words(self, ticks: float) -> str:
        unit, size = "step" if self.kind == "step" else "", self.ticks
        if self.kind in ("date", "datetime"):
            fits = (each for each in _UNITS.items() if ticks >= 2 * each[1] or ticks == each[1])
            unit, size = ("day", _DAY) if self.kind == "date" else next(fits, ("second", 10**6))
        amount = ticks / size
        number = NUMBER(amount, 1).removesuffix(".0") if amount >= 1 and unit else exact(amount)
        return f"{number} {unit}{'s' * (number != '1')}" if unit else f"{number} ({self.column})"


def with_time_of_day(
    table: Table, name: str | None, is_guessed: bool, ignored: Sequence[str]
) -> Table:
    """Where days and times of day have a column each, the one named gets both."""
    if name is None:
        return table
    barred = {table.resolve(each) for each in ignored}
    free = [name, *(each for each in table.names if each not in {name, *barred})]
    day = next((each for each in free if table.frame[each].dtype == pl.Date), None)
    hours = (
        (each, found)
        for each in free
        if (each == name or named_as("time", [each]))
        and (found := _times_of_day(table.frame[each])) is not None
    )
    hour, times = next(hours, (None, None))
    if not day or times is None or not (name == hour or (name == day and is_guessed)):
        return table
    moments = pl.lit(table.use(day)).dt.combine(pl.lit(times.fill_null(time()))).alias(name)
    note = f"The time of an event is its {day} and its {hour} together."
    return Table(table.frame.with_columns(moments), table.name, (*table.notes, note), table.known)


def _times_of_day(values: pl.Series) -> pl.Series | None:
    if values.dtype == pl.String and values.head(100).str.contains(r"^\d\d?:\d\d").any():
        moments = read_cells("2000-01-01 " + values).frame.to_series()
        return moments.dt.time() if isinstance(moments.dtype, pl.Datetime) else None
    return values if values.dtype == pl.Time else None


def read_times(table: Table, name: str) -> tuple[Array, Clock]:
    values = table.use(name)
    if values.dtype == pl.String:  # as pandas leaves dates
        values = read_cells(values).use(name)
    if not values.has_nulls() and isinstance(values.dtype, pl.Date | pl.Datetime):
        ticks = values.dt.epoch("us").to_numpy()
        return ticks, Clock("datetime" if (ticks % _DAY).any() else "date", _DAY)
    if values.has_nulls() or not values.dtype.is_numeric():
        raise InputError(not_of_kind(table.frame[name], "date"))
    if values.dtype.is_integer() and (whole := values.cast(pl.Int64, strict=False)).count() == len(
        values
    ):
        ticks = whole.to_numpy()
        if int(ticks.max()) - int(ticks.min()) < _LARGEST:
            return ticks - ticks.min(), Clock("number", 1, name)
    numbers = values.cast(pl.Float64).to_numpy()
    if not (largest := np.abs(numbers).max()) < _LARGEST:
        raise InputError(f"{name} has a time that is infinite or too large: {exact(largest)}.")
    per_unit = 10 ** int(np.clip(15 - np.log10(max(largest, 1e-3)), 0, 18))
    return np.round(numbers * per_unit).astype(np.int64), Clock("number", per_unit, name)
