"""Weka's ARFF. Categories are declared, in their own order where they have one."""

from pathlib import Path

import polars as pl

from orebody.core.files import replacing
from orebody.table.kinds import GROUPING_KINDS, natural_order
from orebody.table.table import Table
from orebody.table.values import texts
from orebody.table.writers import Formats, Tables

_ESCAPES = {"\\": "\\\\", "'": "\\'", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


def write(path: Path, tables: Tables, _formats: Formats) -> None:
    name, frame = next(iter(tables.items()))
    table = Table(frame)
    names = _quoted(pl.Series([name, *frame.columns]))
    declared, cells = zip(*(_attribute(table, column) for column in frame.columns), strict=True)
    header = [f"@relation {names[0]}", ""]
    header += [
        f"@attribute {column} {kind}" for column, kind in zip(names[1:], declared, strict=True)
    ]
    with replacing(path) as scratch, scratch.open("wb") as file:
        file.write("\n".join([*header, "", "@data", ""]).encode())
        pl.DataFrame(list(cells)).write_csv(
            file, include_header=False, quote_style="never", null_value="?"
        )


def _quoted(cells: pl.Series) -> pl.Series:
    quoted = "'" + cells.str.replace_many(_ESCAPES) + "'"
    return cells.zip_with(cells.str.contains(r"^[A-Za-z0-9_.-]+$").fill_null(True), quoted)


def _attribute(table: Table, name: str) -> tuple[str, pl.Series]:
    values = table.frame[name]
    if values.dtype.is_numeric():
        return "numeric", values.cast(pl.String).str.replace("inf", "Infinity")
    if values.dtype == pl.Date:
        return 'date "yyyy-MM-dd"', values.dt.to_string("%Y-%m-%d")
    if isinstance(values.dtype, pl.Datetime):
        java, ours = "yyyy-MM-dd'T'HH:mm:ss", "%Y-%m-%dT%H:%M:%S"
        if (values.dt.microsecond() > 0).any():
            java, ours = f"{java}.SSS", f"{ours}%.3f"
        if values.dtype.time_zone:
            java, ours = f"{java}Z", f"{ours}%z"
        return f'date "{java}"', values.dt.to_string(ours)
    text = texts(values)
    if table.kind(name) not in GROUPING_KINDS or not text.count():
        return "string", _quoted(text)
    if isinstance(values.dtype, pl.Enum):
        members = values.dtype.categories
    else:
        members = text.unique().drop_nulls().sort()
        members = pl.Series(natural_order(members.to_list()) or members)
    return f"{{{','.join(_quoted(members))}}}", _quoted(text)
