"""k-means: Lloyd's passes until no row moves, from given centers or the best of several starts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from orebody.core.errors import InputError
from orebody.core.kernels import Array
from orebody.core.pool import run_each
from orebody.mining.clusters import kernels
from orebody.mining.clusters.screening import roughened, screen
from orebody.mining.clusters.space import Space, sample_rows

MOST_PASSES = 1000
MOST_STARTING_ROWS = 20_000

_MOST_MANHATTAN_PASSES = 100  # a mean need not lower that cost, so the passes may go in a circle
_FEWEST_SCREENED = 5_000_000  # products in a pass; fewer do not repay compiling it
_CHUNK = 1 << 17  # rows; fixed, so that the number of cores never changes a sum


@dataclass(frozen=True, eq=False)
class Partition:
    """Points in clusters, with what each cluster adds up to."""

    space: Space
    labels: Array
    centers: Array  # means and modes
    sums: Array
    squares: Array  # by cluster and number: of the gaps from the center

    @classmethod
    def of(
        cls, space: Space, points: Array, labels: Array, count: int, near: Array | None = None
    ) -> "Partition":
        """`near` has a point for each cluster, close to its center."""
        numbers, slots = space.metric.numbers, space.slots
        labels = labels.astype(np.uint32, copy=False)
        if near is None:
            members = np.zeros(count, int)
            members[labels] = np.arange(len(labels))
            near = points[members]

        def add_up(part: slice) -> tuple[Array, Array]:
            found = np.zeros((count, slots[-1] + 1)), np.zeros((count, numbers))
            kernels.add_up(points[part], labels[part], near, space.metric, slots, *found)
            return found

        parts = zip(*run_each(add_up, _chunks(len(points))), strict=True)
        sums, squares = (reduce(np.add, each) for each in parts)
        centers = kernels.centers_of(sums, space.metric, slots)
        squares -= centers[:, :numbers] * sums[:, :numbers]
        centers[:, :numbers] += near[:, :numbers]
        sums[:, :numbers] = centers[:, :numbers] * sums[:, -1:]
        return cls(space, labels, centers, sums, np.maximum(squares, 0))

    @property
    def sizes(self) -> Array:
        return self.sums[:, -1].astype(np.int64)

    @cached_property
    def errors(self) -> Array:
        """Each cluster's sum of squared Euclidean distances to its center."""
        numbers, mismatch, is_manhattan = self.space.metric
        modes = self.centers[:, numbers:].astype(int) + self.space.slots[numbers:-1]
        others = self.sums[:, -1:] - np.take_along_axis(self.sums, modes, axis=1)
        square = mismatch**2 if is_manhattan else mismatch
        return np.asarray(self.squares.sum(axis=1) + square * others.sum(axis=1))

    @property
    def sse(self) -> float:
        return float(self.errors.sum())


def _chunks(rows: int) -> list[slice]:
    return [slice(start, start + _CHUNK) for start in range(0, rows, _CHUNK)]


class TooFewRowsError(InputError):
    """There are fewer different rows than clusters."""


def too_few_rows(k: int) -> TooFewRowsError:
    return TooFewRowsError(
        f"There are fewer than {k:,} different rows, so there cannot be {k:,} segments. Lower --k."
    )


@dataclass(frozen=True, eq=False)
class Run:
    partition: Partition
    start: Array
    passes: int
    is_settled: bool


Watcher = Callable[[Array, Array, int], object]  # the centers, the labels they gave, how many moved


def lloyd(space: Space, points: Array, start: Array, watch: Watcher | None = None) -> Run:
    count, metric, slots, chunks = len(start), space.metric, space.slots, _chunks(len(points))
    # Every point begins in one more cluster, which is never read.
    labels, margins = np.full(len(points), count, np.uint32), np.zeros(len(points))
    drift, sums = np.zeros(count + 1), np.zeros((count + 1, slots[-1] + 1))
    centers, exact = start, None

    is_screened = (
        points.size * count >= _FEWEST_SCREENED
        and metric.numbers == points.shape[1] >= 4
        and not metric.is_manhattan
    )
    middle = start.mean(axis=0)
    rough = run_each(lambda part: roughened(points[part], middle), chunks if is_screened else [])

    def reassign(at: int) -> tuple[int, Array]:
        part, moved = chunks[at], 0
        tracks = kernels.Tracks(labels[part], margins[part], drift, np.zeros(sums.shape))
        due = kernels.due_rows(tracks)
        if is_screened:
            near = roughened(centers, middle)
            moved, due = screen(points[part], due, rough[at], near, slots, tracks)
        moved += kernels.reassign(points[part], due, centers, metric, slots, tracks)
        return moved, tracks.changes

    passes, most = 0, _MOST_MANHATTAN_PASSES if metric.is_manhattan else MOST_PASSES
    while passes < most:
        found = run_each(reassign, range(len(chunks))) if len(chunks) > 1 else [reassign(0)]
        moved = sum(each for each, _ in found)
        if exact and not moved:
            return Run(exact, start, passes, True)
        passes += 1
        if watch:
            watch(centers, labels, moved)
        for _, changes in found:
            sums += changes
        if not sums[:count, -1].all():
            sums[:count] = _refilled(space, points, labels, count).sums
            margins[:], moved = 0, 1
        # Running sums gather rounding, so the last word goes to centers that are summed afresh.
        exact = None if moved else Partition.of(space, points, labels, count, centers)
        new = exact.centers if exact else kernels.centers_of(sums[:count], metric, slots)
        kernels.add_drift(centers, new, metric, drift)
        centers = new
    return Run(Partition.of(space, points, labels, count), start, passes, False)


def _refilled(space: Space, points: Array, labels: Array, count: int) -> Partition:
    """Gives each empty cluster the point that is farthest from every center."""
    while not (found := Partition.of(space, points, labels, count)).sizes.all():
        filled = np.flatnonzero(found.sizes)
        distances = space.nearest(points, found.centers[filled])[1]
        if not distances.any():
            raise too_few_rows(count)
        labels[distances.argmax()] = found.sizes.argmin()
    return found


def best_run(space: Space, points: Array, k: int, restarts: int, seed: int) -> Run:
    """Of many rows, a sample chooses among the starts, and the winner goes on to all of them."""
    if k > len(points):
        raise too_few_rows(k)
    most = max(MOST_STARTING_ROWS, 100 * k)
    sample = points if len(points) <= most else points[sample_rows(len(points), most, seed)]
    draws = np.random.default_rng(seed).random((restarts, k, 2 + int(np.log(k))))

    def run(at: int) -> Run:
        # Every other start is plain k-means++, whose wider luck finds what the greedy one misses.
        tries = np.ascontiguousarray(draws[at, :, : 1 if at % 2 else None])
        return lloyd(space, sample, sample[kernels.spread_starts(sample, space.metric, tries)])

    try:
        runs = run_each(run, range(restarts), sample.size * k > 200_000)
    except TooFewRowsError:
        if sample is points:
            raise
        return lloyd(space, points, points[kernels.spread_starts(points, space.metric, draws[0])])
    best = min(runs, key=lambda each: _cost(each.partition, sample))
    return best if sample is points else lloyd(space, points, best.partition.centers)


def _cost(partition: Partition, points: Array) -> float:
    if not partition.space.metric.is_manhattan:
        return partition.sse
    return float(partition.space.nearest(points, partition.centers)[1].sum())
