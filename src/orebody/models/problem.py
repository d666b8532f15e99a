"""From a raw table to what a classifier learns from: the classes, and the columns fit to use."""

from collections.abc import Sequence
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


def pose(
    table: Table, target: str, features: Sequence[str], ignore: Sequence[str], positive: str | None
) -> Problem:
    target = table.use(target).name
    names = [name for name in candidates(table, features, ignore) if name != target]
    if target in map(table.resolve, features):
        raise InputError(f"{quoted(target)} is the target, so it cannot be in --features too.")
    notes = []
    if blanks := table.frame[target].null_count():
        notes.append(f"Left out {counted(blanks, 'row')} with a blank {target}.")
        table = table.with_frame(table.frame.drop_nulls(target))
    table.require_rows(2, f"Learning {target}")
    classes, labels = _classes(table, target)

    chosen_by_user = bool(features) or len(names) == 1

    def examine(name: str) -> tuple[Feature, NDArray[Any]] | str:
        if not chosen_by_user and table.kind(name) in _UNFIT_KINDS:
            return table.kind(name)
        feature, column = learn_feature(table, name)
        return (None if chosen_by_user else _flaw(column, labels, len(classes))) or (
            feature,
            column,
        )

    examined = run_each(examine, names, parallel=len(labels) > 20_000)
    notes += left_out(
        {name: found for name, found in zip(names, examined, strict=True) if isinstance(found, str)}
    )
    kept = [found for found in examined if not isinstance(found, str)]
    if not kept:
        raise InputError(
            f"No column of {table.name} is left to predict {quoted(target)} from. "
            + " ".join([*notes, "Name the columns to use with --features."])
        )
    of_interest = positive_class(list(map(label, classes)), np.bincount(labels), positive, target)
    return Problem(
        target, classes, labels, of_interest, [f for f, _ in kept], [c for _, c in kept], notes
    )


def _classes(table: Table, target: str) -> tuple[pl.Series, NDArray[Any]]:
    if table.kind(target) == "items":
        raise InputError(f"{quoted(target)} holds lists, not classes. Choose another target.")
    found = table.dictionary(target)
    classes = found.members
    if len(classes) < 2:
        raise InputError(
            f"Every row has {target} = {quoted(classes[0])}, so there is nothing to tell apart."
        )
    if table.kind(target) == "number" and (
        len(classes) > _MOST_NUMBERED_CLASSES
        or (len(classes) > 2 and (classes.cast(pl.Float64) % 1 != 0).any())
        or len(classes) > max(3, len(found.codes) / 2)
    ):
        raise InputError(
            f"{quoted(target)} is an amount with {len(classes):,} different values, and this "
            "method "
            f'predicts classes. If the values are classes, pass --kind "{target}=category".'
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
