"""The fact rows of a slice, or of one cell of its pivot."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl
from sqlglot import exp

from orebody.core.names import distinct_names, find
from orebody.core.words import counted, label
from orebody.cube.cells import answer
from orebody.cube.levels import Levels
from orebody.cube.plan import ROLLED_UP, Plan, make_plan
from orebody.cube.question import Question
from orebody.cube.sql import KEPT, from_facts, key_name
from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.conditions import Condition, describe, predicate
from orebody.table.fields import Field
from orebody.table.table import Column, Table


def fact_table(
    star: Star,
    question: Question,
    name: str,
    columns: Sequence[str] | None = None,
    cell: Mapping[str, Any] | None = None,
    limit: int | None = None,
) -> Table:
    """These levels, or every column, as one flat table."""
    known = Levels(star, question)
    named = star.columns.values() if columns is None else map(known.level, columns)
    levels = list({level.name: level for level in named}.values())
    filters = known.filters(question.conditions)
    tests, reads, kept = _within(star, question, cell) if cell else ([], [], None)
    engine = star.engine_for([*levels, *reads, *(level for level, _ in filters)])
    if kept is not None:
        engine = engine.with_frame(KEPT, kept)
    picked = [sql.named(level.key(), f"c{at}") for at, level in enumerate(levels)]
    query = from_facts(star, picked, [*levels, *reads], filters)
    keys = engine.fetch(query.where(*tests, copy=False), most_rows=limit)

    names = distinct_names(level.name for level in levels)
    frame = pl.DataFrame(
        [
            level.members(values).alias(each)
            for level, values, each in zip(levels, keys, names, strict=True)
        ]
    )
    kinds = {each: _about(star, level) for level, each in zip(levels, names, strict=True)}
    notes = known.notes
    if filters and not cell and limit is None:
        notes.append(
            f"Kept the {counted(frame.height, 'row')} where {describe(question.conditions)}."
        )
    return Table(frame, name, [*star.notes, *notes], kinds)


def _about(star: Star, level: Field) -> Column:
    if level.grain or type(level) is not Field:
        return Column("category")
    about = star.stored(level)
    return Column(about.kind, "%" if about.format.style == "percent" else about.format.symbol)


def _within(
    star: Star, question: Question, cell: Mapping[str, Any]
) -> tuple[list[sql.Node], list[Field], pl.DataFrame | None]:
    """The tests that a cell's facts pass, what they read, and for Others the rows it is not."""
    plan = make_plan(star, question)
    shown = {level.name: level for level in plan.levels}
    summed = {ROLLED_UP, *cell.get(ROLLED_UP, ()), *(term.name for term in plan.terms)}
    members = {
        shown.get(find(name, shown) or "") or Levels(star, question).level(name): value
        for name, value in cell.items()
        if name not in summed
    }
    tests, kept = [], None
    if question.top and plan.rows[-1] in members:
        cells = answer(star, question)
        last = cells.values[plan.rows[-1].name]
        if (
            cells.chosen.kept
            and cells.is_other is not None
            and members[plan.rows[-1]] in last.filter(cells.is_other).to_list()
        ):
            kept = cells.chosen.kept.frame
            members = {
                level: value for level, value in members.items() if level not in plan.down[-1]
            }
            tests.append(_is_not_kept(plan))
    tests += [_is_member(level, value) for level, value in members.items()]
    return tests, [*members, *(plan.rows if kept is not None else ())], kept


def _is_not_kept(plan: Plan) -> sql.Node:
    same = [
        sql.same(level.key(), sql.column(key_name(at), KEPT)) for at, level in enumerate(plan.rows)
    ]
    return exp.Not(this=exp.Exists(this=sql.select(sql.table(KEPT)).where(sql.all_of(same))))


def _is_member(level: Field, value: Any) -> sql.Node:
    is_exact = isinstance(value, str) == (level.type == "text") and not level.grain
    if value is None or is_exact:
        return sql.same(level.key(), sql.literal(value))
    return predicate([(level, Condition(level.name, "=", label(value)))])
