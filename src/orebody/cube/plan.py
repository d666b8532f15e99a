"""From names to a plan: which levels, which terms, which totals. It holds no SQL text."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cached_property
from itertools import product
from typing import Any

import polars as pl

from orebody.core.errors import InputError, LimitError
from orebody.core.names import distinct_names, find
from orebody.core.words import listing, quoted
from orebody.cube.levels import Binned, Grouped, Levels
from orebody.cube.measures import Measures
from orebody.cube.question import Question
from orebody.cube.star import Star
from orebody.cube.terms import Comparison, Leaf, Term
from orebody.table.conditions import Condition, Filter
from orebody.table.fields import Field

ROLLED_UP = "rolled_up"

_MOST_IN_FULL_CUBE = 10
_MOST_LEVELS = 20

# A grouping is the set of levels that are not summed over, with bit n for the plan's nth level.
Grouping = int
Step = tuple[Field, ...]  # a level, after the ancestors that tell its members apart


@dataclass(frozen=True, eq=False)
class Plan:
    star: Star
    question: Question
    filters: list[Filter]
    down: list[Step]
    across: list[Step]
    terms: list[Term]
    sort: Term | None
    having: list[tuple[Term, Condition]]
    today: date
    notes: list[str]
    compiled: dict[object, Any] = field(default_factory=dict)  # its requests, once they are made

    @cached_property
    def rows(self) -> list[Field]:
        return [level for step in self.down for level in step]

    @cached_property
    def columns(self) -> list[Field]:
        return [level for step in self.across for level in step]

    @cached_property
    def levels(self) -> list[Field]:
        return self.rows + self.columns

    def grouping(self, steps: Iterable[Step]) -> Grouping:
        return sum(1 << self.levels.index(level) for step in steps for level in step)

    def levels_in(self, grouping: Grouping) -> list[Field]:
        return [level for at, level in enumerate(self.levels) if grouping >> at & 1]

    @cached_property
    def groupings(self) -> list[Grouping]:
        """The finest first. Each is computed from the facts, never from another's cells."""
        steps = self.down + self.across
        if self.question.all_totals:
            choices = product(*([self.grouping([step]), 0] for step in steps))
            return [sum(each) for each in choices]
        if not self.question.totals:
            return [self.grouping(steps)]
        down, across = (range(len(axis), -1, -1) for axis in (self.down, self.across))
        return [self.grouping(self.down[:r] + self.across[:c]) for r in down for c in across]

    @cached_property
    def rolled_up(self) -> pl.Series:
        """For each grouping, the levels that it sums over."""
        summed = [[level.name for level in self.levels_in(~each)] for each in self.groupings]
        return pl.Series(ROLLED_UP, summed, pl.List(pl.String))

    def finest_step(self, grouping: Grouping) -> Grouping:
        """What a cell differs from its siblings in: its last level down, or else across."""
        for axis in (self.down, self.across):
            if held := [step for step in axis if grouping & self.grouping([step])]:
                return self.grouping(held[-1:])
        return 0


