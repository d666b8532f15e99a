"""CART's best two-way grouping of a category column, for every node of a level.

For an amount or two classes, the best grouping is a cut in the categories ordered by their mean or
their share of one class (Breiman and others, 1984). With more classes every grouping is tried up
to `MOST_EXHAUSTIVE` categories, and past that the cuts of each class's ordering.
"""

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.trees.categories import Column, Desk, Found, set_out, tabulate
from orebody.mining.trees.tallies import (
    SLIVER,
    VARIANCE,
    Level,
    add,
    copy,
    merit,
    rows_in,
    two_way_merit,
)

MOST_EXHAUSTIVE = 12

_MOST_ORDERINGS = 8  # classes, the commonest first


@kernel
def best_groupings(column: Column, level: Level) -> tuple[Array, Found]:
    offers, found, desk = set_out(column, level)
    width = len(desk.filled)
    room, order = np.empty((3, width)), np.empty(len(desk.table), np.int64)
    keys = np.empty(len(desk.table))
    has_one_ordering = width == 2 or level.criterion == VARIANCE
    for node in range(len(offers)):
        count = tabulate(column, level, node, found, desk, False)
        sides = found.sides[found.spans[node, 0] : found.spans[node, 1]]
        best = unsplit = merit(level.criterion, desk.filled)
        if count < 2:
            continue
        if not has_one_ordering and count <= MOST_EXHAUSTIVE:
            best = _try_all(desk, level, node, best, room, sides)
        else:
            copy(desk.filled, 1.0, room[2])
            for _ in range(1 if has_one_ordering else min(width, _MOST_ORDERINGS)):
                part = 1 if has_one_ordering else take_largest(room[2])
                order_by_share(desk.table[:count], part, level, keys, order)
                best = _try_cuts(desk, level, node, best, room, order, sides)
        if best > unsplit:
            offers[node, 0] = best - unsplit
            level.leading[node] = max(best - unsplit, level.leading[node])
    return offers, found


@helper
def take_largest(weights: Array) -> int:
    largest = 0
    for at in range(len(weights)):
        if weights[at] > weights[largest]:
            largest = at
    weights[largest] = -1.0
    return largest


@helper
def order_by_share(table: Array, part: int, level: Level, keys: Array, order: Array) -> None:
    """Fills `order` with the table's rows by their share of a class, or by their mean.

    Shell's sort, since Numba's own makes arrays and takes seconds to compile.
    """
    for at in range(len(table)):
        weight = table[at, 0] if level.criterion == VARIANCE else table[at].sum()
        keys[at], order[at] = table[at, part] / weight, at
    gap = 1
    while gap < len(table) // 3:
        gap = 3 * gap + 1
    while gap:
        for end in range(gap, len(table)):
            key, row, at = keys[end], order[end], end
            while at >= gap and (keys[at - gap], order[at - gap]) > (key, row):
                keys[at], order[at] = keys[at - gap], order[at - gap]
                at -= gap
            keys[at], order[at] = key, row
        gap //= 3


@helper
def _merit_if_allowed(left: Array, whole: Array, level: Level, right: Array) -> float:
    both = two_way_merit(level.criterion, left, whole, right)
    smaller = min(rows_in(left, level.units), rows_in(right, level.units))
    return both if smaller >= level.min_leaf - SLIVER else -np.inf


@helper
def _try_all(desk: Desk, level: Level, node: int, best: float, room: Array, sides: Array) -> float:
    """Visits the groupings in Gray-code order, in which each moves a single category."""
    best_group, group, left = 0, 0, room[0]
    copy(desk.filled, 0.0, left)
    for turn in range(1, 1 << (len(sides) - 1)):
        moved = 0
        while not turn >> moved & 1:
            moved += 1
        group ^= 1 << moved
        add(desk.table[moved], 1.0 if group >> moved & 1 else -1.0, left)
        both = _merit_if_allowed(left, desk.filled, level, room[1])
        if both > best + level.ties[node]:
            best, best_group = both, group
    for at in range(len(sides)):
        sides[at] = 1 - (best_group >> at & 1)
    return best


@helper
def _try_cuts(
    desk: Desk, level: Level, node: int, best: float, room: Array, order: Array, sides: Array
) -> float:
    best_cut, left = 0, room[0]
    copy(desk.filled, 0.0, left)
    for cut in range(1, len(sides)):
        add(desk.table[order[cut - 1]], 1.0, left)
        both = _merit_if_allowed(left, desk.filled, level, room[1])
        if both > best + level.ties[node]:
            best, best_cut = both, cut
    if best_cut:
        for rank in range(len(sides)):
            sides[order[rank]] = rank >= best_cut
    return best
