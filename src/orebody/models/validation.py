"""Scoring a method on rows that it did not learn from."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np
from numpy.typing import NDArray

from orebody.analysis.options import option
from orebody.core.pool import run_each
from orebody.core.progress import step
from orebody.models.problem import Problem

Validate = Annotated[
    Literal["cv", "holdout", "none"] | None,
    option("How to test on unseen rows; by default cv, or holdout past 50,000 rows."),
]

FOLDS = 5
LARGE = 50_000  # rows; past this, one held-out fifth is a steady enough test

Split = tuple[NDArray[Any], NDArray[Any]]  # the rows to learn from, and the rows to test on


@dataclass(frozen=True, eq=False)
class HeldOut:
    method: str  # in words
    labels: NDArray[Any]
    probabilities: NDArray[Any]


def stratified_splits(labels: NDArray[Any], cross: bool, seed: int) -> list[Split]:
    """Folds that each have their share of every class: all of them, or only the first."""
    shuffled = np.random.default_rng(seed).permutation(len(labels))
    by_class = shuffled[np.argsort(labels[shuffled], kind="stable")]
    folds = min(FOLDS, len(labels))
    fold = np.empty(len(labels), np.uint8)
    fold[by_class] = np.arange(len(labels)) % folds
    return [
        (np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(folds if cross else 1)
    ]


def hold_out(
    problem: Problem,
    fit_and_score: Callable[[Problem, Problem], NDArray[Any]],
    how: str | None,
    seed: int,
) -> HeldOut | None:
    """The probabilities that `fit_and_score(training, test)` gives to rows kept from it."""
    if how == "none":
        return None
    cross = how == "cv" or (how is None and len(problem.labels) <= LARGE)
    splits = stratified_splits(problem.labels, cross, seed)
    with step("Testing on unseen rows", len(splits)) as progress:

        def test(split: Split) -> NDArray[Any]:
            chances = fit_and_score(problem.rows(split[0]), problem.rows(split[1]))
            progress.advance()
            return chances

        chances = run_each(test, splits, parallel=1000 < len(problem.labels) <= LARGE)
    tested = np.concatenate([rows for _, rows in splits])
    method = f"{len(splits)}-fold cross-validation" if cross else "a fifth of the rows held out"
    return HeldOut(method, problem.labels[tested], np.concatenate(chances))
