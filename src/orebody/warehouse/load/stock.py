"""The rows that a table has to work with in one build, and which load outranks which.

Fresh loads were just read. Steady ones are stored and still in their source. Past ones are stored,
and their file has changed or gone: in this build, if they are departing.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from orebody.table import sql
from orebody.warehouse.columns import Columns, StoredColumn
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.extraction import Extraction, Loads
from orebody.warehouse.extract.parts import in_order, ordered_series_of
from orebody.warehouse.extract.pieces import Piece, rows_of
from orebody.warehouse.load.filtered import Filtered
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.load.keys import Standing
from orebody.warehouse.load.spec import Spec
from orebody.warehouse.schema import LOAD, RULE
from orebody.warehouse.state import TableState


@dataclass(eq=False)
class Stock:
    draft: Draft
    spec: Spec
    identity: Identity
    sources: Sequence[Extraction]
    loads: Loads
    earlier: TableState
    columns: Columns  # its own, wide enough for the stored rows and the fresh ones
    spellings: Sequence[Mapping[str, str]]  # each source's columns, by the table's names
    stored_names: Mapping[str, str]  # the table's columns, by their names in its stored files

    def __post_init__(self) -> None:
        held = {load for source in self.draft.earlier.sources.values() for load in source.loads}
        self.stored = {
            load: rows for each in self.earlier.segments for load, rows in each.rows.items()
        }
        self.current = [load for source in self.sources for load in source.parts]
        self.fresh = {load for source in self.sources for load in source.fresh}
        self.new = self.fresh - held
        self.past = sorted(self.stored.keys() - set(self.current))
        self.departing = [load for load in self.past if load in held]
        self.steady = self.stored.keys() - self.fresh - set(self.past)
        self.types = self.columns | {RULE: StoredColumn("text")}
        self.pieces = [
            batch.piece(spelled)
            for source, spelled in zip(self.sources, self.spellings, strict=True)
            for batch in source.batches
        ]

    def fresh_rows(self, loads: Collection[int]) -> exp.Query:
        return rows_of(self.pieces, self.types, loads)

    def stored_rows(self, loads: Collection[int]) -> exp.Query:
        with_rule = {**self.stored_names, RULE: RULE}
        pieces = [
            Piece(self.draft.path(path), each.rows, names, None)
            for each in self.earlier.segments
            for path, names in ((each.path, self.stored_names), (each.set_aside, with_rule))
            if path
        ]
        return rows_of(pieces, self.types, loads)

    def drop_repeats(self) -> int:
        """Makes the fresh rows of each load distinct, and returns how many went."""
        rows = sql.select(sql.aliased(self.fresh_rows(self.fresh), "fresh")).distinct()
        distinct = self.draft.scratch(rows)
        before = sum(sum(piece.rows.values()) for piece in self.pieces)
        counts = self.draft.counts(distinct.table(), LOAD)
        self.pieces = [Piece(distinct.path, counts, {name: name for name in self.columns}, None)]
        return before - distinct.rows

    def source_of(self, load: int) -> Extraction:
        """The first stands in for one that the table no longer lists."""
        name = self.loads.known[load].source
        return next((each for each in self.sources if each.name == name), self.sources[0])

    def keep(self, load: int) -> bool | None:
        """What the source of a load says of rows that leave. One taken off can only let them go."""
        name = self.loads.known[load].source
        if self.source_of(load).name == name:
            return self.source_of(load).source.get("keep")
        earlier = self.draft.earlier.sources.get(name)
        return False if earlier and earlier.keep is False else None

    @cached_property
    def filtered(self) -> Filtered:
        """For facts alone: one source row of a member says nothing against its others."""
        key = {name: self.columns[name] for name in self.identity.names}
        batches = [
            (batch, spelled)
            for source, spelled in zip(self.sources, self.spellings, strict=True)
            for batch in source.dropped
            if key and self.spec.role == "cube"
        ]
        stored = self.earlier.filtered if list(key) == self.earlier.filtered_by else ()
        return Filtered(self.draft, self.spec.table, key, batches, stored)

    def store_filtered(self) -> list[int]:
        lasting = self.standings.keys() - self.fresh if self.filtered.stored_loads else set()
        return self.filtered.store(lasting & set(self.current), lasting - set(self.current))

    @cached_property
    def standings(self) -> dict[int, Standing]:
        """Each current load's place, and that of each kept one that is later than a current one."""
        known = self.loads.known
        standings = {
            load: Standing(rank, self._series(load)) for rank, load in enumerate(self.current)
        }
        past = {*self.past, *self.filtered.stored_loads} - set(self.current)
        order = {load: in_order(known[load].name) for load in (*self.current, *past)}
        kept = sorted(filter(self.keep, past), key=lambda load: (order[load], load))
        for at, load in enumerate(kept, 1):
            series = self._series(load)
            earlier = (each for each in self.current if order[each] < order[load])
            if ranks := [
                standings[each].rank for each in earlier if standings[each].series == series
            ]:
                standings[load] = Standing(max(ranks) + at / (len(kept) + 1), series, False)
        return standings

    def _series(self, load: int) -> str:
        wins, about = self.source_of(load).source.get("later_wins"), self.loads.known[load]
        if wins is None:
            return f"{about.source}/{ordered_series_of(about.name)}"
        return "" if wins else str(load)
