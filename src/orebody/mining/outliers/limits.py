"""How far out a value must be, and the spread to measure that in."""

from statistics import NormalDist

import numpy as np

from orebody.core.kernels import Array

TEXTBOOK = 3.5  # Iglewicz and Hoaglin (1993)
FROM_MEDIAN_GAP = 1 / NormalDist().inv_cdf(0.75)
FROM_MEAN_GAP = (np.pi / 2) ** 0.5

_FALSE_ALARM = 0.02  # the chance that a table of normal values has any row flagged


def usual_limit(values: int) -> float:
    """It rises with the number of values, of which some are far out by chance."""
    return max(TEXTBOOK, -NormalDist().inv_cdf(_FALSE_ALARM / 2 / max(values, 1)))


def robust_spread(gaps: Array) -> float:
    """A standard deviation that a few wild gaps do not move, unless most are 0."""
    sizes = np.abs(gaps)
    return float(np.median(sizes) * FROM_MEDIAN_GAP or sizes.mean() * FROM_MEAN_GAP)
