"""Reading a whole table into memory."""

import os
from typing import Any

import polars as pl

from orebody.core.errors import InputError
from orebody.table.options import ReadOptions
from orebody.table.scan import BatchKey, scan
from orebody.table.sources import find_files, open_file, open_frame
from orebody.table.table import Table


def read_table(data: Any, options: ReadOptions, expect_baskets: bool = False) -> Table:
    """The table in a file, a glob or folder of like files, or a dataframe."""
    if isinstance(data, str | os.PathLike):
        sheets = [open_file(path, options, expect_baskets) for path in find_files(data)]
    else:
        sheets = [open_frame(data)]
    batches: dict[BatchKey, pl.DataFrame] = {}
    outline = scan(sheets, options, batches.__setitem__)
    name = sheets[0].name if len(sheets) == 1 else os.fspath(data)
    if not outline.columns:
        raise InputError(f"There are no columns and no rows in {name}.")
    try:
        frame = pl.concat([batches[key] for key in sorted(batches)], how="vertical_relaxed")
    except pl.exceptions.PolarsError as error:
        raise InputError(f"The files of {name} hold different types: {error}") from error
    unlisted = [column for column in frame.columns if column not in outline.columns]
    return Table(frame.drop(unlisted), name, outline.notes, outline.columns)
