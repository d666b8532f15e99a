"""Choosing the columns for any method, by a genetic algorithm."""

from functools import cache

import numpy as np

from orebody.mining.classifiers.evolution import evolve
from orebody.mining.classifiers.tuning import tuning_parts
from orebody.models.estimates import squared_error
from orebody.models.fitted import Fit
from orebody.models.goal import Array
from orebody.models.problem import Problem

MOST_JUDGED, POPULATION = 2000, 16  # rows; sets of columns

_PRICE = 0.005  # of the loss, for each column
_PATIENCE = 6


def evolved_columns(problem: Problem, fit: Fit, generations: int) -> list[int]:
    """A set of columns is as fit as the method's answers with them are on held-out rows."""
    count, random = len(problem.features), np.random.default_rng(problem.seed)
    parts = [problem.fold(*split) for split in tuning_parts(problem, MOST_JUDGED)]
    if count < 2 or not parts:
        return list(range(count))

    @cache
    def loss(kept: tuple[int, ...]) -> float:
        total = 1e-9 if kept else np.inf
        for training, held in parts if kept else ():
            fitted = fit(training.only(kept))
            answers = fitted.answer(held.columns_of(fitted.features), len(held.outcomes))
            total += squared_error(answers.estimates, held.targets, held.row_weights())
        return total * (1 + _PRICE * len(kept))

    def losses(sets: Array) -> Array:
        return np.array([loss(tuple(np.flatnonzero(each).tolist())) for each in sets])

    def mutate(sets: Array) -> Array:
        return np.asarray(sets ^ (random.random(sets.shape) < 1 / count))

    first = random.random((POPULATION, count)) < np.linspace(1, 0.2, POPULATION)[:, None]
    best, _ = evolve(first, losses, mutate, random, generations, _PATIENCE)
    return np.flatnonzero(best).tolist()
