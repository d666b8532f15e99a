"""How far out a value must be."""

from statistics import NormalDist

import numpy as np

from orebody.core.kernels import Array

TEXTBOOK = 3.5  # Iglewicz and Hoaglin (1993)

_FALSE_ALARM = 0.02  # the chance that a table of normal values has any row flagged
_MOST_CUT_OFF = 0.35  # of the values


def usual_limit(values: int) -> float:
    """It rises with the number of values, of which some are far out by chance."""
    return max(TEXTBOOK, -NormalDist().inv_cdf(_FALSE_ALARM / 2 / max(values, 1)))


def cut_off(scores: Array, times: float) -> Array:
    """Which scores lie past a void: each is so many times the highest of all the rest.

    A long tail thins out, where wrong values stand apart, however many they are.
    """
    far = np.sort(scores[scores > 2])
    leaps = np.flatnonzero(far >= times * np.append(2, far[:-1]))
    leaps = leaps[len(far) - leaps <= _MOST_CUT_OFF * len(scores)]
    return np.asarray(scores >= (far[leaps[0]] if len(leaps) else np.inf))
