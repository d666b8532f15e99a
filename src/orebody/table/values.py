"""Values in the forms that files and engines can hold: flat, ISO, or JSON."""

import json
from collections.abc import Mapping
from datetime import date, time, timedelta
from decimal import Decimal

import polars as pl


def flattened(frame: pl.DataFrame) -> pl.DataFrame:
    """The frame with lists and other nested values as text, for formats that have none."""
    return frame.with_columns(_flat(column) for column in frame)


def texts(column: pl.Series) -> pl.Series:
    """Any column as text."""
    return _flat(column).cast(pl.String)


def _flat(column: pl.Series) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, pl.List) and not dtype.inner.is_nested():
        return column.cast(pl.List(pl.String)).list.join(", ")
    if dtype.is_nested() or dtype in (pl.Duration, pl.Binary):
        cells = [None if value is None else json_text(value) for value in column.to_list()]
        return pl.Series(column.name, cells, pl.String)
    return column.cast(pl.String) if dtype in (pl.Enum, pl.Categorical, pl.Null) else column


class Raw(str):
    """Text that is JSON already."""


def json_text(value: object) -> str:
    """JSON with unrounded numbers, ISO dates, and null for what JSON cannot hold."""
    if isinstance(value, Raw):
        return value
    if isinstance(value, pl.DataFrame):
        return "[" + json_lines(value)[:-1].replace("\n", ",") + "]"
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
    if isinstance(value, bytes):
        return json.dumps(value.hex())
    if isinstance(value, timedelta):
        return json.dumps(value.total_seconds())
    return json.dumps(value, default=str)


def json_lines(frame: pl.DataFrame) -> str:
    """A JSON object on a line for each row."""
    if any(dtype in (pl.Decimal, pl.Binary, pl.Duration) for dtype in frame.dtypes):
        # Polars would write decimals as text.
        return "".join(json_text(row) + "\n" for row in frame.iter_rows(named=True))
    return frame.with_columns(iso(column) for column in frame).write_ndjson()


def iso(column: pl.Series) -> pl.Series:
    """Times as ISO text, with their zone; any other column as it is."""
    if not isinstance(column.dtype, pl.Datetime):
        return column
    return column.dt.to_string("%Y-%m-%dT%H:%M:%S%.f" + ("%:z" if column.dtype.time_zone else ""))