def make_plan(star: Star, question: Question) -> Plan:
    levels = Levels(star, question)
    measures = Measures(levels, question.what_if)
    for name, _ in question.formulas:
        if find(name, star.cube.measures):
            raise InputError(
                f"{star.name} already has a measure {quoted(name)}. Choose another name."
            )
    filters = levels.filters(question.conditions)
    terms = _terms(measures)
    sort = measures.term(question.sort) if question.sort else terms[0] if question.top else None
    while isinstance(sort, Comparison) and sort.kind in ("rank", "pareto"):
        sort = sort.inner  # first place comes first
    having = [(measures.term(each.name), each) for each in question.having]
    if question.top is not None and question.top < 1:
        raise InputError("--top must be at least 1.")
    if question.top and question.all_totals and question.others:
        raise InputError("A full cube has no place for Others. Add --no-others, or use --totals.")
    if (sort or having) and not question.rows:
        raise InputError(
            "--sort, --top and --having choose among the rows. Name a level with --rows."
        )
    is_plain = not (
        question.totals
        or question.all_totals
        or sort
        or having
        or not all(isinstance(each, Leaf) for each in terms)
    )
    down, across = _steps(levels, is_plain)
    if question.all_totals and len(down + across) > _MOST_IN_FULL_CUBE:
        raise LimitError(f"A full cube may have {_MOST_IN_FULL_CUBE} levels. Name fewer.")

    flat = [level for step in down + across for level in step]
    names = iter(distinct_names([ROLLED_UP, *(each.name for each in (*terms, *flat))])[1:])  # type: ignore[attr-defined]
    terms = [replace(each, name=next(names)) for each in terms]
    down, across = (
        [tuple(replace(level, name=next(names)) for level in step) for step in axis]
        for axis in (down, across)
    )
    return Plan(
        star, question, filters, down, across, terms, sort, having, levels.today, levels.notes
    )


def _terms(measures: Measures) -> list[Term]:
    question, star = measures.levels.question, measures.star
    names = list(question.measures) or [next(iter(star.cube.measures), "count")]
    if not question.measures:  # each formula is shown, unless it is only a part of another
        parts = {
            find(part, measures.named)
            for name, _ in question.formulas
            for part in measures.parts_of(name)
        }
        names += [name for name, _ in question.formulas if name not in parts]
    terms, scaled = [], set()
    is_spelled_out = any(name.casefold().startswith(("actual:", "effect:")) for name in names)
    for name in dict.fromkeys(names):
        measures.scaled.clear()
        measures.seen.clear()
        terms.append(measures.term(name))
        scaled |= measures.scaled
        if measures.scaled and not is_spelled_out:
            terms += [measures.term(f"{prefix}:{name}") for prefix in ("actual", "effect")]
    for change in question.what_if:
        if change not in scaled:
            raise InputError(
                f"Scaling {quoted(change.name)} changes none of the measures asked for. A what-if "
                "scales a column, or a measure that is no formula or count."
            )
    return terms


def _steps(levels: Levels, is_plain: bool) -> tuple[list[Step], list[Step]]:
    """`is_plain` says that no cell is a total over one of the levels, or is compared with one."""
    question = levels.question
    asked = [[levels.level(name) for name in axis] for axis in (question.rows, question.columns)]
    filtered = [levels.level(each.name) for each in question.conditions]
    # A group or bin that is named nowhere takes its level's place.
    for added in levels.added.values():
        if added not in (*asked[0], *asked[1], *filtered):
            place = added.table, added.column, None, Field
            asked = [[added if each.identity == place else each for each in axis] for axis in asked]
    named = [level.identity for axis in asked for level in axis]
    if len(named) > _MOST_LEVELS:
        raise LimitError(f"A pivot may have {_MOST_LEVELS} levels. Name fewer.")
    for at, level in enumerate(asked[0] + asked[1]):
        if named[at] in named[:at]:
            raise InputError(f"The level {quoted(level.name)} is named twice. Name it once.")

    def steps(axis: Sequence[Field]) -> list[Step]:
        placed, found = set(named if is_plain else ()), []
        for level in axis:
            needed = levels.star.qualifiers(level) if not isinstance(level, Binned) else []
            added = [each for each in needed if each.identity not in placed or question.all_totals]
            if isinstance(level, Grouped):
                added = list(map(level.for_the_rest, added))
            if added:
                ancestors = listing(each.name for each in added)
                levels.notes.append(
                    f"Added {ancestors}, because some members of {level.name} share a name."
                )
            placed.update(each.identity for each in (*added, level))
            own = (
                replace(each, name=f"{each.name} of {level.name}")
                if (each.table, each.column, None, Field) in named
                else each
                for each in added
            )
            found.append((*own, level))
        return found

    return steps(asked[0]), steps(asked[1])
