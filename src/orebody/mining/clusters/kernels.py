"""The compiled loops of clustering: nearest centers, running sums, and where to start.

A point is a row of floats: its scaled numbers, then the code of each category. A row of sums has
a slot for each number, one for each member of each category, and last the count of rows.
"""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, helper, inlined, kernel

BLOCK = 128  # points that are measured together, which is what lets the loops use vectors
PADDED = BLOCK + 16  # keeps the rows of a block out of each other's cache lines
_ROUNDING = 1e-9  # of a distance, given up so that rounding never hides a nearer center


class Metric(NamedTuple):
    """A cost is a squared Euclidean distance, or a Manhattan one."""

    numbers: int
    mismatch: float  # what a differing category adds to a cost
    is_manhattan: bool


class Tracks(NamedTuple):
    """What k-means keeps between passes.

    After Hamerly (2010), a point is measured only once the centers have moved by enough to use up
    the lead that its own had.
    """

    labels: Array
    margins: Array  # by point: the drift at which its lead may be gone
    drift: Array  # by cluster: the most that its points' leads can have shrunk so far
    changes: Array  # to the sums, in this pass


@inlined
def _distance(cost: float, metric: Metric) -> float:
    return cost if metric.is_manhattan else float(np.sqrt(cost))


@inlined
def _cost(first: Array, row: int, second: Array, other: int, metric: Metric) -> float:
    total = 0.0
    for at in range(metric.numbers):
        gap = first[row, at] - second[other, at]
        total += abs(gap) if metric.is_manhattan else gap * gap
    for at in range(metric.numbers, first.shape[1]):
        total += metric.mismatch * (first[row, at] != second[other, at])
    return total


@helper
def _costs(block: Array, center: Array, metric: Metric, costs: Array) -> None:
    for row in range(BLOCK):
        costs[row] = 0.0
    in_fours = 0 if metric.is_manhattan else metric.numbers // 4 * 4
    for at in range(0, in_fours, 4):
        a, b, c, d = block[at], block[at + 1], block[at + 2], block[at + 3]
        p, q, r, s = center[at], center[at + 1], center[at + 2], center[at + 3]
        for row in range(BLOCK):
            costs[row] += ((a[row] - p) ** 2 + (b[row] - q) ** 2) + (
                (c[row] - r) ** 2 + (d[row] - s) ** 2
            )
    for at in range(in_fours, len(center)):
        a, p = block[at], center[at]
        if at >= metric.numbers:
            for row in range(BLOCK):
                costs[row] += metric.mismatch * (a[row] != p)
        elif metric.is_manhattan:
            for row in range(BLOCK):
                costs[row] += abs(a[row] - p)
        else:
            for row in range(BLOCK):
                costs[row] += (a[row] - p) ** 2


@helper
def _search(block: Array, centers: Array, metric: Metric, found: Array) -> None:
    """Fills `found` with each point's nearest center, its cost and the next least cost."""
    nearest, least, next_least, costs = found[0], found[1], found[2], found[3]
    for row in range(BLOCK):
        nearest[row], least[row], next_least[row] = 0.0, np.inf, np.inf
    for center in range(len(centers)):
        _costs(block, centers[center], metric, costs)
        for row in range(BLOCK):
            cost, best = costs[row], least[row]
            next_least[row] = min(next_least[row], max(cost, best))
            least[row] = min(cost, best)
            nearest[row] = max(nearest[row], float(center) if cost < best else 0.0)


@inlined
def load(points: Array, row: int, block: Array, place: int) -> None:
    for at in range(points.shape[1]):
        block[at, place] = points[row, at]


@kernel
def find_nearest(
    points: Array, centers: Array, metric: Metric, labels: Array, distances: Array
) -> None:
    block, found = np.zeros((points.shape[1], PADDED)), np.empty((4, PADDED))
    for start in range(0, len(points), BLOCK):
        count = min(BLOCK, len(points) - start)
        for place in range(count):
            load(points, start + place, block, place)
        _search(block, centers, metric, found)
        for place in range(count):
            labels[start + place] = int(found[0, place])
            distances[start + place] = _distance(found[1, place], metric)


