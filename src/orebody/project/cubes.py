"""The cubes of one snapshot, whole or through a row filter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from orebody.core.errors import InputError
from orebody.core.memory import Memory
from orebody.core.names import resolve
from orebody.core.words import quoted
from orebody.cube.query import Query
from orebody.cube.question import from_text
from orebody.cube.star import Star
from orebody.table.conditions import parse_conditions
from orebody.warehouse.catalog import Snapshot
from orebody.warehouse.reading import AsOf

_MOST_ROW_FILTERS = 50  # each has an engine of its own
_MOST_VIEWS = 2000


@dataclass(frozen=True, eq=False)
class Cubes:
    snapshot: Snapshot = field(repr=False)
    stars: Mapping[str, Star] = field(repr=False)
    reopen: Callable[[AsOf], "Cubes"] = field(repr=False)
    place: str  # for messages
    row_filter: tuple[str, ...] = ()
    # What has been drawn from these very rows, and so is shown to no one who sees others.
    views: Memory = field(default_factory=lambda: Memory(_MOST_VIEWS), repr=False)
    _filtered: Memory = field(default_factory=lambda: Memory(_MOST_ROW_FILTERS), repr=False)

    def names(self) -> list[str]:
        """Of the cubes, then of the dimensions' own tables."""
        return sorted(self.stars, key=lambda name: name not in self.snapshot.schema.cubes)

    def cube(self, name: str) -> Query:
        name = resolve(name, self.stars, "cube or table", self.place)
        return Query(self.stars[name], reopen=lambda as_of: self.reopen(as_of).cube(name).star)

    def query(self, text: str) -> Query:
        cube, _ = from_text(text)
        if cube is None:
            raise InputError(f"The query {quoted(text)} names no cube.")
        return self.cube(cube).from_text(text)

    def through(self, row_filter: Sequence[str]) -> "Cubes":
        """Only the rows that pass, in this snapshot and in any that a query goes back to."""
        if not row_filter:
            return self
        assert not self.row_filter
        where, reopen = tuple(row_filter), self.reopen

        def opened() -> Cubes:
            from orebody.cube.row_filter import filtered_stars

            stars = filtered_stars(self.snapshot, self.stars, parse_conditions(where))
            return Cubes(
                self.snapshot,
                stars,
                lambda as_of: reopen(as_of).through(where),
                "the data that you may see",
                where,
            )

        return self._filtered.once((where, date.today()), opened)  # it may name a relative date
