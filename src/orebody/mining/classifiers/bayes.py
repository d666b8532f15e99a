"""Naive Bayes: counts for a category, a normal curve for a number, and no say for a blank."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import numpy as np
import polars as pl
from pydantic import Field, FiniteFloat

from orebody.core.words import counted, figure, label, one_line
from orebody.models import reasons
from orebody.models.estimates import FARTHEST, for_every_class, softmax
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import Array, Goal
from orebody.models.problem import Problem
from orebody.models.storable import Indexes, Matrix, Stored, Vector, require, require_classes
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node

_NEVER = 1e-300  # stands for a chance of zero, which has no logarithm
_REACH = 1000  # times a column's range; a value that is farther out counts as being there


class Counts(Stored):
    kind: Literal["counts"] = "counts"
    rows: Matrix  # by member and class

    def chances(self, laplace: bool) -> Array:
        rows = self.rows + laplace
        totals = rows.sum(axis=0)
        return np.asarray(np.where(totals > 0, rows, 1) / np.where(totals > 0, totals, len(rows)))

    def table(self, laplace: bool) -> Array:
        """Logarithms, by code. A member with no rows and no correction says nothing."""
        logs = np.log(np.maximum(self.chances(laplace), _NEVER))
        logs[~(self.rows + laplace).any(axis=1)] = 0
        return np.vstack([logs, np.zeros((2, logs.shape[1]))])

    def logs(self, column: Array, laplace: bool) -> Array:
        return self.table(laplace).take(column, axis=0)


class Curves(Stored):
    kind: Literal["curves"] = "curves"
    means: Vector
    deviations: Vector
    low: FiniteFloat
    high: FiniteFloat

    @property
    def peaks(self) -> Array:
        return np.asarray(-np.log(self.deviations * np.sqrt(2 * np.pi)))

    def logs(self, column: Array, laplace: bool) -> Array:
        gaps = (column.clip(self.low, self.high)[:, None] - self.means) / self.deviations
        return np.where(np.isfinite(column)[:, None], self.peaks - gaps**2 / 2, 0)


class Learned(Stored):
    present: Indexes
    sizes: Vector
    parts: list[Annotated[Counts | Curves, Field(discriminator="kind")]]
    laplace: bool


@dataclass(frozen=True, eq=False)
class NaiveBayes(Fitted):
    family = "bayes"

    learned: Learned

    @classmethod
    def of(cls, given: Problem, laplace: bool) -> Self:
        problem, present = given.among_present()
        parts = [
            _counts(problem, feature, column)
            if feature.type == "category"
            else _curves(problem, column)
            for feature, column in zip(problem.features, problem.columns, strict=True)
        ]
        learned = Learned(present=present, sizes=problem.class_sizes, parts=parts, laplace=laplace)
        return cls(given.goal, given.features, learned)

    @cached_property
    def priors(self) -> Array:
        sizes = self.learned.sizes + self.learned.laplace
        return np.asarray(sizes / sizes.sum())

    def logs(self, columns: Sequence[Array]) -> Iterator[Array]:
        """For each column, the logarithm of each row's value's chance in each class."""
        for part, column in zip(self.learned.parts, columns, strict=True):
            yield part.logs(column, self.learned.laplace)

    def _scores(self, columns: Sequence[Array], rows: int) -> Array:
        return sum(self.logs(columns), np.tile(np.log(self.priors), (rows, 1)))

    def answer(self, columns: Sequence[Array], rows: int) -> Answers:
        chances = softmax(self._scores(columns, rows).round(10))  # a tie stays a tie
        return Answers.of(self.goal, for_every_class(chances, self.learned.present, self.goal))

    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        present, every = self.learned.present, np.arange(rows)
        own = present.searchsorted(self.answer(columns, rows).outcomes).clip(max=len(present) - 1)
        rival = reasons.against_rival(self._scores(columns, rows), own)
        pushes = np.column_stack(
            [each[every, own] - each[every, rival] for each in self.logs(columns)]
        )
        return reasons.told(self.features, columns, pushes, reasons.as_odds)

    def describe(self) -> str:
        return f"naive Bayes model of {counted(len(self.features), 'column')}"

    def probabilities(self) -> pl.DataFrame:
        """The prior first, then a row for each member or number in each class."""
        classes, frames = self.goal.values(self.learned.present), []

        def add(name: str, value: str | None, **numbers: Array) -> None:
            frame = pl.DataFrame({"name": name, "value": value, "class": classes, **numbers})
            frames.append(frame.cast({"value": pl.String}))

        add(self.goal.name, None, rows=self.learned.sizes, probability=self.priors)
        for feature, part in zip(self.features, self.learned.parts, strict=True):
            if isinstance(part, Curves):
                add(feature.name, None, mean=part.means, deviation=part.deviations)
            elif feature.members:
                members, each = (
                    pl.Series(feature.members),
                    np.indices(part.rows.shape).reshape(2, -1),
                )
                frames.append(
                    pl.DataFrame(
                        {
                            "name": feature.name,
                            "value": members.gather(each[0]),
                            "class": classes.gather(each[1]),
                            "rows": part.rows.ravel(),
                            "probability": part.chances(self.learned.laplace).ravel(),
                        }
                    )
                )
        return pl.concat(frames, how="diagonal")

    def as_rules(self) -> str:
        lines = []
        for row in self.probabilities().iter_rows(named=True):
            given = f"{self.goal.name} = {label(row['class'])}"
            if row.get("mean") is not None:
                curve = f"mean {figure(row['mean'])}, deviation {figure(row['deviation'])}"
                lines.append(f"{row['name']} | {given} is normal: {curve}")
            else:
                event = (
                    given if row["value"] is None else f"{row['name']} = {row['value']} | {given}"
                )
                lines.append(f"P({event}) = {figure(row['probability'], 4)}")
        return "\n".join(one_line(line) for line in lines)

    def as_sql(self, reader: "Reader") -> "Node":
        def log_in_sql(feature: Feature, part: Counts | Curves, at: int) -> "Node":
            if isinstance(part, Counts):
                return reader.looked_up(feature, part.table(self.learned.laplace)[:, at].tolist())
            return _curve_in_sql(reader, feature, part, at)

        pairs = list(zip(self.features, self.learned.parts, strict=True))
        scores = [
            reader.sum([reader.number(prior), *(log_in_sql(*pair, at) for pair in pairs)])
            for at, prior in enumerate(np.log(self.priors).tolist())
        ]
        return reader.decision(self.goal, scores, self.learned.present.tolist())

    def stored(self) -> dict[str, Any]:
        return self.learned.model_dump()

    @classmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        found = Learned.model_validate(stored)
        require_classes(found.present, len(goal.classes))
        count = len(found.present)
        require(
            not goal.is_amount and len(found.sizes) == count and found.sizes.min() > 0, "classes"
        )
        for feature, part in zip(features, found.parts, strict=True):
            if isinstance(part, Counts):
                is_sound = (
                    part.rows.shape == (len(feature.members), count) and (part.rows >= 0).all()
                )
            else:
                is_sound = (
                    len(part.means) == len(part.deviations) == count and (part.deviations > 0).all()
                )
            require(is_sound and isinstance(part, Counts) == (feature.type == "category"), "tables")
        return cls(goal, features, found)


def _counts(problem: Problem, feature: Feature, column: Array) -> Counts:
    classes, codes = len(problem.goal.classes), len(feature.members) + 2
    cells = np.bincount(
        column.astype(int) * classes + problem.outcomes, problem.weights, codes * classes
    )
    return Counts(rows=cells.reshape(codes, classes)[:-2])


def _curves(problem: Problem, column: Array) -> Curves:
    """A class whose values are all alike gets a sixth of the usual step between values."""
    is_known, classes = np.isfinite(column), len(problem.goal.classes)
    values, labels = column[is_known].clip(-FARTHEST, FARTHEST), problem.outcomes[is_known]
    weights = problem.row_weights()[is_known]
    distinct = np.unique(values[:: len(values) // 50_000 + 1])
    if len(distinct) < 2 or (span := float(np.ptp(values))) < 1e-140:
        return Curves(means=np.zeros(classes), deviations=np.ones(classes), low=0, high=0)
    sizes, overall = np.bincount(labels, weights, classes), np.average(values, weights=weights)
    shifts = np.bincount(labels, weights * (values - overall), classes)
    means = overall + shifts / np.maximum(sizes, _NEVER)
    squares = np.bincount(labels, weights * (values - means[labels]) ** 2, classes)
    deviations = np.where(sizes > 1, np.sqrt(squares / np.maximum(sizes - 1, 1)), values.std())
    least = max(float(np.median(np.diff(distinct))) / 6, span * 1e-100)
    low, high = values.min() - _REACH * span, values.max() + _REACH * span
    return Curves(means=means, deviations=np.maximum(deviations, least), low=low, high=high)


def _curve_in_sql(reader: "Reader", feature: Feature, curves: Curves, at: int) -> "Node":
    from orebody.models.sql import function
    from orebody.table import sql

    value = reader.clipped(feature, curves.low, curves.high)
    gap = reader.sum([value, reader.number(-curves.means[at])])
    square = function(
        "POWER", reader.quotient(gap, reader.number(curves.deviations[at])), reader.number(2)
    )
    log = reader.sum(
        [reader.number(curves.peaks[at]), reader.product([reader.number(-0.5), square])]
    )
    return sql.first_filled(log, reader.number(0))
