"""Answering a question, and putting its cells in reading order."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl

from orebody.core.errors import LimitError
from orebody.core.names import unused
from orebody.core.progress import step, time_limit
from orebody.core.words import exact, label, listing
from orebody.cube.choosing import Chosen, choose_rows, sort_values
from orebody.cube.evaluate import Asked, Budget, Run, Scope
from orebody.cube.levels import Levels
from orebody.cube.plan import Plan, make_plan
from orebody.cube.question import Question
from orebody.cube.sql import GROUPING, IS_OTHER, key_name
from orebody.cube.star import Star
from orebody.table.decimals import as_plain_numbers
from orebody.table.fields import Field
from orebody.table.kinds import natural_order

OTHERS = "Others"


@dataclass(frozen=True, eq=False)
class Cells:
    plan: Plan
    values: pl.DataFrame  # a column a level, a column a term
    groupings: pl.Series  # of each row
    is_other: pl.Series | None  # where only the top rows are told apart
    row_keys: pl.DataFrame  # that sort the cells by their lines of a cross-tab,
    column_keys: pl.DataFrame  # and within a line
    chosen: Chosen
    asked: Sequence[Asked]
    notes: Sequence[str]

    def table(self) -> pl.DataFrame:
        plan, lists = self.plan, self.plan.rolled_up
        if len(lists) == 1:
            return self.values.hstack([lists.new_from_index(0, self.values.height)])
        order = np.argsort(plan.groupings)
        places = np.searchsorted(plan.groupings, self.groupings.to_numpy(), sorter=order)
        return self.values.hstack([lists[order[places]]])

    def is_summed(self, cell: int, level: Field) -> bool:
        return not self.groupings[cell] >> self.plan.levels.index(level) & 1

    @cached_property
    def details(self) -> pl.DataFrame:
        """The cells that are no total, and not Others."""
        is_detail = self.groupings == self.plan.groupings[0]
        return self.values.filter(
            is_detail if self.is_other is None else is_detail & ~self.is_other
        )

    @property
    def answered_from(self) -> str:
        used = [each.choice.aggregate for each in self.asked]
        names = dict.fromkeys(each.name for each in used if each)
        return ", ".join(names) if used and all(used) else "facts"


def answer(star: Star, question: Question, budget: Budget | None = None) -> Cells:
    """The cells, which a star remembers for as long as its snapshot is open."""
    budget = budget or Budget()
    today = Levels(star, question).today
    key = question, today, budget.aggregates
    cells: Cells | None = star.answers.get(key) if budget.cache else None
    if cells is None or cells.values.height > budget.cells:
        limit = time_limit(budget.seconds, lambda: _too_slow(question, budget))
        with step("Adding up"), limit as start_clock:
            if not (plan := star.plans.get(key)):
                start_clock()
                plan = star.plans.put(key, make_plan(star, question))
            cells = _answer(Run(plan, budget, start_clock))
        star.answers.put(key, cells, cells.values.height * cells.values.width)
    return cells


def _too_slow(question: Question, budget: Budget) -> LimitError:
    levels = listing([*question.rows, *question.columns])
    return LimitError(
        f"The query took over {exact(budget.seconds or 0)} s. Add --where, "
        f"{f'use wider levels than {levels}, ' if levels else ''}leave out distinct counts and "
        "percentiles, or raise --timeout."
    )


def _answer(run: Run) -> Cells:
    plan, chosen = run.plan, choose_rows(run)
    scope = Scope(run, plan.groupings, chosen.kept)
    found = scope.values({f"term{at}": term for at, term in enumerate(plan.terms)})
    if chosen.shown is not None:
        found = scope.only(found, chosen.shown)
    members = [level.members(found[key_name(at)]) for at, level in enumerate(plan.levels)]
    groupings, is_other = found[GROUPING], found[IS_OTHER] if chosen.kept else None
    places = sort_values(scope, found) if plan.sort else []

    sides: tuple[list[pl.Series], list[pl.Series]] = [], []
    for side, steps in zip(sides, (plan.down, plan.across), strict=True):
        for depth, levels in enumerate(steps):
            first = plan.levels.index(levels[0])
            if len(plan.groupings) > 1:
                side.append(pl.Series(groupings.to_numpy() & (1 << first) == 0))
            if steps is plan.down:
                side += [is_other] if is_other is not None and depth == len(steps) - 1 else []
                side += places[depth : depth + 1]
            for at, level in enumerate(levels, first):
                side += own_order(level, members[at])
    if chosen.kept and is_other is not None:
        members[len(plan.rows) - 1] = _with_others(members[len(plan.rows) - 1], is_other)

    numbers = [
        as_plain_numbers(found[f"term{at}"]).alias(term.name) for at, term in enumerate(plan.terms)
    ]
    values = pl.DataFrame(members + numbers)
    rows, columns = (
        pl.DataFrame([key.alias(f"{name}{at}") for at, key in enumerate(side)])
        for name, side in zip("rc", sides, strict=True)
    )
    if plan.levels:
        order = in_order(pl.DataFrame([*rows, *columns]))
        values, groupings = values[order], groupings[order]
        rows, columns = (keys[order] if keys.width else keys for keys in (rows, columns))
        is_other = None if is_other is None else is_other[order]
    return Cells(
        plan,
        values,
        groupings,
        is_other,
        rows,
        columns,
        chosen,
        run.asked,
        [*plan.notes, *run.notes],
    )


def own_order(level: Field, members: pl.Series) -> list[pl.Series]:
    """What sorts members in their own order, with the blank one last."""
    if level.type != "text" or level.grain or members.dtype != pl.String:
        return [members]
    if level.order:
        return [members.cast(pl.Enum(level.order), strict=False), members]
    # A few members usually show that the rest need no look.
    first = [each for each in members.head(8).to_list() if each is not None]
    if all(each.isdigit() for each in first) and members.str.contains(r"^[0-9]{1,18}$").all():
        return [members.cast(pl.Int64), members]  # 9 before 10; then 007, 7
    if natural_order(first, fewest=0) is not None:
        order = natural_order(members.unique().drop_nulls().head(25).to_list(), fewest=2)
        return [members.cast(pl.Enum(order))] if order else [members]
    return [members]


def _with_others(members: pl.Series, is_other: pl.Series) -> pl.Series:
    labels = [None if each is None else label(each) for each in members.to_list()]
    name = OTHERS if OTHERS not in labels else unused(f"({OTHERS})", list(filter(None, labels)))
    return pl.Series(members.name, labels, pl.String).set(is_other, name)


def in_order(keys: pl.DataFrame) -> pl.Series:
    if keys.width == 1:
        return keys.to_series().arg_sort(nulls_last=True)
    return keys.select(pl.arg_sort_by(keys.columns, nulls_last=True)).to_series()
