"""CART's best threshold on a number column, for every node of a level.

The gain of a split is the fall in Gini impurity times rows, over the rows that have a value.
Setting the blanks apart from all the rest is a candidate too.
"""

import numpy as np

from orebody.core.kernels import Array, inlined, kernel
from orebody.mining.trees.entries import add_classes

TIE = 1e-12  # gains this close, for each row of the node, count as equal

_BLOCK = 32


@kernel
def best_thresholds(
    values: Array, entries: Array, shift: int, level: tuple[Array, Array, Array], min_leaf: int
) -> tuple[Array, Array]:
    """By node: the best gain, and (rows on the left, rows with a value, whether blanks go right).

    `level` is the nodes' spans, class counts, and the best gain of any column so far. A gain
    below that one cannot win, so it is not looked for.
    """
    spans, counts, leading = level
    classes = counts.shape[1]
    gains = np.zeros(len(spans))
    cuts = np.zeros((len(spans), 3), np.int64)
    filled, left = np.empty(classes, np.int64), np.empty(classes, np.int64)
    block_ones = np.empty(len(entries) // _BLOCK + 1, np.int32)
    for node in range(len(spans)):
        stretch = entries[spans[node, 0] : spans[node, 1]]
        size = _count_filled(values, stretch, shift)
        for label in range(classes):
            filled[label] = counts[node, label]
        add_classes(stretch[size:], shift, filled, -1)

        tie = TIE * len(stretch)
        floor = max(leading[node] - 4 * tie, tie)
        if classes == 2:
            gain, cut = _scan_two(values, stretch[:size], filled[1], min_leaf, floor, block_ones)
        else:
            gain, cut = _scan_many(values, stretch[:size], shift, filled, min_leaf, floor, left)

        blanks_right = cut * 2 < size
        if size < len(stretch):
            apart = _purity(filled, filled, counts[node], 0) - _purity(
                filled, filled, counts[node], 1
            )
            if min(size, len(stretch) - size) >= min_leaf and apart > gain + tie:
                gain, cut, blanks_right = apart, size, True
            elif cut:
                left[:] = 0
                add_classes(stretch[:cut], shift, left, 1)
                lean = _purity(left, filled, counts[node], 0) - _purity(
                    left, filled, counts[node], 1
                )
                blanks_right = lean > tie or (lean >= -tie and blanks_right)
        if cut:
            gains[node], leading[node] = gain, max(gain, leading[node])
            cuts[node, 0], cuts[node, 1], cuts[node, 2] = cut, size, blanks_right
    return gains, cuts


@kernel
def _purity(left: Array, filled: Array, counts: Array, blanks_left: int) -> float:
    """The sum over both sides of squared class counts over rows, with the blanks on one side."""
    squares_left = squares_right = rows_left = rows_right = 0.0
    for label in range(len(counts)):
        on_left = left[label] + blanks_left * (counts[label] - filled[label])
        on_right = counts[label] - on_left
        squares_left, rows_left = squares_left + on_left * on_left, rows_left + on_left
        squares_right, rows_right = squares_right + on_right * on_right, rows_right + on_right
    return squares_left / max(rows_left, 1.0) + squares_right / max(rows_right, 1.0)


@inlined
def _value(values: Array, entry: int, shift: int) -> float:
    return values[np.uint64(entry) >> np.uint64(shift)]  # type: ignore[no-any-return]


@inlined
def _count_filled(values: Array, stretch: Array, shift: int) -> int:
    low, high = 0, len(stretch)
    if not np.isnan(_value(values, stretch[high - 1], shift)):
        return high
    while low < high:
        middle = (low + high) // 2
        if np.isnan(_value(values, stretch[middle], shift)):
            high = middle
        else:
            low = middle + 1
    return low


@kernel
def _scan_two(
    values: Array, stretch: Array, ones: int, min_leaf: int, floor: float, block_ones: Array
) -> tuple[float, int]:
    """Two classes. With `excess` the ones on the left beyond their fair share, the gain of a cut
    is `2 n excess² / (left × right)`, which bounds whole blocks and lets most be skipped."""
    size = len(stretch)
    if size < 2 * min_leaf:
        return floor, 0
    share, scale, tie = ones / size, 2.0 * size, TIE * size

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
        if (
            scale * excess * excess > best * cut * (size - cut)
            and min_leaf <= cut <= size - min_leaf
        ):
            best_end, best = cut, scale * excess * excess / (cut * (size - cut))
    if not best_end or _value(values, stretch[best_end - 1], 1) == _value(
        values, stretch[best_end], 1
    ):
        best = floor
    best, best_cut, seen = max(floor, best - 4 * tie), 0, 0

    for block in range(blocks + 1):
        start, stop = block * _BLOCK, min((block + 1) * _BLOCK, size - min_leaf)
        if block < blocks:
            inside_ones, excess = block_ones[block], seen - share * start
            most = max(excess + inside_ones * (1 - share), (_BLOCK - inside_ones) * share - excess)
            least_sides = min((start + 1) * (size - start - 1), stop * (size - stop))
            if scale * most * most <= best * least_sides or (
                start < stop
                and _value(values, stretch[start], 1) == _value(values, stretch[stop], 1)
            ):
                seen += inside_ones
                continue
        for cut in range(start + 1, stop + 1):
            seen += np.int64(stretch[np.uint64(cut - 1)]) & 1
            excess = seen - share * cut
            if (
                scale * excess * excess > (best + tie) * cut * (size - cut)
                and cut >= min_leaf
                and _value(values, stretch[cut - 1], 1) < _value(values, stretch[cut], 1)
            ):
                best, best_cut = scale * excess * excess / (cut * (size - cut)), cut
    return best, best_cut


@kernel
def _scan_many(
    values: Array,
    stretch: Array,
    shift: int,
    filled: Array,
    min_leaf: int,
    floor: float,
    left: Array,
) -> tuple[float, int]:
    """Any number of classes. Moving a row changes each side's sum of squares by one term."""
    size, mask = len(stretch), np.uint64((1 << shift) - 1)
    squares_left = squares_right = 0
    for label in range(len(filled)):
        left[label] = 0
        squares_right += filled[label] * filled[label]
    unsplit, tie = squares_right / max(size, 1), TIE * size
    best, best_cut = floor, 0
    for cut in range(1, size - min_leaf + 1):
        label = np.uint64(stretch[np.uint64(cut - 1)]) & mask
        squares_left += 2 * left[label] + 1
        squares_right -= 2 * (filled[label] - left[label]) - 1
        left[label] += 1
        on_left, on_right = float(cut), float(size - cut)
        if (
            squares_left * on_right + squares_right * on_left
            > (unsplit + best + tie) * on_left * on_right
            and cut >= min_leaf
            and _value(values, stretch[cut - 1], shift) < _value(values, stretch[cut], shift)
        ):
            best, best_cut = squares_left / on_left + squares_right / on_right - unsplit, cut
    return best, best_cut


@kernel
def mark_sides(
    values: Array, entries: Array, shift: int, spans: Array, cuts: Array, right: Array
) -> Array:
    """Sets `right` for the rows that these cuts send right. Returns the values beside each cut."""
    beside = np.empty((len(spans), 2))
    for node in range(len(spans)):
        stretch = entries[spans[node, 0] : spans[node, 1]]
        cut, size = cuts[node, 0], cuts[node, 1]
        for entry in stretch[cut : len(stretch) if cuts[node, 2] else size]:
            right[np.uint64(entry) >> np.uint64(shift)] = 1
        beside[node, 0] = _value(values, stretch[cut - 1], shift) if cut < size else np.inf
        beside[node, 1] = _value(values, stretch[cut], shift) if cut < size else np.inf
    return beside
