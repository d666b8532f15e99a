"""How a table's rows lie in files. A change rewrites the segments that hold its loads, no more."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from datetime import datetime

from sqlglot import exp

from orebody.table import sql
from orebody.table.duck import parquet
from orebody.warehouse.catalog import StoredFile
from orebody.warehouse.draft import Draft
from orebody.warehouse.schema import LOAD, set_aside_of
from orebody.warehouse.state import Segment

USUAL_ROWS = 2_000_000
SMALL_ROWS = 250_000
MOST_SMALL = 8
_MOST_WRITTEN = 16  # each costs a pass over the dimensions


def to_rewrite(segments: Sequence[Segment], touched: Collection[int]) -> list[Segment]:
    """Those that hold a touched load, those without rows, and the small ones if they are many."""
    chosen = [
        each for each in segments if not each.rows or not each.rows.keys().isdisjoint(touched)
    ]
    small = [
        each for each in segments if each not in chosen and sum(each.rows.values()) < SMALL_ROWS
    ]
    return chosen + small if len(small) >= MOST_SMALL else chosen


def grouped(rows: Mapping[int, int]) -> Iterator[list[int]]:
    """The loads in their order, a segment's worth at a time."""
    enough = max(USUAL_ROWS, sum(rows.values()) // _MOST_WRITTEN)
    group: list[int] = []
    size = 0
    for load, count in rows.items():
        if size and size + count > enough:
            yield group
            group, size = [], 0
        group.append(load)
        size += count
    if group:
        yield group


def segment_of(draft: Draft, files: Sequence[StoredFile]) -> tuple[Segment, Counter[int]]:
    """Of a file of loaded rows and perhaps one of rows set aside; and the first's rows by load."""
    loaded, *aside = (draft.counts(parquet([draft.path(each.path)]), LOAD) for each in files)
    rows = dict(sorted(sum(aside, loaded).items()))
    return Segment(rows, files[0].path, files[1].path if any(aside) else None), loaded


def place(draft: Draft, table: str, segments: Sequence[Segment], new: Sequence[StoredFile]) -> None:
    """Makes these segments' files, old or new, the table's and its set-aside table's."""
    aside = set_aside_of(table)
    known = [*draft.files.get(table, ()), *draft.files.pop(aside, ()), *new]
    files = {file.path: file for file in known}
    draft.files[table] = [files[each.path] for each in segments]
    if rejected := [files[each.set_aside] for each in segments if each.set_aside]:
        draft.files[aside] = rejected


def is_before(date_column: str, horizon: datetime) -> sql.Node:
    """A fact without a date has no age."""
    return sql.first_filled(sql.column(date_column) < sql.literal(horizon), exp.false())
