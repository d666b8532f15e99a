"""Finding the best cut in one node's entries, which are in value order and have no blanks.

A cut is the number of entries on its left. Each scan tries those from `first` to `last` that
fall between two different values, and returns the best gain above `floor` with its cut, or with
0 for none. Of equal gains the lowest cut wins.
"""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper
from orebody.mining.trees.tallies import ERRORS, GINI, Level, bits, copy, merit

SHORTEST_BLOCK = 16

_BLOCK = 32


class Search(NamedTuple):
    values: Array
    stretch: Array
    shift: int
    first: int
    last: int
    floor: float
    tie: float


@helper
def value_at(values: Array, stretch: Array, shift: int, at: int) -> float:
    return values[np.uint64(stretch[np.uint64(at)]) >> np.uint64(shift)]  # type: ignore[no-any-return]


@helper
def _differ(search: Search, low: int, high: int) -> bool:
    values, stretch, shift = search.values, search.stretch, search.shift
    return value_at(values, stretch, shift, low) < value_at(values, stretch, shift, high)


@helper
def scan_gini_of_two(search: Search, ones: float, block_ones: Array) -> tuple[float, int]:
    """Two classes without weights.

    With `excess` the ones on the left beyond their fair share, the gain of a cut is
    `2 n excess² / (left × right)`, which bounds whole blocks and lets most be skipped.
    """
    _, stretch, _, first, last, floor, tie = search
    size = len(stretch)
    share, scale = ones / size, 2.0 * size

    # The best cut between blocks gives a high bar cheaply.
    blocks, seen = size // _BLOCK, 0
    best_end, best = 0, floor
    for block in range(blocks):
        inside = np.uint32(0)
        for at in range(_BLOCK):
            inside += np.uint32(stretch[np.uint64(block * _BLOCK + at)]) & np.uint32(1)
        block_ones[block] = inside
        seen += np.int64(inside)
        cut = (block + 1) * _BLOCK
        excess = seen - share * cut
        if scale * excess * excess > best * cut * (size - cut) and first <= cut <= last:
            best_end, best = cut, scale * excess * excess / (cut * (size - cut))
    if not best_end or not _differ(search, best_end - 1, best_end):
        best = floor
    best, best_cut, seen = max(floor, best - 4 * tie), 0, 0

    for block in range(blocks + 1):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, last)
        if block < blocks:
            inside_ones, excess = np.int64(block_ones[block]), seen - share * start
            most = max(excess + inside_ones * (1 - share), (_BLOCK - inside_ones) * share - excess)
            least_sides = min((start + 1) * (size - start - 1), stop * (size - stop))
            if scale * most * most <= best * least_sides or (
                start < stop and not _differ(search, start, stop)
            ):
                seen += inside_ones
                continue
        for cut in range(start + 1, stop + 1):
            seen += np.int64(stretch[np.uint64(cut - 1)]) & 1
            excess = seen - share * cut
            if (
                scale * excess * excess > (best + tie) * cut * (size - cut)
                and cut >= first
                and _differ(search, cut - 1, cut)
            ):
                best, best_cut = scale * excess * excess / (cut * (size - cut)), cut
    return best, best_cut


@helper
def _bits_gained(zeros: float, ones: float, whole: tuple[float, float, float], bar: float) -> float:
    """The gain of this left side, or 0 if chi-square, which bounds it, shows it is below `bar`."""
    all_zeros, all_ones, before = whole
    left, weight = zeros + ones, all_zeros + all_ones
    cross = zeros * all_ones - ones * all_zeros
    if weight * cross * cross <= bar * np.log(2.0) * all_zeros * all_ones * left * (weight - left):
        return 0.0
    classes = bits(zeros) + bits(ones) + bits(all_zeros - zeros) + bits(all_ones - ones)
    return classes - bits(left) - bits(weight - left) + before


