"""Excel output: a sheet a table, typed and formatted, with no cell that can run."""

import math
import re
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import polars as pl
import xlsxwriter

from orebody.core.errors import LimitError
from orebody.core.files import replacing
from orebody.core.names import distinct_names
from orebody.core.progress import step
from orebody.core.words import Format, counted, label, quoted
from orebody.table.values import flattened
from orebody.table.writers import Formats, Tables

_MOST_ROWS, _MOST_COLUMNS, _LONGEST_TEXT = 1_048_575, 16_384, 32_767
_FIRST_DAY = date(1900, 3, 1)  # Excel's calendar is a day out before this
_MOST_DIGITS = 15


def write(
    path: Path, tables: Tables, formats: Formats, first: Callable[[Any], None] | None = None
) -> None:
    """`first` adds sheets of its own, in any order of cells."""
    frames = [_checked(name, flattened(frame)) for name, frame in tables.items()]
    titles = distinct_names(
        re.sub(r"[][:*?/\\']", " ", name).strip()[:27] or "Sheet" for name in tables
    )
    with (
        replacing(path) as scratch,
        xlsxwriter.Workbook(scratch, {"constant_memory": not first}) as book,
    ):
        if first:
            first(book)
        for title, frame in zip(titles, frames, strict=True):
            _write_sheet(book, book.add_worksheet(title), frame, formats)


def with_text_cut(tables: Tables) -> tuple[dict[str, pl.DataFrame], list[str]]:
    """The tables with any text that no cell holds cut after a whole word, and notes of that."""
    frames, notes = {name: flattened(frame) for name, frame in tables.items()}, []
    for name, frame in frames.items():
        for column in frame.select(pl.selectors.string()):
            if len(places := (column.str.len_chars() > _LONGEST_TEXT).arg_true()):
                heads = column.gather(places).str.head(_LONGEST_TEXT)
                cut = heads.str.replace(r"\s\S{0,2000}$", "")
                frames[name] = frames[name].with_columns(column.clone().scatter(places, cut))
                notes.append(
                    f"In the workbook, {quoted(column.name)} is cut in "
                    f"{counted(len(places), 'row')} of {quoted(name)}: an Excel cell holds "
                    f"{_LONGEST_TEXT:,} characters. A .csv or .parquet file keeps it all."
                )
    return frames, notes


def _checked(name: str, frame: pl.DataFrame) -> pl.DataFrame:
    way_out = "Write it as .csv or .parquet instead."
    if frame.height > _MOST_ROWS or frame.width > _MOST_COLUMNS:
        raise LimitError(
            f"The table {quoted(name)} has {frame.height:,} rows and {frame.width:,} columns, but "
            f"an Excel sheet holds {_MOST_ROWS:,} and {_MOST_COLUMNS:,}. {way_out}"
        )
    for column in frame.select(pl.selectors.string()):
        if (column.str.len_chars() > _LONGEST_TEXT).any():
            raise LimitError(
                f"Column {quoted(column.name)} has text longer than the {_LONGEST_TEXT:,} "
                f"characters of an Excel cell. {way_out}"
            )
    return frame.with_columns(_holdable(column) for column in frame)


def _holdable(column: pl.Series) -> pl.Series:
    """The column as text if Excel would change its values: long integers, zones, early dates."""
    dtype = column.dtype
    if dtype.is_integer() and (column.cast(pl.Float64).abs() >= 10**_MOST_DIGITS).any():
        return column.cast(pl.String)
    if isinstance(dtype, pl.Date | pl.Datetime) and (
        getattr(dtype, "time_zone", None) or (column.cast(pl.Date) < _FIRST_DAY).any()
    ):
        return column.dt.to_string("iso:strict")
    return column


def _number_format(column: pl.Series, shown: Format | None) -> str:
    dtype = column.dtype
    if dtype.is_temporal():
        day, clock = "yyyy-mm-dd", "hh:mm:ss"
        return day if dtype == pl.Date else clock if dtype == pl.Time else f"{day} {clock}"
    if not dtype.is_numeric() or shown is None:
        return "0" if dtype.is_integer() else "General"  # General shows long integers as 1E+11
    if shown.style == "plain":
        return "0" if dtype.is_integer() else "General"
    decimals = shown.decimals(column.drop_nulls().head(1000))
    digits = "#,##0" + ("." + "0" * decimals if decimals else "")
    return (
        digits + "%" if shown.style == "percent" else f'"{shown.symbol}"{digits}'.removeprefix('""')
    )


def _write_sheet(book: Any, sheet: Any, frame: pl.DataFrame, formats: Formats) -> None:
    heading = book.add_format({"bold": True, "bottom": 1, "bg_color": "#EEF2F6"})
    styles = []
    for at, column in enumerate(frame):
        styles.append(
            book.add_format({"num_format": _number_format(column, formats.get(column.name))})
        )
        longest = max(len(label(value)) for value in [column.name, *column.head(200)])
        sheet.set_column(at, at, min(longest + 4, 70))
        sheet.write_string(0, at, column.name, heading)
    sheet.freeze_panes(1, 0)
    if frame.width:
        sheet.autofilter(0, 0, frame.height, frame.width - 1)
    with step(f"Writing {sheet.name}", frame.height) as progress:
        writers = [_cell_writer(sheet, column) for column in frame]
        for line, row in enumerate(frame.iter_rows(), 1):
            for at, value in enumerate(row):
                if value is not None:
                    writers[at](line, at, value, styles[at])
            progress.advance()


def _cell_writer(sheet: Any, column: pl.Series) -> Any:
    """The typed calls never turn text into a formula or a link, as `write` would."""
    if column.dtype.is_float() and not column.is_finite().all():
        return lambda line, at, value, style: (
            sheet.write_number(line, at, value, style)
            if math.isfinite(value)
            else sheet.write_string(line, at, str(value))
        )
    if column.dtype.is_numeric():
        return sheet.write_number
    if column.dtype.is_temporal():
        return sheet.write_datetime
    return sheet.write_boolean if column.dtype == pl.Boolean else sheet.write_string
