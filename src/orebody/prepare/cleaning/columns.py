"""Steps that add, rename, recode or remove columns."""

from collections.abc import Sequence
from typing import Any, ClassVar

import polars as pl
from pydantic import Field
from sqlglot import exp

from orebody.core.errors import InputError, LimitError
from orebody.core.names import distinct_names, unused_names
from orebody.core.words import counted, label, listing, quoted
from orebody.prepare.cleaning.step import SOME_COLUMNS, Columns, Rows, Step, untouched
from orebody.table import sql
from orebody.table.duck import storable

_MOST_DUMMIES = 1000


class Rename(Step):
    name: ClassVar = "rename"
    shorthand: ClassVar = "names"
    is_bare: ClassVar = True

    names: dict[str, str]

    def query(self, rows: Rows) -> exp.Query:
        renamed = {rows.table.resolve(old): new for old, new in self.names.items()}
        names = [renamed.get(name, name) for name in rows.names]
        for name, distinct in zip(names, distinct_names(names), strict=True):
            if name != distinct or not name:
                raise InputError(
                    f"Two columns would be named {quoted(name)}." if name else "A name is empty."
                )
        return rows.select_only(dict(zip(names, map(untouched, rows.names), strict=True)))

    def summary(self) -> str:
        return listing(f"{old} to {new}" for old, new in self.names.items())


class Map(Step):
    """Replaces the listed values of a column. The others stay."""

    name: ClassVar = "map"

    column: str
    values: dict[Any, Any]
    into: str | None = None

    def query(self, rows: Rows) -> exp.Query:
        old = rows.table.use(self.column)
        pairs = {self._member(rows, old, key): new for key, new in self.values.items()}
        others = set(storable(old.to_frame()).to_series().unique().drop_nulls()) - pairs.keys()
        # If every value is replaced, so is the type. Numbers and words together make text.
        outcomes = [value for value in (*pairs.values(), *others) if value is not None]
        as_text = len({float if type(value) is int else type(value) for value in outcomes}) > 1

        def typed(node: sql.Node) -> sql.Node:
            return sql.cast(node, "text") if as_text else node

        tests = [
            (sql.same(rows.column(old.name), sql.literal(key)), typed(sql.literal(new)))
            for key, new in pairs.items()
        ]
        return rows.select(
            {
                self.into or old.name: sql.cases(
                    tests, typed(rows.column(old.name)) if others else None
                )
            }
        )

    @staticmethod
    def _member(rows: Rows, column: pl.Series, key: Any) -> Any:
        """The key as the column spells it: reading may have made `yes` into `Yes`."""
        value = rows.value(column.name, key)
        if isinstance(value, str):
            members = column.cast(pl.String).unique().drop_nulls()
            alike = members.filter(members.str.to_lowercase() == value.lower())
            return alike[0] if len(alike) == 1 else value
        return value

    def summary(self) -> str:
        return f"{self.column}: " + listing(
            (f"{label(old)} to {label(new)}" for old, new in self.values.items()), most=3
        )


class Derive(Step):
    """Adds or replaces columns by expressions. A later one may use an earlier one."""

    name: ClassVar = "derive"
    shorthand: ClassVar = "expressions"
    is_bare: ClassVar = True

    expressions: dict[str, str]

    def learn(self, rows: Rows) -> Sequence[Step]:
        return [Derive(expressions={name: text}) for name, text in self.expressions.items()]

    def query(self, rows: Rows) -> exp.Query:
        return rows.select({name: rows.expression(text) for name, text in self.expressions.items()})

    def summary(self) -> str:
        return listing(f"{name} = {text}" for name, text in self.expressions.items())


class Dummies(Step):
    """Replaces a category by a 0/1 column for each value. A blank or a new value is 0 in all."""

    name: ClassVar = "dummies"
    shorthand: ClassVar = "columns"

    columns: Columns = SOME_COLUMNS
    drop_first: bool = False
    values: list[Any] | None = None

    def learns_from(self) -> list[str] | None:
        return None if not self.columns else self.columns if self.values is None else []

    def learn(self, rows: Rows) -> Sequence[Step]:
        learned = []
        for name in rows.resolve(self.columns) or rows.of_kind("category", "ordered"):
            values = self.values
            if values is None:
                rows.table.use(name)
                values = rows.table.dictionary(name).members.to_list()
            if len(values) > _MOST_DUMMIES:
                raise LimitError(
                    f"{name} has {len(values):,} values, and up to {_MOST_DUMMIES:,} can become "
                    "columns. List the ones that matter under values."
                )
            learned.append(Dummies(columns=[name], values=values[self.drop_first :]))
        return learned

    def query(self, rows: Rows) -> exp.Query:
        (name,) = rows.resolve(self.columns)
        values = self.values or []
        names = unused_names((f"{name}_{label(value)}" for value in values), rows.names)
        tests = (
            sql.same(rows.column(name), sql.literal(rows.value(name, value))) for value in values
        )
        added = {new: sql.cast(test, "bigint") for new, test in zip(names, tests, strict=True)}
        at = rows.names.index(name)
        before, after = (
            {other: untouched(other) for other in part}
            for part in (rows.names[:at], rows.names[at + 1 :])
        )
        return rows.select_only(before | added | after)

    def summary(self) -> str:
        return f"{self.columns[0]} into {counted(len(self.values or ()), 'column')}"


class Select(Step):
    """Keeps only these columns, in this order."""

    name: ClassVar = "select"
    shorthand: ClassVar = "columns"

    columns: Columns = SOME_COLUMNS

    def query(self, rows: Rows) -> exp.Query:
        return rows.select_only({name: untouched(name) for name in rows.resolve(self.columns)})

    def summary(self) -> str:
        return f"kept {listing(self.columns)}"


class Drop(Step):
    name: ClassVar = "drop"
    shorthand: ClassVar = "columns"

    columns: Columns = SOME_COLUMNS

    def query(self, rows: Rows) -> exp.Query:
        return rows.select(dropped=rows.resolve(self.columns))

    def summary(self) -> str:
        return f"removed {listing(self.columns) or 'no column'}"


class DropFlat(Step):
    """Removes the columns in which one value, or the blank, fills this share of the rows."""

    name: ClassVar = "drop_flat"
    shorthand: ClassVar = "share"

    share: float = Field(default=0.99, gt=0, le=1)

    def learns_from(self) -> list[str] | None:
        return None

    def learn(self, rows: Rows) -> Sequence[Step]:
        rows.table.require_rows(2, "Finding the columns that barely vary")
        flat = [column.name for column in rows.table.frame if commonest_share(column) >= self.share]
        return [Drop(columns=flat)]


def commonest_share(values: pl.Series) -> float:
    return float(values.alias("value").value_counts()["count"].to_numpy().max() / len(values))
