"""Putting columns of numbers on one footing, so that a distance means something."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Scale = Literal["standard", "range", "none"]

# Times these, the median and the mean gap of normal values are their standard deviation.
FROM_MEDIAN_GAP, FROM_MEAN_GAP = 1.482602218505602, (np.pi / 2) ** 0.5


def center_and_spread(
    values: NDArray[Any], scale: Scale | Literal["robust"], weights: NDArray[Any] | None = None
) -> tuple[float, float]:
    """What to subtract from finite values, and what to divide them by."""
    if scale == "none":
        return 0.0, 1.0
    if scale == "range":
        center, spread = values.min(), np.ptp(values)
    elif scale == "robust":
        center = np.median(values)
        gaps = np.abs(values - center)
        spread = np.median(gaps[gaps > 0]) if gaps.any() else 0
    else:
        center = np.average(values, weights=weights)
        spread = np.sqrt(np.average((values - center) ** 2, weights=weights)) * (np.ptp(values) > 0)
    return float(center), float(spread) if spread > 1e-140 else 1.0


def robust_spread(gaps: NDArray[Any]) -> float:
    """A standard deviation that a few wild gaps do not move, unless most are 0."""
    sizes = np.abs(gaps)
    return float(np.median(sizes) * FROM_MEDIAN_GAP or sizes.mean() * FROM_MEAN_GAP)
