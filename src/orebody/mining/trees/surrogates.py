"""CART's stand-ins: the split on another column that best mimics the chosen one.

`taken` is the branch of each case under the chosen split, or -1 if it had no value. An offer is
the weight that the stand-in sends the same way. Each of its sides must have two rows.
"""

import numpy as np

from orebody.core.kernels import Array, kernel
from orebody.mining.trees.categories import Column, Found, set_out
from orebody.mining.trees.scans import value_at
from orebody.mining.trees.tallies import NO_OFFER, SLIVER, Level
from orebody.mining.trees.thresholds import count_filled

_FEWEST = 2 - SLIVER


@kernel
def best_by_number(
    values: Array, entries: Array, level: Level, taken: Array
) -> tuple[Array, Array]:
    """By node: the offer, and its cut as `best_thresholds` gives one."""
    offers, cuts = np.full(len(level.spans), NO_OFFER), np.full((len(level.spans), 4), -1.0)
    for node in range(len(offers)):
        stretch = entries[level.spans[node, 0] : level.spans[node, 1]]
        size = count_filled(values, stretch, level.shift)
        whole = ones = 0.0
        for entry in stretch[:size]:
            case = np.int64(entry) >> level.shift
            weight = (level.weights[case] if len(level.weights) else 1.0) * (taken[case] >= 0)
            whole, ones = whole + weight, ones + weight * taken[case]
        left, agreed, low = 0.0, ones, np.nan
        for at in range(size):
            case = np.int64(stretch[at]) >> level.shift
            if taken[case] < 0:
                continue
            value, best = value_at(values, stretch, level.shift, at), max(agreed, whole - agreed)
            if best > offers[node] + SLIVER and min(left, whole - left) >= _FEWEST and low < value:
                offers[node] = best
                cuts[node, 0], cuts[node, 1], cuts[node, 2] = low, value, agreed < best
            weight = level.weights[case] if len(level.weights) else 1.0
            left, agreed, low = left + weight, agreed + weight * (1 - 2 * taken[case]), value
    return offers, cuts


@kernel
def best_by_category(
    column: Column, level: Level, taken: Array, larger: Array
) -> tuple[Array, Found]:
    """Each category goes the way of most of its rows, or on a tie down the `larger` branch."""
    offers, found, _ = set_out(column, level)
    weights, stop = np.zeros((column.kinds, 2)), 0
    for node in range(len(offers)):
        start = stop
        for entry in column.entries[level.spans[node, 0] : level.spans[node, 1]]:
            case = np.int64(entry) >> level.shift
            code = np.int64(column.codes[case])
            if taken[case] >= 0 and code < column.kinds - 1:
                if not weights[code, 0] and not weights[code, 1]:
                    found.members[stop], stop = code, stop + 1
                weights[code, taken[case]] += level.weights[case] if len(level.weights) else 1.0
        agreed = whole = right = 0.0
        for at in range(start, stop):
            zeros, ones = weights[found.members[at], 0], weights[found.members[at], 1]
            weights[found.members[at], 0] = weights[found.members[at], 1] = 0.0
            found.sides[at] = larger[node] if zeros == ones else ones > zeros
            agreed, whole = agreed + max(zeros, ones), whole + zeros + ones
            right += found.sides[at] * (zeros + ones)
        found.spans[node, 0], found.spans[node, 1] = start, stop
        if min(right, whole - right) >= _FEWEST:
            offers[node, 0] = agreed
    return offers[:, 0], found
