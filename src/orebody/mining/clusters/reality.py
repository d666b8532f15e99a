"""Whether a table has real groups. Every method cuts even one cloud of rows into segments."""

import math
from itertools import combinations, starmap

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.clusters.kmeans import Partition, TooFewRowsError, best_run
from orebody.mining.clusters.space import Space, sample_rows

FEWEST_ROWS = 30

_MOST_ROWS, _MOST_SEGMENTS = 3000, 12
_IMITATIONS, _RESTARTS = 5, 3
CLEAR = 3.0  # standard errors
_TIGHTER = 0.02  # of the sum of squares


def has_groups(space: Space, points: Array, k: int, seed: int) -> bool | None:
    """Groups are real if the rows thin out between two of them, or if the categories go with
    the other columns. None if there are too few rows to tell."""
    points, random = points[sample_rows(len(points), _MOST_ROWS, seed)], np.random.default_rng(seed)
    numbers, k = space.metric.numbers, min(max(k, 2), _MOST_SEGMENTS)
    if len(points) < FEWEST_ROWS:
        return None

    def cut(rows: Array) -> Partition:
        return best_run(space, rows, k, _RESTARTS, seed).partition

    def shuffled() -> Array:
        return np.column_stack([points[:, :numbers], random.permuted(points[:, numbers:], axis=0)])

    try:
        if points.shape[1] > 1 and len(np.unique(points, axis=0)) <= min(k, 3):
            return True  # a few rows, over and over
        if numbers < points.shape[1] > 1:
            by_chance = np.array([cut(shuffled()).sse for _ in range(_IMITATIONS)])
            margin = max(2 * CLEAR * by_chance.std(), _TIGHTER * by_chance.mean())
            if cut(points).sse < by_chance.mean() - margin:
                return True
        if not numbers:
            return False
        blurred = blur(points[:, :numbers], random)

        def valley(rows: Array) -> float:
            padded = np.column_stack([rows, np.zeros_like(points[:, numbers:])])
            return Valleys(rows, cut(padded)).deepest()

        # Centers are fitted to these very rows, which makes a slight valley in one cloud too.
        clouds = (_one_cloud(blurred, random) for _ in range(_IMITATIONS))
        return valley(blurred) > max(CLEAR, max(map(valley, clouds)) + 1)
    except TooFewRowsError:
        return None


def blur(numbers: Array, random: np.random.Generator) -> Array:
    """Spreads each value over its column's usual step: the gap between 1 and 2 is no valley."""
    steps = [np.median(np.diff(np.unique(each))) if np.ptp(each) else 0 for each in numbers.T]
    return np.asarray(numbers + random.uniform(-0.5, 0.5, numbers.shape) * steps)


def _one_cloud(numbers: Array, random: np.random.Generator) -> Array:
    """Normal rows with the same spread along each principal direction."""
    sizes = np.linalg.svd(numbers - numbers.mean(axis=0), compute_uv=False)
    spreads = np.pad(sizes, (0, numbers.shape[1] - len(sizes))) / np.sqrt(len(numbers))
    return np.asarray(random.normal(size=numbers.shape) * spreads)


class Valleys:
    """In standard errors, how many fewer rows lie halfway between two centers than at either."""

    def __init__(self, rows: Array, partition: Partition) -> None:
        centers = partition.centers[:, : rows.shape[1]]
        middle, self._labels = centers.mean(axis=0), partition.labels
        rows, self._centers = rows - middle, centers - middle
        self._products, self._lengths = self._centers @ rows.T, (rows**2).sum(axis=1)

    def between(self, first: int, second: int) -> float:
        """Rows are counted along the line between the centers, where one cloud has one peak: all
        of them, and those in a tube around it, which other groups do not fill."""
        start, products = self._centers[first], self._products
        line = self._centers[second] - start
        if not (square := line @ line):
            return 0.0
        along = (products[second] - products[first] - start @ line) / square
        beside = self._lengths - 2 * products[first] + start @ start - along**2 * square
        members = (self._labels == first) | (self._labels == second)
        inside = beside <= np.quantile(beside[members], 0.9) + 1e-9 * square
        return max(_depth(along), _depth(along[inside]))

    def deepest(self) -> float:
        return max(starmap(self.between, combinations(range(len(self._centers)), 2)))

    def shallowest(self) -> float:
        """Of those between each center and the next nearest."""
        gaps = ((self._centers[:, None] - self._centers) ** 2).sum(axis=2)
        np.fill_diagonal(gaps, np.inf)
        return min(starmap(self.between, enumerate(gaps.argmin(axis=1).tolist())))


def _depth(along: Array) -> float:
    start, between, end = (int(np.count_nonzero(abs(along - at) < 0.25)) for at in (0, 0.5, 1))
    lower = min(start, end)
    return (lower - between) / math.sqrt(max(lower + between, 1))
