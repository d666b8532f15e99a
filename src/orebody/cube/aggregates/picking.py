"""Picking aggregates by their benefit for their size, greedily (Harinarayan, Rajaraman, Ullman).

The questions to serve are those that have been asked, and the likely ones: each level alone, by
period, and against each other level.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import combinations

import polars as pl
from sqlglot import exp

from orebody.cube.aggregates.matching import gives, level_of
from orebody.cube.sql import from_facts
from orebody.cube.star import Star
from orebody.table import sql
from orebody.table.calendar import can_give
from orebody.table.fields import Field
from orebody.warehouse.schema import Level

Shape = frozenset[Level]

MOST_PICKED = 10
_FIXED_COST = 4000  # in rows: what any query costs, however few it reads
_SAMPLE_ROWS = 40_000
_MOST_LEVELS = 16  # that take part in pairs
_ASKED_WEIGHT = 10
_SMALL_SHARE = 0.01  # of the benefit so far, below which another aggregate is not worth keeping


@dataclass(eq=False)
class Lattice:
    """The ways to group one star's facts, and about how many rows each gives."""

    star: Star
    rows: int
    _sample: pl.DataFrame = field(default_factory=pl.DataFrame)

    def __post_init__(self) -> None:
        star = self.star
        self.paths = [
            [level_of(star.field_of(name, column)) for column in dimension.hierarchy]
            for name, dimension in star.dimensions.items()
        ]
        self.size = cache(self._size)

    def field_of(self, level: Level) -> Field:
        return replace(self.star.field_of(level.table, level.column), grain=level.grain)

    def closed(self, levels: Iterable[Level]) -> Shape:
        """With each level's ancestors, which add no rows, and each date at one grain."""
        shape = set(levels)
        for path in self.paths:
            deepest = max((at for at, level in enumerate(path) if level in shape), default=0)
            shape.update(path[:deepest])
        grains: dict[tuple[str, str], list[Level]] = {}
        for level in shape:
            grains.setdefault((level.table, level.column), []).append(level)
        return frozenset(_serving(each) for each in grains.values())

    def likely(self) -> dict[Shape, float]:
        star, main = self.star, self.star.main_date
        named = [
            (name, column) for name, each in star.dimensions.items() for column in each.attributes
        ]
        named += [(star.facts, column) for column in star.cube.attributes]
        fields = (star.field_of(*each) for each in named)
        levels = [level for path in self.paths for level in path]
        levels += [level_of(each) for each in fields if each.type in ("text", "boolean")]
        levels = list(dict.fromkeys(levels))[: 3 * _MOST_LEVELS]
        months = [Level(main.table, main.column, "month")] if main else []
        weights: Counter[Shape] = Counter({self.closed(months): 1})
        if main:
            weights[self.closed([Level(main.table, main.column, "day")])] += 1
        for level in levels:
            weights[self.closed([level])] += 1
            weights[self.closed([level, *months])] += 1
        for pair in combinations(levels[:_MOST_LEVELS], 2):
            weights[self.closed(pair)] += 0.2  # type: ignore[assignment]
            weights[self.closed([*pair, *months])] += 0.2  # type: ignore[assignment]
        return dict(weights)

    def look_at(self, levels: Collection[Level]) -> None:
        """Draws the facts that sizes are judged from."""
        fields = [self.field_of(level) for level in levels]
        picked = [
            sql.named(sql.hashed([each.key()]), str(level))
            for each, level in zip(fields, levels, strict=True)
        ]
        share = exp.Literal.number(f"{min(100, 100 * _SAMPLE_ROWS / max(self.rows, 1)):.6f}")
        drawn = sql.table(self.star.facts)
        method = exp.var("BERNOULLI")
        drawn.set("sample", exp.TableSample(method=method, percent=share, seed=sql.literal(0)))
        if picked:
            facts = sql.aliased(sql.select(drawn), self.star.facts)
            self._sample = self.star.engine.fetch(from_facts(self.star, picked, fields, [], facts))
        self._members = cache(self._count_members)

    def _size(self, shape: Shape) -> float:
        """As if its dimensions were independent, which errs toward too many rows."""
        parts: dict[str, list[Level]] = {}
        for level in sorted(shape, key=str):
            path = next((at for at, path in enumerate(self.paths) if level in path), None)
            owner = (
                level.table
                if level.table != self.star.facts
                else str(level if path is None else path)
            )
            parts.setdefault(owner, []).append(level)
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


def pick(
    lattice: Lattice, given: Sequence[Shape], asked: Mapping[Shape, int], budget: float
) -> list[Shape]:
    """Shapes to add to the `given` ones, of at most `budget` rows in all."""
    weights = lattice.likely()
    for shape, times in asked.items():
        closed = lattice.closed(shape)
        weights[closed] = weights.get(closed, 0) + _ASKED_WEIGHT * times
    days = {
        Level(each.table, each.column, "day") for shape in weights for each in shape if each.grain
    }
    lattice.look_at(
        sorted({*days, *(level for shape in (*weights, *given) for level in shape)}, key=str)
    )
    weights = {shape: weight for shape, weight in weights.items() if lattice.size(shape) <= budget}
    served = cache(lambda shape: [each for each in weights if covers(shape, each)])
    costs = dict.fromkeys(weights, float(lattice.rows))

    def take(shape: Shape) -> None:
        for each in served(shape):
            costs[each] = min(costs[each], lattice.size(shape))

    def benefit(shape: Shape) -> float:
        size = lattice.size(shape)
        return sum(weights[each] * max(0, costs[each] - size) for each in served(shape))

    def merit(shape: Shape) -> float:
        """Each aggregate also uses up one of the few places that there are."""
        return benefit(shape) / (lattice.size(shape) + _FIXED_COST + budget / MOST_PICKED)

    def widened(shape: Shape) -> Shape:
        """Takes in other questions for as long as that pays."""
        while True:
            unions = dict.fromkeys(
                lattice.closed(shape | each) for each in singles if not covers(shape, each)
            )
            best = max(
                (each for each in unions if lattice.size(each) <= budget), key=merit, default=shape
            )
            if merit(best) <= merit(shape):
                return shape
            shape = best

    singles = list(
        dict.fromkeys(
            lattice.closed([level]) for shape in weights for level in sorted(shape, key=str)
        )
    )
    for shape in given:
        take(shape)
    picked: list[Shape] = []
    gained = 0.0
    while len(picked) < MOST_PICKED and (
        fitting := [each for each in weights if lattice.size(each) <= budget]
    ):
        shape = widened(max(fitting, key=merit))
        if benefit(shape) <= gained * _SMALL_SHARE / 100:
            break
        gained += benefit(shape)
        take(shape)
        picked.append(shape)
        budget -= lattice.size(shape)
    return picked
