"""Something to group or filter by: a column of a table, or one level of a date column."""

from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from orebody.table import sql
from orebody.table.calendar import GRAINS, Grain, period_labels, period_start
from orebody.table.decimals import as_plain_numbers


@dataclass(frozen=True)
class Field:
    name: str
    table: str
    column: str
    type: sql.Type
    grain: Grain | None = None
    order: tuple[str, ...] = ()  # the members' own order, where they have one

    def stored(self) -> sql.Node:
        return sql.column(self.column, self.table)

    def key(self) -> sql.Node:
        """What the engine groups by."""
        return period_start(self.stored(), self.grain) if self.grain else self.stored()

    def members(self, keys: pl.Series) -> pl.Series:
        """The keys as users see them."""
        shown = period_labels(keys, self.grain) if self.grain else as_plain_numbers(keys)
        return shown.alias(self.name)

    def date_levels(self, prefix: str) -> list["Field"]:
        if self.type not in ("date", "datetime"):
            return []
        return [
            Field(prefix + grain, self.table, self.column, self.type, grain) for grain in GRAINS
        ]


def members_in_order(dtype: pl.DataType) -> tuple[str, ...]:
    return tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()


def with_date_levels(fields: Iterable[Field]) -> dict[str, Field]:
    """The fields by name, with `COLUMN.year` and the like for each date."""
    columns = {field.name: field for field in fields}
    levels = (level for field in columns.values() for level in field.date_levels(f"{field.name}."))
    return columns | {level.name: level for level in levels if level.name not in columns}
