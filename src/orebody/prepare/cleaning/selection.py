"""Steps that choose or weigh rows."""

from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator
from sqlglot import exp

from orebody.core.errors import InputError
from orebody.core.names import resolve
from orebody.core.words import label, listing, quoted
from orebody.prepare.cleaning.step import INPUT, Columns, Rows, Step, position
from orebody.table import sql
from orebody.table.expressions import is_test

_RAKING_ROUNDS = 500


class Dedupe(Step):
    """Keeps one of the rows that agree in these columns, or in all of them."""

    name: ClassVar = "dedupe"
    shorthand: ClassVar = "by"
    compares_rows: ClassVar = True

    by: Columns = []
    keep: Literal["first", "last"] = "first"

    def query(self, rows: Rows) -> exp.Query:
        return rows.select().where(position().isin(query=self.positions(rows)[0]))

    def positions(self, rows: Rows, rounds: int = 1) -> list[exp.Select]:
        kept = (exp.Min if self.keep == "first" else exp.Max)(this=position())
        alike = [rows.column(name) for name in self.by or rows.names]
        chosen = sql.select(sql.table(INPUT), kept).group_by(*alike)
        if rounds == 1:
            return [chosen]
        return [chosen.where((sql.hashed(alike) % rounds).eq(turn)) for turn in range(rounds)]

    def summary(self) -> str:
        return f"kept the {self.keep} row of each {listing(self.by) or 'set of equal rows'}"


class Filter(Step):
    """Keeps the rows for which an expression is true."""

    name: ClassVar = "filter"
    shorthand: ClassVar = "expression"

    expression: str

    def query(self, rows: Rows) -> exp.Query:
        test = rows.expression(self.expression)
        if not is_test(test, lambda name: rows.table.kind(name) == "boolean"):
            raise InputError(
                f"{quoted(self.expression)} is not true or false. Compare it, as in price > 0."
            )
        # As with --where, what is blank is not equal to anything.
        for unequal in list(test.find_all(exp.NEQ)):
            replacement = exp.NullSafeNEQ(this=unequal.this, expression=unequal.expression)
            test = replacement if unequal is test else test
            unequal.replace(replacement)
        return rows.select().where(test)

    def summary(self) -> str:
        return f"kept the rows where {self.expression}"


Shares = dict[str, dict[Any, float]]  # by column and member


def _checked(shares: Shares | None) -> None:
    for column, parts in (shares or {}).items():
        if min(parts.values(), default=0) < 0 or abs(sum(parts.values()) - 1) > 0.005:
            raise ValueError(f"the shares of {column} must not be negative, and must add up to 1")


def _wanted(
    rows: Rows, column: str, shares: dict[Any, float]
) -> tuple[list[Any], NDArray[Any], NDArray[Any]]:
    """The members of a column, each row's position among them, and the share wanted of each."""
    found = rows.table.dictionary(rows.table.use(column).name)
    members = found.members.to_list() + [None] * rows.table.use(column).has_nulls()
    names = list(map(label, members))
    wanted = np.full(len(members), np.nan)
    for member, share in shares.items():
        wanted[names.index(resolve(label(member), names, "value", column))] = share
    if np.isnan(wanted).any():
        raise InputError(
            f"Give a share for {quoted(names[np.isnan(wanted).argmax()])} in {column} too."
        )
    return members, found.codes, wanted / wanted.sum()


def _by_member(rows: Rows, column: str, numbers: dict[Any, float]) -> sql.Node:
    """Each row's number, by its member. A member that was not seen when learning has 1."""
    tests = [
        (
            sql.same(rows.column(column), sql.literal(rows.value(column, member))),
            sql.literal(number),
        )
        for member, number in numbers.items()
    ]
    return sql.cases(tests, sql.literal(1.0))


