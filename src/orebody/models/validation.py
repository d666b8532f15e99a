"""Dividing rows into those to learn from and those to test on."""

from itertools import pairwise

import numpy as np

from orebody.models.goal import Array
from orebody.models.problem import Problem

FOLDS = 5
HELD_SHARE = 0.2
LARGE = 50_000  # rows; past this, one held-out fifth is a steady enough test

Split = tuple[Array, Array]  # the rows to learn from, and the rows to test on


def folds_of(problem: Problem, count: int) -> list[Split]:
    """Each row is tested once. In time, each later stretch is tested on those before it."""
    if problem.times is not None:
        return _forward(problem.times, np.arange(1, count + 1) / (count + 1))
    places = _places(problem)
    fold = places % count
    splits = ((np.flatnonzero(fold != k), np.flatnonzero(fold == k)) for k in range(fold.max() + 1))
    return [split for split in splits if len(split[0])]


def holding_out(problem: Problem, share: float) -> list[Split]:
    """One division, or none if the rows allow none."""
    if problem.times is not None:
        return _forward(problem.times, np.array([1 - share]))
    places = _places(problem)
    share = min(max(share, 1 / (places.max() + 1)), places.max() / (places.max() + 1))
    held = np.floor((places + 1) * share + 0.5) > np.floor(places * share + 0.5)
    return [(np.flatnonzero(~held), np.flatnonzero(held))] if held.any() else []


def tuning_splits(problem: Problem) -> list[Split]:
    """How a method divides its own training rows, to choose a setting."""
    if problem.tuning_share or len(problem.outcomes) > LARGE:
        return holding_out(problem, problem.tuning_share or HELD_SHARE)
    return folds_of(problem, FOLDS)


def _places(problem: Problem) -> Array:
    """Each row's place in a queue that is random within each class, so that dealing from it
    gives every hand its share of each class. The rows of a group have one place."""
    labels = (
        np.zeros(len(problem.outcomes), np.uint8) if problem.goal.is_amount else problem.outcomes
    )
    members = np.arange(len(labels))
    if problem.groups is not None:
        _, firsts, members = np.unique(problem.groups, return_index=True, return_inverse=True)
        labels = labels[firsts]
    shuffled = np.random.default_rng(problem.seed).permutation(len(labels))
    places = np.empty(len(labels), np.int64)
    places[shuffled[np.argsort(labels[shuffled], kind="stable")]] = np.arange(len(labels))
    return places[members]


def _forward(times: Array, shares: Array) -> list[Split]:
    """Rows of one time are never parted, so a cut moves to the nearest change of time."""
    moments, counts = np.unique(times, return_counts=True)
    if len(moments) < 2:
        return []
    before = counts.cumsum()[:-1] / len(times)
    starts = sorted({1 + int(np.abs(before - share).argmin()) for share in shares})
    when = np.searchsorted(moments, times)
    return [
        (np.flatnonzero(when < start), np.flatnonzero((when >= start) & (when < stop)))
        for start, stop in pairwise([*starts, len(moments)])
    ]
