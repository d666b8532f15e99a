"""Parquet, which keeps every type."""

from collections.abc import Iterator
from pathlib import Path

import polars as pl

from orebody.core.files import replacing
from orebody.table.writers import Formats, Tables


def write(path: Path, tables: Tables, _formats: Formats) -> None:
    with replacing(path) as scratch:
        next(iter(tables.values())).write_parquet(scratch)


def write_batches(path: Path, batches: Iterator[pl.DataFrame]) -> None:
    from pyarrow.parquet import ParquetWriter

    first = next(batches).to_arrow()
    with (
        replacing(path) as scratch,
        ParquetWriter(scratch, first.schema, compression="zstd") as file,
    ):
        file.write_table(first)
        for batch in batches:
            file.write_table(batch.to_arrow())
