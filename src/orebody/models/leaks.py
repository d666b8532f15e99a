"""Finding a column that predicts too well alone, as one filled in after the outcome does."""

from collections.abc import Callable, Sequence

import numpy as np

from orebody.core.words import PERCENT, listing
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.scores import Scores
from orebody.prepare.encoding import Feature

SUSPICIOUS = 0.9  # of the baseline's mistakes, removed by one column
SUSPICIOUS_ACCURACY = 0.95
SUSPICIOUS_OF_AMOUNT = 0.95  # of its variance

_WORTH_TRYING = 0.7
_FEWEST_ROWS, _MOST_ROWS = 30, 20_000
_MOST_SUSPECTS = 3

Test = Callable[[Sequence[int]], Scores]  # the held-out scores with only these columns


def leak_findings(problem: Problem, test: Test) -> list[str]:
    count, goal = len(problem.features), problem.goal
    if count < 2 or len(problem.outcomes) < _FEWEST_ROWS:
        return []
    sample = problem.rows(
        np.arange(0, len(problem.outcomes), len(problem.outcomes) // _MOST_ROWS + 1)
    )
    promise = [
        _promise(sample, *pair) for pair in zip(sample.features, sample.columns, strict=True)
    ]
    likeliest = [
        at for at in np.argsort(promise)[::-1][:_MOST_SUSPECTS] if promise[at] >= _WORTH_TRYING
    ]
    alone = {at: scores for at in likeliest if _is_suspicious(scores := test([at]))}
    if not alone:
        return []

    def told(scores: Scores) -> str:
        if goal.is_amount:
            return f"explains {PERCENT(max(0, scores.metrics['r_squared'] or 0))} of the variance"
        return f"is right {PERCENT(scores.metrics['accuracy'])} of the time"

    names, it = (
        listing(problem.features[at].name for at in alone),
        "it" if len(alone) == 1 else "them",
    )
    worst = max(alone.values(), key=lambda scores: scores.mean(scores.losses(scores.predicted)))
    subject = f"{names} alone" if len(alone) == 1 else f"Each of {names}, alone,"
    finding = (
        f"{subject} {told(worst)}, which is suspiciously good: check that it is known before "
        f"{goal.name} is."
    )
    rest = [at for at in range(count) if at not in alone]
    return [finding + (f" Without {it}, the model {told(test(rest))}." if rest else "")]


def _is_suspicious(scores: Scores) -> bool:
    left, before = (
        scores.mean(scores.losses(each)) for each in (scores.predicted, scores.baseline)
    )
    if scores.goal.is_amount:
        return left < (1 - SUSPICIOUS_OF_AMOUNT) * before
    return left < (1 - SUSPICIOUS) * before and scores.metrics["accuracy"] >= SUSPICIOUS_ACCURACY


def _promise(problem: Problem, feature: Feature, column: Array) -> float:
    """The share of the loss that a column's bins remove on these same rows, which flatters it."""
    outcomes = problem.outcomes
    if feature.type != "category":
        ascending = np.sort(column)
        ranks = ascending.searchsorted(column) * int(3 * len(column) ** 0.5) // len(column)
        column = np.where(np.isnan(column), len(column), ranks)
    _, bins, sizes = np.unique(column, return_inverse=True, return_counts=True)
    if problem.goal.is_amount:
        centered = outcomes - outcomes.mean()
        return float((np.bincount(bins, centered) ** 2 / sizes).sum() / (centered @ centered or 1))
    cells, counts = np.unique(bins * len(problem.goal.classes) + outcomes, return_counts=True)
    starts = np.flatnonzero(np.diff(cells // len(problem.goal.classes), prepend=-1))
    wrong, before = (
        len(bins) - np.maximum.reduceat(counts, starts).sum(),
        len(bins) - np.bincount(outcomes).max(),
    )
    return float(1 - wrong / before) if before else 0.0
