"""Excel and OpenDocument workbooks: xlsx, xlsm, xlsb, xls and ods."""

import re
import zipfile
import zlib
from collections.abc import Sequence
from datetime import date, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
import python_calamine as calamine

from orebody.core.errors import InputError, LimitError
from orebody.core.names import find, resolve, words_of
from orebody.core.progress import step
from orebody.core.words import label, listing, quoted
from orebody.table.formats.layout import HEAD_ROWS, find_layout, without_filler, without_footnotes
from orebody.table.formats.sheet import Sheet
from orebody.table.kinds import named_as_code
from orebody.table.options import ReadOptions

MOST_UNPACKED = 4 << 30
MOST_CELLS = 100_000_000  # in the rectangle around a sheet's filled cells

_FILLED_FAR_COLUMN = re.compile(rb'<(?:\w+:)?c r="([A-Z]{2,3})\d+"[^>/]*>')
_FILLED_ROW = re.compile(rb'<(?:\w+:)?c r="[A-Z]+(\d{5,})"[^>/]*>')


def table_names(path: Path) -> list[str]:
    return [name for name, sheet in _load(path, None).items() if sheet.height]


def open_sheet(path: Path, options: ReadOptions) -> Sheet:
    asked = options.get("sheet") or options.get("table")
    sheets = _load(path, asked)
    chosen = max(sheets, key=lambda name: _size(sheets[name]) if len(sheets) > 1 else 0)
    sheet, place, notes = sheets[chosen], path.name, {}
    if others := [quoted(name) for name in sheets if name != chosen and sheets[name].height]:
        notes["sheet"] = (
            f"Read the sheet {quoted(chosen)} of {place}, its largest table. --sheet can name "
            f"{listing(others, joiner='or')}."
        )
    rows = sheet.to_python()
    head = [[_text(cell).strip() for cell in row] for row in rows[:HEAD_ROWS]]
    layout = find_layout(head, options.get("header"), place)
    notes |= layout.notes
    if _fill_merged(sheet, rows, layout.first_row, layout.names):
        notes["merged"] = f"In {place}, a label merged over several rows was given to each of them."
    body = rows[layout.first_row :]
    by_column = zip(*body, strict=True) if body else [()] * len(layout.names)
    frame = pl.DataFrame(
        [_column(name, cells) for name, cells in zip(layout.names, by_column, strict=True)]
    )
    frame = without_filler(without_footnotes(frame, place, notes), layout, place, notes)
    return Sheet(
        place,
        lambda: iter([frame]),
        typed_by_hand=True,
        unnamed=layout.unnamed,
        choices=() if asked else tuple(dict.fromkeys([chosen, *sheets])),
        notes=notes,
    )


def _load(path: Path, asked: str | None) -> dict[str, Any]:
    """The sheet that was asked for, or all the visible ones."""
    try:
        _refuse_huge(path)
        with step(f"Reading {path.name}"), path.open("rb") as file:
            is_ods = b"opendocument" in file.peek(128)[:128]  # whose merged cells cannot be listed
            book = calamine.CalamineWorkbook.from_filelike(file)
            grids = [
                each
                for each in book.sheets_metadata
                if each.typ == calamine.SheetTypeEnum.WorkSheet
            ]
            names = [
                each.name for each in grids if each.visible == calamine.SheetVisibleEnum.Visible
            ]
            if asked is not None:
                names = [_named(asked, [each.name for each in grids], path)]
            sheets = {
                name: book.get_sheet_by_name(name, load_merged_cells=not is_ods) for name in names
            }
    except (calamine.CalamineError, zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path.name} cannot be opened as a workbook: {error}.") from error
    if not sheets:
        raise InputError(f"{path.name} has no visible sheet with rows.")
    return sheets


def _named(asked: str, names: list[str], path: Path) -> str:
    """The sheet of that name, or else at that place, counting from 1."""
    by_place = {str(at): name for at, name in enumerate(names, 1)}
    return find(asked, names) or by_place.get(asked) or resolve(asked, names, "sheet", path.name)


