"""Steps that change what a row is."""

from dataclasses import replace
from typing import ClassVar

import polars as pl
from pydantic import Field
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import distinct_names
from orebody.core.words import listing, quoted
from orebody.prepare.cleaning.step import (
    INPUT,
    NUDGE,
    SOME_COLUMNS,
    Columns,
    Rows,
    Step,
    untouched,
)
from orebody.table import sql
from orebody.table.calendar import period_start
from orebody.table.filter import field_of


class Unpivot(Step):
    """Turns columns into rows: a row for each of them, with its name and its value."""

    name: ClassVar = "unpivot"

    keep: Columns = []
    columns: Columns = SOME_COLUMNS
    names: str = "name"
    values: str = "value"

    def query(self, rows: Rows) -> exp.Query:
        kept = rows.resolve(self.keep)
        if not (self.columns or kept):
            raise InputError("Name the columns to unpivot, or those to keep.")
        turned = rows.resolve(self.columns) or [name for name in rows.names if name not in kept]
        kept = kept or [name for name in rows.names if name not in turned]
        filled = [rows.table.use(name) for name in turned if rows.table.use(name).count()]
        types = {
            "number" if each.dtype.is_numeric() else sql.type_of(each.dtype): each.name
            for each in filled
        }
        if len(types) > 1:
            mixed = listing(f"{name} holds {kind}" for kind, name in types.items())
            raise InputError(f"The values would be of mixed kinds: {mixed}. Put one under keep.")
        side = rows.side_table(
            pl.DataFrame({"name": turned}, {"name": pl.String}).with_row_index("at")
        )
        at = sql.column("at", side)
        value = sql.cases(
            (at.eq(turned.index(each.name)), rows.column(each.name)) for each in filled
        )
        names, values = distinct_names([*kept, self.names, self.values])[-2:]
        picked = {name: untouched(name) for name in kept} | {
            names: sql.column("name", side),
            values: value,
            NUDGE: at,
        }
        return rows.select_only(picked).join(sql.table(side), join_type="cross")

    def summary(self) -> str:
        return f"columns into rows of {self.names} and {self.values}"


class RollUp(Step):
    """One row for each combination of some columns or date levels, with measures of its rows."""

    name: ClassVar = "roll_up"
    compares_rows: ClassVar = True

    by: Columns = Field(min_length=1)
    measures: dict[str, dict[sql.Aggregation, str]] = {}

    def query(self, rows: Rows) -> exp.Query:
        levels = [replace(field_of(rows.table, name), table=INPUT) for name in self.by]
        for level in levels:
            rows.column(level.column)
        summed = [
            name
            for name in rows.of_kind("number")
            if name not in {level.column for level in levels}
        ]
        measures = self.measures or {name: {"sum": name} for name in summed}
        aggregates = []
        for name, definition in measures.items():
            if len(definition) != 1:
                raise InputError(
                    f"The measure {quoted(name)} needs one function, as in {{sum: amount}}."
                )
            ((function, text),) = definition.items()
            counts_rows = function == "count" and text.strip() == "*"
            aggregates.append(
                sql.count_rows() if counts_rows else sql.aggregated(function, rows.expression(text))
            )
        names = distinct_names([*(level.name for level in levels), *measures])
        keys = [
            period_start(each.stored(), each.grain) if each.grain else each.stored()
            for each in levels
        ]
        picked = map(sql.named, [*(key.copy() for key in keys), *aggregates], names)
        return (
            exp.select(*picked)
            .from_(sql.table(INPUT))
            .group_by(*keys)
            .order_by(*(exp.Ordered(this=key, nulls_first=False) for key in keys))
        )

    def summary(self) -> str:
        return f"one row for each {listing(self.by)}"
