"""A table in memory as a star, so that a plain file is queried the same way as a cube."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property

import polars as pl

from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.decimals import decimal_places
from orebody.table.duck import Duck
from orebody.table.fields import Field, members_in_order
from orebody.table.filter import ROWS, field_of
from orebody.table.table import Table
from orebody.warehouse.columns import StoredColumn
from orebody.warehouse.definition import Cube, Dimension
from orebody.warehouse.schema import Schema


@dataclass(frozen=True, eq=False)
class PlainStar(Star):
    table: Table = field(kw_only=True)

    @classmethod
    def of(
        cls,
        table: Table,
        cube: Cube | None = None,
        dimensions: Mapping[str, Dimension] | None = None,
    ) -> "PlainStar":
        """`cube` and `dimensions` give it a date, named measures and hierarchies."""
        columns = {
            name: StoredColumn(sql.type_of(dtype), order=members_in_order(dtype))
            for name, dtype in table.frame.schema.items()
        }
        dimensions = dict(dimensions or {})
        members = {
            name: table.frame.select(pl.col(each.levels)).unique()
            for name, each in dimensions.items()
        }
        tables = {
            name: {column: columns[column] for column in frame.columns}
            for name, frame in members.items()
        }
        schema = Schema(
            table.name, tables | {ROWS: columns}, dimensions, {ROWS: cube} if cube else {}
        )
        return cls(ROWS, schema, Duck(members), table=table)

    @property
    def name(self) -> str:
        return self.table.name

    @property
    def notes(self) -> list[str]:
        return list(self.table.notes)

    @cached_property
    def _described(self) -> dict[str, StoredColumn]:
        return {}

    def stored(self, level: Field) -> StoredColumn:
        # Finding a column's decimals takes a pass over it, so only those that are used get one.
        if level.column not in self._described:
            values, about = self.table.use(level.column), self.table.about(level.column)
            self._described[level.column] = replace(
                super().stored(level),
                places=decimal_places(values) if values.dtype.is_float() else None,
                format=self.table.format(level.column),
                kind=about.kind,
            )
        return self._described[level.column]

    def engine_for(self, levels: Collection[Field]) -> Duck:
        names = dict.fromkeys(level.column for level in levels) or self.table.frame.columns[:1]
        return self.engine.with_frame(
            ROWS, pl.DataFrame([self.table.frame[name] for name in names])
        )

    def level(self, name: str) -> Field:
        level = self.levels.get(name) or field_of(self.table, name)
        self.table.use(level.column)
        return level

    def require_numbers(self, level: Field) -> None:
        self.table.numbers(level.column)