@helper
def scan_entropy_of_two(
    search: Search, weights: Array, filled: Array, ends: Array
) -> tuple[float, int]:
    """Two classes. Logarithms are dear, so most cuts are ruled out without them.

    The gain is convex in the left side's two weights, so within a block it is at most that of
    the four corners of the box that they move in.
    """
    _, stretch, _, first, last, floor, tie = search
    whole = filled[0], filled[1], bits(filled[0] + filled[1]) - bits(filled[0]) - bits(filled[1])
    length = max(SHORTEST_BLOCK, int(np.sqrt(len(stretch)) / 2))
    blocks = -(-last // length)

    best, zeros, ones = floor, 0.0, 0.0
    ends[0, 0] = ends[0, 1] = ends[0, 2] = 0.0
    for block in range(blocks):
        start, stop = block * length, min((block + 1) * length, last)
        if len(weights):
            for entry in stretch[start:stop]:
                weight, label = weights[np.uint64(entry) >> np.uint64(1)], np.int64(entry) & 1
                zeros, ones = zeros + weight * (1 - label), ones + weight * label
        else:
            inside = 0
            for at in range(np.uint64(start), np.uint64(stop)):
                inside += np.int64(stretch[at]) & 1
            zeros, ones = zeros + (stop - start - inside), ones + inside
        gain = _bits_gained(zeros, ones, whole, best)
        ends[block + 1, 0], ends[block + 1, 1], ends[block + 1, 2] = zeros, ones, gain
        if gain - 4 * tie > best and stop >= first and _differ(search, stop - 1, stop):
            best = gain - 4 * tie

    best_cut = 0
    for block in range(blocks):
        start, stop = block * length, min((block + 1) * length, last)
        zeros, ones = ends[block, 0], ends[block, 1]
        if not _differ(search, start, stop) or (
            max(ends[block, 2], ends[block + 1, 2]) <= best
            and _bits_gained(zeros, ends[block + 1, 1], whole, best) <= best
            and _bits_gained(ends[block + 1, 0], ones, whole, best) <= best
        ):
            continue
        for cut in range(start + 1, stop + 1):
            entry = np.uint64(stretch[np.uint64(cut - 1)])
            weight = weights[entry >> np.uint64(1)] if len(weights) else 1.0
            label = np.int64(entry) & 1
            zeros, ones = zeros + weight * (1 - label), ones + weight * label
            if cut >= first and _differ(search, cut - 1, cut):
                gain = _bits_gained(zeros, ones, whole, best)
                if gain > best + tie:
                    best, best_cut = gain, cut
    return best, best_cut


@helper
def scan_classes(search: Search, level: Level, filled: Array, room: Array) -> tuple[float, int]:
    """Any classes. Moving a case changes one term of each side's sum."""
    _, stretch, shift, first, last, best, tie = search
    criterion, mask = level.criterion, np.uint64((1 << shift) - 1)
    left, right, terms = room[0], room[1], room[2]
    copy(filled, 0.0, left)
    copy(filled, 1.0, right)
    squares_left = squares_right = bits_of_classes = on_left = whole = 0.0
    for label in range(len(filled)):
        whole += filled[label]
        squares_right += filled[label] * filled[label]
        terms[label] = 0.0 if criterion == GINI else bits(filled[label])
        bits_of_classes += terms[label]
    unsplit, best_cut = merit(criterion, filled), 0
    for cut in range(1, last + 1):
        entry = np.uint64(stretch[np.uint64(cut - 1)])
        label = entry & mask
        weight = level.weights[entry >> np.uint64(shift)] if len(level.weights) else 1.0
        squares_left += weight * (2 * left[label] + weight)
        squares_right -= weight * (2 * right[label] - weight)
        left[label] += weight
        right[label] -= weight
        on_left += weight
        if criterion == GINI:
            split = (squares_left * (whole - on_left) + squares_right * on_left) / (
                on_left * (whole - on_left)
            )
        elif criterion == ERRORS:
            split = merit(criterion, left) + merit(criterion, right)
        else:
            term = bits(left[label]) + bits(right[label])
            bits_of_classes += term - terms[label]
            terms[label] = term
            split = bits_of_classes - bits(on_left) - bits(whole - on_left)
        if split - unsplit > best + tie and cut >= first and _differ(search, cut - 1, cut):
            best, best_cut = split - unsplit, cut
    return best, best_cut


@helper
def scan_amounts(search: Search, level: Level, node: int, filled: Array) -> tuple[float, int]:
    _, stretch, _, first, last, best, tie = search
    whole, mean, offset = filled[0], level.means[node], filled[1] / filled[0]
    on_left = excess = 0.0
    best_cut = 0
    for cut in range(1, last + 1):
        case = np.uint64(stretch[np.uint64(cut - 1)])
        weight = level.weights[case] if len(level.weights) else 1.0
        on_left += weight
        excess += weight * (level.amounts[case] - mean - offset)
        if (
            whole * excess * excess > (best + tie) * on_left * (whole - on_left)
            and cut >= first
            and _differ(search, cut - 1, cut)
        ):
            best, best_cut = whole * excess * excess / (on_left * (whole - on_left)), cut
    return best, best_cut
