"""Which days a cell takes its facts from, when it is compared over time.

A cell's own days are those of its period that pass the date filters, up to the last day that has
facts. A comparison moves those days, so it reaches past the filters and over missing periods, and
sets a part-finished period against the same part of the earlier one.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.words import quoted
from orebody.cube.sql import END, OFFSET, START, Windows, key_name
from orebody.cube.star import Extent
from orebody.table import sql
from orebody.table.calendar import Grain, first_day, months_after, periods_after
from orebody.table.conditions import Filter, date_bounds, predicate
from orebody.table.duck import Duck
from orebody.table.fields import Field

Span = tuple[date, date]  # a first day, and the day after the last

_FINEST_FIRST = ("day", "week", "month", "quarter", "fiscal_quarter", "year", "fiscal_year")
_MOST_DAYS = 150_000
_MOST_WINDOWS = 1_000_000
_DAYS = "days"


@dataclass(frozen=True)
class Move:
    kind: str  # "previous", "last_year", "ytd", "fiscal_ytd", "running" or "moving"
    periods: int = 1


@dataclass(frozen=True)
class _Cell:
    keys: tuple[object, ...]
    spans: tuple[Span, ...]
    is_whole: bool = True  # unless the facts end within it
    offset: int = 0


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
        grains = {level.grain or "day" for level in self.levels.values()}
        return next((each for each in _FINEST_FIRST if each in grains), None)

    def windows(self, moves: Sequence[Move]) -> Windows:
        """`moves` run from the outermost comparison inward."""
        cells, allowed = self._cells
        for move in moves:
            cells = [moved for cell in cells for moved in self._moved(cell, move, allowed)]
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
        return not is_open and not all(cell.is_whole for cell in self._cells[0])

    @cached_property
    def _cells(self) -> tuple[list[_Cell], list[Span]]:
        """The cells that have any day, and all the days that pass the filters."""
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
                "to "
                "compare over. Blank or correct the stray dates."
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
        allowed = found.group_by(run.alias("run"), maintain_order=True).agg(ends).drop("run").rows()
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
            )
            for members, each in spans.items()
        ]
        return [cell for cell in cells if cell.spans], allowed

    @property
    def _range(self) -> Span:
        """Wide enough to hold every period that touches the facts, and the one after."""
        first, last = self.extent.first.year, self.extent.last.year
        return date(max(first - 1, 3), 1, 1), date(min(last + 2, date.max.year), 1, 1)

    def _moved(self, cell: _Cell, move: Move, allowed: list[Span]) -> Iterator[_Cell]:
        start, end = cell.spans[0][0], cell.spans[-1][1]
        shift, grain = self.column.fiscal_shift or 0, self.grain
        if move.kind in ("ytd", "fiscal_ytd"):
            is_fiscal = move.kind != "ytd" or any(
                "fiscal" in str(each.grain) for each in self.levels.values()
            )
            began = first_day(end - timedelta(1), "fiscal_year" if is_fiscal else "year", shift)
            if grain == "week" and len(self.levels) == 1 and not is_fiscal:
                began = date.fromisocalendar(start.isocalendar().year, 1, 1)
            yield replace(cell, spans=((began, end),))
        elif move.kind == "running":
            yield replace(
                cell, spans=tuple((first, min(last, end)) for first, last in allowed if first < end)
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
        elif spans := self._earlier(cell.spans, move.kind == "last_year", allowed):
            yield replace(cell, spans=spans)

    def _earlier(
        self, spans: tuple[Span, ...], by_year: bool, allowed: list[Span]
    ) -> tuple[Span, ...]:
        start, grain = spans[0][0], self.grain
        months, days = 12, 0
        if not grain:  # a total has an earlier self only if a filter says when it is
            first, last = allowed[0][0], allowed[-1][1]
            if first == self._range[0] or (last == self._range[1] and not by_year):
                return ()
            if not by_year and first.day == last.day == 1:
                months = (last.year - first.year) * 12 + last.month - first.month
            elif not by_year:
                days = (last - first).days
        elif grain in ("day", "week"):
            try:
                days = (
                    (start - _year_before(start, grain)).days
                    if by_year
                    else 1
                    if grain == "day"
                    else 7
                )
            except ValueError:  # there was no 29 February, or no week 53
                return ()
        elif not by_year:
            months = {"month": 1, "quarter": 3, "year": 12}[grain.removeprefix("fiscal_")]
        try:
            return tuple(
                (_back(first, months, days), _back(last, months, days)) for first, last in spans
            )
        except (ValueError, OverflowError):
            return ()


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
