"""Segments as a brief: who is in each, what sets it apart, and how far to trust them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block, Result
from orebody.core.names import unused_names
from orebody.core.words import PERCENT, STRENGTH, counted, listing
from orebody.mining.clusters import choice, reality, traits
from orebody.mining.clusters.found import Found, Task
from orebody.mining.clusters.kmeans import Partition
from orebody.mining.clusters.model import Segments, goal_of, has_outsiders
from orebody.mining.clusters.space import Columns, principal_plane
from orebody.models.model import Model, beside
from orebody.models.problem import Problem
from orebody.models.training import Training

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_MOST_TOLD, _MOST_DRAWN_SEGMENTS, _MOST_DRAWN_COLUMNS, _MOST_DRAWN_ROWS = 8, 10, 16, 1500
_TINY = 0.01  # of the rows
_FORMATS = dict.fromkeys(("share", "coverage", "purity"), PERCENT)


@dataclass(frozen=True, eq=False)
class Brief:
    columns: Columns
    task: Task
    found: Found

    @cached_property
    def count(self) -> int:
        return int(self.found.assigner.segments.max()) + 1

    @cached_property
    def partition(self) -> Partition:
        """The rows in no segment, if there are any, make a last cluster."""
        if self.found.partition:
            return self.found.partition
        labels = self.found.labels % (self.count + 1)
        return Partition.of(self.task.space, self.task.points, labels, int(labels.max()) + 1)

    @cached_property
    def profiles(self) -> traits.Profiles:
        return traits.Profiles(self.partition, self.count)

    @cached_property
    def descriptions(self) -> Sequence[traits.Description]:
        return traits.descriptions(self.columns, self.found.labels, self.count, self.task.seed)

    @cached_property
    def fitted(self) -> Segments:
        space, assigner = self.task.space, self.found.assigner
        return Segments(
            goal_of(self.count, has_outsiders(assigner)),
            space.features,
            space,
            assigner,
            self.partition.centers[: self.count],
            lambda: self.profiles.names,
            lambda: [each.rule for each in self.descriptions],
        )

    @cached_property
    def has_groups(self) -> bool | None:
        task = self.task
        return reality.has_groups(task.space, task.points, self.count, task.seed)

    @cached_property
    def silhouette(self) -> float | None:
        task = self.task
        return choice.Silhouettes(task.space, task.points, task.seed)(self.found.labels)

    def model(self, options: dict[str, Any]) -> Model:
        def training() -> Training:
            own, labels = self.columns, self.partition.labels.astype(np.uint16)
            problem = Problem(self.fitted.goal, labels, own.features, own.values)
            return Training.of(own.table.name, problem, None)

        return Model(self.fitted, "cluster", options, training)

    def centers(self) -> pl.DataFrame:
        own = self.task.space.in_own_units(self.partition.centers[: self.count])
        first, last = unused_names(["cluster", "size"], [each.name for each in own])
        sizes = pl.Series(last, self.partition.sizes[: self.count])
        return pl.DataFrame([pl.Series(first, range(1, self.count + 1)), *own, sizes])

    def assignments(self) -> pl.DataFrame:
        labels, fitted = self.partition.labels, self.fitted
        added = {"cluster": fitted.goal.values(labels), "segment": fitted.named(labels)}
        return beside(self.columns.table, pl.DataFrame(added))

    @cached_property
    def segments(self) -> pl.DataFrame:
        sizes = self.partition.sizes
        shape: Any = {"rule": pl.String, "coverage": pl.Float64, "purity": pl.Float64}
        return pl.DataFrame(
            {
                "cluster": range(1, self.count + 1),
                "name": self.profiles.names,
                "size": sizes[: self.count],
                "share": sizes[: self.count] / sizes.sum(),
            }
        ).hstack(pl.DataFrame(list(map(tuple, self.descriptions)), shape, orient="row"))

    def metrics(self) -> dict[str, Any]:
        sizes = self.partition.sizes
        facts = {
            "k": self.count,
            "sse": float(self.partition.errors[: self.count].sum()),
            "rows": int(sizes.sum()),
        }
        if has_outsiders(self.found.assigner):
            facts["unassigned"] = int(sizes[self.count :].sum())
        if self.task.k is None:
            facts |= {"silhouette": self.silhouette, "has_groups": self.has_real_groups}  # type: ignore[dict-item]
        return facts | self.found.metrics

    @property
    def has_real_groups(self) -> bool | None:
        """Crowds of odd shapes, such as rings, have no valley between their centers."""
        if has_outsiders(self.found.assigner):
            return self.count > 1 and (self.has_groups or self._are_crowds_apart())
        return self.has_groups

    def _are_crowds_apart(self) -> bool:
        return bool(self.partition.sizes[self.count :].sum() < 0.1 * len(self.task.points))

    def findings(self) -> Iterator[str]:
        rows, sizes = len(self.task.points), self.partition.sizes
        made = f"{counted(self.count, 'segment')}, found by {self.found.method}"
        if self.has_real_groups is False:
            yield (
                f"The {rows:,} rows have no real groups: they form one cloud, with no gaps in it. "
                + (f"The {made}, only cut that cloud into parts." if self.count > 1 else "")
            ).strip()
        else:
            yield f"The {rows:,} rows fall into {made}.{self._sharpness()}"
        if self.count > 1:
            yield from map(self._portrait, range(min(self.count, _MOST_TOLD)))
        if outside := int(sizes[self.count :].sum()):
            yield (
                f"{counted(outside, 'row')} ({PERCENT(outside / rows)}) in thin stretches "
                f"{'is' if outside == 1 else 'are'} in no segment, and marked as cluster 0."
            )
        tiny = np.flatnonzero(sizes[: self.count] < _TINY * rows) + 1
        if len(tiny) and self.count <= 2 * _MOST_TOLD:
            yield (
                f"Under 1% of the rows are in segment {listing(map(str, tiny), joiner='or')}. "
                "They may be outliers, which `orebody outliers` finds."
            )
        yield from self.found.findings
        if chosen := self.found.choice:
            yield _why_so_many(chosen)

    def _sharpness(self) -> str:
        if (width := self.silhouette) is None or has_outsiders(self.found.assigner):
            return ""
        words = "are well apart" if width >= 0.5 else "touch" if width >= 0.25 else "overlap"
        doubt = " So few rows cannot show whether such groups are real."
        return f" They {words} (silhouette {width:.2f}).{doubt * (self.has_groups is None)}"

    def _portrait(self, segment: int) -> str:
        _, name, size, share, rule, coverage, purity = self.segments.row(segment)
        telling = [
            each for each in self.profiles.telling(segment) if abs(each.gap) >= traits.NOTABLE
        ]
        words = [each.words for each in telling if each.feature.term][:5]
        facts = [
            each.against_all(self.columns.table.format(each.feature.name))
            for each in telling[:3]
            if not each.feature.term
        ]
        text = f"Segment {segment + 1}, “{name}”, has {counted(size, 'row')} ({PERCENT(share, 0)})."
        if facts:
            text += f" {'; '.join([f'{facts[0]} overall', *facts[1:]])}."
        text += f" Its telling words: {listing(words)}." * bool(words)
        if rule and coverage == purity == 1:
            return f"{text} It is just the rows where {rule}."
        if rule and min(coverage, purity) >= 0.6:
            return f"{text} Roughly: {rule}."
        return text

    def profile_chart(self) -> "Chart":
        from orebody.charts.clusters import profile

        rows = self.profiles.traits[:_MOST_DRAWN_SEGMENTS]
        gaps = np.array([[each.gap for each in row] for row in rows]).T
        shown = np.argsort(-np.abs(gaps).max(axis=1).round(9), kind="stable")[:_MOST_DRAWN_COLUMNS]
        table, features = self.columns.table, self.columns.features
        texts = [
            [
                (row[at].member, row[at].shown(row[at].value, table.format(features[at].source)))
                for row in rows
            ]
            for at in shown
        ]
        names = [features[at].name for at in shown]
        return profile(gaps[shown], texts, names, (len(features), self.count))

    def map_chart(self) -> "Chart":
        from orebody.charts.clusters import segment_map

        space, rows = self.task.space, self.task.sample(_MOST_DRAWN_ROWS)
        points, told = self.task.points[rows], ""
        if all(each.type == "number" for each in space.features) and len(space.features) <= 2:
            x, y, *_ = *space.in_own_units(points), pl.Series("Row", self.task.row_numbers(rows))
        else:
            plane, share = principal_plane(space.embedded(points))
            x, y = map(pl.Series, ("First direction", "Second direction"), plane.T)
            told = f"The two directions that hold the most variation: {PERCENT(share, 0)} of it. "
        if len(rows) < len(self.task.points):
            told += f"A random {len(rows):,} of {len(self.task.points):,} rows."
        return segment_map(x, y, self.found.labels[rows] + 1, self.profiles.names, told)

    def scaling(self) -> Block:
        space = self.task.space
        names = [each.name for each in space.placed[: space.metric.numbers]]
        cost = "gaps" if space.metric.is_manhattan else "squared gaps, whose root is the distance"
        told = "Each number loses its origin and is divided by its scale."
        told += f" Two rows add up their {cost}."
        if len(names) < len(space.features):
            told += f" A category that differs adds {space.metric.mismatch:.3g} to that sum."
        table = pl.DataFrame({"name": names, "origin": space.origins, "scale": space.spreads})
        return Block("Distance", told, table=table if names else None)

    def result(self, notes: Sequence[str], model: Model) -> Result:
        found, table = self.found, self.columns.table
        tables: dict[str, Any] = {
            "centers": self.centers,
            "assignments": self.assignments,
            "segments": lambda: self.segments,
            **found.tables,
        }
        charts: dict[str, Callable[[], Chart]] = {
            "map": self.map_chart,
            "profile": self.profile_chart,
        }
        numbers = found.assigner.segments + 1
        charts |= {name: partial(draw, numbers) for name, draw in found.charts.items()}
        if chosen := found.choice:
            tables["choice"], charts["choice"] = chosen.curves, partial(_choice_chart, chosen)
        formats = {each.name: table.format(each.source) for each in self.columns.features}

        def view() -> Iterator[Block]:
            yield Block("Segments", chart="map", table=self.segments, formats=_FORMATS)
            yield Block("Centers", chart="profile", table=self.centers())
            yield from (Block("", chart=name) for name in found.charts)
            if chosen:
                scores = dict.fromkeys(("silhouette", "stability"), STRENGTH)
                yield Block(
                    "How many segments", chart="choice", table=chosen.curves, formats=scores
                )

        return Result(
            f"Segments of {table.name}",
            findings=lambda: list(self.findings()),
            notes=[*table.notes, *self.columns.notes, *notes, *found.notes],
            metrics=self.metrics(),
            tables=tables,
            charts=charts,
            formats=_FORMATS | formats,
            view=lambda: list(view()),
            steps=lambda: [self.scaling(), *found.steps()],
            model=model,
        )


def _why_so_many(chosen: choice.Choice) -> str:
    elbow, widest = chosen.best_by("elbow"), chosen.best_by("silhouette")
    points = (
        f"the elbow and the silhouette both point to {elbow}"
        if elbow == widest
        else f"the elbow is at {elbow} and the silhouette is best at {widest}"
    )
    stability = chosen.of_chosen("stability")
    verb = "come back" if stability >= choice.STABLE else "change"
    return (
        f"Of 2 to {chosen.curves.height} segments, {points}. With {chosen.k}, the segments {verb} "
        f"when they are found again from part of the rows (stability {stability:.2f})."
    )


def _choice_chart(chosen: choice.Choice) -> "Chart":
    from orebody.charts.clusters import curves

    return curves(chosen.curves, chosen.k, f"Measured on {chosen.rows:,} rows")
