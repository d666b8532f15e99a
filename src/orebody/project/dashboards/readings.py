"""A KPI's value, what it was before and its target: for a slice, or for each of its members."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from orebody.core.errors import InputError
from orebody.core.words import Number, quoted
from orebody.cube.cells import Cells, answer
from orebody.cube.evaluate import Budget
from orebody.cube.levels import Levels
from orebody.cube.measures import Measures
from orebody.cube.periods import Move, Periods, Span
from orebody.cube.query import Query
from orebody.cube.terms import Comparison, Term
from orebody.project.dashboards.definition import Kpi
from orebody.project.dashboards.selection import Slice, periods_of, undated
from orebody.table.calendar import Grain, first_day, period_bounds, periods_after

BUDGET = Budget(seconds=60, cells=200_000)

Member = tuple[Any, ...]
Values = Mapping[Member, Number]

_MOVES = {"year": "last_year", "previous": "previous"}
_FEWEST_POINTS, _MOST_POINTS = 12, 62


@dataclass(frozen=True, eq=False)
class Readings:
    kpi: Kpi
    slice: Slice
    rows: Sequence[str] = ()

    @cached_property
    def query(self) -> Query:
        formulas = dict(self.slice.query.question.formulas) | self.kpi.formula
        return self.slice.query.asking(formulas=tuple(formulas.items())).rows(*self.rows)

    @cached_property
    def cells(self) -> Cells:
        return self._cells(self.query, self.kpi.measure)

    @property
    def term(self) -> Term:
        return self.cells.plan.terms[0]

    @cached_property
    def periods(self) -> Periods | None:
        return periods_of(self.query)

    @cached_property
    def values(self) -> Values:
        return _values(self.cells)

    @cached_property
    def move(self) -> str | None:
        """The earlier days to set it against, if the facts cover them."""
        periods, term = self.periods, self.term
        if not (periods and periods.filters) or (
            isinstance(term, Comparison) and term.is_over_time
        ):
            return None
        if len({leaf.star for leaf in term.leaves()}) > 1 and periods.is_part_finished():
            return None  # another cube's figures run on past the last fact
        wanted = [self.kpi.compare] if self.kpi.compare else list(_MOVES)
        moves = (_MOVES[each] for each in wanted if each in _MOVES)
        return next((each for each in moves if periods.earlier(Move(each))), None)

    @cached_property
    def before(self) -> Values:
        """As `last_year:` or `previous:` would give it, in a plain query that is quicker."""
        if not (self.move and self.periods):
            return {}
        spans = self.periods.earlier(Move(self.move))
        days = [f"{self._period('day')}={start}..{end - timedelta(1)}" for start, end in spans]
        found = _values(self._cells(undated(self.query).where(days), self.kpi.measure))
        return dict.fromkeys(self.values, 0) | found if self.term.counts_from_zero else found

    def _period(self, grain: Grain) -> str:
        """Its level's name, which no column can have taken."""
        return f"{self.query.star.facts}.{self.query.star.cube.date}.{grain}"

    @cached_property
    def targets(self) -> Values:
        target = self.kpi.target
        if not isinstance(target, str):
            # A fixed total is no target for a part, or for another period.
            holds = not self.term.counts_from_zero or (self.slice.is_as_written and not self.rows)
            return dict.fromkeys(self.values, target) if target is not None and holds else {}
        term = Measures(Levels(self.query.star, self.query.question)).term(target)
        star, *others = {leaf.star for leaf in term.leaves()}
        if others or star is self.query.star or not (term.additive and star.main_date):
            return self.of(target)
        if self.periods:
            return self.of(f"to_date:{target}")
        return {} if self.query.star.main_date else self.of(target)

    def of(self, measure: str) -> Values:
        return _values(self._cells(self.query, measure))

    def history(self) -> tuple[list[str], list[Number | None]]:
        """The periods of the slice, and some before it if those are few. None is unfinished."""
        if not self.periods:
            return [], []
        extent, star = self.periods.extent, self.query.star
        start, end = max(self.periods.spans[0][0], extent.first), self.periods.spans[-1][1]
        grains: list[Grain] = ["day", "month", "quarter", "year"]
        grains = grains[grains.index(star.date_grain) :] if star.date_grain in grains else grains
        grain: Grain = next((each for each in grains if _fit(start, end, each)), "year")
        if star.date_grain == "week" and grain == "day":
            grain = "week"
        stop = first_day(end, grain)
        if end < extent.end or (periods_after(stop, grain, 1) - end).days * 10 < (end - stop).days:
            stop = periods_after(first_day(end - timedelta(1), grain), grain, 1)
        first = min(first_day(start, grain), periods_after(stop, grain, -_FEWEST_POINTS))
        query = undated(self.query).rows(self._period(grain))
        query = query.where(f"{self._period('day')}={first}..{stop - timedelta(1)}")
        found = {
            _days_of(period)[0]: (period, value)
            for (period,), value in _values(self._cells(query, self.kpi.measure)).items()
        }
        day, points = max(first, first_day(extent.first, grain)), []
        while day < stop:
            points.append(found.get(day, (None, 0 if self.term.counts_from_zero else None)))
            day = periods_after(day, grain, 1)
        return [name for name, _ in points if name], [value for _, value in points]

    def _cells(self, query: Query, measure: str) -> Cells:
        return answer(query.star, query.measure(measure).question, BUDGET)


def _values(cells: Cells) -> dict[Member, Number]:
    term = cells.plan.terms[0]
    numbers = cells.values[term.name]
    if numbers.count() and not numbers.dtype.is_numeric():
        raise InputError(f"{quoted(term.name)} is no number, so it cannot be a KPI.")
    rows = cells.values[:, : len(cells.plan.levels) + 1].rows()
    return {row[:-1]: row[-1] for row in rows if row[-1] is not None and abs(row[-1]) < 1e150}


def _days_of(period: str) -> Span:
    if bounds := period_bounds(period):
        return bounds
    return (day := date.fromisoformat(period)), day + timedelta(day < date.max)


def _fit(start: date, end: date, grain: Grain) -> bool:
    return periods_after(first_day(start, grain), grain, _MOST_POINTS) >= end
