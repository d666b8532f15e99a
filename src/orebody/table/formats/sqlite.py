"""SQLite files, opened read-only. A column may hold any mix of types."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import partial
from pathlib import Path

import polars as pl

from orebody.core.errors import InputError
from orebody.core.progress import on_cancel, step
from orebody.table.formats.database import chosen_table, fetched_columns, select_all
from orebody.table.formats.declared import Declared
from orebody.table.formats.sheet import Sheet, as_text, column_names, spooled
from orebody.table.options import ReadOptions

_TABLES = """
SELECT name, type FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'
"""
_CONSTRAINTS = """
SELECT t.name, NULL, c.name, NULL, NULL, c.pk FROM sqlite_schema t, pragma_table_info(t.name) c
WHERE t.type = 'table' AND c.pk
UNION ALL
SELECT t.name, f.id, f."from", f."table", f."to", f.seq
FROM sqlite_schema t, pragma_foreign_key_list(t.name) f WHERE t.type = 'table'
ORDER BY 1, 2 DESC, 6
"""
_READING = (
    sqlite3.SQLITE_SELECT,
    sqlite3.SQLITE_READ,
    sqlite3.SQLITE_FUNCTION,
    sqlite3.SQLITE_RECURSIVE,
)
_ISO_DATE = re.compile(r"\d{4}-\d\d-\d\d")


@contextmanager
def _opened(path: Path) -> Iterator[sqlite3.Connection]:
    try:
        with (
            closing(sqlite3.connect(f"{path.resolve().as_uri()}?mode=ro", uri=True)) as database,
            on_cancel(database.interrupt),
        ):
            yield database
    except sqlite3.Error as error:
        raise InputError(f"Cannot read {path.name}: {error}.") from error


def table_names(path: Path) -> list[str]:
    with _opened(path) as database:
        return [name for name, kind in database.execute(_TABLES) if kind == "table"]


def declared(path: Path) -> Declared:
    with _opened(path) as database:
        rows = [row[:5] for row in database.execute(_CONSTRAINTS)]
    return Declared.of(table_names(path), rows)


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    notes: dict[str, str] = {}
    with _opened(path) as database, step(f"Reading {path.name}") as progress:
        query, flags = options.get("sql"), set()
        choices: tuple[str, ...] = ()
        if query is None:
            sizes = {
                name: partial(_cells, database, name) if kind == "table" else int
                for name, kind in database.execute(_TABLES)
            }
            table = chosen_table(sizes, options, path.name, notes)
            choices = tuple(dict.fromkeys([table, *sizes])) if "table" in notes else ()
            query = select_all("sqlite", table)
            types = database.execute("SELECT type FROM pragma_table_info(?)", [table])
            flags = {at for at, (kind,) in enumerate(types) if kind.upper().startswith("BOOL")}
        # Even a read-only connection could otherwise ATTACH or VACUUM INTO another file.
        database.set_authorizer(
            lambda action, *_: sqlite3.SQLITE_OK if action in _READING else sqlite3.SQLITE_DENY
        )
        cursor = database.execute(query)
        names = column_names(each[0] for each in cursor.description or ())
        untyped: set[str] = set()

        def batches() -> Iterator[pl.DataFrame]:
            for by_column in fetched_columns(cursor.fetchmany, len(names)):
                yield pl.DataFrame(
                    [
                        _column(name, values, at in flags, untyped)
                        for at, (name, values) in enumerate(zip(names, by_column, strict=True))
                    ]
                )
                progress.advance()

        return Sheet(
            path.name, spooled(batches()), untyped=frozenset(untyped), choices=choices, notes=notes
        )


def _cells(database: sqlite3.Connection, table: str) -> int:
    rows = select_all("sqlite", table)
    width = len(database.execute(f"{rows} LIMIT 0").description)
    return int(database.execute(f"SELECT count(*) FROM ({rows})").fetchone()[0]) * width


def _column(name: str, values: tuple[object, ...], is_flag: bool, untyped: set[str]) -> pl.Series:
    """The values as text. A column with any number, or that starts with a date, is judged later."""
    types = set(map(type, values)) - {type(None)}
    if is_flag and set(values) <= {0, 1, None}:
        untyped.add(name)
        return pl.Series(name, values, pl.Int8).cast(pl.Boolean).cast(pl.String)
    first = next((value for value in values if value is not None), "")
    if types & {int, float} or (isinstance(first, str) and _ISO_DATE.match(first)):
        untyped.add(name)
    if types in ({int}, {float}, {str}):
        return pl.Series(name, values).cast(pl.String)
    return as_text(name, values)
