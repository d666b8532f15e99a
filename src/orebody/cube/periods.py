"""Which days a cell takes its facts from, when it is compared over time.

A cell's own days are those of its period that pass the date filters, up to the last day that has
facts. A comparison moves those days, so it reaches past the filters and over missing periods, and
sets a part-finished period against the same part of the earlier one.
"""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.words import quoted
from orebody.cube.sql import END, OFFSET, SHARE, START, Windows, key_name
from orebody.cube.star import Extent
from orebody.table import sql
from orebody.table.calendar import MONTHS_IN, Grain, first_day, months_after, periods_after
from orebody.table.conditions import Filter, date_bounds, predicate
from orebody.table.duck import Duck
from orebody.table.fields import Field

Span = tuple[date, date]  # a first day, and the day after the last

_FINEST_FIRST: tuple[Grain, ...] = (
    "day",
    "week",
    "month",
    "quarter",
    "fiscal_quarter",
    "year",
    "fiscal_year",
)
_MOST_DAYS = 150_000
_MOST_WINDOWS = 1_000_000
_SLACK_DAYS = 31  # a first sale in mid-January is no sign that part of the year is missing
_DAYS = "days"


@dataclass(frozen=True)
class Move:
    kind: (
        str  # "previous", "last_year", "ytd", "fiscal_ytd", "running", "moving", "own" or "to_date"
    )
    periods: int = 1


@dataclass(frozen=True)
class _Cell:
    keys: tuple[object, ...]
    spans: tuple[Span, ...]
    is_whole: bool = True  # unless the facts end within it
    offset: int = 0
    allowed: tuple[Span, ...] = ()  # all the days of its slice