class Reweight(Step):
    """Adds a weight, with a mean of 1, under which columns have known shares. Several are raked."""

    name: ClassVar = "reweight"

    shares: Shares | None = None
    factors: Shares | None = None  # learned
    into: str = "weight"

    @model_validator(mode="after")
    def _has_shares(self) -> Self:
        if not (self.shares or self.factors):
            raise ValueError("give the shares, such as {sex: {F: 0.51, M: 0.49}}")
        _checked(self.shares)
        return self

    def learns_from(self) -> list[str] | None:
        return None if self.shares else []

    def learn(self, rows: Rows) -> Sequence[Step]:
        if not self.shares:
            return [self]
        rows.table.require_rows(1, "Reweighting")
        margins = {column: _wanted(rows, column, shares) for column, shares in self.shares.items()}
        factors = {column: np.ones(len(members)) for column, (members, _, _) in margins.items()}
        weights = np.ones(rows.table.frame.height)
        for _ in range(_RAKING_ROUNDS):
            gap = 0.0
            for column, (_, codes, wanted) in margins.items():
                found = np.bincount(codes, weights, len(wanted)) / len(weights)
                correction = np.divide(wanted, found, out=np.ones(len(wanted)), where=found > 0)
                factors[column] *= correction
                weights *= correction[codes]
                gap = max(gap, np.abs(found - wanted).max())
            if gap < 1e-12:
                learned = {
                    column: dict(zip(margins[column][0], each.tolist(), strict=True))
                    for column, each in factors.items()
                }
                return [Reweight(factors=learned, into=rows.new_name(self.into))]
        raise InputError(
            f"No weights give {listing(margins)} those shares at once: the columns are too closely "
            "tied."
        )

    def query(self, rows: Rows) -> exp.Query:
        weight, *others = (
            _by_member(rows, column, each) for column, each in (self.factors or {}).items()
        )
        for other in others:
            weight = weight * other
        return rows.select({self.into: weight})

    def summary(self) -> str:
        return f"{self.into} balances {listing(self.factors or ())}"


class Resample(Step):
    """Keeps a random part of the rows, as large as can be, in which a column has known shares."""

    name: ClassVar = "resample"
    compares_rows: ClassVar = True

    shares: Shares | None = Field(default=None, max_length=1)
    size: int | None = Field(default=None, ge=1)
    seed: int = 0
    fractions: Shares | None = None  # learned: how much of each member's rows to keep

    @model_validator(mode="after")
    def _has_shares(self) -> Self:
        if not (self.shares or self.fractions):
            raise ValueError("give the shares of one column, such as {churn: {Yes: 0.5, No: 0.5}}")
        _checked(self.shares)
        return self

    def learns_from(self) -> list[str] | None:
        return list(self.shares or ())

    def learn(self, rows: Rows) -> Sequence[Step]:
        if not self.shares:
            return [self]
        rows.table.require_rows(1, "Resampling")
        ((column, shares),) = self.shares.items()
        members, codes, wanted = _wanted(rows, column, shares)
        counts = np.bincount(codes, minlength=len(members))
        most = (counts[wanted > 0] / wanted[wanted > 0]).min()
        if self.size and self.size > most + 1e-9:
            raise InputError(
                f"With those shares there are rows for a size of {int(most):,} at most. To keep "
                "every row, use reweight."
            )
        kept = (wanted * (self.size or most) / counts).tolist()
        return [Resample(fractions={column: dict(zip(members, kept, strict=True))}, seed=self.seed)]

    def query(self, rows: Rows) -> exp.Query:
        ((column, fractions),) = (self.fractions or {}).items()
        # A hash that every engine has makes the draw repeatable.
        lot = exp.MD5(
            this=exp.DPipe(
                this=sql.literal(f"{self.seed}:"), expression=sql.cast(position(), "text")
            )
        )
        turn = sql.over(exp.RowNumber(), [rows.column(column)], [lot])
        quota = exp.Round(
            this=sql.over(sql.count_rows(), [rows.column(column)])
            * _by_member(rows, column, fractions)
        )
        return rows.select().qualify(exp.LTE(this=turn, expression=quota))

    def summary(self) -> str:
        return f"a random sample balanced on {listing(self.fractions or ())}"
