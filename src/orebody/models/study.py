"""The course that every predictive analysis takes: pose the problem, test the method, keep it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from orebody.analysis.inputs import Data, load
from orebody.core.errors import InputError
from orebody.core.names import find
from orebody.core.words import PERCENT, counted, quoted
from orebody.models import validation
from orebody.models.assessment import Assessment
from orebody.models.fitted import Fit, Fitted
from orebody.models.goal import Array
from orebody.models.leaks import leak_findings
from orebody.models.memory import Memory, flattery
from orebody.models.model import Model, check_model_destination, reading_options
from orebody.models.options import PASSING, Predictive, refuse_clashes, shares_of
from orebody.models.problem import MOST_NUMBERED_CLASSES, Problem, is_amount, pose
from orebody.models.ranges import cuts_of, in_ranges
from orebody.models.rows import copies_in, counted_out, weighed, without_blanks
from orebody.models.scores import Scores
from orebody.models.testing import HeldOut, Trial, cross_tested, scored_on
from orebody.models.training import Training
from orebody.models.vocabulary import MOST_EQUATION_TERMS, MOST_TERMS
from orebody.prepare.encoding import learn_feature
from orebody.prepare.predictors import as_predictors
from orebody.table.sources import files_of
from orebody.table.table import Table

_READING = ("encoding", "separator", "header", "date_order", "decimal", "where")


@dataclass(frozen=True, eq=False)
class Study:
    table: Table  # the problem's rows
    problem: Problem
    options: Predictive
    splits: Sequence[validation.Split]
    method: str  # of testing, in words
    inputs: list[Path]

    @classmethod
    def of(cls, data: Data, target: str, options: Predictive, is_equation: bool = False) -> "Study":
        """For an equation, a target of numbers is a class only if it has two values, and
        weights are repeats only in a table of counts."""
        refuse_clashes(options)
        inputs = [*files_of(data), *files_of(options.get("test"))]
        if saved := options.get("save"):
            check_model_destination(saved, inputs)
        features, ignore = options.get("features", ()), options.get("ignore", ())
        roles = [
            name for name in map(options.get, ("weight", "time", "group")) if isinstance(name, str)
        ]
        table = load(data, options, [target, *features, *ignore, *roles] if features else None)
        if table.resolve(target) in map(table.resolve, roles):
            raise InputError(
                f"{quoted(target)} is the target, so it cannot also weigh or divide the rows."
            )

        kinds = options.get("kind") or {}
        table = as_predictors(table, kinds)
        if cuts := cuts_of(table, target, options):
            table = in_ranges(table, target, cuts)
            # Retraining must make the same classes.
            options = options | {"cut": cuts}
            options.pop("bins", None)
        as_amount = is_amount(table, target, kinds, 2 if is_equation else MOST_NUMBERED_CLASSES)
        table = without_blanks(table, target, as_amount)
        if "time" in options:
            table = without_blanks(table, options["time"])
        table, weights = weighed(table, options.get("weight"))
        if weights is not None:
            given = table
            table, weights = counted_out(table, weights, target, [*ignore, *roles])
            if is_equation and table is given:
                note = "The standard errors take each row as one observation, whatever its weight."
                table = replace(table, notes=[*table.notes, note])
                weights = weights / weights.mean()
        unused = [*ignore, *(() if features else roles)]
        problem = pose(
            table,
            target,
            features,
            unused,
            options.get("positive"),
            as_amount,
            weights,
            MOST_EQUATION_TERMS if is_equation else MOST_TERMS,
        )
        tuning_share, test_share = shares_of(options.get("split"))
        problem = replace(
            problem,
            goal=replace(problem.goal, cuts=cuts).with_costs(options.get("error_cost", {})),
            times=_times(table, options["time"]) if "time" in options else None,
            groups=_groups(table, options["group"]) if "group" in options else None,
            seed=options.get("seed", 0),
            tuning_share=tuning_share,
        )
        if (
            problem.times is None
            and problem.groups is None
            and (copies := copies_in(table, problem)) is not None
        ):
            repeats = counted(len(copies) - int(copies.max()) - 1, "row")
            note = f"{repeats} repeat another exactly. A test never parts a row from its copies."
            problem = replace(problem, groups=copies, notes=[*problem.notes, note])
        return cls(
            table, problem, options, *_divisions(table, problem, options, test_share), inputs
        )

    @property
    def notes(self) -> list[str]:
        return [*self.table.notes, *self.problem.notes]

    def test(self, fit: Fit, fitted: Fitted) -> HeldOut | None:
        """How the method does on unseen rows. `fitted` is what it makes of all the rows."""
        if self.options.get("test") is not None:
            return self._on_file(fitted)
        if not self.splits:
            return None
        return self.held_out(*cross_tested(self.problem, fit, self.splits))

    def held_out(self, scores: Scores, trials: Sequence[Trial]) -> HeldOut:
        """For the scores of the last splits, or of all."""
        rows = np.concatenate([rows for _, rows in self.splits])[-len(scores.actual) :]
        return HeldOut(scores, self.table, rows, trials)

    def _on_file(self, fitted: Fitted) -> HeldOut:
        own: Any = {name: self.options.get(name) for name in _READING if name in self.options}
        data = self.options["test"]
        features = [*self.problem.features, fitted.goal.source]
        table = load(data, reading_options(data, own, features, self.options.get("kind") or {}))
        weight = self.options.get("weight")
        return scored_on(table, fitted, self.problem.baseline, weight and find(weight, table.names))

    def assessed(self, held: HeldOut) -> Assessment:
        if self.options.get("test") is not None:
            return Assessment(
                held.scores, f"the {counted(len(held.rows), 'row')} of {held.table.name}"
            )
        return Assessment(held.scores, "rows that it had not seen", self.method)

    def suspicions(self, fit: Fit, held: HeldOut) -> list[str]:
        """Findings on what may make the scores too good."""

        def test(columns: Sequence[int]) -> Scores:
            fewer = self.problem.only(columns)
            return (
                cross_tested(fewer, fit, self.splits)[0]
                if self.splits
                else self._on_file(fit(fewer)).scores
            )

        seen = None if self.splits else Memory.of(self.problem).recognizes(held.table)
        return [*flattery(seen), *leak_findings(self.problem, test)]

    def model(
        self, analysis: str, settings: dict[str, Any], fitted: Fitted, held: HeldOut | None
    ) -> Model:
        """The model, saved if that was asked. `settings` are the analysis's own options."""
        lasting = {name: value for name, value in self.options.items() if name not in PASSING}
        options = {"target": fitted.goal.name, **settings, **lasting}
        model = Model(
            fitted,
            analysis,
            options,
            lambda: Training.of(self.table.name, self.problem, held),
            held,
        )
        if saved := self.options.get("save"):
            model.save(saved)
        return model