@dataclass(frozen=True, eq=False)
class Periods:
    """The cells of one grouping, as far as their dates go."""

    column: Field
    levels: Mapping[int, Field]  # those of the date that the grouping has
    filters: Sequence[Filter]  # those on the date
    extent: Extent
    engine: Duck

    @property
    def grain(self) -> Grain | None:
        return _finest({level.grain or "day" for level in self.levels.values()})

    def windows(self, moves: Sequence[Move]) -> Windows:
        """`moves` run from the outermost comparison inward."""
        cells = self._after(moves)
        rows: list[tuple[Any, ...]] = [
            (*cell.keys, cell.offset, *span)
            for cell in cells
            for span in cell.spans
            if span[0] < span[1]
        ]
        rows = [row for row in rows if row[-1] > self.extent.first]
        if len(rows) > _MOST_WINDOWS:
            raise LimitError(
                "That comparison has too many periods. Use wider ones, or add --where."
            )
        schema: dict[str, Any] = {
            key_name(at): pl.Int64 if str(level.grain).endswith("year") else pl.Date
            for at, level in self.levels.items()
        }
        schema |= {OFFSET: pl.Int32, START: pl.Date, END: pl.Date}
        frame = pl.DataFrame(rows, schema, orient="row")
        if not any(move.kind == "moving" for move in moves):
            frame = frame.drop(OFFSET)
        is_by_month = all(
            day.day == 1 or day > self.extent.last for row in rows for day in row[-2:]
        )
        return Windows(frame, replace(self.column, grain="month" if is_by_month else "day"))

    def is_part_finished(self) -> bool:
        is_open = not self.levels and not self.filters
        return not is_open and not all(cell.is_whole for cell in self._cells)

    @property
    def spans(self) -> tuple[Span, ...]:
        """Of the first cell, up to the last day that has facts."""
        return self._cells[0].spans

    def earlier(self, move: Move) -> tuple[Span, ...]:
        """The first cell's days once moved; none, unless the facts reach back over them."""
        spans = next((cell.spans for cell in self._after([move])), ())
        spans = tuple(each for each in spans if each[0] < each[1])
        slack = min(_SLACK_DAYS, (spans[-1][1] - spans[0][0]).days // 10) if spans else 0
        return spans if spans and (self.extent.first - spans[0][0]).days <= slack else ()

    def is_empty(self) -> bool:
        return not self._cells

    def begins_late(self, moves: Sequence[Move]) -> bool:
        """Whether some cell's days start well before the facts, and reach them."""
        first = self.extent.first
        spans = [(cell.spans[0][0], cell.spans[-1][1]) for cell in self._after(moves) if cell.spans]
        return any(first < end and (first - start).days > _SLACK_DAYS for start, end in spans)

    def _after(self, moves: Sequence[Move]) -> list[_Cell]:
        cells = self._cells
        for move in moves:
            cells = [moved for cell in cells if cell.spans for moved in self._moved(cell, move)]
        return cells

    @cached_property
    def _cells(self) -> list[_Cell]:
        """The cells that have any day."""
        for level in self.levels.values():
            if not level.grain and level.type == "datetime":
                raise InputError(f"{quoted(level.name)} holds times. Compare by {level.name}.day.")
        for level, condition in self.filters:
            if date_bounds(level, condition) is None:
                raise InputError(
                    f"A comparison over time needs whole days, but the filter is {condition}."
                )
        first, last = self._range
        if (last - first).days > _MOST_DAYS:
            raise LimitError(
                f"{self.column.name} runs from {self.extent.first} to {self.extent.last}, too long "
                "to compare over. Blank or correct the stray dates."
            )
        days = pl.date_range(first, last, eager=True, closed="left").alias(self.column.column)

        def on_days(level: Field) -> Field:
            return replace(level, table=_DAYS, column=self.column.column)

        keys = [sql.named(on_days(level).key(), key_name(at)) for at, level in self.levels.items()]
        query = sql.select(sql.table(_DAYS), sql.named(on_days(self.column).stored(), START), *keys)
        if self.filters:
            query = query.where(predicate([(on_days(level), each) for level, each in self.filters]))
        found = self.engine.with_frame(_DAYS, days.to_frame()).fetch(query).sort(START)
        run = (pl.col(START).diff() != timedelta(1)).fill_null(True).cum_sum()
        names, ends = found.columns[1:], (pl.min(START), (pl.max(START) + timedelta(1)).alias(END))
        unbroken = found.group_by(run.alias("run"), maintain_order=True).agg(ends)
        allowed = tuple(unbroken.drop("run").rows())
        spans: dict[tuple[object, ...], list[Span]] = {}
        runs = found.group_by(*names, run.alias("run"), maintain_order=True).agg(ends).drop("run")
        for *members, start, end in runs.iter_rows():
            spans.setdefault(tuple(members), []).append((start, end))
        stop = self.extent.end
        cells = [
            _Cell(
                members,
                tuple((start, min(end, stop)) for start, end in each if start < stop),
                each[-1][1] <= stop,
                allowed=allowed,
            )
            for members, each in spans.items()
        ]
        return [cell for cell in cells if cell.spans]

    @property
    def _range(self) -> Span:
        """Wide enough to hold every period that touches the facts, and the one after."""
        first, last = self.extent.first.year, self.extent.last.year
        return date(max(first - 1, 3), 1, 1), date(min(last + 2, date.max.year), 1, 1)

    def _moved(self, cell: _Cell, move: Move) -> Iterator[_Cell]:
        start, end = cell.spans[0][0], cell.spans[-1][1]
        shift, grain = self.column.fiscal_shift or 0, self.grain
        if move.kind in ("own", "to_date"):
            yield cell
        elif move.kind in ("ytd", "fiscal_ytd"):
            is_fiscal = move.kind != "ytd" or any(
                "fiscal" in str(each.grain) for each in self.levels.values()
            )
            began = first_day(end - timedelta(1), "fiscal_year" if is_fiscal else "year", shift)
            if grain == "week" and len(self.levels) == 1 and not is_fiscal:
                began = date.fromisocalendar(start.isocalendar().year, 1, 1)
            yield replace(cell, spans=((began, end),))
        elif move.kind == "running":
            yield replace(
                cell,
                spans=tuple((first, min(last, end)) for first, last in cell.allowed if first < end),
            )
        elif move.kind == "moving":
            if not grain or not cell.is_whole:
                return
            own = first_day(start, grain, shift)
            if (own - first_day(self.extent.first, grain, shift)).days < move.periods - 1:
                return
            starts = [periods_after(own, grain, -back) for back in range(-1, move.periods)]
            if starts[-1] >= first_day(self.extent.first, grain, shift):
                for back in range(move.periods):
                    yield replace(cell, spans=((starts[back + 1], starts[back]),), offset=back)
        else:
            with suppress(ValueError, OverflowError):  # there was no 29 February, or no week 53
                yield from self._earlier(cell, move.kind == "last_year")

    def _earlier(self, cell: _Cell, by_year: bool) -> Iterator[_Cell]:
        start, grain, count = cell.spans[0][0], self.grain, 1
        if not grain:  # a total has an earlier self only if a filter says when it is
            first, end = cell.allowed[0][0], cell.allowed[-1][1]
            if first == self._range[0] or (end == self._range[1] and not by_year):
                return
            grain, count = self._named_periods(first, end)
        months, days = 12 if by_year else MONTHS_IN.get(grain, 0) * count, 0
        if by_year and (grain == "week" or self.grain == "day"):
            days = (start - _year_before(start, grain)).days
        elif not months:
            days = count * (7 if grain == "week" else 1)

        def back(spans: tuple[Span, ...]) -> tuple[Span, ...]:
            return tuple((_back(a, months, days), _back(b, months, days)) for a, b in spans)

        spans = back(cell.spans)
        if not self.grain and (self.extent.first - spans[0][0]).days >= 365:
            return  # two years against one is no growth
        leaves_slice = by_year and spans[-1][1] <= cell.allowed[0][0]
        yield replace(
            cell, spans=spans, allowed=back(cell.allowed) if leaves_slice else cell.allowed
        )

    def _named_periods(self, first: date, end: date) -> tuple[Grain, int]:
        """The kind of period that the filters speak of, and how many of them the days touch."""
        named = {condition.period or level.grain for level, condition in self.filters}
        grain: Grain = _finest(named) or "day"
        if first_day(first, grain, self.column.fiscal_shift or 0) != first:
            grain = "day"
        if grain == "day" and first.day == end.day == 1:
            grain = "month"
        last = end - timedelta(1)
        if grain in MONTHS_IN:
            months = (last.year - first.year) * 12 + last.month - first.month
            return grain, months // MONTHS_IN[grain] + 1
        return grain, (last - first).days // (7 if grain == "week" else 1) + 1


def shared_out(windows: Windows, grain: Grain, since: date, until: date) -> Windows:
    """Each window as the whole periods that it touches, with the share of each that it covers."""
    rows, shift = [], windows.day.fiscal_shift or 0
    for *keys, start, end in windows.frame.iter_rows():
        first, end = first_day(max(start, since), grain, shift), min(end, until)
        while first < end and first.year < date.max.year:
            after = periods_after(first, grain, 1)
            days = (min(after, end) - max(first, start)).days
            rows.append((*keys, first, after, days / (after - first).days))
            first = after
    frame = pl.DataFrame(rows, {**windows.frame.schema, SHARE: pl.Float64}, orient="row")
    return Windows(frame, replace(windows.day, grain="day"))


def _finest(grains: Collection[Grain | None]) -> Grain | None:
    return next((each for each in _FINEST_FIRST if each in grains), None)


def _year_before(day: date, grain: Grain) -> date:
    if grain == "day":
        return day.replace(year=day.year - 1)
    year, week, weekday = day.isocalendar()
    return date.fromisocalendar(year - 1, week, weekday)


def _back(day: date, months: int, days: int) -> date:
    """A day that a shorter month lacks becomes that month's end."""
    if days:
        return day - timedelta(days)
    return min(months_after(day, -months) + timedelta(day.day - 1), months_after(day, 1 - months))
