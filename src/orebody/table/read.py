"""Reading a whole table into memory."""

import math
import os
from collections.abc import Sequence
from typing import Any

import polars as pl

from orebody.core.errors import InputError
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions
from orebody.table.precedent import Precedent
from orebody.table.scan import BatchKey, scan
from orebody.table.sources import open_frame, open_location
from orebody.table.table import Table


def read_table(data: Any, options: ReadOptions, expect_baskets: bool = False) -> Table:
    """The table in a file, a glob or folder of like files, or a dataframe."""
    if isinstance(data, str | os.PathLike):
        sheets = open_location(data, options, expect_baskets)
    else:
        sheets = [open_frame(data)]
    return read_sheets(sheets, options, sheets[0].name if len(sheets) == 1 else os.fspath(data))


def read_sheets(
    sheets: Sequence[Sheet],
    options: ReadOptions,
    name: str,
    enough_rows: float = math.inf,
    precedent: Precedent | None = None,
) -> Table:
    """Past `enough_rows`, later batches still have their say in the kinds but are not kept."""
    batches: dict[BatchKey, pl.DataFrame] = {}

    def keep(key: BatchKey, batch: pl.DataFrame) -> None:
        if (
            enough_rows == math.inf
            or key in batches
            or sum(map(len, batches.values())) < enough_rows
        ):
            batches[key] = batch

    outline = scan(sheets, options, keep, precedent)
    if not outline.columns:
        raise InputError(f"There are no columns and no rows in {name}.")
    try:
        frame = pl.concat(
            [batches[key] for key in sorted(batches)],
            how="diagonal_relaxed" if precedent else "vertical_relaxed",
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files of {name} hold different types: {error}") from error
    unlisted = [column for column in frame.columns if column not in outline.columns]
    return Table(frame.drop(unlisted), name, outline.notes, outline.columns)
