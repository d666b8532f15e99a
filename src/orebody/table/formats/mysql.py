"""MySQL and MariaDB through PyMySQL, unbuffered and in a read-only transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

import polars as pl

from orebody.core.errors import InputError
from orebody.core.progress import step
from orebody.table.formats.database import (
    chosen_table,
    failure,
    fetched_columns,
    missing_driver,
    public_name,
    select_all,
)
from orebody.table.formats.declared import Declared
from orebody.table.formats.sheet import Sheet, as_text, column_names, spooled
from orebody.table.options import ReadOptions

_TABLES = """
SELECT table_name, coalesce(table_rows, 0), table_type FROM information_schema.tables
WHERE table_schema = database() ORDER BY 1
"""
_CONSTRAINTS = """
SELECT table_name, constraint_name, column_name, referenced_table_name, referenced_column_name
FROM information_schema.key_column_usage
WHERE table_schema = database()
  AND (constraint_name = 'PRIMARY' OR referenced_table_schema = database())
ORDER BY 1, 2, ordinal_position
"""
_PARAMETERS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket")


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    try:
        import pymysql
    except ImportError:
        raise missing_driver("mysql") from None
    try:
        encoders: Any = pymysql.converters.encoders
        # With no decoders every value arrives as the server's own text, digit for digit.
        with pymysql.connect(
            **_settings(url), conv=encoders, cursorclass=pymysql.cursors.SSCursor
        ) as connection:
            cursor = connection.cursor()
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            yield cursor
    except pymysql.MySQLError as error:
        raise failure(url, error) from None


def declared(url: str) -> Declared:
    with _cursor(url) as cursor:
        cursor.execute(_TABLES)
        tables = [name for name, _, kind in cursor.fetchall() if kind == "BASE TABLE"]
        cursor.execute(_CONSTRAINTS)
        return Declared.of(tables, cursor.fetchall())


def open_sheet(url: str, options: ReadOptions) -> Sheet:
    place = public_name(url)
    notes: dict[str, str] = {}
    with _cursor(url) as cursor, step(f"Reading {place}") as progress:
        from pymysql.constants import FIELD_TYPE as TYPES

        numbers = {TYPES.TINY, TYPES.SHORT, TYPES.INT24, TYPES.LONG, TYPES.LONGLONG, TYPES.YEAR}
        numbers |= {TYPES.FLOAT, TYPES.DOUBLE, TYPES.DECIMAL, TYPES.NEWDECIMAL}
        dates = {TYPES.DATE, TYPES.DATETIME, TYPES.TIMESTAMP}
        if (query := options.get("sql")) is None:
            cursor.execute(_TABLES)
            sizes = {name: partial(int, rows) for name, rows, _ in cursor.fetchall()}
            query = select_all("mysql", chosen_table(sizes, options, place, notes))
        cursor.execute(query)
        names = column_names(each[0] for each in cursor.description or ())
        types = dict(zip(names, (each[1] for each in cursor.description or ()), strict=True))

        def batches() -> Iterator[pl.DataFrame]:
            for by_column in fetched_columns(cursor.fetchmany, len(names)):
                batch = pl.DataFrame(list(map(as_text, names, by_column)))
                # The zero date is MySQL's way to store none.
                dated = (batch[name] for name in names if types[name] in dates)
                yield batch.with_columns(
                    each.set(each.str.starts_with("0000").fill_null(False), None) for each in dated
                )
                progress.advance()

        untyped = frozenset(name for name in names if types[name] in numbers | dates)
        return Sheet(place, spooled(batches()), untyped=untyped, notes=notes)


def _settings(url: str) -> dict[str, Any]:
    try:
        address = urlsplit(url)
        port = address.port or 3306
    except ValueError:
        raise InputError(
            f"Cannot read the address {public_name(url)}. In a password, write @ as %40 and / as "
            "%2F."
        ) from None
    parameters: dict[str, Any] = dict(parse_qsl(address.query))
    if parameters.keys() - set(_PARAMETERS):
        raise InputError(f"A MySQL address takes only the parameters {', '.join(_PARAMETERS)}.")
    if "ssl_ca" in parameters:
        parameters |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    return parameters | {
        "host": address.hostname or "localhost",
        "port": port,
        "user": unquote(address.username or ""),
        "password": unquote(address.password or "").encode(),
        "database": unquote(address.path.lstrip("/")) or None,
    }
