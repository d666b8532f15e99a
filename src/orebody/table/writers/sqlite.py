"""SQLite. In a database that exists, only the tables of the same names are replaced."""

import sqlite3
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
    try:
        with (
            nullcontext(path) if path.exists() else replacing(path) as target,
            closing(sqlite3.connect(target)) as database,
            database,
        ):
            database.execute("BEGIN IMMEDIATE")
            for name, frame in tables.items():
                _write_table(database, name, frame)
    except sqlite3.Error as error:
        raise InputError(f"Cannot write {path}: {error}.") from error


def _write_table(database: sqlite3.Connection, name: str, frame: pl.DataFrame) -> None:
    columns = list(map(_storable, flattened(frame)))
    table = sql.table(name).sql("sqlite")
    declared = (
        f"{sql.name(column.name).sql('sqlite')} {_TYPES[sql.type_of(column.dtype)]}"
        for column in columns
    )
    database.execute(f"DROP TABLE IF EXISTS {table}")
    database.execute(f"CREATE TABLE {table} ({', '.join(declared)})")
    rows = pl.DataFrame(
        [
            iso(column).cast(pl.String) if column.dtype.is_temporal() else column
            for column in columns
        ]
    )
    with step(f"Writing {name}", frame.height) as progress:
        for part in rows.iter_slices(50_000):
            database.executemany(
                f"INSERT INTO {table} VALUES ({', '.join('?' * frame.width)})", part.iter_rows()
            )
            progress.advance(part.height)


def _storable(column: pl.Series) -> pl.Series:
    """A number that SQLite would round is kept as text."""
    column = as_plain_numbers(column)
    too_large = column.dtype == pl.UInt64 and (column >= 2**63).any()
    return column.cast(pl.String) if too_large or column.dtype == pl.Decimal else column
