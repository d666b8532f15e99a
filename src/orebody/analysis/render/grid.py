"""A block's table as rows of formatted text, for the terminal and the page alike."""

from collections.abc import Mapping
from dataclasses import dataclass

import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import NUMBER, Format, counted, label, p_text


@dataclass(frozen=True)
class Grid:
    headings: list[str]
    columns: list[list[str]]
    numeric: list[bool]
    all_rows: int
    all_columns: int
    totals: list[bool]

    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns, strict=True))

    def shortfall(self, shown_columns: int) -> str:
        """Says so if the table is shortened."""
        cuts = []
        if len(self.totals) < self.all_rows:
            cuts.append(f"{len(self.totals):,} of {counted(self.all_rows, 'row')}")
        if shown_columns < self.all_columns:
            cuts.append(f"{shown_columns:,} of {counted(self.all_columns, 'column')}")
        return f"Showing {' and '.join(cuts)}." if cuts else ""


def grid(block: Block, formats: Mapping[str, Format], most_rows: int, most_columns: int) -> Grid:
    assert block.table is not None
    height = block.table.height
    # Hiding a row or two would take as much room as showing them.
    shown = list(range(height if height <= most_rows + 2 else most_rows))
    if len(shown) < height and height - 1 in block.total_rows:
        shown.append(height - 1)
    frame = block.table[shown, :most_columns] if height else block.table[:, :most_columns]
    formats = {**formats, **block.formats}
    all_rows, all_columns = block.full_size or block.table.shape
    return Grid(
        headings=list(block.headings or frame.columns)[:most_columns],
        columns=[_cells(column, formats.get(column.name)) for column in frame],
        numeric=[column.dtype.is_numeric() or column.name in formats for column in frame],
        all_rows=all_rows,
        all_columns=all_columns,
        totals=[row in block.total_rows for row in shown],
    )


def _cells(column: pl.Series, shown_as: Format | None) -> list[str]:
    values = column.to_list()
    if not column.dtype.is_numeric():
        return ["" if value is None else label(value) for value in values]
    if column.name.endswith("p_value"):
        return [
            "" if value is None else p_text(value).removeprefix("p ").removeprefix("= ")
            for value in values
        ]
    shown_as = shown_as or NUMBER
    decimals = shown_as.decimals(value for value in values if value is not None)
    return ["" if value is None else shown_as(value, decimals) for value in values]
