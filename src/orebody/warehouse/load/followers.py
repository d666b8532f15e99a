"""What follows from the facts: Unknown members, dimensions without a key, and the calendar."""

from dataclasses import replace
from datetime import date

import polars as pl
from sqlglot import exp

from orebody.core.names import find
from orebody.core.words import counted, listing, quoted
from orebody.table import sql
from orebody.table.duck import parquet
from orebody.table.fields import Field
from orebody.warehouse.columns import Columns, StoredColumn, engine_types, united
from orebody.warehouse.definition import Dimension
from orebody.warehouse.draft import Draft
from orebody.warehouse.load.derivation import known_members
from orebody.warehouse.schema import CALENDAR, CURRENT, KEY, UNKNOWN_KEY, Schema, key_to
from orebody.warehouse.state import TableState, digest_of

UNKNOWN = "Unknown"
_FIRST_YEAR, _LAST_YEAR = 1800, 2200  # of the calendar, so that a stray date cannot swell it


def members_state(dimension: str) -> str:
    return f"members/{dimension}"


def follow(draft: Draft, schema: Schema, states: dict[str, TableState]) -> Schema:
    """Brings these tables up to date, notes them in `states`, and returns the schema with them."""
    tables = dict(schema.tables)
    for name, dimension in schema.dimensions.items():
        cubes = [table for table, cube in schema.cubes.items() if name in cube.dimensions]
        if dimension.key:
            _keep_unknown(draft, schema, name, cubes)
        else:
            states[members_state(name)] = state = _combinations(draft, schema, name, cubes)
            tables[name] = state.columns
    _note_missed_lookups(draft, schema)
    if not find(CALENDAR, [*schema.cubes, *schema.dimensions]):
        tables.pop(CALENDAR, None)
        if state := _calendar(draft, schema):  # type: ignore[assignment]
            states[members_state(CALENDAR)], tables[CALENDAR] = state, state.columns
        else:
            states.pop(members_state(CALENDAR), None)
            draft.files.pop(CALENDAR, None)
    return replace(schema, tables=tables)


def _keep_unknown(draft: Draft, schema: Schema, name: str, cubes: list[str]) -> None:
    """A dimension has its Unknown member for just as long as a fact needs it."""
    has_same_cubes = draft.previous and draft.previous.schema.cubes == schema.cubes
    if has_same_cubes and not any(map(draft.has_changed, (name, *cubes))):
        return
    is_needed = False
    for table in cubes:
        columns = schema.cubes[table].dimensions[name]
        lost = sql.select(
            draft.table(table), sql.count_rows(), exp.Min(this=sql.column(columns[0]))
        )
        lost.where(sql.column(key_to(name)).eq(UNKNOWN_KEY), copy=False)
        count, example = draft.engine.fetch(lost).row(0)
        if count:
            is_needed = True
            draft.notes.append(
                f"{counted(count, 'row')} of {table} found no {name}, for example {columns[0]} "
                f"{quoted(example)}. They count in every total, under {UNKNOWN}."
            )
    unknown = sql.select(draft.table(name), sql.count_rows()).where(sql.column(KEY).eq(UNKNOWN_KEY))
    if is_needed != bool(draft.engine.fetch(unknown).item()):
        members: sql.Node = known_members(draft, name)
        if is_needed:
            row = _unknown(schema.dimensions[name], schema.tables[name])
            members = exp.Union(this=members, expression=row, distinct=False, by_name=True)
        draft.files[name] = [draft.store(members)]


def _unknown(dimension: Dimension, columns: Columns) -> exp.Select:
    labeled = [name for name in dimension.levels if columns[name].type == "text"]
    return exp.select(
        sql.named(sql.literal(UNKNOWN_KEY), KEY),
        *(sql.named(sql.literal(UNKNOWN), name) for name in labeled),
        *([sql.named(exp.true(), CURRENT)] if dimension.history else []),
    )


def _note_missed_lookups(draft: Draft, schema: Schema) -> None:
    for table, cube in schema.cubes.items():
        for name, lookup in cube.lookups.items() if draft.has_changed(table) else ():
            taken = list(lookup.columns.values())
            missed = sql.select(draft.table(table), sql.count_rows())
            missed.where(sql.all_of([sql.is_null(sql.column(each)) for each in taken]), copy=False)
            if count := draft.engine.fetch(missed).item():
                draft.notes.append(
                    f"{counted(count, 'row')} of {table} got no {listing(taken, joiner='or')} "
                    f"from {name}."
                )


def _combinations(draft: Draft, schema: Schema, name: str, cubes: list[str]) -> TableState:
    """Every combination that occurs, so a city name in two states is two members.

    No fact is joined to this table, and so it can never change a total.
    """
    levels = schema.dimensions[name].levels
    columns = united({level: schema.tables[table][level] for level in levels} for table in cubes)
    state = TableState(name, derivation=digest_of(engine_types(columns), cubes), columns=columns)
    paths = [{file.path for file in draft.files[table]} for table in cubes]
    earlier = draft.earlier.tables.get(members_state(name))
    if (
        draft.previous
        and earlier
        and earlier.derivation == state.derivation
        and name in draft.files
    ):
        before = [{file.path for file in draft.previous.files.get(table, ())} for table in cubes]
        if before == paths:
            return state
        if all(old <= new for old, new in zip(before, paths, strict=True)):
            paths = [new - old for old, new in zip(before, paths, strict=True)]
            paths.append({file.path for file in draft.files[name]})
    picked = [sql.named(column.cast(sql.column(level)), level) for level, column in columns.items()]
    parts = [
        sql.select(parquet(list(map(draft.path, each))), *picked).copy() for each in paths if each
    ]
    rows = sql.select(sql.aliased(sql.stacked(parts), "facts")).distinct()
    draft.files[name] = [draft.store(rows.order_by(*map(sql.column, levels)))]
    return state


def _calendar(draft: Draft, schema: Schema) -> TableState | None:
    """A row for each day of the years that the facts span."""
    ends: list[int] = []
    for table, cube in schema.cubes.items():
        if cube.date:
            extremes = (function(this=sql.column(cube.date)) for function in (exp.Min, exp.Max))
            years = (exp.Year(this=each) for each in extremes)
            ends += filter(None, draft.engine.fetch(sql.select(draft.table(table), *years)).row(0))
    if not ends:
        return None
    first, last = (min(max(year, _FIRST_YEAR), _LAST_YEAR) for year in (min(ends), max(ends)))
    day = Field("date", CALENDAR, "date", "date", fiscal_shift=schema.calendar.fiscal_shift)
    levels = [level for level in day.date_levels("") if level.grain != "day"]
    names = [*(level.name for level in levels), "weekday"]
    columns = {"date": StoredColumn("date")} | dict.fromkeys(names, StoredColumn("text"))
    state = TableState(
        CALENDAR, derivation=digest_of(first, last, day.fiscal_shift), columns=columns
    )
    if state != draft.earlier.tables.get(members_state(CALENDAR)) or CALENDAR not in draft.files:
        days = pl.date_range(date(first, 1, 1), date(last, 12, 31), eager=True).alias("date")
        engine = draft.engine.with_frame(CALENDAR, days.to_frame())
        starts = engine.fetch(
            sql.select(sql.table(CALENDAR), *(sql.named(each.key(), each.name) for each in levels))
        )
        labels = (level.members(starts[level.name]) for level in levels)
        frame = pl.DataFrame([days, *labels, days.dt.to_string("%A").alias("weekday")])
        draft.files[CALENDAR] = [draft.store_frame(frame)]
    return state