def _refuse_huge(path: Path) -> None:
    """A small file can unpack to gigabytes, or hold one far cell that makes a vast empty grid."""
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MOST_UNPACKED:
            raise LimitError(
                f"{path.name} unpacks to over {MOST_UNPACKED >> 30} GB. Save it as CSV."
            )
        for name in (
            name for name in archive.namelist() if name.endswith(".xml") and "sheets/" in name
        ):
            columns, last_row = 26, 0
            with archive.open(name) as xml:
                while chunk := xml.read(1 << 24):
                    for letters in set(_FILLED_FAR_COLUMN.findall(chunk)):
                        columns = max(
                            columns,
                            sum((code - 64) * 26**at for at, code in enumerate(letters[::-1])),
                        )
                    last_row = max([last_row, *map(int, _FILLED_ROW.findall(chunk[-(1 << 20) :]))])
            if columns * last_row > MOST_CELLS:
                raise LimitError(
                    f"A sheet of {path.name} spans {last_row:,} rows and {columns:,} columns; the "
                    "limit is "
                    f"{MOST_CELLS:,} cells. Look for a stray cell far from the table."
                )


def _size(sheet: Any) -> float:
    """About how many cells are filled. A column of remarks counts for less than a table."""
    head = sheet.to_python(nrows=HEAD_ROWS)
    filled = (sum(cell != "" for cell in row) for row in head)
    return float(
        sum(count if count > 1 else count / 10 for count in filled)
        * sheet.height
        / max(len(head), 1)
    )


def _fill_merged(sheet: Any, rows: list[list[Any]], first_row: int, names: list[str]) -> bool:
    """Repeats a merged label down its rows. A merged amount stays once, so that it adds up once."""
    top, left = sheet.start or (0, 0)
    filled = False
    for (start, column), (stop, _) in sheet.merged_cell_ranges or ():
        start, stop, column = start - top, min(stop - top, len(rows) - 1), column - left
        if first_row <= start < stop and 0 <= column < len(names):
            value, name = rows[start][column], names[column]
            is_label = (
                column == 0
                or named_as_code(name)
                or {"year", "month", "week", "quarter"} & set(words_of(name))
            )
            if is_label or not isinstance(value, int | float):
                filled = True
                for row in rows[start + 1 : stop + 1]:
                    row[column] = value
    return filled


def _text(cell: object) -> str:
    return label(float(f"{cell:.15g}") if isinstance(cell, float) else cell)


def _column(name: str, cells: Sequence[Any]) -> pl.Series:
    """Numbers, dates and booleans as the workbook typed them; anything mixed as text."""
    values = [None if cell == "" else cell for cell in cells]
    types = set(map(type, values)) - {type(None)}
    if types and types <= {int, float}:
        return _without_noise(pl.Series(name, values, pl.Float64))
    if types in ({date}, {bool}):
        return pl.Series(name, values)
    if types and types <= {date, datetime}:
        return pl.Series(name, values, pl.Datetime("us"), strict=False)
    return pl.Series(name, [None if value is None else _text(value) for value in values], pl.String)


def _without_noise(values: pl.Series) -> pl.Series:
    """A spreadsheet stores 41.913599999999995 for the 41.9136 that it shows and exports."""
    numbers = values.to_numpy()
    largest = np.nanmax(np.abs(numbers))
    if not largest < 2**53:
        return values
    if np.nanmax(np.abs(numbers % 1)) == 0:
        return values.cast(pl.Int64)
    rounded = np.round(numbers, 6)
    noise = np.maximum(min(1e-10, 1e-14 * largest), 4e-16 * np.abs(numbers))
    if largest >= 1e9 or (np.abs(numbers - rounded) > noise).any():
        return values
    return pl.Series(values.name, rounded + 0.0, nan_to_null=True)
