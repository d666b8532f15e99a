"""A category column's tallies in a node, and the split with a branch for each category."""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, kernel
from orebody.mining.trees.tallies import (
    ERRORS,
    NO_OFFER,
    PLACED,
    SLIVER,
    Level,
    add,
    add_case,
    bits,
    copy,
    merit,
    rows_in,
)

_ALWAYS_IN_ORDER = 64  # categories; so few are looked at one by one however small the node


class Column(NamedTuple):
    codes: Array  # by case; the last one is a blank
    kinds: int
    entries: Array  # in the order of the cases


class Found(NamedTuple):
    """The categories of each node, and the branch that each would take."""

    spans: Array
    members: Array
    sides: Array


class Desk(NamedTuple):
    """Room to work in. The first three are all zero between nodes."""

    counts: Array
    sums: Array
    seen: Array
    table: Array  # a tally for each category of the node, in the order of `Found.members`
    filled: Array  # their sum


@kernel
def set_out(column: Column, level: Level) -> tuple[Array, Found, Desk]:
    """The offers of a level, all declined, and room for the rest."""
    nodes, width = level.tallies.shape
    offers, room = np.zeros((nodes, 2)), 0
    for node in range(nodes):
        offers[node, 0] = NO_OFFER
        room += min(column.kinds, level.spans[node, 1] - level.spans[node, 0])
    found = Found(
        np.zeros((nodes, 2), np.int64), np.empty(room, np.int64), np.zeros(room, np.int64)
    )
    desk = Desk(
        np.zeros(column.kinds << level.shift, np.int32),
        np.zeros(column.kinds * width),
        np.zeros(column.kinds, np.bool_),
        np.empty((min(column.kinds, room), width)),
        np.empty(width),
    )
    return offers, found, desk


@helper
def tabulate(
    column: Column, level: Level, node: int, found: Found, desk: Desk, in_order: bool
) -> int:
    """Lists the node's categories in `found` and their tallies on the desk. Returns how many."""
    codes, kinds, width = column.codes, column.kinds, len(desk.filled)
    stretch = column.entries[level.spans[node, 0] : level.spans[node, 1]]
    start = found.spans[node - 1, 1] if node else 0
    members, count = found.members[start:], 0
    shift, mask = np.uint64(level.shift), np.uint64((1 << level.shift) - 1)
    is_plain = not len(level.weights) and not len(level.amounts)
    if is_plain:
        for at in range(np.uint64(len(stretch))):
            entry = np.uint64(stretch[at])
            desk.counts[np.uint64(codes[entry >> shift]) << shift | entry & mask] += np.int32(1)
    else:
        for at in range(np.uint64(len(stretch))):
            entry = np.uint64(stretch[at])
            place = np.uint64(codes[entry >> shift]) * np.uint64(width)
            add_case(level, node, entry, 1.0, desk.sums, place)

    visits_all = in_order or kinds <= _ALWAYS_IN_ORDER or kinds * width <= 2 * len(stretch)
    copy(level.units, 0.0, desk.filled)
    for turn in range(kinds if visits_all else len(stretch)):
        code = turn if visits_all else np.int64(codes[np.uint64(stretch[turn]) >> shift])
        if desk.seen[code] or count == len(desk.table):
            continue
        tally = desk.table[count]
        for at in range(width):
            if is_plain:
                tally[at] = desk.counts[code << level.shift | at]
                desk.counts[code << level.shift | at] = 0
            else:
                tally[at] = desk.sums[code * width + at]
                desk.sums[code * width + at] = 0
        if rows_in(tally, level.units) > 0 and (code < kinds - 1 or level.blanks == PLACED):
            add(tally, 1.0, desk.filled)
            members[count], desk.seen[code] = code, True
            count += 1
    for code in members[:count]:
        desk.seen[code] = False
    found.spans[node, 0], found.spans[node, 1] = start, start + count
    return count


@kernel
def branch_for_each(column: Column, level: Level) -> tuple[Array, Found]:
    """By node: the gain and the split information. Two branches must be large enough."""
    offers, found, desk = set_out(column, level)
    for node in range(len(offers)):
        count, large = tabulate(column, level, node, found, desk, False), 0
        whole = level.tallies[node].sum()
        gain = -merit(level.criterion, desk.filled)
        information = bits(whole) - bits(whole - desk.filled.sum())
        for at in range(count):
            gain += merit(level.criterion, desk.table[at])
            information -= bits(desk.table[at].sum())
            large += rows_in(desk.table[at], level.units) >= level.min_leaf - SLIVER
        # ID3 and least errors have no rule for small branches, so there every one must be large.
        if large >= (max(2, count) if level.blanks == PLACED else 2):
            # A split that mends no error may still open the way to one that does.
            least = 2 * level.ties[node] if level.criterion == ERRORS else 0.0
            offers[node, 0], offers[node, 1] = max(gain, least), information
    return offers, found
