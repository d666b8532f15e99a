"""Shares of rows: which outcome is the one of interest, and how sure a share is."""

import math
from statistics import NormalDist
from typing import Annotated, Any

from numpy.typing import NDArray

from orebody.analysis.options import option
from orebody.core.names import resolve

Positive = Annotated[
    str | None, option("The class of interest; by default yes, true or 1, else the rarer one.")
]


def positive_class(names: list[str], counts: NDArray[Any], asked: str | None, column: str) -> int:
    if asked is not None:
        return names.index(resolve(asked, names, "class", column))
    for at, name in enumerate(names):
        if name.casefold() in ("yes", "true") or (name == "1" and len(names) == 2):
            return at
    return int(counts.argmin())


def wilson_interval(share: float, rows: float, alpha: float = 0.05) -> tuple[float, float]:
    z = NormalDist().inv_cdf(1 - alpha / 2)
    middle, scale = share + z * z / (2 * rows), 1 + z * z / rows
    spread = z * math.sqrt(share * (1 - share) / rows + z * z / (4 * rows * rows))
    return max(0.0, (middle - spread) / scale), min(1.0, (middle + spread) / scale)
