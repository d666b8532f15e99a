"""Something to group or filter by: a column of a table, or one level of a date column."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import polars as pl

from orebody.table import sql
from orebody.table.calendar import FISCAL_GRAINS, GRAINS, Grain, period_key, period_labels
from orebody.table.decimals import as_plain_numbers


@dataclass(frozen=True)
class Field:
    name: str
    table: str
    column: str
    type: sql.Type
    grain: Grain | None = None
    order: tuple[str, ...] = ()  # the members' own order, where they have one
    fiscal_shift: int | None = None  # where the calendar has a fiscal year

    def is_of(self, other: "Field | None") -> bool:
        """Whether both come from one column."""
        return other is not None and (self.table, self.column) == (other.table, other.column)

    @property
    def identity(self) -> tuple[object, ...]:
        """The same under any of its names."""
        return self.table, self.column, self.grain, type(self)

    def is_same(self, other: "Field") -> bool:
        return self.identity == other.identity

    def stored(self) -> sql.Node:
        return sql.column(self.column, self.table)

    def key(self) -> sql.Node:
        """What the engine groups by."""
        if not self.grain:
            return self.stored()
        shift = self.fiscal_shift if self.grain in FISCAL_GRAINS else 0
        return period_key(self.stored(), self.grain, shift or 0)

    def members(self, keys: pl.Series) -> pl.Series:
        """The keys as users see them."""
        shown = period_labels(keys, self.grain) if self.grain else as_plain_numbers(keys)
        return shown.alias(self.name)

    def date_levels(self, prefix: str) -> list["Field"]:
        if self.type not in ("date", "datetime"):
            return []
        grains = GRAINS if self.fiscal_shift is None else GRAINS + FISCAL_GRAINS
        return [replace(self, name=prefix + grain, grain=grain) for grain in grains]


def members_in_order(dtype: pl.DataType) -> tuple[str, ...]:
    return tuple(dtype.categories) if isinstance(dtype, pl.Enum) else ()


def with_date_levels(fields: Iterable[Field]) -> dict[str, Field]:
    """The fields by name, with `COLUMN.year` and the like for each date."""
    columns = {field.name: field for field in fields}
    levels = (level for field in columns.values() for level in field.date_levels(f"{field.name}."))
    return columns | {level.name: level for level in levels if level.name not in columns}
