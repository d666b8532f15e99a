"""Parquet, which keeps every type."""

from pathlib import Path

from orebody.core.files import replacing
from orebody.table.writers import Formats, Tables


def write(path: Path, tables: Tables, _formats: Formats) -> None:
    with replacing(path) as scratch:
        next(iter(tables.values())).write_parquet(scratch)
