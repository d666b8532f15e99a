"""The two things that `why` compares, and their values for the members of some levels."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import cached_property

import polars as pl
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import listing, quoted
from orebody.cube.evaluate import Budget, Run, Scope
from orebody.cube.measures import Measures
from orebody.cube.plan import make_plan
from orebody.cube.query import Query
from orebody.cube.question import Question
from orebody.cube.sql import key_name
from orebody.cube.terms import Leaf, Term
from orebody.project.report.subject import ROW_COUNT, Subject
from orebody.table.calendar import months_after, period_bounds

AMOUNT, BASE = "amount", "base"  # a ratio is the one over the other

_MOST_PIECES = 2_000_000


@dataclass(frozen=True, eq=False)
class Side:
    title: str
    query: Query
    measure: str

    @cached_property
    def term(self) -> Term:
        return Measures.of(self.query.star).term(self.measure)

    @cached_property
    def parts(self) -> dict[str, Term]:
        term = self.term
        tree = term.tree.unnest() if isinstance(term, Leaf) and not term.additive else None
        if not isinstance(term, Leaf) or not isinstance(tree, exp.Div):
            return {AMOUNT: term}
        below = tree.right.this if isinstance(tree.right, exp.Nullif) else tree.right
        return {AMOUNT: replace(term, tree=tree.left), BASE: replace(term, tree=below)}

    @property
    def surely_adds_up(self) -> bool:
        term = self.term
        return term.additive or (
            isinstance(term, Leaf)
            and BASE in self.parts
            and len(list(term.tree.find_all(exp.Div, exp.Func))) <= 3
            and all(call.function in ("sum", "count") for call in term.calls)
        )

    def by(self, levels: Sequence[str]) -> pl.DataFrame:
        """The members of each level, in columns named by their places, and then the parts."""
        asked = self.query.question
        question = Question(
            (self.measure,), tuple(levels), conditions=asked.conditions, today=asked.today
        )
        plan = make_plan(self.query.star, question)
        run = Run(plan, Budget(seconds=None, cells=_MOST_PIECES), lambda: None)
        found = Scope(run, plan.groupings).values(self.parts)
        if not all(
            each.dtype.is_numeric() or not each.count() for each in found.select(*self.parts)
        ):
            raise InputError(f"{quoted(self.term.name)} is not a number.")
        members = [
            step[-1].members(found[key_name(plan.levels.index(step[-1]))]).alias(str(at))
            for at, step in enumerate(plan.down)
        ]
        return pl.DataFrame([*members, *found.select(pl.col(*self.parts).cast(pl.Float64))])

    @cached_property
    def totals(self) -> tuple[float, ...]:
        whole = Subject(self.query).ask([ROW_COUNT])
        if not whole.values.item():
            raise InputError(
                " ".join([f"There are no rows in {self.query.name}.", *whole.plan.notes])
            )
        found = self.by([])
        if found.is_empty() or None in found.row(0) or (BASE in self.parts and not found[BASE][0]):
            raise InputError(f"{quoted(self.term.name)} has no value in {self.query.name}.")
        if not all(abs(each) < 1e150 for each in found.row(0)):
            raise InputError(f"{quoted(self.term.name)} is too large to explain.")
        return found.row(0)

    @property
    def value(self) -> float:
        amount, *base = self.totals
        return amount / base[0] if base else amount


def sides_of(
    query: Query, measure: str, before: Sequence[str], after: Sequence[str], target: str | None
) -> tuple[Side, Side]:
    if target is not None:
        if before:
            raise InputError("--before and --target each say what to compare with. Choose one.")
        now = _side(query, measure, after)
        return Side("the target", now.query, target), now
    if bool(before) != bool(after):
        raise InputError("Give both --before and --after, or neither for the latest periods.")
    if before:
        return _side(query, measure, before), _side(query, measure, after)
    subject = Subject(query)
    if subject.days.is_empty():
        raise InputError(
            f"{query.name} has no dated rows. Say what to compare, as in --before year=2024 "
            "--after year=2025."
        )
    if years := subject.years:
        earlier, later = (Side(str(each), query.where(each.where), measure) for each in years)
        return earlier, later
    months = (f"{months_after(subject.end, back):%Y-%m}" for back in (-2, -1))
    earlier, later = (_side(query, measure, [each]) for each in months)
    return earlier, later


def _side(query: Query, measure: str, filters: Sequence[str]) -> Side:
    """A bare period is one of the main date."""
    periods = [each for each in filters if not set(each) & set("=<>~")]
    if periods and not query.star.main_date:
        raise InputError(
            f"No column of {query.star.name} holds only dates. Make one so with --kind "
            "COLUMN=date, "
            f"or filter by {find('year', query.star.columns) or 'COLUMN'}={periods[0]}."
        )
    day = query.star.main_date and f"{query.star.facts}.{query.star.main_date.column}"
    written = [f"{day}={each}" if each in periods else each for each in filters]
    return Side(listing(filters), query.where(written), measure)


def part_covered(side: Side) -> str | None:
    """A warning, if the facts begin or end well inside one of the side's periods."""
    star = side.query.star
    if not star.main_date or not (extent := star.extent(star.main_date)):
        return None
    for each in side.query.conditions:
        is_period = each.operator == "=" and star.level(each.name).is_of(star.main_date)
        if is_period and (bounds := period_bounds(each.value)):
            slack, edge = (bounds[1] - bounds[0]) / 10, date.min
            if bounds[0] + slack < extent.first < bounds[1]:
                edge = extent.first
            elif bounds[0] < extent.end < bounds[1] - slack - timedelta(1):
                edge = extent.last
            if edge != date.min:
                word = "begin" if edge == extent.first else "end"
                return f"The rows {word} on {edge}, so only part of {each.value} is compared."
    return None
