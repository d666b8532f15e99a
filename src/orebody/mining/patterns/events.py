"""Sequences of events, from rows of who, when and what."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from orebody.analysis.inputs import Data
from orebody.core.errors import InputError
from orebody.core.kernels import Array, read_only
from orebody.core.words import listing, quoted
from orebody.mining.patterns import coding, lines, prefix_span
from orebody.mining.patterns.baskets import Baskets
from orebody.mining.patterns.clock import Clock, read_times, with_time_of_day
from orebody.mining.patterns.frequent import Ranked
from orebody.mining.patterns.layouts import list_column
from orebody.mining.patterns.lines import LineOptions, named_as
from orebody.mining.patterns.misread import load_as_meant
from orebody.table.table import Table


@dataclass(frozen=True, eq=False)
class Events:
    """A sequence is a basket whose items have times. Items at one time are one event."""

    baskets: Baskets
    times: Array  # beside its codes
    clock: Clock

    def __len__(self) -> int:
        return len(self.baskets)

    @cached_property
    def ranked(self) -> Ranked:
        return Ranked(self.baskets, 1)

    @cached_property
    def in_order(self) -> tuple[Array, Array, Array]:
        """Offsets, ranks and times: by time and then by rank, with no item twice in an event."""
        ranks = self.ranked.rank_of[self.baskets.codes]
        return prefix_span.put_in_order(self.baskets.offsets, ranks, np.array(self.times))

    def shuffled(self, seed: int) -> "Events":
        """The same events at the same times, dealt out anew within each sequence."""
        offsets, ranks, times = self.in_order
        owners = np.repeat(np.arange(len(self)), np.diff(offsets))
        firsts = np.flatnonzero(np.append(True, (np.diff(times) != 0) | (np.diff(owners) != 0)))
        order = np.argsort(owners[firsts] + np.random.default_rng(seed).random(len(firsts)) / 2)
        dealt = np.repeat(times[firsts][order], np.diff(firsts, append=len(times)))
        codes = read_only(self.ranked.code_of[ranks].astype(np.uint32))
        return Events(replace(self.baskets, offsets=offsets, codes=codes), dealt, self.clock)


@dataclass(frozen=True)
class Columns:
    sequence: str | None
    time: str | None
    item: str | None
    items: str | None

    @property
    def named(self) -> list[str]:
        return [name for name in vars(self).values() if name is not None]

    def by_names(self, names: Sequence[str]) -> "Columns":
        free = [name for name in names if name not in self.named]
        item = self.item or (None if self.items else named_as("item", free))
        sequence = self.sequence or named_as("customer", free)
        return Columns(sequence, self.time or named_as("time", free), item, self.items)


def load_events(data: Data, given: Columns, options: LineOptions) -> Events:
    if given.item and given.items:
        raise InputError(
            "Give --item for a row an item, or --items for a list in a cell. Not both."
        )
    if given.items and isinstance(data, str | os.PathLike):
        options["kind"] = {given.items: "items", **(options.get("kind") or {})}

    def needed(names: list[str]) -> list[str] | None:
        found = given.by_names(lines.not_ignored(names, options))
        extra = (*lines.line_columns(names, options, False).values(), *options.get("ignore", ()))
        extra += tuple(name for name in names if named_as("time", [name]))
        return [*found.named, *extra] if len(found.named) == 3 else None

    table = load_as_meant(data, options, needed, not given.named)
    table.require_rows(1, "Finding sequences")
    lines.require_named(table, options)
    given = Columns(*(name and table.use(name).name for name in vars(given).values()))
    columns = _recognized(table, given, lines.not_ignored(list(table.names), options))
    lines.require_different(**vars(columns))
    notes = []
    table = with_time_of_day(table, columns.time, not given.time, options.get("ignore", ()))
    if columns != given and table.frame.width > 1:
        notes.append(lines.guess_note("sequences", **vars(columns)))
    if columns.item:
        table, _ = lines.purchases(table, options, False, columns.named)
    table = lines.without_blanks(
        replace(table, frame=table.frame.select(columns.named)), columns.named
    )
    starts = np.arange(table.frame.height)
    if columns.sequence:
        table, starts = lines.grouped_by(table, columns.sequence)
    # With a row each, there is no order but that within a cell.
    are_rows_events = columns.time or (columns.sequence and len(starts) < table.frame.height)
    cells = table.frame[columns.item or str(columns.items)]
    coded = coding.from_cells(cells) if columns.item else coding.from_lists(cells)
    if columns.time:
        times, clock = read_times(table, columns.time)
    else:
        notes.append("There is no --time, so the events are taken in the order given.")
        times, clock = (
            np.arange(table.frame.height if are_rows_events else len(coded.codes)),
            Clock(),
        )
    if are_rows_events and coded.sizes is not None:
        times = np.repeat(times, coded.sizes)
    offsets = coded.starts_of(np.append(starts, table.frame.height))
    notes = [*table.notes, *notes, *coded.notes]
    return Events(
        Baskets(offsets, read_only(coded.codes), coded.names, table.name, notes), times, clock
    )


def _recognized(table: Table, given: Columns, names: Sequence[str]) -> Columns:
    """By the columns' names and kinds, and failing that, as who, when and what."""
    found = given
    if not (given.item or given.items):
        found = replace(
            given, items=list_column(table, [name for name in names if name not in given.named])
        )
    found = found.by_names(names)
    free = [name for name in names if name not in found.named]
    if not found.time and (dates := [name for name in free if table.kind(name) == "date"]):
        found = replace(found, time=dates[0])
        free.remove(dates[0])
    if found.items and not (found.sequence or found.time):
        return found  # a row is a sequence, and each of its items an event
    is_short = len(names) <= 3
    if not found.sequence and free and (is_short or named_as("order", free)):
        found = replace(found, sequence=named_as("order", free) or free[0])
        free.remove(str(found.sequence))
    if not (found.item or found.items) and free and is_short:
        found = replace(found, item=free.pop())
    if not found.time and free and is_short and table.frame[free[0]].dtype.is_numeric():
        found = replace(found, time=None if named_as("quantity", free) else free[0])
    if not (found.sequence and (found.item or found.items)):
        raise InputError(
            f"Cannot tell who did what in {table.name}. Name the columns with --sequence, --time "
            f"and --item. It has {listing(map(quoted, table.names), 12)}."
        )
    return found
