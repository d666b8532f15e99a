"""Reading a table, whole or in parts."""

import math
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from orebody.core.errors import InputError
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions
from orebody.table.precedent import Precedent
from orebody.table.scan import BatchKey, Outline, scan
from orebody.table.sources import open_frame, open_location
from orebody.table.spool import Spool
from orebody.table.table import Table


def read_table(data: Any, options: ReadOptions, expect_baskets: bool = False) -> Table:
    """The table in a file, a glob or folder of like files, or a dataframe."""
    if isinstance(data, str | os.PathLike):
        sheets = open_location(data, options, expect_baskets)
    else:
        sheets = [open_frame(data)]
    return read_sheets(sheets, options, sheets[0].name if len(sheets) == 1 else os.fspath(data))


def read_cells(texts: pl.Series) -> Table:
    """One column of text, typed as it would be in a file."""
    sheet = Sheet("the table", lambda: iter([texts.to_frame()]), untyped=frozenset([texts.name]))
    return read_sheets([sheet], {}, sheet.name)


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
    return _joined([batches[key] for key in sorted(batches)], outline, name)


@dataclass(frozen=True, eq=False)
class Parts:
    """A table that can be gone through, as often as needed, a part at a time."""

    outline: Table  # its name, notes and columns
    frames: Callable[[], Iterator[pl.DataFrame]]

    def __iter__(self) -> Iterator[Table]:
        for frame in self.frames():
            yield Table(frame, self.outline.name, (), self.outline.known)


def read_in_parts(location: str | os.PathLike[str], options: ReadOptions) -> Parts:
    sheets = open_location(location, options)
    name = sheets[0].name if len(sheets) == 1 else os.fspath(location)
    return read_sheets_in_parts(sheets, options, name)


def read_sheets_in_parts(sheets: Sequence[Sheet], options: ReadOptions, name: str) -> Parts:
    spool = Spool[BatchKey]()
    found = scan(sheets, options, spool.put)
    outline = _joined(spool.outlines(), found, name)
    schema = outline.frame.schema
    return Parts(outline, lambda: (frame.select(schema.names()).cast(schema) for frame in spool))


def _joined(batches: Sequence[pl.DataFrame], outline: Outline, name: str) -> Table:
    if not outline.columns:
        raise InputError(f"There are no columns and no rows in {name}.")
    try:
        frame = pl.concat(
            batches,
            how="diagonal_relaxed" if outline.precedent else "vertical_relaxed",
        )
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files of {name} hold different types: {error}") from error
    unlisted = [column for column in frame.columns if column not in outline.columns]
    return Table(frame.drop(unlisted), name, outline.notes, outline.columns)
