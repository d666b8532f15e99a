"""Matching rows by the columns that name them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlglot import exp

from orebody.table import sql

_OURS, _THEIRS = "ours", "theirs"


@dataclass(frozen=True)
class Identity:
    """The columns that name a row. In a history the version's date is one, and may be blank."""

    key: Sequence[str]
    dated_by: str | None = None

    @property
    def names(self) -> list[str]:
        return [*self.key, *filter(None, [self.dated_by])]

    def columns(self, table: str | None = None) -> list[sql.Node]:
        return [sql.column(name, table) for name in self.names]

    def match(self, one: str, other: str) -> sql.Node:
        return sql.all_of(
            [
                (sql.equal if name in self.key else sql.same)(
                    sql.column(name, one), sql.column(name, other)
                )
                for name in self.names
            ]
        )

    def is_filled(self) -> sql.Node:
        return sql.all_of([sql.is_filled(sql.column(name)) for name in self.key])

    def among(self, rows: exp.Query, others: exp.Query, wanted: bool = True) -> exp.Select:
        """The rows whose identity is among the others', or else those whose is not."""
        return sql.select(sql.aliased(rows, _OURS), sql.all_columns(_OURS)).join(
            sql.aliased(others, _THEIRS),
            on=self.match(_OURS, _THEIRS),
            join_type="semi" if wanted else "anti",
            copy=False,
        )

    def repeated(self, rows: exp.Query) -> exp.Select:
        query = sql.select(sql.aliased(rows, _OURS), *self.columns()).where(self.is_filled())
        return query.group_by(*self.columns()).having(sql.count_rows() > sql.literal(1))
