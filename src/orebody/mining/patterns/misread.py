"""Files that read as one thing, and to anyone who looks for baskets are plainly another."""

import os
from collections.abc import Callable
from dataclasses import replace

import polars as pl

from orebody.analysis.inputs import Data, load
from orebody.mining.patterns.coding import is_prose
from orebody.mining.patterns.lines import LineOptions, named_as, not_ignored
from orebody.table.formats.baskets import ITEMS
from orebody.table.read import read_cells
from orebody.table.table import Table


def load_as_meant(
    data: Data,
    options: LineOptions,
    needed: Callable[[list[str]], list[str] | None],
    is_unnamed: bool,
) -> Table:
    """`is_unnamed`: the user named no column, so the file may have no header."""
    table = load(data, options, needed, is_unnamed)
    if not is_unnamed or not isinstance(data, str | os.PathLike) or table.frame.is_empty():
        return table
    if table.frame.schema == {ITEMS: pl.List(pl.String)}:
        if is_prose(table.frame[ITEMS].head(500).list.join(",")):
            return load(data, options, needed)
        return _under_header(table) or _as_columns(table) or table
    name = named_as("items", not_ignored(list(table.names), options))
    if name and table.frame[name].dtype.is_numeric() and not named_as("item", table.names):
        # "101,102" passes for one number.
        listed = load(data, options | {"kind": {name: "items", **(options.get("kind") or {})}})
        cells = listed.frame[name]
        if cells.dtype == pl.String and cells.str.contains(",").sum() * 3 > len(cells):
            return listed
    return table


def _under_header(table: Table) -> Table | None:
    """`Order,Items` above lines such as `T1,milk,bread`."""
    lines = table.frame[ITEMS]
    header = lines[0].to_list()
    is_owner = named_as("order", header[:1]) or named_as("customer", header[:1])
    if not (len(header) == 2 and is_owner and named_as("items", header[1:])):
        return None
    frame = pl.DataFrame({header[0]: lines.list.first(), header[1]: lines.list.slice(1)})
    return replace(table, frame=frame[1:], known={})


def _as_columns(table: Table) -> Table | None:
    """Lines of `1,milk` or `1,2025-03-30,milk` with no header: a code first and a name last."""
    lines = table.frame[ITEMS]
    lengths = lines.list.len().unique().to_list()
    if lengths not in ([2], [3]):
        return None
    columns = [lines.list.get(at).alias(f"column{at + 1}") for at in range(lengths[0])]
    first, last = columns[0], columns[-1]
    is_coded = first.str.contains(r"\d").all() and not last.str.contains(r"^\d+$").all()
    if not is_coded or first.is_in(last.implode()).any():
        return None
    note = f"{table.name} has no header, so its columns are named column1 to {last.name}."
    typed = [read_cells(each).use(each.name) for each in columns]
    return Table(pl.DataFrame(typed), table.name, (*table.notes, note))
