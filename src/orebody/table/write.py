"""Writing tables to files: whole or not at all, and with text that stays text."""

import json
from collections.abc import Callable, Mapping
from datetime import date, time, timedelta
from decimal import Decimal
from importlib import import_module
from pathlib import Path

import polars as pl

from orebody.core.files import replacing
from orebody.core.words import Format

Tables = Mapping[str, pl.DataFrame]
Formats = Mapping[str, Format]

# Cells that a spreadsheet would run. One that already has apostrophes gains one, so that reading,
# which takes one off, gives back exactly what was written.
_FORMULA = r"^(\s*'*[=+\-@])"


def write_tables(path: Path, tables: Tables, formats: Formats | None = None) -> None:
    """Writes all the tables if the format can hold several, and otherwise the first."""
    writer = WRITERS[path.suffix.lower()]
    with replacing(path) as scratch:
        writer(scratch, tables, formats or {})


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with lists and other nested values as text, for formats that have none."""
    return frame.with_columns(_flat(column) for column in frame)


def _flat(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join(", ")
    if dtype.is_nested() or dtype in (pl.Duration, pl.Binary):
        texts = [None if value is None else json_text(value) for value in column.to_list()]
        return pl.Series(column.name, texts, pl.String)
    return column.cast(pl.String) if dtype in (pl.Enum, pl.Categorical, pl.Null) else column


def json_text(value: object) -> str:
    """JSON with unrounded numbers, ISO dates, and null for what JSON cannot hold."""
    if isinstance(value, pl.DataFrame):
        return _json_rows(value)
    if isinstance(value, Mapping):
        members = (f"{json.dumps(str(key))}: {json_text(item)}" for key, item in value.items())
        return f"{{{', '.join(members)}}}"
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(json_text, value))}]"
    if isinstance(value, Decimal):
        return str(value)
    if isinstance(value, float) and not abs(value) < float("inf"):
        return "null"
    if isinstance(value, date | time):
        return json.dumps(value.isoformat())
    if isinstance(value, timedelta):
        return json.dumps(value.total_seconds())
    return json.dumps(value, default=str)


def _json_rows(frame: pl.DataFrame) -> str:
    if any(dtype in (pl.Decimal, pl.Binary, pl.Duration) for dtype in frame.dtypes):
        return json_text(frame.to_dicts())  # Polars would write decimals as text
    return frame.with_columns(_iso(column) for column in frame).write_json()


def _iso(column: pl.Series) -> pl.Series:
    if not isinstance(column.dtype, pl.Datetime):
        return column
    return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else ""))


def _main(tables: Tables) -> pl.DataFrame:
    return next(iter(tables.values()))


def _write_delimited(path: Path, tables: Tables, _formats: Formats) -> None:
    def inert(text: pl.Series) -> pl.Series:
        return text.str.replace(_FORMULA, "'$1")

    frame = flattened(_main(tables))
    frame = frame.with_columns(inert(c) if c.dtype == pl.String else _iso(c) for c in frame)
    frame.columns = inert(pl.Series(frame.columns, dtype=pl.String)).to_list()
    frame.write_csv(path, separator="\t" if path.suffix.lower() == ".tsv" else ",")


def _write_parquet(path: Path, tables: Tables, _formats: Formats) -> None:
    _main(tables).write_parquet(path)


def _write_json(path: Path, tables: Tables, _formats: Formats) -> None:
    path.write_text(_json_rows(_main(tables)) + "\n", encoding="utf-8")


def _write_workbook(path: Path, tables: Tables, formats: Formats) -> None:
    import_module("orebody.table.write_workbook").write_workbook(path, tables, formats)


WRITERS: dict[str, Callable[[Path, Tables, Formats], None]] = {
    ".csv": _write_delimited,
    ".tsv": _write_delimited,
    ".xlsx": _write_workbook,
    ".parquet": _write_parquet,
    ".json": _write_json,
}
