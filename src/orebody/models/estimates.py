"""Rows of class probabilities, or of one amount, as most models give them."""

import numpy as np

from orebody.models.goal import Array, Goal

# A value past this is no measurement, and would overflow when it is squared or multiplied.
FARTHEST = 1e100


def softmax(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return np.asarray(powers / powers.sum(axis=1, keepdims=True))


def for_every_class(estimates: Array, present: Array, goal: Goal) -> Array:
    """A class that the training rows lacked has no chance."""
    if len(present) >= len(goal.classes):
        return estimates
    whole = np.zeros((len(estimates), len(goal.classes)))
    whole[:, present] = estimates
    return whole


def squared_error(estimates: Array, targets: Array, weights: Array) -> float:
    """The total. For classes this is Brier's score, which honest probabilities make least."""
    return float(weights @ ((estimates - targets) ** 2).sum(axis=1))
