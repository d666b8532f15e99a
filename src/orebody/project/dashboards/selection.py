"""A view's shared filters, and what they come to for each tile."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property
from typing import Any

from orebody.core.errors import InputError
from orebody.core.words import label, listing
from orebody.cube.across import conformed
from orebody.cube.cells import answer
from orebody.cube.levels import Levels
from orebody.cube.periods import Periods
from orebody.cube.query import Query
from orebody.cube.star import Star
from orebody.project.cubes import Cubes
from orebody.project.dashboards.definition import Dashboard, Sliced
from orebody.project.report.subject import ROW_COUNT
from orebody.table.conditions import Condition, parse_conditions, predicate
from orebody.table.fields import Field


@dataclass(frozen=True)
class Choices:
    """What a reader has chosen."""

    where: tuple[Condition, ...] = ()
    picks: tuple[Condition, ...] = ()  # members clicked in a tile
    defaults: bool = True  # the file's filters stand, on the columns that `where` leaves alone


@dataclass(frozen=True, eq=False)
class Slice:
    query: Query
    remarks: Sequence[str] = ()
    picked: Sequence[Condition] = ()  # which it marks, since it lays their levels out
    is_as_written: bool = True  # it has the rows that the dashboard's author saw


@dataclass(frozen=True, eq=False)
class Selection:
    cubes: Cubes
    settings: Dashboard
    choices: Choices

    @cached_property
    def home(self) -> Query:
        query = self.cubes.cube(self.settings.cube)
        day = Levels(query.star, query.today(self.settings.today).question).today
        return query.today(day if self.settings.today else latest_day(query, day))

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        given = [self.level(each.name) for each in self.choices.where]
        written = parse_conditions(self.settings.where if self.choices.defaults else ())
        kept = (each for each in written if not any(map(self.level(each.name).is_of, given)))
        found = (*kept, *self.choices.where)
        if (name := self.settings.for_each) and not self._members_of(name, found):
            by_size = self.home.measure(ROW_COUNT).rows(name).top(1, others=False)
            cells = answer(self.home.star, by_size.question)
            largest = cells.values[cells.plan.rows[-1].name].head(1).to_list()
            found += tuple(parse_conditions({name: largest}) if largest else ())
        if found:  # a mistake here is told once, not by every tile
            predicate(Levels(self.home.star, self.home.question).filters(found))
        return found

    @property
    def subject(self) -> str:
        """The member that the dashboard is about."""
        name = self.settings.for_each
        return listing(self._members_of(name, self.conditions)) if name else ""

    def _members_of(self, name: str, conditions: Sequence[Condition]) -> list[str]:
        return [
            each.value or label(None)
            for each in conditions
            if each.operator == "=" and self.level(each.name).is_same(self.level(name))
        ]

    def level(self, name: str) -> Field:
        return Levels(self.home.star, self.home.question).level(name)

    def describe(self, name: str) -> dict[str, Any]:
        """A level that readers can filter by."""
        return {
            "name": name,
            "type": self.level(name).type,
            "is_one": name == self.settings.for_each,
        }

    def whole(self, part: Sliced) -> Query:
        return self.cubes.cube(part.cube or self.settings.cube)

    def slice(self, part: Sliced, query: Query) -> Slice:
        """The tile's own query under the shared filters, but for those that it cannot take."""
        query = query.today(query.question.today or self.home.question.today).where(part.where)
        known = Levels(query.star, query.question)
        ignored = [known.level(name) for name in part.ignore]
        shown = [known.level(name) for name in (*query.question.rows, *query.question.columns)]
        first = 1 + max((each.group for each in query.conditions), default=0)
        last = first + 1 + max((each.group for each in self.conditions), default=0)
        taken, picked, missed = [], [], []
        for conditions, group in ((self.conditions, first), (self.choices.picks, last)):
            for each in conditions:
                name = self._counterpart(each.name, known)
                if name is None or any(map(known.level(name).is_of, ignored)):
                    missed.append(each.name)
                elif group == last and any(map(known.level(name).is_same, shown)):
                    picked.append(replace(each, name=name))
                else:
                    taken.append(replace(each, name=name, group=group + each.group))
        written = {str(each) for each in parse_conditions(self.settings.where)}
        is_as_written = {*map(str, self.conditions)} == written and not (
            self.choices.picks or self.cubes.row_filter
        )
        return Slice(
            query.asking(conditions=(*query.conditions, *taken)),
            [f"Not filtered by {listing(dict.fromkeys(missed))}."] if missed else [],
            picked,
            is_as_written,
        )

    def _counterpart(self, name: str, theirs: Levels) -> str | None:
        ours, star = self.home.star, theirs.star
        with suppress(InputError):
            level = self.level(name)
            if star is not ours and type(level) is Field:
                return _name_in(star, level, ours)
        with suppress(InputError):
            theirs.level(name)
            return name
        return None


def _name_in(star: Star, level: Field, ours: Star) -> str | None:
    dimensions = star.schema.dimensions
    if star.facts in dimensions and level.table in dimensions and level.table != star.facts:
        return None  # the customer's country is not the store's
    other = conformed(level, ours, star)
    names = [name for name, each in star.levels.items() if other and each.is_same(other)]
    return min(names, key=len, default=None)


def latest_day(query: Query, today: date) -> date:
    """Today, or if the facts have not reached it, their last day before it."""
    star = query.star
    extent = star.extent(star.main_date) if star.main_date else None
    if not extent or extent.first > today:
        return today
    if extent.last <= today:
        return min(today, extent.end - timedelta(1))
    past = query.measure(ROW_COUNT).rows("day").where(f"day<={today}")
    return date.fromisoformat(answer(star, past.question).values["day"][-1])


def date_conditions(query: Query) -> list[Condition]:
    known = Levels(query.star, query.question)
    return [each for each in query.conditions if known.level(each.name).is_of(query.star.main_date)]


def undated(query: Query) -> Query:
    dated = date_conditions(query)
    return query.asking(conditions=tuple(each for each in query.conditions if each not in dated))


def periods_of(query: Query) -> Periods | None:
    """The days of a slice. None if its cube has no dates, or its filters cut through a day."""
    star = query.star
    if not (star.main_date and (extent := star.extent(star.main_date))):
        return None
    filters = Levels(star, query.question).filters(date_conditions(query))
    new = Periods(star.main_date, {}, filters, extent, star.engine)
    periods = star.plans.once((Periods, *filters), lambda: new)
    try:
        return None if periods.is_empty() else periods
    except InputError:
        return None


def picks_of(members: Sequence[Mapping[str, Any]]) -> tuple[Condition, ...]:
    return tuple(each for pick in members for each in parse_conditions(pick))
