"""Steps that bring in another table: a join, and a conversion by dated rates."""

from datetime import date, datetime
from typing import Annotated, Any, ClassVar, Literal

import polars as pl
from pydantic import AliasChoices, BeforeValidator, Field
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import unused_names
from orebody.core.words import counted, label, listing, quoted
from orebody.prepare.cleaning.step import SOME_COLUMNS, Columns, Rows, Step
from orebody.table import sql
from orebody.table.duck import storable
from orebody.table.options import ReadOptions
from orebody.table.read import read_table
from orebody.table.sources import find_files
from orebody.table.table import Table, not_of_kind


def _as_pairs(names: Any) -> Any:
    return (
        names
        if isinstance(names, dict)
        else {name: name for name in (names if isinstance(names, list) else [names])}
    )


Keys = Annotated[dict[str, str], BeforeValidator(_as_pairs)]  # our column: theirs


class Lookup(Step):
    path: str
    read: ReadOptions = {}

    def other(self, rows: Rows) -> Table:
        rows.files += find_files(self.path, rows.folder)
        asked = repr((self.path, self.read))
        if asked not in rows.other_tables:
            rows.other_tables[asked] = read_table(rows.folder / self.path, self.read)
            rows.notes += rows.other_tables[asked].notes
        return rows.other_tables[asked]

    def keys(
        self, rows: Rows, other: Table, on: dict[str, str]
    ) -> tuple[pl.DataFrame, pl.DataFrame]:
        """Our key columns and theirs, named `0`, `1`, ..., and in types that compare."""
        sides = [
            storable(
                pl.DataFrame([table.use(name).alias(str(at)) for at, name in enumerate(names)])
            )
            for table, names in ((rows.table, on.keys()), (other, on.values()))
        ]
        unlike = {
            name: pl.String
            for name in sides[0].columns
            if sides[0][name].dtype != sides[1][name].dtype
        }
        numeric = [name for name in unlike if all(side[name].dtype.is_numeric() for side in sides)]
        ours, theirs = (side.cast(unlike | dict.fromkeys(numeric, pl.Float64)) for side in sides)  # type: ignore[arg-type]
        return ours, theirs

    def matches(
        self, rows: Rows, on: dict[str, str], theirs: pl.DataFrame, side: str
    ) -> list[sql.Node]:
        def ours(name: str, dtype: pl.DataType) -> sql.Node:
            return sql.cast(rows.column(name), "text") if dtype == pl.String else rows.column(name)

        return [
            exp.EQ(this=ours(name, theirs[str(at)].dtype), expression=sql.column(str(at), side))
            for at, name in enumerate(on)
        ]

    def require_unique(self, keys: pl.DataFrame, other: Table) -> None:
        if (repeated := keys.filter(keys.is_duplicated())).height:
            example = ", ".join(map(label, repeated.row(0)))
            raise InputError(
                f"{other.name} has more than one row for {quoted(example)}, so rows here would be "
                "counted twice. Remove the repeats there, or match on more columns."
            )


class Join(Lookup):
    """Adds the columns of another table, in which the key names one row."""

    name: ClassVar = "join"

    on: Keys = Field(min_length=1)
    how: Literal["left", "inner"] = "left"
    columns: Columns = SOME_COLUMNS

    def query(self, rows: Rows) -> exp.Query:
        other = self.other(rows)
        ours, theirs = self.keys(rows, other, self.on)
        self.require_unique(theirs.drop_nulls(), other)
        if unmatched := ours.join(theirs, on=ours.columns, how="anti").height:
            rows.notes.append(f"{counted(unmatched, 'row')} found no match in {other.name}.")
        used = set(map(other.resolve, self.on.values()))
        added = [
            other.use(name)
            for name in self.columns or other.frame.columns
            if self.columns or name not in used
        ]
        side = rows.side_table(
            theirs.with_columns(each.alias(f"v{at}") for at, each in enumerate(added))
        )
        names = unused_names((each.name for each in added), rows.names)
        query = rows.select({name: sql.column(f"v{at}", side) for at, name in enumerate(names)})
        return query.join(
            sql.table(side),
            on=exp.and_(*self.matches(rows, self.on, theirs, side)),
            join_type=self.how,
        )

    def summary(self) -> str:
        return f"{self.path} on {listing(self.on)}"


