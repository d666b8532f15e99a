"""Applying `--where` to a table in memory, through the same SQL that a cube uses."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import polars as pl
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import find, resolve
from orebody.core.words import counted
from orebody.table import sql
from orebody.table.calendar import GRAINS
from orebody.table.conditions import Condition, describe, predicate, settle
from orebody.table.duck import Duck
from orebody.table.fields import Field, members_in_order, with_date_levels
from orebody.table.table import Table, not_of_kind

ROWS = "rows"


def fields_of(table: Table) -> dict[str, Field]:
    return with_date_levels(
        Field(name, ROWS, name, sql.type_of(dtype), order=members_in_order(dtype))
        for name, dtype in table.frame.schema.items()
    )


def field_of(table: Table, name: str) -> Field:
    """The column or date level that a user named, which must not be in doubt."""
    fields = fields_of(table)
    column, _, grain = name.rpartition(".")
    if not find(name, fields) and grain.lower() in GRAINS and find(column, table.frame.columns):
        raise InputError(not_of_kind(table.use(column), "date"))
    field = fields[find(name, fields) or resolve(name, table.frame.columns, "column", table.name)]
    table.use(field.column)
    return field


def filtered(table: Table, conditions: Sequence[Condition]) -> Table:
    filters = [(field_of(table, condition.name), condition) for condition in conditions]
    used = pl.DataFrame([table.frame[name] for name in {field.column for field, _ in filters}])
    engine = Duck({ROWS: used})
    filters, notes = settle(
        filters, engine, lambda field: table.numbers(field.column), date.today()
    )
    keep = engine.fetch(exp.select(predicate(filters)).from_(sql.table(ROWS))).to_series()
    count = int(keep.sum())
    where = describe(condition for _, condition in filters)
    notes.append(f"Kept {count:,} of {counted(table.frame.height, 'row')}, where {where}.")
    kept = table.taking(keep, notes)
    return kept if count else replace(kept, name=f"{table.name} where {where}")