@kernel
def due_rows(tracks: Tracks) -> Array:
    labels, margins, drift, _ = tracks
    flags = np.zeros(-(-len(labels) // 8) * 8, np.uint8)
    for row in range(len(labels)):
        flags[row] = margins[row] <= drift[labels[row]]
    due, count = np.empty(len(flags) + 1, np.uint32), np.uint64(0)
    for word, any_due in enumerate(flags.view(np.uint64)):
        if any_due:
            for at in range(8):
                due[count] = 8 * word + at
                count += flags[np.uint64(8 * word + at)]
    return due[:count]


@inlined
def move(points: Array, row: int, to: int, metric: Metric, slots: Array, tracks: Tracks) -> None:
    point, old, new = points[row], tracks.changes[tracks.labels[row]], tracks.changes[to]
    tracks.labels[row] = to
    for at in range(metric.numbers):
        old[at] -= point[at]
        new[at] += point[at]
    for at in range(metric.numbers, len(point)):
        old[slots[at] + int(point[at])] -= 1
        new[slots[at] + int(point[at])] += 1
    old[-1] -= 1
    new[-1] += 1


@kernel
def reassign(
    points: Array, due: Array, centers: Array, metric: Metric, slots: Array, tracks: Tracks
) -> int:
    """Puts these rows with their nearest centers, and returns how many moved."""
    labels, margins, drift, _ = tracks
    block, found, moved = np.zeros((points.shape[1], PADDED)), np.empty((4, PADDED)), 0
    for start in range(0, len(due), BLOCK):
        rows = due[start : start + BLOCK]
        for place in range(len(rows)):
            load(points, rows[place], block, place)
        _search(block, centers, metric, found)
        for place in range(len(rows)):
            row, new = rows[place], int(found[0, place])
            second = _distance(found[2, place], metric) * (1 - _ROUNDING)
            margins[row] = drift[new] + second - _distance(found[1, place], metric)
            if new != labels[row]:
                move(points, row, new, metric, slots, tracks)
                moved += 1
    return moved


@kernel
def add_up(
    points: Array,
    labels: Array,
    near: Array,
    metric: Metric,
    slots: Array,
    sums: Array,
    squares: Array,
) -> None:
    """Each cluster's sums, and squares, of the gaps from a point `near` it, which keeps digits."""
    for row in range(len(points)):
        point, own = points[row], labels[row]
        origin, total, square = near[own], sums[own], squares[own]
        for at in range(metric.numbers):
            gap = point[at] - origin[at]
            total[at] += gap
            square[at] += gap * gap
        for at in range(metric.numbers, len(point)):
            total[slots[at] + int(point[at])] += 1
        total[-1] += 1


@kernel
def centers_of(sums: Array, metric: Metric, slots: Array) -> Array:
    """Means and modes. A cluster without rows gets zeros."""
    centers = np.zeros((len(sums), len(slots) - 1))
    for own in range(len(sums)):
        for at in range(metric.numbers if sums[own, -1] > 0 else 0):
            centers[own, at] = sums[own, at] / sums[own, -1]
        for at in range(metric.numbers, len(slots) - 1):
            for code in range(slots[at + 1] - slots[at]):
                if sums[own, slots[at] + code] > sums[own, slots[at] + int(centers[own, at])]:
                    centers[own, at] = code
    return centers


@kernel
def add_drift(old: Array, new: Array, metric: Metric, drift: Array) -> None:
    """A lead shrinks by at most the own center's move and the longest of the others'."""
    moves, longest, second = np.empty(len(old)), 0.0, 0.0
    for own in range(len(old)):
        moves[own] = _distance(_cost(old, own, new, own, metric), metric)
        longest, second = max(longest, moves[own]), max(second, min(longest, moves[own]))
    for own in range(len(old)):
        drift[own] += moves[own] + (second if moves[own] == longest else longest)


@kernel
def spread_starts(points: Array, metric: Metric, draws: Array) -> Array:
    """Greedy k-means++: a start for each row of `draws`, the best of as many tries as it has."""
    blocks = np.zeros((-(-len(points) // BLOCK), points.shape[1], PADDED))
    for row in range(len(points)):
        load(points, row, blocks[row // BLOCK], row % BLOCK)
    size = len(blocks) * BLOCK
    least, tried, kept = np.ones(size), np.empty(size), np.empty(size)
    starts = np.empty(len(draws), np.int64)
    for number in range(len(draws)):
        running, best = np.cumsum(least[: len(points)]), np.inf
        for draw in draws[number, : draws.shape[1] if number else 1]:
            row, total = min(np.searchsorted(running, draw * running[-1]), len(points) - 1), 0.0
            for at in range(len(blocks)):
                _costs(blocks[at], points[row], metric, tried[at * BLOCK :])
            for at in range(len(points)):
                tried[at] = min(tried[at], least[at]) if number else tried[at]
                total += tried[at]
            if total < best:
                best, starts[number], kept, tried = total, row, tried, kept
        least, kept = kept, least
    return starts
