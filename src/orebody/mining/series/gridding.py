"""Laying rows on the steps of a clock: repeats, missing steps and unfinished ends."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

import numpy as np
import polars as pl

from orebody.analysis.options import Common, option
from orebody.core.errors import InputError, LimitError
from orebody.core.kernels import Array
from orebody.core.names import words_of
from orebody.core.words import counted, listing, quoted
from orebody.mining.series import clock as clocks
from orebody.mining.series.clock import DAY, Clock, Count, Every, Ticks, distinct, share_filled
from orebody.mining.series.columns import PERIOD_WORDS

MOST_CELLS = 100_000_000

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


_Laid = tuple[Clock, int, Array, Array | None]  # a clock, a first position, the values, the stamps


@dataclass(eq=False)
class Rows:
    name: str
    values: Array
    owners: Array | None
    series: int
    is_summed: bool
    notes: list[str]

    def in_order(self) -> _Laid:
        self.notes.append("There is no column of times, so each row is one step after the last.")
        if self.owners is None:
            return Count(1, noun="row"), 0, self._without_blank_end(self.values)[None], None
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
        if not are_events and "aggregate" not in options:
            cells, values = self._one_reading_each(clock, length, cells, values)
        grid = self._combined(clock, length, cells, values, are_events)
        if is_rolled and self.is_summed and repeats < _EVENTS:
            self._open_gaps(clock, grid, cells, clocks.own_clock(ascending, zone))
        first, last = 0, length
        if is_rolled and self.is_summed and not options.get("keep_partial"):
            first, last = self._whole_periods(clock, ascending)
        return (
            clock,
            first,
            grid[:, first:last],
            np.where(has_time.to_numpy(), stamps, stamps[is_used.argmax()] - 2**61),
        )

    def _one_reading_each(
        self, clock: Clock, length: int, cells: Array, values: Array
    ) -> tuple[Array, Array]:
        """A few steps with two rows may have been restated or split. Their neighbors tell."""
        rows = pl.DataFrame({"cell": cells, "value": values})
        if rows["cell"].is_unique().all():
            return cells, values
        steps = rows.group_by("cell").agg(
            sum=pl.sum("value"), mean=pl.mean("value"), count=pl.len()
        )
        cells, sums, means, counts = (each.to_numpy() for each in steps.sort("cell"))
        if (is_shared := counts > 1).all():
            return rows["cell"].to_numpy(), values
        around = np.interp(cells, cells[~is_shared], sums[~is_shared])
        is_split = is_shared & self.is_summed & (np.abs(sums - around) < np.abs(means - around))
        for which, verb in ((is_split, "added up"), (is_shared & ~is_split, "averaged")):
            if len(own := cells[which] % length):
                more = [f"{len(own) - 3:,} more"] * (len(own) > 3)
                names = listing([*map(clock.label, own[:3].tolist()), *more])
                self.notes.append(
                    f"The rows that share {names} were {verb}, which fits the values around. "
                    "--aggregate sets the rule."
                )
        return cells, np.where(is_split, sums, means)

    def _open_gaps(self, clock: Clock, grid: Array, cells: Array, own: Clock | None) -> None:
        """Where readings are otherwise whole, a period that lacks many has no sum to show."""
        if own is None or grid.shape[1] < 6:
            return
        ends = own.positions(stamps_of(clock.times(np.arange(grid.shape[1] + 1))))
        shares = np.bincount(cells, minlength=grid.size).reshape(grid.shape) / np.diff(ends).clip(1)
        is_started = (
            np.logical_or.accumulate(shares > 0, 1)
            & np.logical_or.accumulate(shares[:, ::-1] > 0, 1)[:, ::-1]
        )
        is_short = (shares < 0.9) & is_started & (np.median(shares, axis=1, keepdims=True) >= 0.999)
        is_short[:, [0, -1]] = False
        if len(steps := np.nonzero(is_short)[1]):
            grid[is_short] = np.nan
            self.notes.append(
                f"Over a tenth of the readings are missing in {clock.label(steps.min())}"
                f"{f' and {len(steps) - 1:,} more' * (len(steps) > 1)}, so that counts as a gap."
            )

    def _combined(
        self, clock: Clock, length: int, cells: Array, values: Array, are_events: bool
    ) -> Array:
        grid = self._empty(length)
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