class Rate(Lookup):
    """Converts amounts by the latest rate on or before each row's date: currency or price level."""

    name: ClassVar = "rate"

    columns: Columns = SOME_COLUMNS
    dated: Keys = Field(
        validation_alias=AliasChoices("date", "dated"),
        serialization_alias="date",
        min_length=1,
        max_length=1,
    )
    rate: str
    on: Keys = {}
    divide: bool = False
    base: date | None = None  # the rate is a price index, and amounts take this day's prices

    def query(self, rows: Rows) -> exp.Query:
        if not self.columns:
            raise InputError("Name the columns to convert.")
        other = self.other(rows)
        ((our_date, their_date),) = self.dated.items()
        ours, theirs = self.keys(rows, other, self.on)
        keys = theirs.columns
        rates = pl.DataFrame(
            [
                *theirs,
                _moments(other, their_date),
                other.numbers(self.rate).cast(pl.Float64).alias("rate"),
            ]
        )
        rates = rates.drop_nulls().sort("from")
        self.require_unique(rates.drop("rate"), other)
        if (rates["rate"] <= 0).any():
            raise InputError(f"{other.name} has a rate that is not above zero.")

        def each(expression: pl.Expr) -> pl.Expr:
            return expression.over(keys) if keys else expression

        numerator = pl.lit(1.0)
        if self.base:
            numerator = each(
                pl.col("rate")
                .filter(pl.col("from") <= datetime.combine(self.base, datetime.max.time()))
                .last()
            )
        rates = rates.with_columns(
            to=each(pl.col("from").shift(-1)).fill_null(datetime.max), base=numerator
        )
        if rates["base"].has_nulls():
            raise InputError(f"{other.name} has no rate on or before the base date, {self.base}.")
        self._require_covered(
            rows, pl.DataFrame([*ours, _moments(rows.table, our_date)]), rates, other
        )

        side = rows.side_table(rates)
        when, rate = rows.column(our_date), sql.column("rate", side)
        within = [when >= sql.column("from", side), when.copy() < sql.column("to", side)]

        def converted(name: str) -> sql.Node:
            amount = rows.number(name)
            return (
                amount * sql.column("base", side) / rate.copy()
                if self.divide or self.base
                else amount * rate.copy()
            )

        query = rows.select({name: converted(name) for name in rows.resolve(self.columns)})
        return query.join(
            sql.table(side),
            on=exp.and_(*self.matches(rows, self.on, rates, side), *within),
            join_type="left",
        )

    def _require_covered(
        self, rows: Rows, ours: pl.DataFrame, rates: pl.DataFrame, other: Table
    ) -> None:
        """An amount with no rate would turn blank, and drop out of every total."""
        keys = ours.columns[:-1]
        has_amount = pl.DataFrame(
            [rows.table.numbers(name) for name in rows.resolve(self.columns)]
        ).select(pl.any_horizontal(pl.all().is_not_null()))
        ours = ours.filter(has_amount.to_series()).with_columns(any=0)
        firsts = rates.with_columns(any=0).group_by(*keys, "any").agg(first=pl.min("from"))
        lost = ours.join(firsts, on=[*keys, "any"], how="left").filter(
            ~(pl.col("from") >= pl.col("first")).fill_null(False)
        )
        if lost.height:
            example = ", ".join(map(label, lost.select(*keys, pl.col("from").dt.date()).row(0)))
            raise InputError(
                f"{other.name} has no rate for {counted(lost.height, 'row')}, such as {example}."
            )

    def summary(self) -> str:
        return f"{listing(self.columns)} by {self.rate} in {self.path}"


def _moments(table: Table, name: str) -> pl.Series:
    values = table.use(name)
    if not isinstance(values.dtype, pl.Date | pl.Datetime):
        raise InputError(not_of_kind(values, "date"))
    return storable(values.to_frame()).to_series().cast(pl.Datetime("us")).alias("from")
