"""Which rows a model learns from, how much each counts, and which are really one."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.words import counted, quoted
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.validation import LARGE
from orebody.table.table import Table

_FEWEST_ORIGINALS, _MOST_COPIES = 50, 50  # rows, and copies of one on average
_NOTABLE_COPIES = 0.05
_PROBED = 100_000


def without_blanks(table: Table, name: str, as_number: bool = False) -> Table:
    """The rows that have a value in this column, with a note on the others."""
    values = table.finite(name) if as_number else table.use(name)
    if not values.has_nulls():
        return table
    note = f"Left out {counted(values.null_count(), 'row')} with a blank {values.name}."
    return table.taking(values.is_not_null(), [note])


def weighed(table: Table, name: str | None) -> tuple[Table, Array | None]:
    """The rows that weigh something, and their weights."""
    if name is None:
        return table, None
    table = without_blanks(table, name, as_number=True)
    values = table.finite(name)
    if (values < 0).any() or (values > 1e15).any():
        raise InputError(f"{quoted(values.name)} has a weight below 0 or past 1e15.")
    notes = []
    if zeros := (values == 0).sum():
        notes.append(f"Left out {counted(int(zeros), 'row')} with no {values.name}.")
    weights = values.filter(values > 0).to_numpy()
    if (weights % 1 == 0).all():
        notes.append(f"Each row counts as many times as its {values.name} says.")
    else:
        weights = np.maximum(weights / weights.mean(), 1e-9)
        notes.append(f"Each row counts by its {values.name}, scaled to an average of one.")
    return table.taking(values > 0, notes), weights


def counted_out(
    table: Table, weights: Array, target: str, others: Sequence[str]
) -> tuple[Table, Array]:
    """A table of counts with each row parted into many, so that a fold can have some of each.

    Such a table has whole weights and no row twice, while each predictor repeats its values.
    Any other weighted row is one observation, which must not be both learned and tested.
    """
    frame, parts = table.frame, LARGE // max(table.frame.height, 1)
    predictors = frame.drop({*map(table.resolve, [target, *others])})
    is_of_counts = (
        parts > 1
        and frame.height > 1
        and (weights % 1 == 0).all()
        and all(column.n_unique() * 2 <= frame.height for column in predictors)
        and frame.select(*predictors.columns, table.resolve(target)).n_unique() == frame.height
    )
    if not is_of_counts:
        return table, weights
    pieces = (weights if weights.sum() <= LARGE else np.minimum(weights, parts)).astype(int)
    rows = np.arange(frame.height).repeat(pieces)
    turn = np.arange(len(rows)) - (pieces.cumsum() - pieces)[rows]
    return table.taking(pl.Series(rows)), (weights[rows] + turn) // pieces[rows]


def copies_in(table: Table, problem: Problem) -> Array | None:
    """The number of each row's original, if many rows were entered more than once.

    Rows of a few categories are alike by chance. Copies are alike even in a column that takes
    another value in most of the originals, and never differ in their outcome alone.
    """
    rows = len(problem.outcomes)
    if problem.vocabulary:  # equal texts are copies, however few
        _, firsts, places = np.unique(
            table.frame.hash_rows().to_numpy(), return_index=True, return_inverse=True
        )
        return (
            firsts.argsort().argsort()[places] if _FEWEST_ORIGINALS <= len(firsts) < rows else None
        )
    richest = max(problem.columns, key=lambda column: len(np.unique(column[:500])))
    if (
        rows > _PROBED
        and len(np.unique(np.random.default_rng(0).choice(richest, _PROBED, False))) == _PROBED
    ):
        return None  # so many rows without a repeat spare sorting them all
    ascending = np.sort(richest)
    values = 1 + int(np.count_nonzero(ascending[1:] > ascending[:-1]))
    if not max(_FEWEST_ORIGINALS / 2, rows / _MOST_COPIES) <= values < (1 - _NOTABLE_COPIES) * rows:
        return None
    whole = table.frame.hash_rows()
    originals = whole.n_unique()
    if not _FEWEST_ORIGINALS <= originals < min(2 * values, (1 - _NOTABLE_COPIES) * rows):
        return None
    if table.frame.drop(problem.goal.name).hash_rows().n_unique() < 0.99 * originals:
        return None
    _, firsts, places = np.unique(whole.to_numpy(), return_index=True, return_inverse=True)
    return firsts.argsort().argsort()[places]