def _times(table: Table, name: str) -> Array:
    feature, times = learn_feature(table, table.resolve(name))
    if feature.type == "category" and not feature.is_ordered:
        raise InputError(f"--time needs dates or numbers, and {quoted(feature.name)} has neither.")
    return times


def _groups(table: Table, name: str) -> Array:
    """A row with a blank is a group of its own."""
    feature, column = learn_feature(table, table.resolve(name))
    codes = table.dictionary(feature.name).codes.astype(np.int64)
    return np.where(feature.is_blank(column), -1 - np.arange(len(codes)), codes)


def _divisions(
    table: Table, problem: Problem, options: Predictive, share: float
) -> tuple[list[validation.Split], str]:
    way, by = options.get("validate"), options.get("time") or options.get("group")
    if way == "none" or "test" in options:
        return [], ""
    is_plain = (
        "split" not in options
        and "time" not in options
        and len(problem.outcomes) <= validation.LARGE
    )
    is_cross = way == "cv" or "folds" in options or (way is None and is_plain)
    splits = (
        validation.folds_of(problem, options.get("folds", validation.FOLDS))
        if is_cross
        else validation.holding_out(problem, share)
    )
    if not splits:
        raise InputError(f"Every row has the same {by}, so none can be held out for a test.")
    by = by and table.resolve(by)
    held = PERCENT(len(splits[0][1]) / len(problem.outcomes), 0)
    if "time" in options:
        stretches = counted(len(splits), "later stretch", "later stretches")
        return splits, f"{stretches} of {by}" if is_cross else f"the latest {held} by {by} held out"
    method = f"{len(splits)}-fold cross-validation" if is_cross else f"{held} of the rows held out"
    return splits, method + (f", keeping each {by} whole" if by else "")
