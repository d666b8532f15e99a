"""From a raw table to what a model learns from: its target, and the columns fit to use."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from orebody.analysis.options import option
from orebody.core.errors import InputError, LimitError
from orebody.core.pool import run_each
from orebody.core.words import counted, label, quoted
from orebody.prepare.choosing import candidates, left_out
from orebody.prepare.encoding import Feature, learn_feature
from orebody.prepare.shares import positive_class
from orebody.table.table import Table

Target = Annotated[str, option("The column to predict.", picks="column")]

MOST_CLASSES = 1000
_MOST_NUMBERED_CLASSES = 20  # a column of numbers with more values is an amount
_UNFIT_KINDS = ("identifier", "text", "items")


@dataclass(frozen=True, eq=False)
class Problem:
    target: str
    classes: pl.Series
    labels: NDArray[Any]  # each row's position in `classes`
    positive: int
    features: list[Feature]
    columns: list[NDArray[Any]]  # encoded, one for each feature
    notes: list[str]

    def rows(self, chosen: NDArray[Any]) -> "Problem":
        columns = [column[chosen] for column in self.columns]
        return Problem(
            self.target,
            self.classes,
            self.labels[chosen],
            self.positive,
            self.features,
            columns,
            [],
        )

    @property
    def class_names(self) -> list[str]:
        return [label(value) for value in self.classes.to_list()]


@dataclass(frozen=True, eq=False)
class AmountProblem:
    target: str
    amounts: NDArray[Any]
    features: list[Feature]
    columns: list[NDArray[Any]]
    notes: list[str]


def pose(
    table: Table, target: str, features: Sequence[str], ignore: Sequence[str], positive: str | None
) -> Problem:
    target = table.use(target).name
    table, notes = _with_target(table, target, table.frame[target], features)
    classes, labels = _classes(table, target)
    found, columns, left = _predictors(
        table, target, features, ignore, lambda column: _flaw(column, labels, len(classes)), notes
    )
    of_interest = positive_class(list(map(label, classes)), np.bincount(labels), positive, target)
    return Problem(target, classes, labels, of_interest, found, columns, left)


def pose_amount(
    table: Table, target: str, features: Sequence[str], ignore: Sequence[str]
) -> AmountProblem:
    target = table.use(target).name
    table, notes = _with_target(table, target, table.finite(target), features)
    amounts = table.finite(target).to_numpy()
    if amounts.min() == amounts.max():
        raise InputError(f"Every row has the same {target}, so there is nothing to explain.")

    def flaw(column: NDArray[Any]) -> str | None:
        if np.array_equal(column, np.full_like(column, column[0]), equal_nan=True):
            return "constant"
        return "restates" if np.array_equal(column, amounts) else None

    return AmountProblem(
        target, amounts, *_predictors(table, target, features, ignore, flaw, notes)
    )


def is_amount(table: Table, target: str) -> bool:
    """Whether a target's values are too many, or too fine, to be classes."""
    values = table.use(target)
    if table.kind(values.name) != "number":
        return False
    distinct = values.drop_nulls().unique()
    return (
        len(distinct) > _MOST_NUMBERED_CLASSES
        or (len(distinct) > 2 and (distinct.cast(pl.Float64) % 1 != 0).any())
        or len(distinct) > max(3, values.count() / 2)
    )


def _with_target(
    table: Table, target: str, values: pl.Series, features: Sequence[str]
) -> tuple[Table, list[str]]:
    if target in map(table.resolve, features):
        raise InputError(f"{quoted(target)} is the target, so it cannot be in --features too.")
    notes = []
    if blanks := values.null_count():
        notes.append(f"Left out {counted(blanks, 'row')} with a blank {target}.")
        table = table.with_frame(table.frame.filter(values.is_not_null()))
    table.require_rows(2, f"Learning {target}")
    return table, notes


def _predictors(
    table: Table,
    target: str,
    features: Sequence[str],
    ignore: Sequence[str],
    flaw: Callable[[NDArray[Any]], str | None],
    notes: list[str],
) -> tuple[list[Feature], list[NDArray[Any]], list[str]]:
    """The columns that are fit to use, encoded, and the notes with those on the rest."""
    names = [name for name in candidates(table, features, ignore) if name != target]
    chosen_by_user = bool(features) or len(names) == 1

    def examine(name: str) -> tuple[Feature, NDArray[Any]] | str:
        if not chosen_by_user and table.kind(name) in _UNFIT_KINDS:
            return table.kind(name)
        feature, column = learn_feature(table, name)
        return (None if chosen_by_user else flaw(column)) or (feature, column)

    examined = run_each(examine, names, parallel=table.frame.height > 20_000)
    reasons = zip(names, examined, strict=True)
    notes = notes + left_out({name: found for name, found in reasons if isinstance(found, str)})
    kept = [found for found in examined if not isinstance(found, str)]
    if not kept:
        raise InputError(
            f"No column of {table.name} is left to predict {quoted(target)} from. "
            + " ".join([*notes, "Name the columns to use with --features."])
        )
    return [feature for feature, _ in kept], [column for _, column in kept], notes


def _classes(table: Table, target: str) -> tuple[pl.Series, NDArray[Any]]:
    if table.kind(target) == "items":
        raise InputError(f"{quoted(target)} holds lists, not classes. Choose another target.")
    found = table.dictionary(target)
    classes = found.members
    if len(classes) < 2:
        raise InputError(
            f"Every row has {target} = {quoted(classes[0])}, so there is nothing to tell apart."
        )
    if is_amount(table, target):
        raise InputError(
            f"{quoted(target)} is an amount with {len(classes):,} different values, and this "
            f'method predicts classes. If the values are classes, pass --kind "{target}=category".'
        )
    if len(classes) > MOST_CLASSES:
        raise LimitError(
            f"{quoted(target)} has {len(classes):,} classes; the limit is {MOST_CLASSES:,}. "
            "Choose a coarser column."
        )
    return classes, found.codes.astype(np.uint16)


def _flaw(column: NDArray[Any], labels: NDArray[Any], classes: int) -> str | None:
    """Why a column is of no use. The first rows clear nearly every column cheaply."""
    for rows in (slice(2000), slice(None)):
        values, codes = np.unique(column[rows], return_inverse=True)
        if len(values) > classes:
            return None
        pairs = len(np.unique(codes * classes + labels[rows]))
        if len(values) > 1 and not pairs == len(values) == len(np.unique(labels[rows])):
            return None
    # In a handful of rows, an honest column can match the classes by chance.
    return "constant" if len(values) == 1 else "restates" if len(labels) >= 30 else None
