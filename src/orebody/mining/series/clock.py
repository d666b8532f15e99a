"""The even steps that a series moves in, found from its time stamps."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.words import counted, figure, label

Every = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]

SECOND = 1_000_000
HOUR, DAY, WEEK = 3600 * SECOND, 86_400 * SECOND, 7 * 86_400 * SECOND
LENGTHS = {"week": WEEK, "day": DAY, "hour": HOUR, "minute": 60 * SECOND, "second": SECOND}
MONTHS = {"year": 12, "quarter": 3, "month": 1}

_MONDAY = 4 * DAY
_LEAST_CLOSED, _LEAST_FILLED = 0.125, 0.9


class Clock(ABC):
    """Stamps are numbers, or microseconds since 1970. Positions count steps from the first."""

    @abstractmethod
    def positions(self, stamps: Array) -> Array: ...

    @abstractmethod
    def times(self, positions: Array) -> pl.Series: ...

    @abstractmethod
    def span(self, count: int) -> str:
        """So many steps in words: `12 months`."""

    @property
    def seasons(self) -> dict[int, str]:
        """The steps in each cycle of the calendar, the shortest first, with its name."""
        return {}

    @property
    def steps_a_year(self) -> float | None:
        """If a year is many steps, and no whole number of them."""
        return None

    @property
    def usual_horizon(self) -> int:
        return next(iter(self.seasons), 10)

    @property
    def step_name(self) -> str:
        return self.span(1).removeprefix("1 ")

    def label(self, position: int) -> str:
        return label(self.times(np.array([position]))[0])


@dataclass(frozen=True)
class Count(Clock):
    """Times that are plain numbers, such as years or row numbers."""

    origin: float
    step: float = 1
    noun: str = "period"

    def positions(self, stamps: Array) -> Array:
        return np.asarray(np.rint((stamps - self.origin) / self.step), np.int64)

    def times(self, positions: Array) -> pl.Series:
        if self.origin % 1 or self.step % 1:
            return pl.Series(self.origin + positions * self.step).round_sig_figs(14)
        return pl.Series(int(self.origin) + positions.astype(np.int64) * int(self.step))

    def span(self, count: int) -> str:
        return counted(count, self.noun if self.step == 1 else "period")

    @property
    def seasons(self) -> dict[int, str]:
        cycles = {
            "month": (12, "year"),
            "quarter": (4, "year"),
            "day": (7, "week"),
            "hour": (24, "day"),
        }
        return dict([cycles[self.noun]] if self.noun in cycles and self.step == 1 else [])

    @property
    def usual_horizon(self) -> int:
        return 3 if self.noun == "year" else super().usual_horizon


@dataclass(frozen=True)
class Months(Clock):
    first: int  # since January 1970
    step: int
    day: int = 1  # of the month that names a step; 31 is always its last

    def positions(self, stamps: Array) -> Array:
        return np.asarray((months_of(stamps) - self.first) // self.step)

    def times(self, positions: Array) -> pl.Series:
        months = (self.first + positions * self.step).astype("M8[M]")
        last = (months + 1).astype("M8[D]") - 1
        return pl.Series(np.minimum(months.astype("M8[D]") + (self.day - 1), last))

    def span(self, count: int) -> str:
        noun = next((name for name, size in MONTHS.items() if size == self.step), None)
        return counted(count, noun) if noun else counted(count * self.step, "month")

    @property
    def seasons(self) -> dict[int, str]:
        return {12 // self.step: "year"} if self.step < 12 and 12 % self.step == 0 else {}

    @property
    def usual_horizon(self) -> int:
        return next(iter(self.seasons), 3)

    def label(self, position: int) -> str:
        year, month = divmod(self.first + position * self.step, 12)
        if self.step == 12:
            return str(1970 + year)
        is_quarter = self.step == 3 and month % 3 == (2 if self.day > 27 else 0)
        return f"{1970 + year}-" + (f"Q{month // 3 + 1}" if is_quarter else f"{month + 1:02}")


@dataclass(frozen=True)
class Ticks(Clock):
    """Steps of one length. It may skip the same ones in each cycle, such as weekends or nights."""

    origin: int
    step: int
    is_rounded: bool = True  # to the nearest step, or else down
    zone: str | None = None
    cycle: int = 1  # steps
    open: tuple[int, ...] = (0,)

    def positions(self, stamps: Array) -> Array:
        steps = (stamps - (self.origin - self.is_rounded * self.step // 2)) // self.step
        if self.cycle == 1:
            return np.asarray(steps)
        cycles, slots = np.divmod(steps, self.cycle)
        return np.asarray(cycles * len(self.open) + np.searchsorted(self.open, slots))

    def times(self, positions: Array) -> pl.Series:
        cycles, slots = np.divmod(positions.astype(np.int64), len(self.open))
        steps = cycles * self.cycle + np.array(self.open)[slots]
        moments = pl.Series(self.origin + steps * self.step).cast(pl.Datetime("us", self.zone))
        return moments if self.step % DAY or self.origin % DAY else moments.dt.date()

    def span(self, count: int) -> str:
        if self.cycle > 1:
            return counted(count, "open " + {DAY: "day", HOUR: "hour"}.get(self.step, "period"))
        total = count * self.step
        for name, length in LENGTHS.items():
            if self.step % length == 0 or (
                count > 1 and self.step < HOUR <= length and total % length == 0
            ):
                return counted(total // length, name)
        return f"{figure(total / SECOND)} seconds"

    @property
    def seasons(self) -> dict[int, str]:
        if self.step == WEEK:
            return {52: "year"}
        weeks = self.cycle * self.step == WEEK
        days = (
            len({(self.origin + slot * self.step) // DAY % 7 for slot in self.open}) if weeks else 7
        )
        a_week = WEEK / self.step * len(self.open) / self.cycle
        found = {a_week / days: "day", a_week: "week"}
        return {int(steps): name for steps, name in found.items() if steps > 1 and steps % 1 == 0}

    @property
    def steps_a_year(self) -> float | None:
        return 365.25 * len(self.open) / self.cycle if self.step == DAY else None

    @property
    def usual_horizon(self) -> int:
        return {WEEK: 13, DAY: 4 * next(iter(self.seasons), 7)}.get(
            self.step
        ) or super().usual_horizon

    def label(self, position: int) -> str:
        moment = self.times(np.array([position]))[0]
        if self.step % LENGTHS["minute"] or not hasattr(moment, "hour"):
            return label(moment)
        return f"{moment:%Y-%m-%d %H:%M}"

    def without_closed(self, stamps: Array) -> "Ticks":
        """The same, less the steps of each week or day that never have a stamp."""
        steps = distinct(self.positions(stamps))
        for length in (DAY, WEEK):
            cycle = length // self.step
            if length % self.step or not 1 < cycle <= min(steps[-1] / 3, 20_000):
                continue
            slots = np.unique(steps % cycle)
            opened = replace(self, cycle=cycle, open=tuple(slots.tolist()))
            if (
                len(slots) <= (1 - _LEAST_CLOSED) * cycle
                and share_filled(opened, stamps) >= _LEAST_FILLED
            ):
                return opened
        return self


def distinct(ascending: Array) -> Array:
    return np.asarray(ascending[np.append(True, ascending[1:] != ascending[:-1])])


def share_filled(clock: Clock, stamps: Array) -> float:
    """Of the steps from the first of these ascending stamps to the last."""
    positions = clock.positions(stamps)
    return len(distinct(positions)) / (int(positions[-1]) + 1)


def months_of(stamps: Array) -> Array:
    return stamps.astype("M8[us]").astype("M8[M]").astype(np.int64)


def usual_gap(stamps: Array) -> tuple[float, bool]:
    """The step between distinct ascending stamps, and whether nearly all gaps are its multiples."""
    gaps = np.diff(stamps[:200_000])
    for share in (0.5, 0.1):
        step = np.quantile(gaps, share, method="lower")
        ratios = gaps / step
        if is_even := np.mean((abs(ratios - np.rint(ratios)) < 0.15) & (ratios > 0.5)) >= 0.9:
            break
    return step.item(), bool(is_even)


def own_clock(stamps: Array, zone: str | None) -> Clock | None:
    """The steps that distinct ascending moments keep, if they keep any."""
    gap, is_even = usual_gap(stamps)
    if gap >= 27 * DAY and (gaps := np.diff(months := months_of(stamps))).all():
        days = (stamps - months.astype("M8[M]").astype("M8[us]").astype(np.int64)) // DAY + 1
        is_fixed = len(stamps) > 3 and not (np.diff(stamps) % gap).any() and np.ptp(days) > 3
        if not is_fixed:
            is_last = (months_of(stamps + DAY) > months).mean() > 0.5
            day = 31 if is_last else int(np.bincount(days).argmax())
            return Months(int(months[0]), math.gcd(*gaps.tolist()), day)
    if not is_even:
        return None
    # A logger's stamps waver about its step.
    near = (round(gap / unit) * unit for unit in (*LENGTHS.values(), 1))
    step = next(each for each in near if abs(each - gap) <= 0.03 * gap)
    if not (np.diff(stamps[:1000]) % gap).any():
        step = int(gap)
    return Ticks(int(stamps[0]), step, zone=zone).without_closed(stamps)


def calendar_clock(stamps: Array, every: str, zone: str | None) -> Clock:
    """Whole hours, days, weeks from Monday and so on, from the one with the first stamp."""
    if size := MONTHS.get(every):
        return Months(int(months_of(stamps[:1])[0]) // size * size, size)
    step = LENGTHS[every]
    origin = (int(stamps[0]) - _MONDAY) // step * step + _MONDAY
    return Ticks(origin, step, is_rounded=False, zone=zone).without_closed(stamps)
