"""A table as series: one value for each even step of time, whatever rows it came in."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Literal, Unpack

import numpy as np
import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.analysis.options import Common, option
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.names import unused_names, words_of
from orebody.core.words import NUMBER, Format, counted, label, listing, quoted
from orebody.mining.series import clock as clocks
from orebody.mining.series.clock import DAY, Clock, Count, Every, Ticks, distinct, share_filled
from orebody.mining.series.columns import PERIOD_WORDS, times_of, values_of
from orebody.table.kinds import named_as_average
from orebody.table.table import Table

MOST_CELLS = 100_000_000
LARGEST = 1e70

_EVENTS = 1.5  # rows to a stamp, from which rows are events and not readings
_MOSTLY, _NEARLY_ALL = 0.6, 0.95  # of the steps have a row
_ROLLED_UP = ("hour", "day", "week", "month", "quarter", "year")


class OfSeries(Common, total=False):
    """The options that every analysis of a series takes."""

    every: Annotated[Every, option("Roll the rows up to this period; by default it is found.")]
    aggregate: Annotated[
        Literal["sum", "mean", "count"],
        option("How the rows of one period combine; by default a sum, or for a rate a mean."),
    ]
    keep_partial: Annotated[bool, option("Keep a first or last period that looks unfinished.")]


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
    times, used = times_of(table, time)
    if nested := [each.name for each in groups if each.dtype.is_nested() or each.name in used]:
        raise InputError(f"{quoted(nested[0])} cannot tell one series from another.")
    taken = [*used, *(each.name for each in groups), *map(table.resolve, also)]
    is_counted = options.get("aggregate") == "count"
    amounts = None if is_counted and value is None else values_of(table, value, taken)
    table.require_rows(2, "A series")
    notes = [f"The time is {listing(used)}."] * bool(used and not time and table.frame.width > 2)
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
    is_rate = named_as_average(name) or shown_as.style == "percent"
    is_summed = options.get("aggregate", "mean" if is_rate else "sum") != "mean"
    keys, owners = series_of(groups)
    rows = _Rows(table, name, values, owners, max(keys.height, 1), is_summed, notes)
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


def series_of(groups: list[pl.Series]) -> tuple[pl.DataFrame, Array | None]:
    if not groups:
        return pl.DataFrame(), None
    frame = pl.DataFrame(groups)
    keys = frame.unique().sort(frame.columns, nulls_last=True)
    (number,) = unused_names(["number"], frame.columns)
    numbered = keys.with_row_index(number)
    joined = frame.join(numbered, frame.columns, "left", nulls_equal=True, maintain_order="left")
    return keys, joined[number].to_numpy().astype(np.int64)


_Laid = tuple[Clock, int, Array, Array | None]  # a clock, a first position, the values, the stamps


@dataclass(eq=False)
class _Rows:
    table: Table
    name: str
    values: Array
    owners: Array | None
    series: int
    is_summed: bool
    notes: list[str]

    def in_order(self) -> _Laid:
        self.notes.append("There is no column of times, so each row is one step after the last.")
        if self.owners is None:
            stamps, clock = None, Count(1, noun="row")
            if self.table.places is not None:
                clock = Count(1)
            return clock, 0, self._without_blank_end(self.values)[None], stamps
        turns = pl.DataFrame({"of": self.owners}).select(pl.int_range(pl.len()).over("of"))
        steps = turns.to_series().to_numpy()
        grid = self._empty(int(steps.max()) + 1)
        grid[self.owners, steps] = self.values
        return Count(1), 0, grid, steps + 1.0

    def _without_blank_end(self, values: Array) -> Array:
        if not np.isnan(values[-1]):
            return values
        return values[: int(np.flatnonzero(~np.isnan(values)).max(initial=0)) + 1]

    def _empty(self, length: int) -> Array:
        if length * self.series > MOST_CELLS:
            raise LimitError(
                f"{counted(self.series, 'series', 'series')} of {length:,} steps are past the "
                f"limit "
                f"of {MOST_CELLS:,} values. Roll up with --every, or keep fewer rows with --where."
            )
        return np.full((self.series, length), np.nan)

    def on_clock(self, times: pl.Series, options: OfSeries) -> _Laid:
        every, has_time = options.get("every"), times.is_not_null()
        if times.dtype.is_numeric():
            if every:
                raise InputError(f"--every needs dates, and {quoted(times.name)} holds numbers.")
            has_time &= (times.cast(pl.Float64).abs() < 2**62).fill_null(False)
        if undated := len(times) - int(has_time.sum()):
            self.notes.append(f"Left out {counted(undated, 'row')} with a blank {times.name}.")
        is_used = has_time.to_numpy() & ~np.isnan(self.values)
        used: Array | slice = slice(None) if is_used.all() else np.flatnonzero(is_used)
        zone = getattr(times.dtype, "time_zone", None)
        stamps = stamps_of(times)
        own = stamps[used]
        if not len(own) or own.min() == own.max():
            raise InputError(f"A series needs rows with a {self.name} at two times or more.")
        values, owners = self.values[used], None if self.owners is None else self.owners[used]
        is_ascending = bool((own[1:] > own[:-1]).all())
        ascending = own if is_ascending else distinct(np.sort(own))
        repeats = 1.0 if is_ascending else len(own) / _pairs(own, owners)

        if times.dtype.is_numeric():
            clock, is_rolled = _count(ascending, times.name), False
        else:
            clock, is_rolled = _clock(ascending, zone, every, repeats >= _EVENTS)
            if zone and (not isinstance(clock, Ticks) or clock.step >= 0.9 * DAY):
                # Days are those of the wall clock, which a change of the clocks makes uneven.
                return self.on_clock(times.dt.replace_time_zone(None), options)
        positions = clock.positions(own)
        length, are_events = int(positions.max()) + 1, is_rolled or repeats >= _EVENTS
        is_plain = is_ascending and owners is None and length == len(own) and not is_rolled
        if is_plain and (positions[1:] > positions[:-1]).all():
            return clock, 0, values[None], stamps
        cells = positions if owners is None else owners * length + positions
        grid = self._combined(clock, length, cells, values, are_events)
        first, last = 0, length
        if is_rolled and self.is_summed and not options.get("keep_partial"):
            first, last = self._whole_periods(clock, ascending)
        return (
            clock,
            first,
            grid[:, first:last],
            np.where(has_time.to_numpy(), stamps, stamps[is_used.argmax()] - 2**61),
        )

    def _combined(
        self, clock: Clock, length: int, cells: Array, values: Array, are_events: bool
    ) -> Array:
        grid = self._empty(length)
        counts = np.bincount(cells, minlength=grid.size)
        if not are_events and counts.max() > 1:
            shared = np.flatnonzero(counts[cells] > 1)
            pairs = pl.DataFrame({"cell": cells[shared], "value": values[shared]})
            copies = shared[
                ~pairs.select(pl.struct(pl.all()).is_first_distinct()).to_series().to_numpy()
            ]
            if len(copies):
                told = counted(len(copies), "row that repeats", "rows that repeat")
                self.notes.append(f"Left out {told} the time and the {self.name} of another.")
                cells, values = np.delete(cells, copies), np.delete(values, copies)
                counts = np.bincount(cells, minlength=grid.size)
        sums, is_filled = np.bincount(cells, values, grid.size), counts > 0
        grid.reshape(-1)[is_filled] = (sums if self.is_summed else sums / counts.clip(1))[is_filled]
        if counts.max() > 1:
            how, other = ("added up", "mean") if self.is_summed else ("averaged", "sum")
            self.notes.append(
                f"The rows of each {clock.step_name} were {how}. --aggregate {other} changes that"
                + (", and --every sets the period." if not isinstance(clock, Count) else ".")
            )
        if are_events and self.is_summed and not is_filled.all():
            self.notes.append(f"A {clock.step_name} without rows counts as 0.")
            # A series that opens late has no zeros before its first row.
            grid[np.isnan(grid) & np.logical_or.accumulate(~np.isnan(grid), axis=1)] = 0
        return grid

    def _whole_periods(self, clock: Clock, stamps: Array) -> tuple[int, int]:
        """An end period is unfinished if its rows cover clearly less of it than in the others."""
        positions = clock.positions(stamps)
        firsts = np.flatnonzero(np.diff(positions, prepend=-1))
        lasts, length = np.append(firsts[1:], len(stamps)) - 1, int(positions[-1]) + 1
        if len(firsts) < 4:
            return 0, length
        starts, ends = (stamps_of(clock.times(positions[firsts] + at)) for at in (0, 1))
        if isinstance(clock, Ticks):
            ends = starts + clock.step
        slack = 0.02 * np.median(ends - starts)
        heads, tails = stamps[firsts] - starts, ends - stamps[lasts]
        is_late = heads[0] > heads[1:].max() + slack
        is_early = tails[-1] > tails[:-1].max() + slack
        for position in [0] * int(is_late) + [length - 1] * int(is_early):
            self.notes.append(
                f"Left out {clock.label(position)}: its rows cover only part of the "
                f"{clock.step_name}. --keep-partial keeps it."
            )
        return int(is_late), length - int(is_early)


def stamps_of(times: pl.Series) -> Array:
    if times.dtype.is_numeric():
        return times.cast(pl.Float64).fill_null(0).to_numpy()
    return times.dt.epoch("us").fill_null(0).to_numpy()


def _pairs(stamps: Array, owners: Array | None) -> int:
    return pl.DataFrame({"stamp": stamps, **({} if owners is None else {"of": owners})}).n_unique()


def _count(stamps: Array, name: str) -> Clock:
    step, is_even = clocks.usual_gap(stamps)
    steps = (stamps[-1] - stamps[0]) / step
    if steps > 20 * len(stamps) or not is_even:
        raise InputError(
            f"The numbers in {quoted(name)} do not move in even steps, so they cannot be its times."
        )
    noun = next((word for word in PERIOD_WORDS if word in words_of(name)), "period")
    even = Count(float(stamps[0]), step, noun)
    return (
        replace(even, step=float(f"{(stamps[-1] - stamps[0]) / round(steps):.12g}"))
        if step % 1
        else even
    )


def _clock(
    stamps: Array, zone: str | None, every: str | None, are_events: bool
) -> tuple[Clock, bool]:
    """With whether its steps are wider than those of the stamps."""
    own = clocks.own_clock(stamps, zone)
    if every:
        asked = clocks.calendar_clock(stamps, every, zone)
        steps = asked.positions(stamps)
        is_rolled = len(distinct(steps)) < len(stamps)
        if own and not is_rolled and steps[-1] > 1.5 * own.positions(stamps[-1:])[0]:
            raise InputError(f"The rows are a {own.step_name} apart, so --every cannot be {every}.")
        return asked, is_rolled or not own
    if own and share_filled(own, stamps) >= (_NEARLY_ALL if are_events else _MOSTLY):
        return own, False
    has_hours = (stamps[:100_000] % DAY).any() and stamps[-1] - stamps[0] < 60 * DAY
    for period in _ROLLED_UP[0 if has_hours else 1 :]:
        rolled = clocks.calendar_clock(stamps, period, zone)
        if share_filled(rolled, stamps) >= _NEARLY_ALL and rolled.positions(stamps[-1:])[0] >= 3:
            return rolled, True
    widest = int(np.diff(stamps).argmax())
    ends = pl.Series(stamps[widest : widest + 2]).cast(pl.Datetime("us")).dt.date()
    raise InputError(
        f"The rows keep no even steps of time: there are none from {ends[0]} to {ends[1]}. Keep "
        "one stretch with --where, or set the period with --every."
    )
