"""Recognizing a closing row that only adds up the rows above it."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import cast

import polars as pl

from orebody.table.cells.missing import is_missing
from orebody.table.cells.numbers import parse_numbers
from orebody.table.cells.typist import Typist

_TOTAL = (
    r"(grand |overall )?(totals?|sum|summe|gesamt\w*|totale|totaal|totaux|somme|suma|summa|overall"
    r"|合计|合計)"
)
_JUST_TOTAL = re.compile(rf"\W*{_TOTAL}\W*", re.IGNORECASE)
_TOTAL_OF = re.compile(
    rf"\W*({_TOTAL}|all)\b.{{0,30}}|\w+ total", re.IGNORECASE
)  # or a product's name
_ENOUGH_ROWS = 500


@dataclass(frozen=True)
class Sum:
    total: float
    largest: float
    addends: int  # values other than zero, among the first


def sums_of(batch: pl.DataFrame) -> dict[str, Sum]:
    def of(column: pl.Series) -> Sum:
        ends = (abs(cast(float, end or 0)) for end in (column.min(), column.max()))
        addends = sum(bool(value) for value in column.drop_nulls().head(_ENOUGH_ROWS).to_list())
        return Sum(float(column.sum()), max(ends), addends)

    return {column.name: of(column) for column in batch if column.dtype.is_numeric()}


def is_total_row(row: pl.DataFrame, above: Iterable[dict[str, Sum]], typist: Typist) -> bool:
    """Whether `row`, still text, holds the sums of the batches `above`.

    1, 2, 3 ends in its own sum too, so a row that does not call itself a total needs more proof.
    """
    batches = list(above)
    cells = {
        name: str(cell).strip() for name, cell in row.row(0, named=True).items() if cell is not None
    }
    cells = {name: cell for name, cell in cells.items() if not is_missing(cell)}
    numeric = {name for sums in batches for name in sums}
    labels = [
        cell for name, cell in cells.items() if name not in numeric or not re.search(r"\d", cell)
    ]
    is_called_total = calls_itself_total(row)
    may_be_total = bool(labels) and all(map(_TOTAL_OF.fullmatch, labels))
    matching = addends = 0
    for name, cell in cells.items():
        if name not in numeric or (value := _number(pl.Series(name, [cell]), typist)) is None:
            continue
        parts = [sums[name] for sums in batches if name in sums]
        # A stated total may be rounded, and may hold averages beside its sums.
        if math.isclose(
            value, sum(part.total for part in parts), rel_tol=1e-3 if is_called_total else 1e-9
        ):
            matching += bool(value)
            addends += (
                sum(part.addends for part in parts)
                if abs(value) > max(part.largest for part in parts)
                else 0
            )
        elif not (is_called_total or may_be_total):
            return False
    if is_called_total:
        return matching > 0 or len(cells) == 1 < row.width  # formulas that were never calculated
    lacks_its_labels = not labels and len(numeric) < row.width
    return addends >= (2 if lacks_its_labels else 3 if may_be_total else 8)


def calls_itself_total(row: pl.DataFrame) -> bool:
    return any(_JUST_TOTAL.fullmatch(cell) for cell in row.row(0) if isinstance(cell, str))


def _number(cell: pl.Series, typist: Typist) -> float | None:
    reader = typist.readers.get(cell.name)
    marks = reader.conventions if reader and reader.kind == "number" else ["."]
    if reader and reader.telling_cell:
        marks = [typist.convention(reader) or marks[0]]
    by_mark, _ = parse_numbers(cell, marks)
    return next((float(each[0]) for each in by_mark.values() if each[0] is not None), None)
