"""CART's best two-way grouping of a category column, for every node of a level.

A blank is one more category. With two classes, the best grouping is a cut in the categories
ordered by their share of one class (Breiman and others, 1984). With more classes every grouping
is tried up to `MOST_EXHAUSTIVE` categories, and past that the cuts of each class's ordering.
"""

import numpy as np

from orebody.core.kernels import Array, kernel
from orebody.mining.trees.gini_numbers import TIE

MOST_EXHAUSTIVE = 12

_MOST_ORDERINGS = 8  # classes, the commonest first


@kernel
def best_groupings(
    codes: Array,
    kinds: int,
    entries: Array,
    shift: int,
    level: tuple[Array, Array, Array],
    min_leaf: int,
) -> tuple[Array, Array, Array, Array]:
    """By node, the best gain and its span in the last two arrays: categories and their sides."""
    spans, counts, leading = level
    classes = counts.shape[1]
    room = 0
    for node in range(len(spans)):
        room += min(kinds, spans[node, 1] - spans[node, 0])
    gains, found = np.zeros(len(spans)), np.zeros((len(spans), 2), np.int64)
    members, sides = np.empty(room, np.int64), np.zeros(room, np.int64)
    tally = np.zeros(kinds << shift, np.int32)
    sizes = np.zeros(kinds, np.int64)
    left = np.empty(classes, np.int64)
    row_shift, mask, start = np.uint64(shift), np.uint64((1 << shift) - 1), 0
    for node in range(len(spans)):
        stretch = entries[spans[node, 0] : spans[node, 1]]
        stop = start
        if kinds * classes <= 2 * len(stretch):
            _add_up(codes, stretch, shift, tally)
            for member in range(kinds):
                for label in range(classes):
                    sizes[member] += tally[member << shift | label]
                if sizes[member]:
                    members[stop] = member
                    stop += 1
        else:  # few rows and many categories: visit only those that occur
            for entry in stretch:
                code = np.uint64(codes[np.uint64(entry) >> row_shift])
                tally[code << row_shift | np.uint64(entry) & mask] += 1
                if not sizes[code]:
                    members[stop] = code
                    stop += 1
                sizes[code] += 1

        here = members[start:stop]
        table = tally.reshape(kinds, 1 << shift)
        if classes > 2 and len(here) <= MOST_EXHAUSTIVE:
            gain = _try_all(table, here, counts[node], min_leaf, left, sides[start:stop])
        else:
            gain = _try_orderings(
                table, sizes, here, counts[node], min_leaf, left, sides[start:stop]
            )
        gains[node], leading[node] = gain, max(gain, leading[node])
        found[node, 0], found[node, 1] = start, stop
        for member in here:
            sizes[member] = 0
            for label in range(classes):
                table[member, label] = 0
        start = stop
    return gains, found, members, sides


@kernel
def _add_up(codes: Array, stretch: Array, shift: int, tally: Array) -> None:
    row_shift, mask = np.uint64(shift), np.uint64((1 << shift) - 1)
    for at in range(np.uint64(len(stretch))):
        entry = np.uint64(stretch[at])
        tally[np.uint64(codes[entry >> row_shift]) << row_shift | entry & mask] += np.int32(1)


@kernel
def _gain(left: Array, counts: Array, min_leaf: int) -> float:
    """The gain of sending these class counts left; none if a side would be too small."""
    squares = squares_left = squares_right = rows = rows_left = 0
    for label in range(len(counts)):
        on_left, on_right = left[label], counts[label] - left[label]
        squares += counts[label] * counts[label]
        squares_left += on_left * on_left
        squares_right += on_right * on_right
        rows += counts[label]
        rows_left += on_left
    if min(rows_left, rows - rows_left) < min_leaf:
        return 0.0
    return squares_left / rows_left + squares_right / (rows - rows_left) - squares / rows


@kernel
def _try_all(
    table: Array, members: Array, counts: Array, min_leaf: int, left: Array, sides: Array
) -> float:
    """Visits the groupings in Gray-code order, in which each moves a single category."""
    best, best_group, group, tie = 0.0, 0, 0, TIE * counts.sum()
    left[:] = 0
    for turn in range(1, 1 << (len(members) - 1)):
        moved = 0
        while not turn >> moved & 1:
            moved += 1
        group ^= 1 << moved
        direction = 1 if group >> moved & 1 else -1
        for label in range(len(counts)):
            left[label] += direction * table[members[moved], label]
        gain = _gain(left, counts, min_leaf)
        if gain > best + tie:
            best, best_group = gain, group
    for at in range(len(members)):
        sides[at] = 1 - (best_group >> at & 1)
    return best


@kernel
def _try_orderings(
    table: Array,
    sizes: Array,
    members: Array,
    counts: Array,
    min_leaf: int,
    left: Array,
    sides: Array,
) -> float:
    best, tie = 0.0, TIE * counts.sum()
    shares = np.empty(len(members))
    untried = counts.copy()
    for _ in range(1 if len(counts) == 2 else min(len(counts), _MOST_ORDERINGS)):
        ordering_class = 1 if len(counts) == 2 else untried.argmax()
        untried[ordering_class] = -1
        for at, member in enumerate(members):
            shares[at] = table[member, ordering_class] / sizes[member]
        order = np.argsort(shares, kind="mergesort")
        left[:] = 0
        best_cut = 0
        for cut in range(1, len(members)):
            for label in range(len(counts)):
                left[label] += table[members[order[cut - 1]], label]
            gain = _gain(left, counts, min_leaf)
            if gain > best + tie:
                best, best_cut = gain, cut
        if best_cut:
            for rank, at in enumerate(order):
                sides[at] = rank >= best_cut
    return best


@kernel
def mark_sides(
    codes: Array,
    kinds: int,
    entries: Array,
    shift: int,
    spans: Array,
    grouping: tuple[Array, Array, Array],
    right: Array,
) -> None:
    """Sets `right` for the rows whose category these groupings send right."""
    found, members, sides = grouping
    side_of = np.zeros(kinds, np.uint8)
    for node in range(len(spans)):
        for at in range(found[node, 0], found[node, 1]):
            side_of[members[at]] = sides[at]
        for entry in entries[spans[node, 0] : spans[node, 1]]:
            row = np.uint64(entry) >> np.uint64(shift)
            right[row] = side_of[codes[row]]
