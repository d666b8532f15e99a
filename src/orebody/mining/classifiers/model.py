"""A method that takes only numbers, as a model that takes raw columns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self, TypeVar

import numpy as np
import polars as pl
from pydantic import Field, FiniteFloat

from orebody.core.errors import InputError
from orebody.core.pool import run_each
from orebody.core.words import label, listing
from orebody.mining.classifiers.core import Core
from orebody.mining.classifiers.ensembles import Ensemble
from orebody.mining.classifiers.kernel_sums import Bases, Machine, Plane
from orebody.mining.classifiers.layers import Layers
from orebody.mining.classifiers.matrix import Coding, Footing, coded, matrix_of, require_codings
from orebody.mining.classifiers.neighbors import Neighbors, Parzen
from orebody.mining.classifiers.settings import Settings
from orebody.mining.classifiers.tuning import Rows, Tuning
from orebody.models import reasons
from orebody.models.estimates import for_every_class
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import LARGEST_AMOUNT, Array, Goal
from orebody.models.problem import Problem
from orebody.models.solvers import one_blas_thread
from orebody.models.storable import Indexes, Matrix, Stored, require, require_classes
from orebody.prepare.encoding import Feature
from orebody.prepare.scaling import center_and_spread

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node

Learn = Callable[[Rows, Settings], tuple[Core, Tuning | None]]
Found = TypeVar("Found")

_BLOCK_CELLS, _BLOCK_ROWS = 2_000_000, 4096
_TYPICAL = np.arange(1, 8, 2) / 8  # the quantiles that stand in for a column's values
_MOST_NAMED = 5  # neighbors


class Constant(Core):
    """For rows that are all of one class."""

    kind: Literal["constant"] = "constant"

    def estimates(self, matrix: Array) -> Array:
        return np.ones((len(matrix), 1))

    def describe(self) -> str:
        return "constant answer"

    def fits(self, width: int, outputs: int) -> bool:
        return outputs == 1


class Learned(Stored):
    codings: list[Coding]
    core: Annotated[
        Layers | Machine | Plane | Bases | Neighbors | Parzen | Ensemble | Constant,
        Field(discriminator="kind"),
    ]
    present: Indexes  # the classes that it answers
    center: FiniteFloat  # of an amount
    spread: FiniteFloat
    typical: Matrix  # some values of each column
    tuning: Tuning | None


@dataclass(frozen=True, eq=False)
class OnMatrix(Fitted):
    family = "matrix"

    learned: Learned

    @classmethod
    def of(cls, given: Problem, learn: Learn, settings: Settings, scale: Footing) -> Self:
        (problem, present), center, spread = given.among_present(), 0.0, 1.0
        if problem.goal.is_amount:
            center, spread = center_and_spread(problem.outcomes, "standard", problem.weights)
            problem = replace(problem, outcomes=(problem.outcomes - center) / spread)
        codings, matrix = coded(problem, scale)
        rows = Rows(problem.only([]), matrix)
        with one_blas_thread():
            is_settled = len(problem.goal.classes) == 1
            core, tuning = (Constant(), None) if is_settled else learn(rows, settings)
        parts = {"codings": codings, "core": core, "present": present, "tuning": tuning}
        typical = np.array([_typical(column) for column in problem.sampled(2000).columns])
        learned = Learned.model_validate(
            parts | {"center": center, "spread": spread, "typical": typical}
        )
        return cls(given.goal, given.features, learned)

    @property
    def core(self) -> Core:
        return self.learned.core

    @property
    def inputs(self) -> list[str]:
        pairs = zip(self.learned.codings, self.features, strict=True)
        return [label for coding, feature in pairs for label in coding.labels(feature)]

    def in_blocks(
        self, columns: Sequence[Array], rows: int, work: Callable[[Array], Found]
    ) -> list[Found]:
        codings = self.learned.codings
        cells = self.core.cells + sum(each.width for each in codings)
        size = min(_BLOCK_ROWS, _BLOCK_CELLS // cells + 1)

        def run(start: int) -> Found:
            parts = [column[start : start + size] for column in columns]
            return work(matrix_of(codings, parts, min(size, rows - start)))

        return run_each(run, range(0, rows, size))

    def in_own_terms(self, estimates: Array) -> Array:
        """What the core gives, for every class or in the amount's own units."""
        if self.goal.is_amount:
            amounts = estimates.clip(-LARGEST_AMOUNT, LARGEST_AMOUNT) * self.learned.spread
            return np.asarray((amounts + self.learned.center).clip(-LARGEST_AMOUNT, LARGEST_AMOUNT))
        return for_every_class(estimates, self.learned.present, self.goal)

    def answer(self, columns: Sequence[Array], rows: int) -> Answers:
        none = np.empty((0, len(self.learned.present)))
        parts = self.in_blocks(columns, rows, self.core.estimates)
        return Answers.of(self.goal, self.in_own_terms(np.concatenate([none, *parts])))

    def neighbors(self, columns: Sequence[Array], rows: int) -> pl.DataFrame:
        """For each of these rows by its place, the training rows that vote on it."""
        core = self.core
        assert isinstance(core, Neighbors)
        distances, found = map(
            np.concatenate, zip(*self.in_blocks(columns, rows, core.nearest), strict=True)
        )
        places, ranks = np.nonzero(core.voters(distances, found, core.k))
        points = found[places, ranks]
        outcomes = self.goal.decide(
            self.in_own_terms(core.totals[points] / core.sizes[points, None])
        )
        return pl.DataFrame(
            {
                "place": places,
                "neighbor": core.row_numbers[points],
                "distance": distances[places, ranks].round(7),
                "alike": core.counts[points],
                "outcome": self.goal.values(outcomes),
            }
        ).sort("place", "distance", "neighbor")

    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        """How far each answer lies from those that typical values of one column would give."""
        answers, pushes = self.answer(columns, rows), np.zeros((rows, len(columns)))
        told = (np.arange(rows), 0 if self.goal.is_amount else answers.outcomes)
        for at, (column, typical) in enumerate(zip(columns, self.learned.typical, strict=True)):
            for value, count in zip(*np.unique(typical, return_counts=True), strict=True):
                changed = [*columns[:at], np.full(rows, value, column.dtype), *columns[at + 1 :]]
                gaps = answers.estimates[told] - self.answer(changed, rows).estimates[told]
                pushes[:, at] += gaps * count / len(typical)
        pushes[np.abs(pushes) < 0.0005 * self.learned.spread] = 0
        show = (
            reasons.signed(self.goal.shown_as.brief) if self.goal.is_amount else reasons.as_points
        )
        found = reasons.told(self.features, columns, pushes, show)
        if rows and isinstance(self.core, Neighbors):
            return self._nearest_in_words(columns, rows) + "; " + found
        return found

    def _nearest_in_words(self, columns: Sequence[Array], rows: int) -> pl.Series:
        show = self.goal.shown_as.brief if self.goal.is_amount else label
        lists = self.neighbors(columns, rows).group_by("place", maintain_order=True).all()
        texts = []
        for numbers, outcomes in lists.select("neighbor", "outcome").iter_rows():
            named = [f"{row} ({show(each)})" for row, each in zip(numbers, outcomes, strict=True)]
            texts.append(
                f"nearest to training row{'s' * (len(named) > 1)} {listing(named, _MOST_NAMED)}"
            )
        return pl.Series(texts, dtype=pl.String)

    def describe(self) -> str:
        return self.core.describe()

    def as_rules(self) -> str:
        raise self._cannot_export()

    def as_sql(self, reader: "Reader") -> "Node":
        raise self._cannot_export()

    def _cannot_export(self) -> InputError:
        return InputError(
            f"A {self.describe()} cannot be exported. Score with predict, or use a tree, a "
            "regression, --method bayes or --method genetic."
        )

    def outline(self) -> str:
        return f"A {self.describe()}, which reads {listing(each.name for each in self.features)}."

    def stored(self) -> dict[str, Any]:
        return self.learned.model_dump()

    @classmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        found = Learned.model_validate(stored)
        require_classes(found.present, len(goal.classes))
        require_codings(found.codings, features)
        width = sum(each.width for each in found.codings)
        require(width and found.core.fits(width, len(found.present)), "weights")
        require(found.typical.shape == (len(features), len(_TYPICAL)), "typical values")
        for feature, values in zip(features, found.typical, strict=True):
            is_code = np.isin(values, np.arange(len(feature.members) + 2)).all()
            require(is_code or feature.type != "category", "typical values")
        return cls(goal, features, found)


def _typical(column: Array) -> Array:
    known = column[np.isfinite(column)]
    return np.quantile(known, _TYPICAL, method="nearest") if len(known) else 0 * _TYPICAL
