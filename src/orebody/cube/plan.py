"""From names to a plan: which levels, which aggregates, which totals. It holds no SQL text."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from orebody.core.errors import InputError
from orebody.core.names import distinct_names
from orebody.core.words import listing, quoted
from orebody.cube.measures import Aggregate, aggregate
from orebody.cube.star import Star
from orebody.table.conditions import Condition, Filter, settle
from orebody.table.fields import Field

ROLLED_UP = "rolled_up"


@dataclass(frozen=True, eq=False)
class Plan:
    star: Star
    filters: list[Filter]
    rows: list[Field]
    columns: list[Field]
    aggregates: list[Aggregate]
    groupings: list[list[Field]]  # each is computed from the facts, never from another's cells
    notes: list[str]

    @property
    def levels(self) -> list[Field]:
        return self.rows + self.columns

    @property
    def reads(self) -> list[Field]:
        measured = (level for each in self.aggregates for level in each.reads)
        return [*self.levels, *measured, *(level for level, _ in self.filters)]


def plan_filters(star: Star, conditions: Sequence[Condition]) -> tuple[list[Filter], list[str]]:
    filters = [(star.level(condition.name), condition) for condition in conditions]
    if not filters:
        return [], []
    return settle(filters, star.engine_for([level for level, _ in filters]), star.require_numbers)


def make_plan(
    star: Star,
    conditions: Sequence[Condition],
    measures: Sequence[str],
    rows: Sequence[str],
    columns: Sequence[str],
    totals: bool,
) -> Plan:
    filters, notes = plan_filters(star, conditions)
    asked = [[star.level(name) for name in axis] for axis in (rows, columns)]
    seen: set[tuple[object, ...]] = set()
    for level in asked[0] + asked[1]:
        if _identity(level) in seen:
            raise InputError(f"The level {quoted(level.name)} is named twice. Name it once.")
        seen.add(_identity(level))

    def with_qualifiers(level: Field) -> list[Field]:
        added = [each for each in star.qualifiers(level) if _identity(each) not in seen]
        seen.update(map(_identity, added))
        if added:
            ancestors = listing(each.name for each in added)
            notes.append(f"Added {ancestors}, because some members of {level.name} share a name.")
        return [*added, level]

    # A level and its qualifiers enter and leave a subtotal together.
    down, across = ([with_qualifiers(level) for level in axis] for axis in asked)
    names = list(dict.fromkeys(measures)) or [next(iter(star.cube.measures), "count")]
    aggregates = [aggregate(star, name) for name in names]

    levels = [level for group in down + across for level in group]
    titles = distinct_names(
        [ROLLED_UP, *(each.name for each in aggregates), *(level.name for level in levels)]
    )
    aggregates = [
        replace(each, name=name) for each, name in zip(aggregates, titles[1:], strict=False)
    ]
    renamed = {
        level: replace(level, name=name)
        for level, name in zip(levels, titles[1 + len(aggregates) :], strict=True)
    }

    def first(groups: list[list[Field]], count: int) -> list[Field]:
        return [renamed[level] for group in groups[:count] for level in group]

    depths = [range(len(axis), -1 if totals else len(axis) - 1, -1) for axis in (down, across)]
    groupings = [first(down, r) + first(across, c) for r in depths[0] for c in depths[1]]
    return Plan(
        star,
        filters,
        first(down, len(down)),
        first(across, len(across)),
        aggregates,
        groupings,
        notes,
    )


def _identity(level: Field) -> tuple[object, ...]:
    return level.table, level.column, level.grain
