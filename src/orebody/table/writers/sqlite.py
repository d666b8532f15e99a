"""SQLite. In a database that exists, only the tables of the same names are replaced."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, nullcontext
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError
from orebody.core.files import replacing
from orebody.core.progress import step
from orebody.table import sql
from orebody.table.decimals import as_plain_numbers
from orebody.table.values import flattened, iso
from orebody.table.writers import Formats, Tables

_TYPES: dict[sql.Type, str] = {
    "integer": "INTEGER",
    "number": "REAL",
    "boolean": "BOOLEAN",
    "date": "DATE",
    "datetime": "DATETIME",
    "text": "TEXT",
}


def write(path: Path, tables: Tables, _formats: Formats) -> None:
    write_batches(path, {name: iter([frame]) for name, frame in tables.items()})


def write_batches(path: Path, tables: Mapping[str, Iterator[pl.DataFrame]]) -> dict[str, int]:
    """Each table takes its types from its first batch. Returns the rows of each."""
    try:
        with (
            nullcontext(path) if path.exists() else replacing(path) as target,
            closing(sqlite3.connect(target)) as database,
            database,
        ):
            database.execute("BEGIN IMMEDIATE")
            return {name: _write_table(database, name, batches) for name, batches in tables.items()}
    except sqlite3.Error as error:
        raise InputError(f"Cannot write {path}: {error}.") from error


def _write_table(database: sqlite3.Connection, name: str, batches: Iterator[pl.DataFrame]) -> int:
    table, rows = sql.table(name).sql("sqlite"), 0
    with step(f"Writing {name}") as progress:
        for at, batch in enumerate(batches):
            columns = list(map(_storable, flattened(batch)))
            if at == 0:
                declared = (
                    f"{sql.name(column.name).sql('sqlite')} {_TYPES[sql.type_of(column.dtype)]}"
                    for column in columns
                )
                database.execute(f"DROP TABLE IF EXISTS {table}")
                database.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
            cells = (
                iso(each).cast(pl.String) if each.dtype.is_temporal() else each for each in columns
            )
            for part in pl.DataFrame(cells).iter_slices(50_000):
                marks = ", ".join("?" * batch.width)
                database.executemany(f"INSERT INTO {table} VALUES ({marks})", part.iter_rows())
                progress.advance(part.height)
            rows += batch.height
    return rows


def _storable(column: pl.Series) -> pl.Series:
    """A number that SQLite would round is kept as text."""
    column = as_plain_numbers(column)
    too_large = column.dtype == pl.UInt64 and (column >= 2**63).any()
    return column.cast(pl.String) if too_large or column.dtype == pl.Decimal else column
