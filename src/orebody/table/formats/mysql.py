"""MySQL and MariaDB through PyMySQL, unbuffered and in a read-only transaction."""

from collections.abc import Iterator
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
from orebody.table.formats.sheet import Sheet, as_text, column_names, spooled
from orebody.table.options import ReadOptions

_TABLES = """
SELECT table_name, coalesce(table_rows, 0) FROM information_schema.tables
WHERE table_schema = database() ORDER BY 1
"""
_PARAMETERS = ("ssl_ca", "ssl_cert", "ssl_key", "unix_socket")


def open_sheet(url: str, options: ReadOptions) -> Sheet:
    try:
        import pymysql
        from pymysql.constants import FIELD_TYPE as TYPES
    except ImportError:
        raise missing_driver("mysql") from None
    numbers = {TYPES.TINY, TYPES.SHORT, TYPES.INT24, TYPES.LONG, TYPES.LONGLONG, TYPES.YEAR}
    numbers |= {TYPES.FLOAT, TYPES.DOUBLE, TYPES.DECIMAL, TYPES.NEWDECIMAL}
    dates = {TYPES.DATE, TYPES.DATETIME, TYPES.TIMESTAMP}
    place = public_name(url)
    notes: dict[str, str] = {}
    try:
        encoders: Any = pymysql.converters.encoders
        # With no decoders every value arrives as the server's own text, digit for digit.
        connection = pymysql.connect(
            **_settings(url),
            conv=encoders,
            cursorclass=pymysql.cursors.SSCursor,
        )
        with connection, step(f"Reading {place}") as progress:
            cursor = connection.cursor()
            cursor.execute("SET SESSION TRANSACTION READ ONLY")
            if (query := options.get("sql")) is None:
                cursor.execute(_TABLES)
                sizes = {name: partial(int, rows) for name, rows in cursor.fetchall()}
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
                        each.set(each.str.starts_with("0000").fill_null(False), None)
                        for each in dated
                    )
                    progress.advance()

            untyped = frozenset(name for name in names if types[name] in numbers | dates)
            return Sheet(place, spooled(batches()), untyped=untyped, notes=notes)
    except pymysql.MySQLError as error:
        raise failure(url, error) from None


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
