"""Segments as a model: it places new rows, says why, and for k-means does so in SQL."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.words import counted, figure, label, one_line
from orebody.mining.clusters.assigners import NO_SEGMENT, AnyAssigner, Nearest
from orebody.mining.clusters.kernels import Metric
from orebody.mining.clusters.space import LARGEST, Space
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import Goal
from orebody.models.storable import Matrix, Stored, Vector, require
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node

OUTSIDE = "In no segment"

_MOST_SQL_TERMS = 20_000


class Legend(Stored):
    """By segment."""

    names: list[str]
    rules: list[str | None]


class _Learned(Stored):
    mismatch: Annotated[float, Field(gt=0, le=2)]
    is_manhattan: bool
    origins: Vector
    spreads: Vector
    fills: Vector
    centers: Matrix
    assigner: AnyAssigner
    legend: Legend


def goal_of(count: int, has_outsiders: bool) -> Goal:
    """Segments are numbered from 1. A row in none gets 0, which is the last class."""
    return Goal("cluster", pl.Series([*range(1, count + 1), *[0] * has_outsiders], dtype=pl.Int64))


def has_outsiders(assigner: AnyAssigner) -> bool:
    has_reach = isinstance(assigner, Nearest) and assigner.reach is not None
    return has_reach or bool((assigner.segments == NO_SEGMENT).any())


@dataclass(frozen=True, eq=False)
class Segments(Fitted):
    family = "segments"
    has_target = False

    space: Space
    assigner: AnyAssigner
    centers: Array
    make_names: Callable[[], list[str]]
    make_rules: Callable[[], list[str | None]]

    @cached_property
    def names(self) -> pl.Series:
        """By class."""
        return pl.Series([*self.make_names(), OUTSIDE][: len(self.goal.classes)], dtype=pl.String)

    def _classes(self, points: Array) -> Array:
        return self.assigner.assign(self.space, points) % len(self.goal.classes)

    def answer(self, columns: Sequence[Array], rows: int) -> Answers:
        return Answers(self._classes(self.space.points(columns)), None)

    def named(self, outcomes: Array) -> pl.Series:
        return self.names.gather(outcomes)

    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        points = self.space.points(columns)
        classes, own, rival = self._classes(points), np.zeros(rows), np.full(rows, np.inf)
        next_best = np.zeros(rows, int)
        for at in range(len(self.centers)):
            far = self.space.nearest(points, self.centers[at : at + 1])[1]
            own[classes == at] = far[classes == at]
            is_rival = (classes != at) & (far < rival)
            rival[is_rival], next_best[is_rival] = far[is_rival], at + 1

        def reason(segment: int, near: float, other: int, far: float) -> str:
            if segment == len(self.centers):
                return "too far from the rows of every segment"
            then = f", and {figure(far, 3)} from that of segment {other}" if other else ""
            return f"{figure(near, 3)} from the center of segment {segment + 1}{then}"

        parts = (each.tolist() for each in (classes, own, next_best, rival))
        return pl.Series(list(map(reason, *parts)), dtype=pl.String)

    def describe(self) -> str:
        return f"set of {counted(len(self.centers), 'segment')}"

    def as_rules(self) -> str:
        centers = pl.DataFrame(self.space.in_own_units(self.centers))
        lines = []
        for at, (rule, center) in enumerate(
            zip(self.make_rules(), centers.to_dicts(), strict=True)
        ):
            values = (
                f"{name} {figure(value) if isinstance(value, float) else label(value)}"
                for name, value in center.items()
            )
            lines.append(one_line(f"Segment {at + 1}: {self.names[at]}"))
            lines.append("  " + one_line(f"center: {', '.join(values)}"))
            lines += ["  " + one_line(f"roughly: {rule}")] if rule else []
        return "\n".join(lines)

    def as_sql(self, reader: "Reader") -> "Node":
        from orebody.models.sql import function
        from orebody.table import sql

        own, space = self.assigner, self.space
        if not isinstance(own, Nearest) or not np.array_equal(own.points, self.centers):
            raise InputError("Only segments found by k-means can be written as SQL. Use predict.")
        if self.centers.size > _MOST_SQL_TERMS:
            raise InputError(f"SQL takes up to {_MOST_SQL_TERMS:,} values of centers. Use predict.")

        def scaled(place: int, feature: Feature) -> "Node":
            if feature.type == "category":
                return reader.looked_up(feature, range(len(feature.members) + 2))
            known = reader.clipped(feature, -LARGEST, LARGEST)
            filled = sql.first_filled(known, reader.number(space.fills[place]))
            moved = reader.sum([filled, reader.number(-space.origins[place])])
            return reader.quotient(moved, reader.number(space.spreads[place]))

        def cost(place: int, value: "Node", center: float) -> "Node":
            if place >= space.metric.numbers:
                same = sql.equal(value, reader.number(center)), reader.number(0)
                return sql.cases([same], sql.cast(reader.number(space.metric.mismatch), "double"))
            gap = reader.sum([value, reader.number(-center)])
            return function("ABS", gap) if space.metric.is_manhattan else reader.product([gap, gap])

        def nearness(values: Sequence["Node"]) -> list["Node"]:
            costs = (list(map(cost, range(len(values)), values, each)) for each in self.centers)
            return [reader.product([reader.number(-1), reader.sum(each)]) for each in costs]

        values = [scaled(place, feature) for place, feature in enumerate(space.placed)]
        return reader.best_of(self.goal, values, nearness)

    def stored(self) -> dict[str, Any]:
        space = self.space
        return _Learned(
            mismatch=space.metric.mismatch,
            is_manhattan=space.metric.is_manhattan,
            origins=space.origins,
            spreads=space.spreads,
            fills=space.fills,
            centers=self.centers,
            assigner=self.assigner,
            legend=Legend(names=self.make_names(), rules=self.make_rules()),
        ).model_dump()

    @classmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        own, numbers = _Learned.model_validate(stored), sum(f.type != "category" for f in features)
        metric, legend = Metric(numbers, own.mismatch, own.is_manhattan), own.legend
        space, count = (
            Space(features, metric, own.origins, own.spreads, own.fills),
            len(own.centers),
        )
        is_even = len(own.origins) == len(own.spreads) == len(own.fills) == numbers
        require(features and is_even and (own.spreads > 0).all(), "scales")
        require(count == len(legend.names) == len(legend.rules) > 0, "names")
        require(own.centers.shape[1] == len(features), "centers")
        codes = own.centers[:, numbers:]
        require(((codes >= 0) & (codes < np.diff(space.slots[numbers:]))).all(), "centers")
        segments = own.assigner.segments
        require(len(segments) and own.assigner.fits(space), "segments")
        require(segments.min() >= NO_SEGMENT and segments.max() < count, "segments")
        expected = goal_of(count, has_outsiders(own.assigner))
        require(goal.classes.to_list() == expected.classes.to_list(), "segments")
        told = lambda: legend.names, lambda: legend.rules
        return cls(goal, features, space, own.assigner, own.centers, *told)
