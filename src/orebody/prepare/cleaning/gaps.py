"""Steps for blanks and for values that are far out."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import AliasChoices, Field, model_validator
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.words import NUMBER, listing, quoted
from orebody.prepare.cleaning.step import SOME_COLUMNS, Columns, Rows, Step
from orebody.table import sql
from orebody.table.duck import storable

_USUAL_LIMITS = {"iqr": 1.5, "z": 3.0, "percentile": 0.01}


class Fill(Step):
    """Fills blanks with a value, or with the mean, median or mode, overall or of each group."""

    name: ClassVar = "fill"
    shorthand: ClassVar = "columns"
    keeps_unit: ClassVar = True

    columns: Columns = SOME_COLUMNS
    method: Literal["mean", "median", "mode"] | None = Field(
        default=None, validation_alias=AliasChoices("method", "with")
    )
    value: Any = None
    by: Columns = []
    groups: list[list[Any]] | None = None  # learned: each group's members, then its value

    @model_validator(mode="after")
    def _is_clear(self) -> Self:
        if self.method and self.value is not None:
            raise ValueError("give a method or a value, not both")
        if not self.columns and self.value is not None:
            raise ValueError("a value needs the columns to fill with it")
        return self

    def learns_from(self) -> list[str] | None:
        return [] if self.value is not None else [*self.columns, *self.by] if self.columns else None

    def learn(self, rows: Rows) -> Sequence[Step]:
        by = rows.resolve(self.by)
        usual = (
            rows.of_kind("number")
            if self.method in ("mean", "median")
            else rows.of_kind("number", "category", "ordered", "boolean")
        )
        names = rows.resolve(self.columns) or [
            name for name in usual if name not in by and rows.table.frame[name].count()
        ]
        if self.value is not None:
            return [self.having(columns=[name]) for name in names]
        return [self._learned(rows, name, by) for name in names]

    def _learned(self, rows: Rows, name: str, by: list[str]) -> "Fill":
        method = self.method or ("median" if rows.table.kind(name) == "number" else "mode")
        values = rows.table.use(name) if method == "mode" else rows.table.numbers(name)
        if not values.count():
            raise InputError(f"{name} is blank in every row, so it has no {method}. Give a value.")
        frame = storable(
            pl.DataFrame(
                [each.alias(str(at)) for at, each in enumerate([*map(rows.table.use, by), values])]
            )
        )
        *keys, own = frame.columns
        filled = pl.col(own).drop_nulls()
        typical = (
            filled.mode().sort().first()
            if method == "mode"
            else getattr(filled.cast(pl.Float64), method)()
        )
        groups = None
        if by:
            found = frame.group_by(keys).agg(typical).drop_nulls(own).sort(keys)
            groups = list(map(list, found.rows()))
        return Fill(columns=[name], value=frame.select(typical).item(), by=by, groups=groups)

    def query(self, rows: Rows) -> exp.Query:
        (name,) = rows.resolve(self.columns)
        groups = self.groups or []
        fills = [rows.value(name, each) for each in (self.value, *(group[-1] for group in groups))]
        if rows.table.frame[name].dtype.is_integer() and all(each == int(each) for each in fills):
            fills = list(map(int, fills))  # whole numbers stay whole
        overall = sql.literal(fills[0])
        if not groups:
            return rows.select({name: exp.Coalesce(this=rows.column(name), expressions=[overall])})

        keys = {
            f"key{at}": [rows.value(by, group[at]) for group in groups]
            for at, by in enumerate(self.by)
        }
        side = rows.side_table(pl.DataFrame(keys | {"fill": fills[1:]}, strict=False))
        matches = [
            sql.same(rows.column(by), sql.column(key, side))
            for by, key in zip(self.by, keys, strict=True)
        ]
        filled = exp.Coalesce(
            this=rows.column(name), expressions=[sql.column("fill", side), overall]
        )
        return rows.select({name: filled}).join(
            sql.table(side), on=sql.all_of(matches), join_type="left"
        )

    def summary(self) -> str:
        shown = NUMBER(self.value) if isinstance(self.value, float) else quoted(self.value)
        grouped = f"the value of its {listing(self.by)}, or else " if self.groups else ""
        return f"blank {self.columns[0]} became {grouped}{shown}"


class DropGaps(Step):
    """Removes the rows with a blank in any of these columns, or in any column."""

    name: ClassVar = "drop_gaps"
    shorthand: ClassVar = "columns"

    columns: Columns = SOME_COLUMNS

    def query(self, rows: Rows) -> exp.Query:
        filled = [sql.is_filled(rows.column(name)) for name in self.columns or rows.names]
        return rows.select().where(sql.all_of(filled))

    def summary(self) -> str:
        return f"removed rows with a blank {listing(self.columns, joiner='or') or 'cell'}"


class Outliers(Step):
    """Caps or blanks the numbers beyond a range, or removes their rows."""

    name: ClassVar = "outliers"
    shorthand: ClassVar = "columns"
    keeps_unit: ClassVar = True

    columns: Columns = SOME_COLUMNS
    action: Literal["cap", "blank", "drop"] = "cap"
    method: Literal["iqr", "z", "percentile"] = "iqr"
    limit: float | None = Field(default=None, gt=0)
    low: float | None = None
    high: float | None = None

    @model_validator(mode="after")
    def _is_a_range(self) -> Self:
        if self.low is not None and self.high is not None and self.low > self.high:
            raise ValueError("low is above high")
        if self.method == "percentile" and (self.limit or 0) >= 0.5:
            raise ValueError("the limit is the share cut off at each end, such as 0.01")
        return self

    def learns_from(self) -> list[str] | None:
        return None if not self.columns else self.columns if self.low is self.high is None else []

    def learn(self, rows: Rows) -> Sequence[Step]:
        names = rows.resolve(self.columns) or rows.of_kind("number")
        if self.low is not None or self.high is not None:
            return [self.having(columns=[name]) for name in names]
        learned = []
        for name in names:
            low, high = self._range(rows.finite(name))
            if low < high:
                learned.append(Outliers(columns=[name], action=self.action, low=low, high=high))
            else:
                rows.notes.append(
                    f"Most of {name} is one value, so none of it was treated as an outlier."
                )
        return learned

    def _range(self, values: NDArray[Any]) -> tuple[float, float]:
        limit = self.limit or _USUAL_LIMITS[self.method]
        if self.method == "z":
            middle, spread = values.mean(), values.std(ddof=1) if len(values) > 1 else 0
            return float(middle - limit * spread), float(middle + limit * spread)
        low, high = np.quantile(
            values, [limit, 1 - limit] if self.method == "percentile" else [0.25, 0.75]
        )
        reach = limit * (high - low) if self.method == "iqr" else 0
        return float(low - reach), float(high + reach)

    def query(self, rows: Rows) -> exp.Query:
        (name,) = rows.resolve(self.columns)
        is_whole = rows.table.numbers(name).dtype.is_integer()
        beyond = [
            (
                node(this=rows.column(name), expression=sql.literal(bound)),
                int(bound) if is_whole and bound == int(bound) else bound,
            )
            for node, bound in ((exp.LT, self.low), (exp.GT, self.high))
            if bound is not None
        ]
        if self.action == "drop":
            return rows.select().where(
                sql.cases(((test, exp.false()) for test, _ in beyond), exp.true())
            )
        replaced = (
            (test, sql.literal(bound if self.action == "cap" else None)) for test, bound in beyond
        )
        return rows.select({name: sql.cases(replaced, rows.column(name))})

    def summary(self) -> str:
        sides = [
            f"{word} {NUMBER(bound)}"
            for word, bound in (("below", self.low), ("above", self.high))
            if bound is not None
        ]
        verb = {"cap": "capped", "blank": "blanked", "drop": "removed rows with"}[self.action]
        return f"{verb} {self.columns[0]} {' or '.join(sides)}"
