"""Running one learned step on a table in memory, and counting what it changed."""

from dataclasses import dataclass, replace

import polars as pl
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.prepare.cleaning.step import INPUT, NUDGE, ROW, Rows, Step
from orebody.table import sql
from orebody.table.decimals import as_plain_numbers
from orebody.table.duck import Duck
from orebody.table.fields import members_in_order
from orebody.table.table import Column, Table
from orebody.table.values import texts


@dataclass(frozen=True)
class Change:
    step: str
    detail: str
    rows_before: int
    rows_after: int
    cells_changed: int
    columns_added: list[str]
    columns_removed: list[str]


@dataclass(frozen=True, eq=False)
class Applied:
    table: Table
    change: Change
    positions: pl.Series | None  # of the input row that each row comes from, if there is one
    origins: dict[str, list[str]]  # the input columns that each column comes from
    computed: list[str]


def apply(step: Step, rows: Rows, engine: Duck) -> Applied:
    """Only what the query computes goes through the engine. Other columns keep their types."""
    before, query = rows.table, step.query(rows)
    assert isinstance(query, exp.Select)
    names = [
        each.alias_or_name for each in query.expressions if each.alias_or_name not in (ROW, NUDGE)
    ]
    if not names:
        raise InputError("No column would be left.")
    keeps_rows = ROW in query.named_selects
    carried = {
        each.alias: each.this.name for each in query.expressions if keeps_rows and _is_carried(each)
    }
    origins = {
        each.alias: [found.name for found in each.find_all(exp.Column) if found.table == INPUT]
        for each in query.expressions
    }
    query.set("expressions", [each for each in query.expressions if each.alias not in carried])
    if keeps_rows:
        query.order_by(
            *(sql.column(name) for name in (ROW, NUDGE) if name in query.named_selects), copy=False
        )

    positions = pl.int_range(before.frame.height, dtype=pl.UInt32, eager=True).alias(ROW)
    engine = engine.with_frame(
        INPUT, pl.DataFrame([positions, *(before.frame[name] for name in rows.read)])
    )
    for name, frame in rows.side_tables.items():
        engine = engine.with_frame(name, frame)
    found = engine.fetch(query)
    same_rows = keeps_rows and found[ROW].equals(positions)

    def earlier(name: str) -> pl.Series:
        return before.frame[name] if same_rows else before.frame[name].gather(found[ROW])

    columns, known, changed = [], {}, 0
    for name in names:
        if name in carried:
            columns.append(earlier(carried[name]).alias(name))
            known[name] = before.about(carried[name])
            continue
        values = _tidied(found[name], rows)
        if keeps_rows and name in before.names:
            changed += _differences(earlier(name), values)
            if step.keeps_unit and values.dtype.is_numeric() == earlier(name).dtype.is_numeric():
                known[name] = replace(before.about(name), doubt="")
        if name in rows.orders:
            known[name] = Column("ordered")
        columns.append(values)
    old, new = before.names, set(names)
    added, removed = (
        [name for name in names if name not in old],
        [name for name in old if name not in new],
    )
    change = Change(
        step.name, step.summary(), before.frame.height, found.height, changed, added, removed
    )
    return Applied(
        Table(pl.DataFrame(columns), before.name, before.notes, known),
        change,
        found[ROW] if keeps_rows else None,
        {name: origins[name] for name in names},
        [name for name in names if name not in carried],
    )


def _is_carried(picked: sql.Node) -> bool:
    return (
        isinstance(picked, exp.Alias)
        and isinstance(picked.this, exp.Column)
        and picked.this.table == INPUT
    )


def _tidied(values: pl.Series, rows: Rows) -> pl.Series:
    """A computed column, with the zone or the order of the column that it replaces."""
    values = as_plain_numbers(values)
    old = rows.table.frame[values.name].dtype if values.name in rows.table.names else None
    if values.dtype.is_float():
        return values.fill_nan(None)
    if values.dtype.is_integer():
        return values.cast(pl.Int64)
    if isinstance(old, pl.Datetime) and isinstance(values.dtype, pl.Datetime) and old.time_zone:
        return values.dt.replace_time_zone(old.time_zone, ambiguous="earliest")
    order = rows.orders.get(values.name) or (members_in_order(old) if old else ())
    if order and values.dtype == pl.String:
        new = values.filter(~values.is_in(list(order))).unique(maintain_order=True)
        return values.cast(pl.Enum([*order, *new]))
    return values


def _differences(old: pl.Series, new: pl.Series) -> int:
    if old.dtype != new.dtype and not (old.dtype.is_numeric() and new.dtype.is_numeric()):
        old, new = texts(old), texts(new)
    return int(old.ne_missing(new).sum())
