"""A table as series: one value for each even step of time, whatever rows it came in."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.names import unused_names, words_of
from orebody.core.words import NUMBER, Format, label, listing, quoted
from orebody.mining.series.clock import Clock
from orebody.mining.series.columns import times_of, values_of
from orebody.mining.series.gridding import OfSeries, Rows
from orebody.table.kinds import named_as_average
from orebody.table.options import ReadOptions
from orebody.table.sources import files_of
from orebody.table.table import Table

LARGEST = 1e70

_LEVEL_WORDS = {"balance", "inventory", "stock", "headcount", "level", "close", "population"}


@dataclass(frozen=True, eq=False)
class Timeline:
    table: Table
    name: str
    shown_as: Format
    clock: Clock
    is_timed: bool  # or the rows are the steps
    first: int  # the clock's position of the first value
    keys: pl.DataFrame  # a row for each series; no columns if there is just one
    values: Array  # by series and step; NaN for a gap
    is_summed: bool
    notes: list[str]
    # For each row of the table:
    stamps: Array | None = None
    owners: Array | None = None

    @property
    def length(self) -> int:
        return int(self.values.shape[1])

    def times(self, steps: Array) -> pl.Series:
        return self.clock.times(self.first + np.asarray(steps, np.int64)).alias("time")

    def label(self, step: int) -> str:
        return ("" if self.is_timed else "row ") + self.clock.label(self.first + int(step))

    def name_of(self, series: int) -> str:
        return ", ".join(map(label, self.keys.row(series))) if self.keys.width else self.name

    def keyed(self, owners: Array, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows, after the columns that say whose they are."""
        if not self.keys.width:
            return frame
        keys = self.keys[np.asarray(owners, np.int64)]
        keys.columns = unused_names(keys.columns, frame.columns)
        return keys.hstack(frame)

    def require(self, steps: int, purpose: str) -> None:
        if (known := int((~np.isnan(self.values[:, :100_000])).any(axis=0).sum())) < steps:
            raise InputError(
                f"{purpose} needs rows for at least {self.clock.span(steps)}, and "
                f"{self.table.name} has them for {known}."
            )


def read_timeline(
    data: Data,
    time: str | None,
    value: str | None,
    by: Sequence[str],
    also: Sequence[str] = (),
    **options: Unpack[OfSeries],
) -> Timeline:
    """`also` are further columns that the caller will read."""
    table = load(data, options, [time, value, *by, *also] if time and value else None)
    groups = [table.use(name) for name in dict.fromkeys(map(table.resolve, by))]
    table.require_rows(2, "A series")
    times, used = times_of(table, time)
    if nested := [each.name for each in groups if each.dtype.is_nested() or each.name in used]:
        raise InputError(f"{quoted(nested[0])} cannot tell one series from another.")
    taken = [*used, *(each.name for each in groups), *map(table.resolve, also)]
    is_counted = options.get("aggregate") == "count"
    amounts = None if is_counted and value is None else values_of(table, value, taken)
    notes = [f"The time is {listing(used)}."] * bool(used and not time and table.frame.width > 2)
    if times is not None and getattr(times.dtype, "time_zone", None):
        times = _on_wall_clock(times, data, table, options, notes)
    if amounts is None and (times is None or not is_counted):
        raise InputError(
            f"{table.name} has no column of numbers to follow. Name one with --value, or count "
            "the rows of each period with --time and --aggregate count."
        )
    name = "rows" if amounts is None else amounts.name
    shown_as = NUMBER if amounts is None or is_counted else table.format(name)
    values = np.ones(table.frame.height) if amounts is None else amounts.to_numpy()
    if np.fmax.reduce(values) > LARGEST or np.fmin.reduce(values) < -LARGEST:
        raise LimitError(f"{quoted(name)} has values past {LARGEST:g}. Scale it down.")
    if is_counted:
        values = np.where(np.isnan(values), np.nan, 1.0)
    is_level = bool(_LEVEL_WORDS & set(words_of(name)[-1:]))
    is_rate = named_as_average(name) or is_level or shown_as.style == "percent"
    is_summed = options.get("aggregate", "mean" if is_rate else "sum") != "mean"
    keys, owners = series_of(groups)
    rows = Rows(name, values, owners, max(keys.height, 1), is_summed, notes)
    if times is None:
        if "every" in options:
            raise InputError(
                f"--every needs dates, and {table.name} has none. Name them with --time."
            )
        clock, first, grid, stamps = rows.in_order()
    else:
        clock, first, grid, stamps = rows.on_clock(times, options)
    notes = [*table.notes, *notes]
    is_timed = times is not None
    return Timeline(
        table, name, shown_as, clock, is_timed, first, keys, grid, is_summed, notes, stamps, owners
    )


def _on_wall_clock(
    times: pl.Series, data: Data, table: Table, options: OfSeries, notes: list[str]
) -> pl.Series:
    """People keep the hours of the local clock, which reading turns into UTC, or which changes."""
    if times.dtype == pl.Datetime(time_zone="UTC") and any(map(Path.is_file, files_of(data))):
        again: Any = {
            name: options.get(name) for name in options if name in ReadOptions.__annotations__
        }
        texts = load(data, again | {"kind": {times.name: "text"}}).frame[times.name].cast(pl.String)
        texts = texts if table.places is None else texts.gather(table.places)
        parts = texts.str.extract_groups(
            r":\d\d(?:[.,]\d+)? ?\w*([-+])(\d\d):?(\d\d)?\s*$"
        ).struct.unnest()
        sign, hours, minutes = (
            parts.select(pl.nth(0) + "1", pl.nth(1, 2)).cast(pl.Int64).fill_null(0)
        )
        if (offsets := sign * (60 * hours + minutes)).abs().sum():
            notes.append(f"{times.name} is taken by the clock as written, without its offset.")
            return times.dt.replace_time_zone(None) + (offsets * 60_000_000).cast(pl.Duration("us"))
    if (times.dt.base_utc_offset() + times.dt.dst_offset()).drop_nulls().n_unique() > 1:
        notes.append(f"{times.name} is taken by the local clock, across its changes.")
        return times.dt.replace_time_zone(None)
    return times


def series_of(groups: list[pl.Series]) -> tuple[pl.DataFrame, Array | None]:
    if not groups:
        return pl.DataFrame(), None
    frame = pl.DataFrame(groups)
    keys = frame.unique().sort(frame.columns, nulls_last=True)
    (number,) = unused_names(["number"], frame.columns)
    numbered = keys.with_row_index(number)
    joined = frame.join(numbered, frame.columns, "left", nulls_equal=True, maintain_order="left")
    return keys, joined[number].to_numpy().astype(np.int64)
