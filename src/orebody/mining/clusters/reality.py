"""Whether a table has real groups. Every method cuts even one cloud of rows into segments."""

from itertools import combinations

import numpy as np

from orebody.core.kernels import Array
from orebody.mining.clusters.kmeans import Partition, TooFewRowsError, best_run
from orebody.mining.clusters.space import Space, sample_rows

FEWEST_ROWS = 30

_MOST_ROWS, _MOST_SEGMENTS = 3000, 12
_IMITATIONS, _RESTARTS = 5, 3
_CLEAR = 3.0  # standard errors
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
        if numbers < points.shape[1] > 1:
            by_chance = np.array([cut(shuffled()).sse for _ in range(_IMITATIONS)])
            margin = max(2 * _CLEAR * by_chance.std(), _TIGHTER * by_chance.mean())
            if cut(points).sse < by_chance.mean() - margin:
                return True
        if not numbers:
            return False
        blurred = _blurred(points[:, :numbers], random)

        def valley(rows: Array) -> float:
            padded = np.column_stack([rows, np.zeros_like(points[:, numbers:])])
            return _deepest_valley(rows, cut(padded))

        # Centers are fitted to these very rows, which makes a slight valley in one cloud too.
        clouds = (_one_cloud(blurred, random) for _ in range(_IMITATIONS))
        return valley(blurred) > max(_CLEAR, max(map(valley, clouds)) + 1)
    except TooFewRowsError:
        return None


def _blurred(numbers: Array, random: np.random.Generator) -> Array:
    """Spreads each value over its column's usual step: the gap between 1 and 2 is no valley."""
    steps = [np.median(np.diff(np.unique(each))) if np.ptp(each) else 0 for each in numbers.T]
    return np.asarray(numbers + random.uniform(-0.5, 0.5, numbers.shape) * steps)


def _one_cloud(numbers: Array, random: np.random.Generator) -> Array:
    """Normal rows with the same spread along each principal direction."""
    sizes = np.linalg.svd(numbers - numbers.mean(axis=0), compute_uv=False)
    spreads = np.pad(sizes, (0, numbers.shape[1] - len(sizes))) / np.sqrt(len(numbers))
    return np.asarray(random.normal(size=numbers.shape) * spreads)


def _deepest_valley(rows: Array, partition: Partition) -> float:
    """In standard errors, how many fewer rows lie halfway between two centers than at either.

    Rows are counted in a tube around the line between them, where one cloud has one peak.
    """
    centers, deepest = partition.centers[:, : rows.shape[1]], 0.0
    middle = centers.mean(axis=0)
    rows, centers = rows - middle, centers - middle
    products, lengths = centers @ rows.T, (rows**2).sum(axis=1)
    for first, second in combinations(range(len(centers)), 2):
        line = centers[second] - centers[first]
        if not (square := line @ line):
            continue
        along = (products[second] - products[first] - centers[first] @ line) / square
        beside = lengths - 2 * products[first] + centers[first] @ centers[first] - along**2 * square
        members = (partition.labels == first) | (partition.labels == second)
        inside = along[beside <= np.quantile(beside[members], 0.9) + 1e-9 * square]
        start, between, end = np.histogram(inside, 3, (-0.25, 1.25))[0].tolist()
        lower = min(start, end)
        deepest = max(deepest, (lower - between) / np.sqrt(max(lower + between, 1)))
    return deepest
