"""A quick look at a k-means pass in 32 bits, which settles every point that is not near a tie."""

from typing import NamedTuple

import numpy as np

from orebody.core.kernels import Array, copy_sixteen, helper, kernel
from orebody.core.lanes import LANES, all_of, greater, lesser, plus_times, put, tagged, taken
from orebody.mining.clusters.kernels import Metric, Tracks, move

# A cost's last bits give way to the number of its center, so that one minimum finds both.
_NUMBER_BITS = 1023
_LOST = 5e-4  # of twice a cost, with those bits


class Rough(NamedTuple):
    """Points about their middle and padded to sixteens, with their squared lengths."""

    values: Array
    norms: Array


def roughened(points: Array, middle: Array) -> Rough:
    width = -(-points.shape[1] // 16) * 16
    rough = Rough(np.zeros((len(points), width), np.float32), np.empty(len(points), np.float32))
    _fill(points, middle, rough)
    return rough


@kernel
def _fill(points: Array, middle: Array, rough: Rough) -> None:
    for row in range(len(points)):
        total = 0.0
        for at in range(len(middle)):
            gap = points[row, at] - middle[at]
            rough.values[row, at] = gap
            total += gap * gap
        rough.norms[row] = total


@helper
def _gather(rough: Rough, rows: Array, fetched: Array, block: Array, norms: Array) -> None:
    """Fetching comes first and alone, so that the waits for memory overlap."""
    width = np.uint64(len(block))
    for place in range(len(rows)):
        row = np.uint64(rows[place])
        norms[place] = rough.norms[row]
        for at in range(np.uint64(0), width, np.uint64(16)):
            copy_sixteen(rough.values, row * width + at, fetched, np.uint64(place) * width + at)
    for at in range(len(block)):
        for place in range(LANES):
            block[at, place] = fetched[place, at]


@helper
def _rank(block: Array, norms: Array, centers: Rough, costs: Array) -> None:
    """Each point's least cost, tagged with its center, and the next least."""
    least = next_least = all_of(np.inf)
    for center in range(len(centers.norms)):
        cost = plus_times(all_of(centers.norms[center] / 2), taken(norms, 0), 0.5)
        for at in range(len(block)):
            cost = plus_times(cost, taken(block, at * LANES), -centers.values[center, at])
        cost = tagged(cost, _NUMBER_BITS, center)
        least, next_least = lesser(cost, least), lesser(greater(cost, least), next_least)
    put(costs, 0, least)
    put(costs, LANES, next_least)


@kernel
def screen(
    points: Array, due: Array, rough: Rough, centers: Rough, slots: Array, tracks: Tracks
) -> tuple[int, Array]:
    """As `reassign`, for plain Euclidean points. It also returns the rows that it left."""
    metric, width = Metric(points.shape[1], 0.0, False), rough.values.shape[1]
    fetched, block = np.zeros((LANES, width), np.float32), np.zeros((width, LANES), np.float32)
    norms, leads = np.zeros(LANES, np.float32), np.empty(LANES, np.float32)
    halves = np.empty((2, LANES), np.float32)  # of the costs
    tags, moves = halves.view(np.int32), np.empty((len(due), 2), np.uint32)
    error, largest = np.float32((width + 8) * 2.5e-7), centers.norms.max() + np.float32(1e-25)
    moved = unsure = 0
    for start in range(0, len(due), LANES):
        rows = due[start : start + LANES]
        _gather(rough, rows, fetched, block, norms)
        _rank(block, norms, centers, halves)
        for place in range(LANES):
            doubt = error * (norms[place] + largest)
            second = np.sqrt(halves[1, place] * np.float32(2 - _LOST) - doubt)
            leads[place] = second - np.sqrt(halves[0, place] * np.float32(2 + _LOST) + doubt)
        for place in range(len(rows)):
            row, new = rows[place], np.uint32(tags[0, place] & _NUMBER_BITS)
            if 0 < leads[place] < np.inf:
                tracks.margins[row] = tracks.drift[new] + leads[place]
                moves[moved, 0], moves[moved, 1] = row, new
                moved += new != tracks.labels[row]
            else:
                due[unsure] = row
                unsure += 1
    _move_all(points, moves[:moved], metric, slots, tracks)
    return moved, due[:unsure]


@helper
def _move_all(points: Array, moves: Array, metric: Metric, slots: Array, tracks: Tracks) -> None:
    for at in range(len(moves)):
        move(points, moves[at, 0], moves[at, 1], metric, slots, tracks)
