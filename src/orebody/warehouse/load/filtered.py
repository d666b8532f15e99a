"""The keys of the facts that a recipe removed. Each still replaces an earlier row of its key."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlglot import exp

from orebody.table import sql
from orebody.warehouse.columns import Columns
from orebody.warehouse.draft import Draft
from orebody.warehouse.extract.pieces import Batch, Piece, rows_of
from orebody.warehouse.load.identity import Identity
from orebody.warehouse.load.segments import MOST_SMALL


def filtered_table(table: str) -> str:
    return f"filtered/{table}"


@dataclass(frozen=True, eq=False)
class Filtered:
    draft: Draft
    table: str
    key: Columns
    batches: Sequence[tuple[Batch, Mapping[str, str]]]  # just removed, with the table's spellings
    stored_loads: Collection[int]

    @cached_property
    def _pieces(self) -> list[Piece]:
        """Unless the recipe has yet to make the key, or to give it its type."""
        wanted = {name: each.holds for name, each in self.key.items()}.items()
        return [
            batch.piece(spelled)
            for batch, spelled in self.batches
            if {spelled.get(name): each.holds for name, each in batch.columns.items()}.items()
            >= wanted
        ]

    @cached_property
    def fresh_loads(self) -> set[int]:
        return {load for piece in self._pieces for load in piece.rows}

    def fresh(self, loads: Collection[int] | None = None) -> exp.Query:
        return rows_of(self._pieces, self.key, loads)

    def stored(self, loads: Collection[int]) -> exp.Query:
        files = self.draft.files.get(filtered_table(self.table), []) if self.stored_loads else []
        held, names = dict.fromkeys(self.stored_loads, 0), {name: name for name in self.key}
        return rows_of(
            [Piece(self.draft.path(each.path), held, names, each) for each in files],
            self.key,
            loads,
        )

    def store(self, steady: Collection[int], past: Collection[int]) -> list[int]:
        """Keeps the keys of these stored loads and of the fresh ones, and returns those loads."""
        name, lasting = filtered_table(self.table), {*steady, *past} & set(self.stored_loads)
        files = self.draft.files.get(name, []) if lasting else []
        parts = [self.fresh()] if self.fresh_loads else []
        if files and (
            lasting != set(self.stored_loads) or (parts and (past or len(files) >= MOST_SMALL))
        ):
            outdated = Identity(list(self.key)).among(self.stored(past), self.fresh(), wanted=False)
            files, parts = [], [*parts, self.stored(steady), outdated]
        if parts:
            files = [*files, self.draft.store(sql.stacked(parts))]
        self.draft.files.pop(name, None)
        if files:
            self.draft.files[name] = files
        return sorted(lasting | self.fresh_loads)
