"""What the result of `train` says and shows, which `compare` repeats for its choice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.words import STRENGTH, Format, counted, listing
from orebody.mining.classifiers.kernel_sums import Machine, Plane
from orebody.mining.classifiers.methods import Learner
from orebody.mining.classifiers.model import OnMatrix
from orebody.mining.classifiers.showing import Showing, showing_of
from orebody.mining.regression.formula import MOST_MEMBERS
from orebody.models.assessment import FORMATS, Assessment, confusion_block, confusion_table
from orebody.models.boundary import Canvas, Margins, boundary_columns
from orebody.models.fitted import Fitted
from orebody.models.goal import Array
from orebody.models.influence import Influence
from orebody.models.model import Model
from orebody.models.problem import Problem
from orebody.models.scores import Scores
from orebody.models.study import Study
from orebody.models.testing import HeldOut, Trial

if TYPE_CHECKING:
    from orebody.charts.theme import Chart

_OF_CLASSES = ("accuracy", "auc", "kappa", "f1", "mean_cost")
_OF_AMOUNTS = ("rmse", "mae", "r_squared")
_MOST_DRAWN = 3000  # rows that a model is learned from for a picture


def score_row(scores: Scores) -> dict[str, Any]:
    """Of more than two classes, F1 is the mean over them all."""
    found = dict(scores.metrics)
    if len(scores.goal.classes) > 2:
        found["f1"] = found["macro_f1"]
    return {name: found[name] for name in (*_OF_CLASSES, *_OF_AMOUNTS) if name in found}


@dataclass(frozen=True, eq=False)
class Report:
    study: Study
    learner: Learner
    fitted: Fitted
    held: HeldOut | None
    boundary: Sequence[str] = ()
    is_tested_as_is: bool = True  # or else `held` comes from other methods too

    @cached_property
    def assessment(self) -> Assessment | None:
        return self.study.assessed(self.held) if self.held else None

    @cached_property
    def _held_as_is(self) -> HeldOut | None:
        return self.held if self.is_tested_as_is else self.study.test(self.learner.fit, self.fitted)

    @cached_property
    def influence(self) -> Influence:
        return Influence(self.fitted, self.study.problem, self._held_as_is)

    @cached_property
    def _on_its_own_rows(self) -> Trial:
        return Trial(self.fitted, self.study.problem, self.study.problem.baseline)

    @cached_property
    def _own_scores(self) -> Scores:
        return self._on_its_own_rows.scores()

    @cached_property
    def showing(self) -> Showing:
        held = self._held_as_is
        return showing_of(self.fitted, held.trials[0] if held else self._on_its_own_rows)

    @property
    def metrics(self) -> dict[str, Any]:
        problem, goal = self.study.problem, self.study.problem.goal
        found: dict[str, Any] = {"method": self.learner.name, "rows": len(problem.outcomes)}
        if not goal.is_amount:
            found["positive"] = goal.names[goal.positive]
        # A model that keeps its rows would get them all right, and take long to say so.
        if not goal.is_amount and not (self.held and isinstance(self.fitted, OnMatrix)):
            found["train_correct"] = round(float(self._own_scores.confusion.trace()))
        if isinstance(self.fitted, OnMatrix):
            found |= self.fitted.core.metrics
        return found | (self.held.scores.metrics if self.held else {})

    @property
    def formats(self) -> dict[str, Format]:
        goal = self.study.problem.goal
        amounts = ("rmse", "mae", "actual", "outcome") if goal.is_amount else ()
        return FORMATS | {"r_squared": STRENGTH} | dict.fromkeys(amounts, goal.shown_as)

    def model(self) -> Model:
        learner = self.learner
        settings = {"method": learner.name, "select": learner.select, "sample": learner.sample}
        return self.study.model(
            "train", settings | asdict(learner.settings), self.fitted, self.held
        )

    def findings(self) -> Iterator[str]:
        if self.learner.select:
            kept, count = (
                [each.name for each in self.fitted.features],
                len(self.study.problem.features),
            )
            yield f"Of {counted(count, 'column')}, the search kept {listing(kept, 10) or 'none'}."
        if self.assessment:
            yield from self.assessment.findings()
        else:
            yield "It was not tested on rows that it had not seen."
        yield from self.influence.findings()
        if self.held:
            yield from self.study.suspicions(replace(self.learner, select=None).fit, self.held)

    def notes(self) -> Iterator[str]:
        yield from (*self.study.notes, *(self.held.table.notes if self.held else ()))
        rows, sample = len(self.study.problem.outcomes), self.learner.sample
        if sample and sample < rows:
            yield f"It learned from a random {sample:,} of the {rows:,} rows."
        used = {each.name for each in self.fitted.features}
        wide = [f.name for f in self.study.problem.features if len(f.members) > MOST_MEMBERS]
        if self.learner.name in ("linear", "logistic", "cart") and {*wide} - used:
            yield (
                f"It does without {listing(name for name in wide if name not in used)}, of over "
                f"{MOST_MEMBERS} values. A forest can use such a column."
            )
        if isinstance(self.fitted, OnMatrix) and (kept := self.fitted.core.rows_held):
            yield (
                f"The model holds the values of {counted(kept, 'training row')}. Share its file "
                "only with those who may see them."
            )

    def tables(self) -> dict[str, Callable[[], pl.DataFrame]]:
        goal, tables = self.study.problem.goal, dict(self.showing.tables)
        if not goal.is_amount:
            name = "training_confusion" if self.held else "confusion"
            tables[name] = lambda: confusion_table(self._own_scores.confusion, goal)
        return (
            tables | self.influence.tables() | (self.assessment.tables() if self.assessment else {})
        )

    @cached_property
    def _can_draw(self) -> bool:
        return bool(
            self.fitted.features and boundary_columns(self.study.problem, self.boundary, [])
        )

    def charts(self) -> dict[str, Callable[[], "Chart"]]:
        drawn: dict[str, Callable[[], Chart]] = (
            {"boundary": self._boundary} if self._can_draw else {}
        )
        charts = (drawn if self.boundary else {}) | self.influence.charts() | self.showing.charts
        return charts | drawn | (self.assessment.charts() if self.assessment else {})

    def _boundary(self) -> "Chart":
        problem, fitted, remarks = self.study.problem, self.fitted, []
        kinds = {each.name: each.type for each in problem.features}
        ranked = [] if self.boundary else self.influence.importances["name"].to_list()
        # A margin needs two axes of numbers.
        ranked.sort(key=lambda name: self.learner.name == "svm" and kinds[name] == "category")
        pair = problem.only(boundary_columns(problem, self.boundary, ranked))
        if not {each.name for each in fitted.features} <= {each.name for each in pair.features}:
            fitted = replace(self.learner, select=None).fit(pair.sampled(_MOST_DRAWN))
            remarks.append("Learned from these two columns alone")

        canvas = Canvas(pair)
        return canvas.chart(canvas.regions(fitted), remarks, _margins_of(fitted, pair))

    def view(self) -> Iterator[Block]:
        goal = self.study.problem.goal
        if self.assessment:
            yield self.assessment.main_block()
        elif not goal.is_amount:
            title = "Right and wrong on the training rows"
            yield confusion_block(self._own_scores.confusion, goal, title)
        yield from (make() for make in self.showing.view)
        yield from self.influence.blocks()
        if self._can_draw:
            yield Block("Where the answer changes", chart="boundary")


def _margins_of(fitted: Fitted, pair: Problem) -> Margins | None:
    """A machine has one margin if it parts two classes."""
    if not isinstance(fitted, OnMatrix) or not isinstance(core := fitted.core, Machine | Plane):
        return None

    def margins(columns: Sequence[Array]) -> Array:
        own = replace(pair, columns=list(columns)).columns_of(fitted.features)
        return np.concatenate(fitted.in_blocks(own, len(own[0]), core.scores))[:, 1]

    return margins if len(fitted.learned.present) == len(pair.goal.classes) == 2 else None
