"""CHAID's split on a column (Kass, 1980): merge the categories that do not differ, then test.

The two most alike groups are merged for as long as they do not differ significantly. Ordered
categories merge only with a neighbor, while their blank floats and may merge with any.
"""

import math
from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.trees import tails
from orebody.mining.trees.categories import Column, Found, set_out, tabulate
from orebody.mining.trees.groupings import order_by_share, take_largest
from orebody.mining.trees.tallies import SLIVER, VARIANCE, Level, add, copy, merit, rows_in

MOST_COMPARED = 256  # more categories are first pooled with those of the nearest share or mean

_LARGEST_F = 1e100  # of groups that do not vary within


class Groups(NamedTuple):
    """A group goes by the row of `table` that holds its tally."""

    table: Array
    joined: Array  # the group that each was merged into, or itself
    following: Array  # the next group in order, or -1
    nearest: Array  # the one most like it
    likeness: Array  # the logarithm of the p-value of that pair
    is_ordered: bool
    floating: int  # the ordered column's blank, or -1


@kernel
def best_mergers(
    column: Column, level: Level, is_ordered: bool, alpha: float
) -> tuple[Array, Found]:
    """By node: minus the logarithm of the adjusted p-value, and the test's statistic."""
    offers, found, desk = set_out(column, level)
    links, numbers = np.empty((4, len(desk.table)), np.int64), np.empty((2, len(desk.table)))
    pair = np.empty((2, len(desk.filled)))
    for node in range(len(offers)):
        count = tabulate(column, level, node, found, desk, is_ordered)
        start = found.spans[node, 0]
        floats = is_ordered and found.members[start + count - 1] == column.kinds - 1
        table, joined = desk.table[:count], links[0, :count]
        groups = Groups(
            table, joined, links[1], links[2], numbers[0], is_ordered, count - 1 if floats else -1
        )
        for at in range(count):
            joined[at] = at
        if count > MOST_COMPARED and not is_ordered:
            copy(desk.filled, 1.0, pair[0])
            part = 1 if level.criterion == VARIANCE else take_largest(pair[0])
            order_by_share(table, len(desk.filled), part, level.criterion, numbers[1], links[3])
            _pool(groups, links[3])
        if count < 2 or not _merge(groups, level, math.log(alpha), pair):
            continue
        left = _number_the_groups(groups, found.sides[start : start + count])
        statistic, between, within = _test(table[:left], level.criterion)
        if is_ordered:
            ways = tails.log_ways_in_order(count, left, floats)
        else:
            ways = tails.log_ways_in_any_order(count, left, numbers[1])
        offers[node, 0] = max(0.0, -_log_p(statistic, between, within) - ways)
        offers[node, 1] = statistic
    return offers, found


@kernel
def tested(table: Array, criterion: int) -> tuple[float, float, float]:
    """The statistic, the degrees of freedom between the groups, and the logarithm of p."""
    statistic, between, within = _test(table, criterion)
    return statistic, between, _log_p(statistic, between, within)


@helper
def _test(table: Array, criterion: int) -> tuple[float, float, float]:
    """Chi-square, its degrees of freedom and -1; or for an amount, F and its two degrees."""
    groups, width = table.shape
    if criterion == VARIANCE:
        weight = total = squares = explained = 0.0
        for at in range(groups):
            weight, total = weight + table[at, 0], total + table[at, 1]
            squares, explained = squares + table[at, 2], explained + merit(criterion, table[at])
        between, within = explained - total * total / weight, squares - explained
        if between <= 1e-12 * squares:
            return 0.0, groups - 1.0, max(0.0, weight - groups)
        ratio = between / within if within > 1e-12 * squares else _LARGEST_F
        return ratio * (weight - groups) / (groups - 1), groups - 1.0, max(0.0, weight - groups)
    weight, statistic, classes = table.sum(), 0.0, 0
    for at in range(groups):
        share = table[at].sum() / weight
        for label in range(width):
            expected = share * table[:, label].sum()
            if expected > 0:
                statistic += (table[at, label] - expected) ** 2 / expected
                classes += at == 0
    return statistic if statistic > 1e-20 else 0.0, (groups - 1.0) * (classes - 1), -1.0


@helper
def _log_p(statistic: float, between: float, within: float) -> float:
    if within < 0:
        return tails.log_chi_square_tail(statistic, between)
    return tails.log_f_tail(statistic, between, within)


@helper
def _pool(groups: Groups, order: Array) -> None:
    count = len(groups.joined)
    each = -(-count // MOST_COMPARED)
    for rank in range(count):
        if rank % each:
            groups.joined[order[rank]] = order[rank - rank % each]
            add(groups.table[order[rank]], 1.0, groups.table[order[rank - rank % each]])


@helper
def _merge(groups: Groups, level: Level, log_alpha: float, pair: Array) -> bool:
    """Merges alike groups, then those too small for a leaf. False if two cannot be kept."""
    first, left = -1, 0
    for group in range(len(groups.joined) - 1, -1, -1):
        if groups.joined[group] == group:
            groups.following[group], first, left = first, group, left + 1
    kept = gone = -1
    while True:
        likest = smallest = -1
        fewest, group, previous = level.min_leaf - SLIVER, first, -1
        while group >= 0:
            if kept < 0 or group == kept or groups.nearest[group] in (kept, gone):
                _find_nearest(groups, first, group, level.criterion, pair)
            elif _may_merge(groups, group, kept):
                _consider(groups, group, kept, level.criterion, pair)
            if likest < 0 or groups.likeness[group] > groups.likeness[likest] + 1e-12:
                likest = group
            if rows_in(groups.table[group], level.units) < fewest:
                smallest, fewest = group, rows_in(groups.table[group], level.units)
            group = groups.following[group]
        group = likest if groups.likeness[likest] > log_alpha else smallest
        if left == 2 or group < 0:
            return smallest < 0
        kept, gone = min(group, groups.nearest[group]), max(group, groups.nearest[group])
        add(groups.table[gone], 1.0, groups.table[kept])
        groups.joined[gone], left, previous = kept, left - 1, kept
        while groups.following[previous] != gone:
            previous = groups.following[previous]
        groups.following[previous] = groups.following[gone]


@helper
def _may_merge(groups: Groups, one: int, other: int) -> bool:
    low, high = min(one, other), max(one, other)
    return not groups.is_ordered or groups.following[low] == high or high == groups.floating


@helper
def _find_nearest(groups: Groups, first: int, group: int, criterion: int, pair: Array) -> None:
    groups.nearest[group], groups.likeness[group] = -1, -np.inf
    other = first
    while other >= 0 and groups.likeness[group] < 0:  # none is nearer than an equal
        if other != group and _may_merge(groups, group, other):
            _consider(groups, group, other, criterion, pair)
        other = groups.following[other]


@helper
def _consider(groups: Groups, group: int, other: int, criterion: int, pair: Array) -> None:
    copy(groups.table[group], 1.0, pair[0])
    copy(groups.table[other], 1.0, pair[1])
    likeness = _log_p(*_test(pair, criterion))
    if likeness > groups.likeness[group] + 1e-12:
        groups.nearest[group], groups.likeness[group] = other, likeness


@helper
def _number_the_groups(groups: Groups, sides: Array) -> int:
    """Gives each category its group's branch, and moves the groups to the top of the table."""
    count = 0
    for at in range(len(sides)):
        if groups.joined[at] == at:
            copy(groups.table[at], 1.0, groups.table[count])
            sides[at], count = count, count + 1
    for at in range(len(sides)):
        group = at
        while groups.joined[group] != group:
            group = groups.joined[group]
        sides[at] = sides[group]
    return count
