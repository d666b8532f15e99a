"""PostgreSQL through ADBC, in a read-only transaction."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import polars as pl

from orebody.core.errors import InputError
from orebody.core.progress import on_cancel, step
from orebody.table.formats.database import (
    chosen_table,
    failure,
    missing_driver,
    public_name,
    select_all,
)
from orebody.table.formats.declared import Declared
from orebody.table.formats.sheet import Sheet, column_names, spooled
from orebody.table.options import ReadOptions

_TABLES = """
SELECT c.relname::text, n.nspname::text, pg_table_is_visible(c.oid), pg_relation_size(c.oid),
  c.oid::bigint, c.relkind IN ('r', 'p')
FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^(pg_|information_schema$)' AND has_table_privilege(c.oid, 'SELECT')
ORDER BY 2, 1
"""
_CONSTRAINTS = """
SELECT c.conrelid::bigint, c.conname::text, ours.attname::text, c.confrelid::bigint,
  theirs.attname::text
FROM pg_constraint c
CROSS JOIN unnest(c.conkey, c.confkey) WITH ORDINALITY AS k (ours, theirs, place)
JOIN pg_attribute ours ON ours.attrelid = c.conrelid AND ours.attnum = k.ours
LEFT JOIN pg_attribute theirs ON theirs.attrelid = c.confrelid AND theirs.attnum = k.theirs
WHERE c.contype IN ('p', 'f') ORDER BY 1, c.conkey, 2, k.place
"""
# ADBC gives `money` as cents and many other types as raw bytes, so the rest are fetched as text.
_NATIVE = {"boolean", "smallint", "integer", "bigint", "real", "double precision", "date"}
_NATIVE |= {
    "timestamp without time zone",
    "timestamp with time zone",
    "text[]",
    "integer[]",
    "bigint[]",
}
_EXACT = ("numeric", "money")


@contextmanager
def _cursor(url: str) -> Iterator[Any]:
    try:
        from adbc_driver_postgresql import dbapi
    except ImportError:
        raise missing_driver("postgres") from None
    try:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.execute("SET TRANSACTION READ ONLY")
            yield cursor
    except (dbapi.Error, OSError, ValueError) as error:
        if isinstance(error, InputError):
            raise
        raise failure(url, error) from None


def declared(url: str) -> Declared:
    with _cursor(url) as cursor:
        names = {
            number: name if visible else f"{schema}.{name}"
            for name, schema, visible, _, number, is_table in cursor.execute(_TABLES).fetchall()
            if is_table
        }
        rows = [
            (names[table], constraint, column, names.get(parent), other)
            for table, constraint, column, parent, other in cursor.execute(_CONSTRAINTS).fetchall()
            if table in names and (parent in names or not parent)
        ]
    return Declared.of(list(names.values()), rows)


def open_sheet(url: str, options: ReadOptions) -> Sheet:
    place = public_name(url)
    notes: dict[str, str] = {}
    with _cursor(url) as cursor, step(f"Reading {place}") as progress:
        query = options.get("sql") or _table_query(cursor, options, place, notes)
        query, names, exact = _with_casts(cursor, query.strip().rstrip(";"))

        def batches() -> Iterator[pl.DataFrame]:
            reader = cursor.execute(query).fetch_record_batch()
            yield pl.DataFrame(reader.schema.empty_table().rename_columns(names))
            for batch in reader:
                yield pl.DataFrame(batch.rename_columns(names))
                progress.advance()

        with on_cancel(cursor.adbc_cancel):
            return Sheet(place, spooled(batches()), untyped=exact, notes=notes)


def _table_query(cursor: Any, options: ReadOptions, place: str, notes: dict[str, str]) -> str:
    found = [row[:4] for row in cursor.execute(_TABLES).fetchall()]
    tables = {
        name if visible else f"{schema}.{name}": (schema, name, size)
        for name, schema, visible, size in found
    }
    if options.get("table"):
        tables |= {f"{schema}.{name}": (schema, name, size) for name, schema, _, size in found}
    chosen = chosen_table(
        {key: partial(int, each[2]) for key, each in tables.items()}, options, place, notes
    )
    schema, name, _ = tables[chosen]
    return select_all("postgres", name, schema)


def _with_casts(cursor: Any, query: str) -> tuple[str, list[str], frozenset[str]]:
    """The query with each column in a type that arrives intact; all names; the decimals' names."""
    described = cursor.execute(f"SELECT * FROM ({query}\n) AS q LIMIT 0").description
    cursor.fetchall()
    names = column_names(each[0] for each in described)
    columns = [f"c{at}" for at in range(len(names))]
    source = f"({query}\n) AS q ({', '.join(columns)})"
    asking = ", ".join(f"pg_typeof({column})::text AS {column}" for column in columns)
    types = cursor.execute(
        f"SELECT {asking} FROM (SELECT 1) AS one LEFT JOIN (SELECT * FROM {source} LIMIT 0) AS "
        "none ON true"
    ).fetchall()[0]
    picked = [
        column
        if kind in _NATIVE
        else f"{column}::numeric::text"
        if kind in _EXACT
        else f"{column}::text"
        for column, kind in zip(columns, types, strict=True)
    ]
    exact = frozenset(name for name, kind in zip(names, types, strict=True) if kind in _EXACT)
    return f"SELECT {', '.join(picked)} FROM {source}", names, exact
