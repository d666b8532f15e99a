"""Writing tables to files: whole or not at all, and with text that stays text."""

from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path

import polars as pl

from orebody.core.words import Format
from orebody.table.sources import suffix_of

Tables = Mapping[str, pl.DataFrame]
Formats = Mapping[str, Format]

# Each is a module here with `write(path, tables, formats)`.
WRITERS = {
    **dict.fromkeys([".csv", ".tsv", ".json", ".jsonl", ".ndjson"], "text"),
    ".xlsx": "workbook",
    ".parquet": "parquet",
    ".arff": "arff",
    **dict.fromkeys([".sqlite", ".sqlite3", ".db"], "sqlite"),
}


def writer_of(path: Path) -> str | None:
    """Only plain text formats can be gzipped."""
    writer = WRITERS.get(suffix_of(path))
    return None if path.suffix.lower() == ".gz" and writer != "text" else writer


def holds_several(path: Path) -> bool:
    return writer_of(path) in ("workbook", "sqlite")


def write_tables(path: Path, tables: Tables, formats: Formats | None = None) -> None:
    """Writes all the tables if the format can hold several, and otherwise the first."""
    import_module(f"{__name__}.{writer_of(path)}").write(path, tables, formats or {})


def write_batches(path: Path, name: str, batches: Iterator[pl.DataFrame], formats: Formats) -> None:
    """Writes one table from its parts. Text and Parquet never hold more than one of them."""
    if writer_of(path) in ("text", "parquet"):
        import_module(f"{__name__}.{writer_of(path)}").write_batches(path, batches)
    else:
        write_tables(path, {name: pl.concat(batches)}, formats)
