"""What a report is about, and the one way its sections ask the cube a question."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import polars as pl

from orebody.analysis.result import Block, Figure
from orebody.core.names import words_of
from orebody.cube.cells import Cells, answer
from orebody.cube.evaluate import Budget
from orebody.cube.measures import Measures
from orebody.cube.plain import PlainStar
from orebody.cube.query import Query
from orebody.cube.terms import Leaf, Term
from orebody.project.proposal.flat import PROFIT_WORDS, propose
from orebody.table.calendar import months_after
from orebody.table.filter import ROWS
from orebody.table.table import Table

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

ROW_COUNT = "count:*"  # plain `count` could be one of the cube's own measures

_NEARLY_OVER = 25  # a month whose rows reach this day counts as finished
_MOST_LEVELS = 30


def star_of(table: Table) -> PlainStar:
    """With the date, measures and hierarchies that `init` would propose."""
    table.use_all()  # an answer would be misleading without a column that is in doubt
    proposal = propose(table, ROWS, {ROWS})
    return PlainStar.of(table, proposal.cube, proposal.dimensions)


@dataclass(frozen=True)
class Section:
    """A conclusion and its evidence."""

    topic: str
    conclusion: str
    text: str = ""
    chart: Callable[[], "Chart"] | None = None
    shown: Block | None = None  # a table or an outline
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    notes: Sequence[str] = ()
    figure: Figure | None = None  # for the top of the report


@dataclass(frozen=True)
class Year:
    """Twelve whole months."""

    start: date

    @property
    def where(self) -> list[str]:
        return [f"month>={self.start:%Y-%m}", f"month<{months_after(self.start, 12):%Y-%m}"]

    def __str__(self) -> str:
        if self.start.month == 1:
            return str(self.start.year)
        return f"the year to {months_after(self.start, 11):%B %Y}"


@dataclass(frozen=True, eq=False)
class Subject:
    query: Query

    def ask(
        self,
        measures: Sequence[Term | str],
        rows: Sequence[str] = (),
        columns: Sequence[str] = (),
        where: Sequence[str] = (),
        totals: bool = False,
    ) -> Cells:
        names = [each if isinstance(each, str) else each.name for each in measures]
        sliced = self.query.where(where).question
        question = replace(
            sliced, measures=tuple(names), rows=tuple(rows), columns=tuple(columns), totals=totals
        )
        question = replace(question, all_totals=False, sort=None, top=None, having=(), what_if=())
        return answer(self.query.star, question, Budget(seconds=None))

    @cached_property
    def _totals(self) -> Cells:
        star = self.query.star
        terms = map(Measures.of(star).term, star.cube.measures)
        # A report makes its own comparisons, of this cube's facts.
        own = [each for each in terms if isinstance(each, Leaf) and each.star is star]
        return self.ask([*own, ROW_COUNT])

    @property
    def row_count(self) -> int:
        return int(self._totals.values[ROW_COUNT].item())

    @cached_property
    def measures(self) -> list[Term]:
        """Those that are numbers, the main one first; failing any, the number of rows."""
        *declared, rows = self._totals.plan.terms
        found = self._totals.values
        numeric = [
            each
            for each in declared
            if found[each.name].dtype.is_numeric()
            and found[each.name].cast(pl.Float64).is_finite().any()
        ]
        return numeric or [replace(rows, title="rows")]

    @cached_property
    def overall(self) -> dict[str, Any]:
        return {each.name: self._totals.values[each.name].item() for each in self.measures}

    @property
    def main(self) -> Term:
        return self.measures[0]

    @cached_property
    def profit(self) -> Term | None:
        named = (each for each in self.measures if set(PROFIT_WORDS) & set(words_of(each.name)))
        return next((each for each in named if each.additive), None)

    @cached_property
    def margin(self) -> Term | None:
        return next((each for each in self.measures[1:] if "margin" in words_of(each.name)), None)

    @cached_property
    def days(self) -> pl.Series:
        """The days that have rows, in order."""
        if not self.query.star.cube.date:
            return pl.Series(dtype=pl.Date)
        days = self.ask([ROW_COUNT], ["day"]).values["day"].str.to_date("%Y-%m-%d", strict=False)
        return days.filter(days.dt.year().is_between(1000, 9000))  # 9999-12-31 stands for none

    @cached_property
    def end(self) -> date:
        """The first day after the last finished month."""
        last: date = self.days[-1]
        is_monthly = (self.days.dt.day() == 1).all()
        return months_after(last, 1 if is_monthly or last.day >= _NEARLY_OVER else 0)

    @cached_property
    def years(self) -> tuple[Year, Year] | None:
        """The year before the latest, and the latest, if the rows cover both."""
        if self.days.is_empty():
            return None
        earlier = months_after(self.end, -24)
        if (self.days[0] - earlier).days > 10:
            return None
        return Year(earlier), Year(months_after(self.end, -12))

    @cached_property
    def sizes(self) -> dict[str, int]:
        """The number of members of each level worth slicing by: hierarchies, then attributes."""
        star = self.query.star
        names = {(level.table, level.column): name for name, level in star.columns.items()}
        declared = [
            star.field_of(name, column)
            for name, each in star.dimensions.items()
            for column in each.hierarchy
        ]
        declared += [star.field_of(star.facts, column) for column in star.cube.attributes]
        declared += [
            star.field_of(name, column)
            for name, each in star.dimensions.items()
            for column in each.attributes
        ]
        levels = [
            names.get((level.table, level.column), f"{level.table}.{level.column}")
            for level in declared
            if level.type in ("text", "boolean")
        ]
        levels = list(dict.fromkeys(levels))[:_MOST_LEVELS]
        counts = self.ask([f"distinct:{name}" for name in levels]).values.row(0) if levels else ()
        return {name: count for name, count in zip(levels, counts, strict=True) if count > 1}
