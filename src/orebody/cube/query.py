"""A question to a cube, as an immutable value: each method returns a new one."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import distinct_names
from orebody.core.words import counted
from orebody.cube.plan import plan_filters
from orebody.cube.sql import rows_query
from orebody.cube.star import Star
from orebody.table.conditions import Condition, describe, parse_conditions
from orebody.table.table import Column, Table
from orebody.warehouse.reading import AsOf

if TYPE_CHECKING:
    from orebody.analysis.result import Result


@dataclass(frozen=True)
class Query:
    """A cube or a slice of it. Any analysis takes one in place of a file."""

    star: Star
    conditions: tuple[Condition, ...] = ()
    reopen: Callable[[AsOf], Star] | None = field(default=None, compare=False)

    def as_of(self, snapshot: AsOf) -> "Query":
        """The same question to another snapshot: its number, or a time when it was the latest."""
        if self.reopen is None:
            raise InputError(f"{self.star.name} is not in a warehouse, so it has no snapshots.")
        return replace(self, star=self.reopen(snapshot))

    def where(self, /, *filters: str | Sequence[str] | Mapping[str, Any], **equal: Any) -> "Query":
        """A narrower slice: `where(country="UK")`, `where(year=[2024, 2025])`, `where("x>9")`."""
        added = [condition for each in (*filters, equal) for condition in parse_conditions(each)]
        for condition in added:
            self.star.level(condition.name)  # a misspelling fails here, where it was made
        # Alternatives within one call widen it; a later call can only narrow.
        group = 1 + max((condition.group for condition in self.conditions), default=-1)
        return replace(
            self, conditions=(*self.conditions, *(replace(each, group=group) for each in added))
        )

    def pivot(self, **options: Any) -> "Result":
        """`orebody.pivot` on this slice."""
        from orebody.cube.pivot import pivot

        return pivot(self, **options)

    def to_table(self, columns: Sequence[str] | None = None) -> Table:
        """The facts of this slice as one flat table: these levels, or every column."""
        star = self.star
        named = star.columns.values() if columns is None else map(star.level, columns)
        levels = list({level.name: level for level in named}.values())
        filters, notes = plan_filters(star, self.conditions)
        engine = star.engine_for([*levels, *(level for level, _ in filters)])
        keys = engine.fetch(rows_query(star, levels, filters))
        names = distinct_names(level.name for level in levels)
        frame = pl.DataFrame(
            [
                level.members(values).alias(name)
                for level, values, name in zip(levels, keys, names, strict=True)
            ]
        )
        known = {}
        for level, name in zip(levels, names, strict=True):
            about = star.stored(level)
            unit = "%" if about.format.style == "percent" else about.format.symbol
            known[name] = Column("category") if level.grain else Column(about.kind, unit)
        if filters:
            notes.append(
                f"Kept the {counted(frame.height, 'row')} where {describe(self.conditions)}."
            )
        return Table(frame, self.name, [*star.notes, *notes], known)

    def to_frame(self) -> pl.DataFrame:
        return self.to_table().frame

    @property
    def name(self) -> str:
        return self.star.name + (f" where {describe(self.conditions)}" if self.conditions else "")

    def __repr__(self) -> str:
        return f"<cube {self.name}>"
