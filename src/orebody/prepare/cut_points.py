"""Where to cut a number into bins, and what to call them."""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from orebody.core.errors import LimitError
from orebody.core.words import exact
from orebody.table.dictionary import Dictionary

_MOST_CLASSES = 50
_THRESHOLD_DIGITS = 7


def supervised_cuts(values: NDArray[Any], classes: Dictionary) -> list[float]:
    """The cuts that separate the classes by more than it costs to describe them.

    This is Fayyad and Irani's method (1993): entropy, stopped by minimum description length.
    """
    kinds = len(classes.members)
    if kinds > _MOST_CLASSES:
        raise LimitError(
            f"The target has {kinds:,} classes; supervised bins take up to {_MOST_CLASSES}."
        )
    known = np.isfinite(values) & (classes.codes < kinds)
    distinct, place = np.unique(values[known], return_inverse=True)
    counts = np.bincount(place * kinds + classes.codes[known], minlength=len(distinct) * kinds)
    running = np.vstack([np.zeros(kinds), counts.reshape(len(distinct), kinds).cumsum(axis=0)])
    cuts, waiting = [], [(0, len(distinct))]
    while waiting:
        start, stop = waiting.pop()
        if stop - start < 2:
            continue
        whole, left = running[stop] - running[start], running[start + 1 : stop] - running[start]
        best = int((_bits(left) + _bits(whole - left)).argmin())
        if _is_worth_it(whole, left[best], whole - left[best]):
            cut = start + best + 1
            cuts.append(float(distinct[cut - 1] / 2 + distinct[cut] / 2))
            waiting += [(start, cut), (cut, stop)]
    return sorted(cuts)


def even_cuts(values: NDArray[Any], bins: int) -> list[float]:
    """Cuts at values that occur, which give the bins about equal counts."""
    if not len(values):
        return []
    low = values.min()
    cuts = np.quantile(values, np.arange(1, bins) / bins, method="higher")
    # Where the lowest value is the commonest, it gets a bin of its own.
    return sorted(
        set(np.maximum(cuts, values[values > low].min(initial=values.max())).tolist()) - {low}
    )


def bin_labels(edges: Sequence[float]) -> list[str]:
    if not (cuts := [exact(edge, grouped=False) for edge in edges]):
        return ["all"]
    between = (f"{low} to under {high}" for low, high in pairwise(cuts))
    return [f"under {cuts[0]}", *between, f"{cuts[-1]} or more"]


def midpoint(low: float, high: float) -> float:
    """The midpoint, without needless digits: a rule then shows the very threshold that is used."""
    middle = low / 2 + high / 2
    for digits in (_THRESHOLD_DIGITS, 12):
        if low < (short := float(f"{middle:.{digits}g}")) < high:
            return short
    return middle if low <= middle < high else low


def _bits(counts: NDArray[Any]) -> Any:
    """Entropy times rows."""
    rows = counts.sum(axis=-1)
    return rows * np.log2(rows) - (counts * np.log2(np.maximum(counts, 1))).sum(axis=-1)


def _is_worth_it(whole: NDArray[Any], left: NDArray[Any], right: NDArray[Any]) -> bool:
    def weight(counts: NDArray[Any]) -> Any:
        return np.count_nonzero(counts) * _bits(counts) / counts.sum()

    cost = math.log2(whole.sum() - 1) + math.log2(3 ** int(np.count_nonzero(whole)) - 2)
    cost -= weight(whole) - weight(left) - weight(right)
    return bool(_bits(whole) - _bits(left) - _bits(right) > max(cost, 1e-9))
