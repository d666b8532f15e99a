"""Testing a method on rows that it did not learn from."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.core.errors import InputError
from orebody.core.names import find, suggest
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.core.words import listing, quoted
from orebody.models.fitted import Answers, Fit, Fitted
from orebody.models.goal import Array, Goal
from orebody.models.problem import Problem
from orebody.models.ranges import in_ranges
from orebody.models.rows import weighed, without_blanks
from orebody.models.scores import Scores
from orebody.models.validation import LARGE, Split
from orebody.prepare.encoding import Feature
from orebody.table.table import Table

_KEPT_TRIALS = 10


class Trial(NamedTuple):
    """A fitted model, and rows that it did not learn from."""

    fitted: Fitted
    held: Problem
    baseline: float

    def scores(self) -> Scores:
        held, rows = self.held, len(self.held.outcomes)
        answers = self.fitted.answer(held.columns_of(self.fitted.features), rows)
        chances, baseline = _chances(answers, held.goal), np.full(rows, self.baseline)
        return Scores(
            held.goal,
            held.outcomes,
            answers.outcomes,
            chances,
            baseline,
            held.row_weights(),
            held.groups,
        )


@dataclass(frozen=True, eq=False)
class HeldOut:
    scores: Scores
    table: Table
    rows: Array  # of the table, in the order of the scores
    trials: Sequence[Trial] = ()


def tried(problem: Problem, fit: Fit, split: Split) -> Trial:
    training, held = problem.fold(*split)
    return Trial(fit(training), held, training.baseline)


def cross_tested(problem: Problem, fit: Fit, splits: Sequence[Split]) -> tuple[Scores, list[Trial]]:
    """The scores of every split's test rows, one split after another, and the first few trials."""
    with step("Testing on unseen rows", len(splits)) as progress:

        def test(at: int) -> tuple[Scores, list[Trial]]:
            trial = tried(problem, fit, splits[at])
            progress.advance()
            return trial.scores(), [trial] * (at < _KEPT_TRIALS)

        # On a small table, threads would only wait for each other's Python.
        cells = len(problem.outcomes) * len(problem.features)
        found = run_each(
            test, range(len(splits)), cells > 300_000 and len(problem.outcomes) <= LARGE
        )
    return Scores.joined([each for each, _ in found]), [each for _, kept in found for each in kept]


def scored_on(
    table: Table,
    fitted: Fitted,
    baseline: float,
    weight: str | None = None,
    goal: Goal | None = None,
) -> HeldOut:
    """The scores on a table's rows. `goal` may rename the target, or change the positive class."""
    goal = goal or fitted.goal
    if goal.cuts and table.use(goal.name).dtype != pl.Enum:
        table = in_ranges(table, goal.name, goal.cuts)
    table, weights = weighed(without_blanks(table, goal.name, goal.is_amount), weight)
    table.require_rows(1, "Testing")
    rows, columns = table.frame.height, encoded(table, fitted)
    answers = fitted.answer(columns, rows)
    wider, actual = goal.read(table.use(goal.name))
    weights = np.ones(rows) if weights is None else weights
    scores = Scores(
        wider,
        actual,
        answers.outcomes,
        _chances(answers, goal),
        np.full(rows, baseline, actual.dtype),
        weights,
    )
    if strange := wider.names[len(goal.names) :]:
        if (actual >= len(goal.names)).all():
            raise InputError(
                f"In {table.name}, {goal.name} is {listing(strange, joiner='or')}, while the "
                "model's "
                f"classes are {listing(goal.names)}. Name the classes alike."
            )
        note = (
            f"The model never saw {goal.name} = {listing(strange, joiner='or')}, so it gets those "
            "rows wrong."
        )
        table = replace(table, notes=[*table.notes, note])
    held = Problem(wider, actual, [*fitted.features], columns, weights=weights)
    return HeldOut(scores, table, np.arange(rows), [Trial(fitted, held, baseline)])


def encoded(table: Table, fitted: Fitted) -> list[Array]:
    require_columns(table.names, table.name, fitted.features)
    is_large = table.frame.height > 20_000 and not any(each.term for each in fitted.features)
    return run_each(lambda feature: feature.encode(table), fitted.features, is_large)


def require_columns(names: Collection[str], place: str, features: Sequence[Feature]) -> None:
    if missing := [
        name
        for name in dict.fromkeys(each.source for each in features)
        if find(name, names) is None
    ]:
        first, *others = missing
        also = f" It also lacks {listing(map(quoted, others))}." if others else ""
        raise InputError(
            f"No column {quoted(first)} in {place}, and the model needs it.{also} "
            f"{suggest(first, names)}"
        )


def _chances(answers: Answers, goal: Goal) -> Array | None:
    return None if answers.probabilities is None else answers.probabilities[:, goal.positive].copy()
