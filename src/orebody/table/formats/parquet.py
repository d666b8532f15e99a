"""Parquet, whose types are taken as stored."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError
from orebody.core.progress import step
from orebody.table.formats.sheet import Sheet
from orebody.table.options import ReadOptions

_BATCH_CELLS = 10_000_000


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    def batches() -> Iterator[pl.DataFrame]:
        try:
            stored = pl.scan_parquet(path, glob=False, hive_partitioning=False)
            rows = stored.select(pl.len()).collect().item()
            size = max(1, _BATCH_CELLS // max(1, len(stored.collect_schema())))
            with step(f"Reading {path.name}", rows) as progress:
                for start in range(0, max(rows, 1), size):
                    yield stored.slice(start, size).collect()
                    progress.advance(size)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
            cause = str(error).splitlines()[0]
            raise InputError(f"{path.name} is not a sound Parquet file: {cause}") from error

    return Sheet(path.name, batches)
