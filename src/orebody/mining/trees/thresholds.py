"""The best threshold on a number column, for every node of a level.

The gain of a threshold is the fall in impurity times weight, over the cases that have a value.
"""

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.trees import scans
from orebody.mining.trees.scans import Search, value_at
from orebody.mining.trees.tallies import (
    ENTROPY,
    ERRORS,
    GINI,
    NO_OFFER,
    PLACED,
    PURE_BONUS,
    SLIVER,
    SPREAD_OUT,
    VARIANCE,
    Level,
    add,
    add_up,
    bits,
    copy,
    merit,
    rows_in,
    two_way_merit,
)

_MOST_DEMANDED = 25.0  # C4.5 wants a tenth of a class's mean weight on each side, up to this


@kernel
def best_thresholds(values: Array, entries: Array, level: Level) -> tuple[Array, Array]:
    """By node: (the gain, C4.5's split information), and (the values on either side of the cut,
    the lower side's branch, the blanks' or -1). A gain below `level.leading` may be passed over.
    """
    nodes, width = level.tallies.shape
    offers, cuts = np.zeros((nodes, 2)), np.zeros((nodes, 4))
    filled, room = np.empty(width), np.empty((3, width))
    ends = np.empty((len(entries) // scans.SHORTEST_BLOCK + 2, 3))
    for node in range(nodes):
        stretch = entries[level.spans[node, 0] : level.spans[node, 1]]
        size = count_filled(values, stretch, level.shift)
        copy(level.tallies[node], 1.0, filled)
        add_up(level, node, stretch[size:], -1.0, filled)
        gain, cut = _best_cut(values, stretch[:size], level, node, filled, room, ends)

        blank_side = -1
        if size < len(stretch) and level.blanks == PLACED:
            gain, cut, blank_side = _place_blanks(
                stretch[:size], level, node, filled, gain, cut, room
            )
        offers[node, 0] = gain if cut else NO_OFFER
        if not cut:
            continue
        cuts[node, 0] = value_at(values, stretch, level.shift, cut - 1) if cut < size else np.inf
        cuts[node, 1] = value_at(values, stretch, level.shift, cut) if cut < size else np.inf
        cuts[node, 3] = blank_side
        if level.blanks == SPREAD_OUT:
            copy(filled, 0.0, room[0])
            add_up(level, node, stretch[:cut], 1.0, room[0])
            whole, known, left = level.tallies[node].sum(), filled.sum(), room[0].sum()
            offers[node, 1] = bits(whole) - bits(left) - bits(known - left) - bits(whole - known)
        else:
            level.leading[node] = max(gain, level.leading[node])
    return offers, cuts


@helper
def count_filled(values: Array, stretch: Array, shift: int) -> int:
    low, high = 0, len(stretch)
    if not np.isnan(value_at(values, stretch, shift, high - 1)):
        return high
    while low < high:
        middle = (low + high) // 2
        if np.isnan(value_at(values, stretch, shift, middle)):
            high = middle
        else:
            low = middle + 1
    return low


@helper
def _best_cut(
    values: Array, stretch: Array, level: Level, node: int, filled: Array, room: Array, ends: Array
) -> tuple[float, int]:
    least, tie, size = level.min_leaf, level.ties[node], len(stretch)
    if level.blanks == SPREAD_OUT:
        least = max(least, min(_MOST_DEMANDED, 0.1 * rows_in(filled, level.units) / len(filled)))
    first = _entries_for(least, stretch, level, 0, 1)
    last = size - _entries_for(least, stretch, level, size - 1, -1)
    if first > last:
        return 0.0, 0

    floor, price = max(level.leading[node] - 4 * tie, tie), 0.0
    if level.criterion == ERRORS:  # a pure end alone would have the tree peel off row after row
        floor = max(floor, 2 * PURE_BONUS * size)
    if level.blanks == SPREAD_OUT:  # the bits that it takes to name the cut (Quinlan, 1996)
        tried, before = 0, value_at(values, stretch, level.shift, first - 1)
        for at in range(first, last + 1):
            value = value_at(values, stretch, level.shift, at)
            tried, before = tried + (before < value), value
        if not tried:
            return 0.0, 0
        price = np.log2(tried)
        floor = price + SLIVER * rows_in(level.tallies[node], level.units)

    search = Search(values, stretch, level.shift, first, last, floor, tie)
    if level.criterion == VARIANCE:
        gain, cut = scans.scan_amounts(search, level, node, filled)
    elif len(filled) == 2 and level.criterion == ENTROPY:
        gain, cut = scans.scan_entropy_of_two(search, level.weights, filled, ends)
    elif len(filled) == 2 and level.criterion == GINI and not len(level.weights):
        gain, cut = scans.scan_gini_of_two(search, filled[1], ends[:, 0])
    else:
        gain, cut = scans.scan_classes(search, level, filled, room)
    return gain - price if cut else 0.0, cut


@helper
def _entries_for(rows: float, stretch: Array, level: Level, start: int, direction: int) -> int:
    """How many entries from one end it takes to make up these rows."""
    if not len(level.weights):
        return int(np.ceil(rows - SLIVER))
    for count in range(len(stretch)):
        entry = np.int64(stretch[start + direction * count])
        rows -= level.weights[entry >> level.shift] * level.units[entry & (1 << level.shift) - 1]
        if rows <= SLIVER:
            return count + 1
    return len(stretch) + 1


@helper
def _place_blanks(
    stretch: Array, level: Level, node: int, filled: Array, gain: float, cut: int, room: Array
) -> tuple[float, int, int]:
    """Sets the blanks apart if that gains more than the cut, or else on the side that suits."""
    whole, tie, left, right = level.tallies[node], level.ties[node], room[0], room[1]
    apart = two_way_merit(level.criterion, filled, whole, right) - merit(level.criterion, whole)
    smaller = min(rows_in(filled, level.units), rows_in(right, level.units))
    if apart > gain + tie and smaller >= level.min_leaf - SLIVER:
        return apart, len(stretch), 1
    if not cut:
        return gain, cut, -1
    copy(filled, 0.0, left)
    add_up(level, node, stretch[:cut], 1.0, left)
    right_is_larger = 2 * rows_in(left, level.units) < rows_in(filled, level.units)
    lean = two_way_merit(level.criterion, left, whole, right)
    add(whole, 1.0, left)
    add(filled, -1.0, left)
    lean -= two_way_merit(level.criterion, left, whole, right)
    return gain, cut, int(lean > tie or (lean >= -tie and right_is_larger))
