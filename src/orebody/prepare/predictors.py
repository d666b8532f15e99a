"""Second thoughts on the columns that look like identifiers, before a model leaves them out."""

from collections.abc import Collection
from dataclasses import replace
from itertools import compress

import polars as pl

from orebody.core.names import find
from orebody.core.pool import run_each
from orebody.table.kinds import named_as_code
from orebody.table.read import read_cells
from orebody.table.table import Column, Table

_MOST_CODES, _LEAST_REPEATS = 60, 10


def as_predictors(table: Table, stated: Collection[str]) -> Table:
    """A code that keeps repeating is a category, and a dataframe's text may be numbers or dates.

    Columns whose kind was `stated` keep it.
    """
    known, typed, notes = dict(table.known), [], []

    def is_doubtful(name: str) -> bool:
        return not find(name, stated) and table.kind(name) == "identifier"

    doubts = run_each(is_doubtful, table.names, table.frame.height > 20_000)
    for name in compress(table.names, doubts):
        values = table.frame[name]
        if named_as_code(name):
            if values.n_unique() <= min(_MOST_CODES, values.count() / _LEAST_REPEATS):
                known[name] = replace(table.about(name), kind="category")
        elif values.dtype == pl.String:
            cells = read_cells(values)
            if cells.kind(name) in ("number", "date") and not cells.about(name).doubt:
                typed.append(cells.frame[name])
                known[name] = Column(cells.kind(name), cells.about(name).unit)
                notes.append(f"{name} is text, and was read as {cells.kind(name)}s.")
    if known == table.known:
        return table
    frame = table.frame.with_columns(typed)
    return Table(frame, table.name, (*table.notes, *notes), known, table.places)
