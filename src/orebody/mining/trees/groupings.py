"""CART's best two-way grouping of a category column, for every node of a level.

For an amount or two classes, the best grouping is a cut in the categories ordered by their mean or
their share of one class (Breiman and others, 1984). With more classes every grouping is tried up
to `MOST_EXHAUSTIVE` categories, and past that the cuts of each class's ordering.
"""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.trees.categories import Column, Found, set_out, tabulate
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


class _Node(NamedTuple):
    """One node's tallies, without the classes that it lacks, and room to try its groupings."""

    table: Array  # only as many of its columns count as `filled` has
    filled: Array
    units: Array
    left: Array
    right: Array
    sides: Array
    criterion: int
    min_leaf: float
    tie: float


@kernel
def best_groupings(column: Column, level: Level) -> tuple[Array, Found]:
    offers, found, desk = set_out(column, level)
    room, order = np.empty((4, len(desk.filled))), np.empty(len(desk.table), np.int64)
    keys = np.empty(len(desk.table))
    for at in range(len(offers)):
        count = tabulate(column, level, at, found, desk, False)
        if count < 2:
            continue
        table, sides = desk.table[:count], found.sides[found.spans[at, 0] : found.spans[at, 1]]
        width = _drop_absent_classes(table, desk.filled, level, room[0])
        tallies = desk.filled[:width], room[0, :width], room[1, :width], room[2, :width]
        node = _Node(table, *tallies, sides, level.criterion, level.min_leaf, level.ties[at])
        best = unsplit = merit(level.criterion, node.filled)
        has_one_ordering = len(desk.filled) == 2 or level.criterion == VARIANCE
        if not has_one_ordering and count <= MOST_EXHAUSTIVE:
            best = _try_all(node, best)
        else:
            copy(node.filled, 1.0, room[3, :width])
            for _ in range(1 if has_one_ordering else min(width, _MOST_ORDERINGS)):
                part = 1 if has_one_ordering else take_largest(room[3, :width])
                order_by_share(table, width, part, level.criterion, keys, order)
                best = _try_cuts(node, best, order)
        if best > unsplit:
            offers[at, 0] = best - unsplit
            level.leading[at] = max(best - unsplit, level.leading[at])
    return offers, found


@helper
def _drop_absent_classes(table: Array, filled: Array, level: Level, units: Array) -> int:
    """Moves the others to the front, and counts them. Deep nodes have few of many classes."""
    width = 0
    for part in range(len(filled)):
        if filled[part] > 0 or len(filled) == 2 or level.criterion == VARIANCE:
            filled[width], units[width] = filled[part], level.units[part]
            for at in range(len(table) if width < part else 0):
                table[at, width] = table[at, part]
            width += 1
    return width


@helper
def take_largest(weights: Array) -> int:
    largest = 0
    for at in range(len(weights)):
        if weights[at] > weights[largest]:
            largest = at
    weights[largest] = -1.0
    return largest


@helper
def order_by_share(
    table: Array, width: int, part: int, criterion: int, keys: Array, order: Array
) -> None:
    """Fills `order` with the table's rows by their share of a class, or by their mean.

    Shell's sort, since Numba's own makes arrays and takes seconds to compile.
    """
    for at in range(len(table)):
        weight = table[at, 0] if criterion == VARIANCE else table[at, :width].sum()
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
def _merit_if_better(node: _Node, best: float) -> float:
    """That of the grouping in `node.left`; or `best`, if it is no better or a side is too small."""
    both = two_way_merit(node.criterion, node.left, node.filled, node.right)
    if both <= best + node.tie:
        return best
    smaller = min(rows_in(node.left, node.units), rows_in(node.right, node.units))
    return both if smaller >= node.min_leaf - SLIVER else best


@helper
def _try_all(node: _Node, best: float) -> float:
    """Visits the groupings in Gray-code order, in which each moves a single category."""
    best_group = group = 0
    copy(node.filled, 0.0, node.left)
    for turn in range(1, 1 << (len(node.sides) - 1)):
        moved = 0
        while not turn >> moved & 1:
            moved += 1
        group ^= 1 << moved
        add(node.table[moved], 1.0 if group >> moved & 1 else -1.0, node.left)
        both = _merit_if_better(node, best)
        if both > best:
            best, best_group = both, group
    for at in range(len(node.sides)):
        node.sides[at] = 1 - (best_group >> at & 1)
    return best


@helper
def _try_cuts(node: _Node, best: float, order: Array) -> float:
    best_cut = 0
    copy(node.filled, 0.0, node.left)
    for cut in range(1, len(node.sides)):
        add(node.table[order[cut - 1]], 1.0, node.left)
        both = _merit_if_better(node, best)
        if both > best:
            best, best_cut = both, cut
    if best_cut:
        for rank in range(len(node.sides)):
            node.sides[order[rank]] = rank >= best_cut
    return best
