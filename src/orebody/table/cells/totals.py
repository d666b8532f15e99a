"""Recognizing a closing row that only adds up the rows above it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import polars as pl

from orebody.table.cells.missing import is_missing
from orebody.table.cells.numbers import parse_numbers
from orebody.table.cells.typist import Typist

_TOTAL_WORD = re.compile(
    r"\b(totals?|sum|summe|gesamt\w*|totale?|totaal|totaux|somme|suma|summa|overall|all)\b|合计|合計",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Sum:
    total: float
    largest: float
    addends: int  # values other than zero


def sums_of(batch: pl.DataFrame) -> dict[str, Sum]:
    sums = {}
    for column in batch.select(pl.selectors.numeric()):
        values = column.cast(pl.Float64).drop_nulls().to_numpy()
        largest = max(values.max(initial=0), -values.min(initial=0))
        total = values.sum() if largest < 1e290 else math.nan
        sums[column.name] = Sum(float(total), float(largest), int((values != 0).sum()))
    return sums


def is_total_row(row: pl.DataFrame, above: Iterable[dict[str, Sum]], typist: Typist) -> bool:
    """Whether `row`, still text, holds the sums of the batches `above`.

    1, 2, 3 ends in its own sum too, so a row that does not call itself a total needs more proof.
    """
    batches = list(above)
    labels: list[str] = []
    blanks = differing = addends = 0
    named = any(_TOTAL_WORD.search(cell) for cell in row.row(0) if isinstance(cell, str))
    for column in row:
        cell = column.cast(pl.String)
        if cell[0] is None or is_missing(cell[0]):
            blanks += 1
            continue
        parts = [sums[column.name] for sums in batches if column.name in sums]
        value = _number(cell, typist) if parts else None
        if value is None:
            labels.append(cell[0])
        elif not math.isclose(value, sum(p.total for p in parts), rel_tol=1e-3 if named else 1e-9):
            differing += 1
        elif named or abs(value) > max(part.largest for part in parts):
            addends += sum(part.addends for part in parts)
    if named:
        return addends >= 1
    return not differing and addends >= (2 if blanks and not labels else 8)


def _number(cell: pl.Series, typist: Typist) -> float | None:
    reader = typist.readers.get(cell.name)
    marks = reader.conventions if reader and reader.kind == "number" else ["."]
    if reader and reader.telling_cell:
        marks = [typist.convention(reader) or marks[0]]
    by_mark, _ = parse_numbers(cell, marks)
    return next((float(each[0]) for each in by_mark.values() if each[0] is not None), None)
