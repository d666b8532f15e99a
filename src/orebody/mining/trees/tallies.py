"""Summing up cases, and judging how well a sum predicts its cases.

A tally is the weight of each class. For an amount it is the weight, then the weighted sum and
sum of squares of the differences from the node's mean.
"""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper

GINI, ENTROPY, ERRORS, VARIANCE = range(4)

# What a column does with its blanks: puts them where they do most good, leaves them to the
# surrogates, or leaves them to be spread over the branches, under C4.5's other rules too.
PLACED, LEFT_OUT, SPREAD_OUT = range(3)

NO_OFFER = -1.0  # the gain of a column that cannot split a node
TIE = 1e-12  # gains this close, for each row of the node, count as equal
SLIVER = 1e-6  # of a row: sums of fractions that are this close count as equal
PURE_BONUS = 1e-9  # for each row of a pure branch; it settles ties in errors, and no more


class Level(NamedTuple):
    """The nodes that are being split together, and the terms of their splits."""

    spans: Array  # each node's stretch in every list of entries
    tallies: Array
    means: Array  # of an amount
    ties: Array
    leading: Array  # the best gain found in each node so far, by any column
    weights: Array  # by case; empty if all are one
    amounts: Array  # by case; empty for classes
    units: Array  # the rows that each part of a tally stands for, which costs may have tilted
    shift: int
    criterion: int
    blanks: int
    min_leaf: float


@helper
def add_up(level: Level, node: int, stretch: Array, sign: float, tally: Array) -> None:
    """Adds the entries to the tally, or with a `sign` of -1 takes them away."""
    if len(tally) == 2 and not len(level.weights):  # a plain sum, which becomes vector code
        ones = 0
        for at in range(len(stretch)):
            ones += np.int64(stretch[at]) & 1
        tally[0] += sign * (len(stretch) - ones)
        tally[1] += sign * ones
        return
    for entry in stretch:
        add_case(level, node, np.uint64(entry), sign, tally, np.uint64(0))


@helper
def add_case(
    level: Level, node: int, entry: np.uint64, part: float, cells: Array, start: np.uint64
) -> None:
    """Adds a part of one case to the tally that begins at `start` in `cells`."""
    case = entry >> np.uint64(level.shift)
    weight = part * level.weights[case] if len(level.weights) else part
    if len(level.amounts):
        away = level.amounts[case] - level.means[node]
        cells[start] += weight
        cells[start + np.uint64(1)] += weight * away
        cells[start + np.uint64(2)] += weight * away * away
    else:
        cells[start + (entry & np.uint64((1 << level.shift) - 1))] += weight


@helper
def rows_in(tally: Array, units: Array) -> float:
    rows = 0.0
    for at in range(len(tally)):
        rows += tally[at] * units[at]
    return rows


@helper
def bits(weight: float) -> float:
    return weight * np.log2(weight) if weight > 0 else 0.0


@helper
def merit(criterion: int, tally: Array) -> float:
    """Minus the impurity times the weight, up to a term that no split changes."""
    if criterion == VARIANCE:
        return tally[1] * tally[1] / tally[0] if tally[0] > 0 else 0.0
    weight = terms = 0.0
    for part in tally:
        weight += part
        if criterion == ERRORS:
            terms = max(terms, part)
        else:
            terms += part * part if criterion == GINI else bits(part)
    if criterion == GINI:
        return terms / weight if weight > 0 else 0.0
    if criterion == ENTROPY:
        return terms - bits(weight)
    return terms * (1 + PURE_BONUS) if weight - terms < SLIVER else terms


@helper
def two_way_merit(criterion: int, left: Array, whole: Array, right: Array) -> float:
    """The merit of both sides. The other side's tally is left in `right`."""
    for at in range(len(whole)):
        right[at] = whole[at] - left[at]
    return merit(criterion, left) + merit(criterion, right)


@helper
def copy(source: Array, factor: float, target: Array) -> None:
    for at in range(len(target)):
        target[at] = factor * source[at]


@helper
def add(source: Array, factor: float, target: Array) -> None:
    for at in range(len(target)):
        target[at] += factor * source[at]
