"""The ways to group one star's facts, and about how many rows each gives."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import cache

import polars as pl
from sqlglot import exp

from orebody.core.names import words_of
from orebody.cube.aggregates.matching import gives, level_of
from orebody.cube.sql import from_facts
from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.calendar import can_give
from orebody.table.fields import Field
from orebody.warehouse.schema import Level

Shape = frozenset[Level]

_SAMPLE_ROWS = 40_000


class Lattice:
    def __init__(self, star: Star, rows: int) -> None:
        self.star, self.rows = star, rows
        self.paths = [
            [level_of(star.field_of(name, column)) for column in dimension.hierarchy]
            for name, dimension in star.dimensions.items()
        ]
        self.size = cache(self._size)
        self._members = cache(self._count_members)
        self._sample = pl.DataFrame()

    def has(self, shape: Shape) -> bool:
        """Whether these levels, of an earlier query or aggregate, are still there."""
        reached = {
            name: self.star.schema.tables[name] for name in (self.star.facts, *self.star.dimensions)
        }
        columns = ((reached.get(each.table, {}).get(each.column), each.grain) for each in shape)
        return all(about and (about.holds == "dates" or not grain) for about, grain in columns)

    def fields(self, levels: Collection[Level]) -> list[Field]:
        return [
            replace(self.star.field_of(each.table, each.column), grain=each.grain)
            for each in sorted(levels, key=str)
        ]

    def closed(self, levels: Iterable[Level]) -> Shape:
        """With each level's ancestors, which add no rows, and each date at one grain."""
        shape = set(levels)
        for path in self.paths:
            deepest = max((at for at, level in enumerate(path) if level in shape), default=0)
            shape.update(path[:deepest])
        grains: dict[tuple[str, str], list[Level]] = {}
        for level in shape:
            grains.setdefault((level.table, level.column), []).append(level)
        return frozenset(map(_serving, grains.values()))

    def title(self, shape: Shape) -> str:
        """By its finest levels. A dimension's name stands for its last level and its attributes."""
        dates, others = [], set()
        for level in shape:
            upper = [each for path in self.paths for each in path[:-1]]
            if level.grain:
                dates.append(level.grain if level.column == self.star.cube.date else level.column)
            elif not any(level in self.closed([other]) for other in shape - {level}):
                others.add(
                    level.column
                    if level.table == self.star.facts or level in upper
                    else level.table
                )
        levels = " ".join([*sorted(dates), *sorted(others)]) or "nothing"
        return "_".join(words_of(f"{self.star.facts} by {levels}"))

    def look_at(self, levels: Collection[Level]) -> None:
        """Draws the facts that the sizes of shapes of these levels are judged from."""
        if set(map(str, levels)) <= set(self._sample.columns):
            return
        fields = self.fields(levels)
        picked = list(
            map(sql.named, (sql.hashed([each.key()]) for each in fields), sorted(map(str, levels)))
        )
        share = exp.Literal.number(f"{min(100, 100 * _SAMPLE_ROWS / max(self.rows, 1)):.6f}")
        drawn = sql.table(self.star.facts)
        drawn.set(
            "sample",
            exp.TableSample(method=exp.var("BERNOULLI"), percent=share, seed=sql.literal(0)),
        )
        facts = sql.aliased(sql.select(drawn), self.star.facts)
        self._sample = self.star.engine.fetch(from_facts(self.star, picked, fields, [], facts))

    def _size(self, shape: Shape) -> float:
        """As if its dimensions were independent, which errs toward too many rows."""
        parts: dict[object, list[Level]] = {}
        for level in sorted(shape, key=str):
            path = next((at for at, path in enumerate(self.paths) if level in path), level)
            parts.setdefault(path if level.table == self.star.facts else level.table, []).append(
                level
            )
        cells = math.prod(self._members(tuple(each)) for each in parts.values())
        return max(1.0, cells * -math.expm1(-self.rows / cells))

    def _count_members(self, levels: tuple[Level, ...]) -> float:
        """Those seen, and those that the ones seen only once or twice suggest (Chao)."""
        counts = self._sample.group_by(map(str, levels)).len()["len"]
        once, twice = (int((counts == times).sum()) for times in (1, 2))
        unseen = once * (once - 1) / (2 * (twice + 1)) if self._sample.height < self.rows else 0
        return max(1.0, len(counts) + unseen)


def _serving(levels: Sequence[Level]) -> Level:
    """Of one column, the widest grain that gives all of these."""
    first, grains = levels[0], [level.grain for level in levels]
    if None in grains:
        return Level(first.table, first.column)
    is_by_month = all(grain and can_give("month", grain) for grain in grains)
    return Level(first.table, first.column, "month" if is_by_month else "day")


def covers(shape: Shape, other: Shape) -> bool:
    return all(level in shape or (level.grain and gives(shape, level)) for level in other)
