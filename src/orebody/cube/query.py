"""A question to a cube, as an immutable value: each method returns a new one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from typing import TYPE_CHECKING, Any

import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import find, resolve
from orebody.core.words import label, listing, quoted
from orebody.cube.facts import fact_table
from orebody.cube.levels import Levels
from orebody.cube.navigation import neighbor
from orebody.cube.question import Bins, Group, Question, WhatIf, from_text
from orebody.cube.star import Star
from orebody.table.conditions import Condition, describe, parse_conditions
from orebody.table.fields import Field
from orebody.table.table import Table
from orebody.warehouse.reading import AsOf

if TYPE_CHECKING:
    from orebody.analysis.result import Result

Filters = str | Sequence[str] | Mapping[str, Any]


@dataclass(frozen=True)
class Query:
    """A cube or a slice of it, and how to lay it out. Any analysis takes one in place of a file."""

    star: Star
    question: Question = field(default_factory=Question)
    reopen: Callable[[AsOf], Star] | None = field(default=None, compare=False)

    def asking(self, **settings: Any) -> "Query":
        return replace(self, question=replace(self.question, **settings))

    def where(self, /, *filters: Filters, **equal: Any) -> "Query":
        """A narrower slice: `where(country="UK")`, `where(year=[2024, 2025])`, `where("x>9")`."""
        added = _narrowing(self.conditions, (*filters, equal))
        for condition in added:
            if find(condition.name, self.star.cube.measures) and not find(
                condition.name, self.star.names
            ):
                raise InputError(
                    f"{quoted(condition.name)} is a measure. Filter on it with --having."
                )
            self._level(condition.name)  # a misspelling fails here, where it was made
        return self.asking(conditions=(*self.conditions, *added))

    dice = where

    def slice(self, /, *filters: Filters, **equal: Any) -> "Query":
        """Like `where`, and takes those levels off the rows and columns."""
        narrowed = self.where(*filters, **equal)
        names = [each.name for each in narrowed.conditions[len(self.conditions) :]]
        return narrowed._replacing({self._level(name): [] for name in names})

    def measure(self, *names: str) -> "Query":
        return self.asking(measures=names)

    def rows(self, *levels: str) -> "Query":
        return self.asking(rows=levels)

    def columns(self, *levels: str) -> "Query":
        return self.asking(columns=levels)

    def swap(self) -> "Query":
        return self.asking(rows=self.question.columns, columns=self.question.rows)

    def totals(self, shown: bool = True) -> "Query":
        return self.asking(totals=shown, all_totals=False)

    def data_cube(self, *levels: str) -> "Query":
        """A total for every combination of these levels, or of those that are laid out."""
        return (self.rows(*levels).columns() if levels else self).asking(all_totals=True)

    def drill_down(self, level: str | Mapping[str, Any] | None = None, /, **member: Any) -> "Query":
        """`drill_down("country")` adds the next level. `drill_down(country="UK")` goes into UK."""
        members = {**(level if isinstance(level, Mapping) else {}), **member}
        name = [*members][-1] if members else level if isinstance(level, str) else None
        name, found = self._laid_out(name, must=False)
        if not (below := neighbor(self.star, found, 1)):
            raise InputError(f"No level lies below {quoted(name)}. drill_through gives its facts.")
        shown = [self._level(each) for each in (*self.question.rows, *self.question.columns)]
        new = [] if any(self._level(below).is_same(each) for each in shown) else [below]
        query = self if any(map(found.is_same, shown)) else self.rows(*self.question.rows, name)
        return query.where(members)._replacing({found: new if members else [name, *new]})

    def roll_up(self, level: str | None = None) -> "Query":
        """Puts the level above in a level's place, or takes it off if that is shown or is none."""
        _, found = self._laid_out(level, must=True)
        above = neighbor(self.star, found, -1)
        shown = [self._level(each) for each in (*self.question.rows, *self.question.columns)]
        is_new = above and not any(self._level(above).is_same(each) for each in shown)
        return self._replacing({found: [above] if above and is_new else []})

    def sort(self, by: str | None, ascending: bool = False) -> "Query":
        """Rows by a measure, largest first, within each parent. None puts back their own order."""
        return self.asking(sort=by, ascending=ascending)

    def top(self, count: int | None, by: str | None = None, others: bool = True) -> "Query":
        """The first members of the last row level within each parent, and Others for the rest."""
        return self.asking(top=count, sort=by or self.question.sort, others=others)

    def having(self, *filters: Filters) -> "Query":
        """Only the rows whose measures pass: `having("revenue>1000")`."""
        return self.asking(
            having=(*self.question.having, *_narrowing(self.question.having, filters))
        )

    def formula(self, name: str, expression: str) -> "Query":
        return self.asking(
            formulas=tuple((dict(self.question.formulas) | {name: expression}).items())
        )

    def group(self, level: str, groups: Mapping[str, Iterable[Any]]) -> "Query":
        """Adds the level `LEVEL.group`: `group("country", {"Nordic": ["Norway", "Sweden"]})`."""
        added = (
            Group(level, name, tuple(each.value for each in parse_conditions({level: members})))
            for name, members in groups.items()
        )
        return self.asking(groups=(*self.question.groups, *added))

    def bin(self, column: str, edges: Iterable[float] = (), width: float | None = None) -> "Query":
        """Adds the level `COLUMN.bin`, cut at these edges or at each multiple of a width."""
        return self.asking(
            bins=(
                *self.question.bins,
                Bins(column, tuple(map(float, edges)), width and float(width)),
            )
        )

    def what_if(
        self, name: str, factor: float | Decimal, /, *filters: Filters, **equal: Any
    ) -> "Query":
        """Scales a measure or a column on a slice: `what_if("price", 1.05, country="UK")`."""
        change = WhatIf(name, Decimal(str(factor)), _narrowing((), (*filters, equal)))
        return self.asking(what_if=(*self.question.what_if, change))

    def today(self, day: date | str | None) -> "Query":
        """The day that relative dates count from. "latest" is the last day with facts."""
        return self.asking(today=None if day is None else label(day))

    def as_of(self, snapshot: AsOf) -> "Query":
        """The same question to another snapshot: its number, or a time when it was the latest."""
        if self.reopen is None:
            raise InputError(f"{self.star.name} is not in a warehouse, so it has no snapshots.")
        return replace(self, star=self.reopen(snapshot))

    def to_text(self) -> str:
        return self.question.to_text(self.star.facts)

    def from_text(self, text: str) -> "Query":
        """The question in the text, put to this slice. It can only narrow the slice."""
        cube, question = from_text(text)
        if cube:
            resolve(cube, [self.star.facts], "cube", "this query")
        after = 1 + max((each.group for each in self.conditions), default=-1)
        added = (replace(each, group=each.group + after) for each in question.conditions)
        return replace(self, question=replace(question, conditions=(*self.conditions, *added)))

    def pivot(self, **options: Any) -> "Result":
        """`orebody.pivot` on this query."""
        from orebody.cube.pivot import pivot

        return pivot(self, **options)

    def drill_through(
        self, cell: Mapping[str, Any] | None = None, limit: int | None = None
    ) -> pl.DataFrame:
        """The facts behind a cell: a row of the table `cells`, or any levels with their members."""
        return fact_table(self.star, self.question, self.name, cell=cell, limit=limit).frame

    def column_names(self) -> list[str]:
        return list(self.star.columns)

    def to_table(self, columns: Sequence[str] | None = None) -> Table:
        """The facts of this slice as one flat table: these levels, or every column."""
        return fact_table(self.star, self.question, self.name, columns)

    def to_frame(self) -> pl.DataFrame:
        return self.to_table().frame

    @property
    def conditions(self) -> tuple[Condition, ...]:
        return self.question.conditions

    @property
    def name(self) -> str:
        return self.star.name + (f" where {describe(self.conditions)}" if self.conditions else "")

    def __repr__(self) -> str:
        levels = listing([*self.question.rows, *self.question.columns])
        return f"<cube {self.name}{f' by {levels}' if levels else ''}>"

    def _level(self, name: str) -> Field:
        return Levels(self.star, self.question).level(name)

    def _laid_out(self, name: str | None, must: bool) -> tuple[str, Field]:
        """A level by its name; without one, the last of the rows or else of the columns."""
        shown = [*self.question.columns, *self.question.rows]
        if name is None and not shown:
            raise InputError("No level is laid out yet. Name one.")
        name = shown[-1] if name is None else name
        level = self._level(name)
        if must and not any(level.is_same(self._level(each)) for each in shown):
            raise InputError(f"{quoted(name)} is in neither the rows nor the columns.")
        return name, level

    def _replacing(self, changes: Mapping[Field, list[str]]) -> "Query":
        def changed(names: Sequence[str]) -> tuple[str, ...]:
            found = (
                next(
                    (new for old, new in changes.items() if old.is_same(self._level(name))), [name]
                )
                for name in names
            )
            return tuple(name for each in found for name in each)

        query = self.asking(
            rows=changed(self.question.rows), columns=changed(self.question.columns)
        )
        is_emptied = self.question.rows and not query.question.rows
        return query.asking(sort=None, top=None, having=()) if is_emptied else query


def _narrowing(earlier: Sequence[Condition], filters: Iterable[Filters]) -> tuple[Condition, ...]:
    """Alternatives within one call widen it; a later call can only narrow."""
    group = 1 + max((condition.group for condition in earlier), default=-1)
    return tuple(
        replace(condition, group=group) for each in filters for condition in parse_conditions(each)
    )
