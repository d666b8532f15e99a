"""How many segments there are: by the elbow, the silhouette and stability."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl

from orebody.core.kernels import Array
from orebody.core.progress import step
from orebody.mining.clusters.kmeans import Partition, TooFewRowsError
from orebody.mining.clusters.reality import CLEAR, Valleys, blur, has_groups
from orebody.mining.clusters.space import Space, sample_rows

MOST_ROWS = 4000
STABLE = 0.75

_USUALLY_TRIED, _MOST_TRIED, _TRIED_PAST_BEST = 10, 30, 4
_MOST_COMPARED = 1200  # rows, for silhouettes
_RESAMPLES = 6
_SHARP_ELBOW = 4.0
_MOST_SLICES = 5  # of a table without groups

# Given the places of some points, a way to put all the points in k segments by those alone.
Method = Callable[[Array], Callable[[int], Array]]


class Silhouettes:
    """How much nearer a row is to its own segment than to the next, from -1 to 1, on average."""

    def __init__(self, space: Space, points: Array, seed: int) -> None:
        from scipy.spatial.distance import squareform

        self._rows = sample_rows(len(points), _MOST_COMPARED, seed)
        self._distances = squareform(space.distances(points[self._rows]))

    def __call__(self, labels: Array) -> float | None:
        """Rows in no segment take no part."""
        labels = labels[self._rows].astype(int)
        members = labels[:, None] == np.unique(labels[labels >= 0])
        if members.shape[1] < 2:
            return None
        sizes, totals = members.sum(axis=0), (self._distances @ members)[labels >= 0]
        members = members[labels >= 0]
        others = members @ sizes - 1
        own = totals[members] / np.maximum(others, 1)
        next_best = np.where(members, np.inf, totals / sizes).min(axis=1)
        widths = (next_best - own) / np.maximum(np.maximum(own, next_best), 1e-300)
        return float(np.where(others > 0, widths, 0).mean())


def agreement(first: Array, second: Array) -> float:
    """The adjusted Rand index: 1 for the same groups, and about 0 for unrelated ones."""
    width = int(second.max()) + 1
    cells = np.bincount(first.astype(int) * width + second)
    both, left, right = (
        float(counts @ (counts - 1.0)) for counts in (cells, *map(np.bincount, (first, second)))
    )
    chance = left * right / (len(first) * (len(first) - 1.0))
    most = (left + right) / 2
    return 1.0 if most == chance else (both - chance) / (most - chance)


@dataclass(frozen=True, eq=False)
class Choice:
    k: int
    curves: pl.DataFrame  # k, sse, elbow, silhouette, stability
    rows: int

    def best_by(self, measure: str) -> int:
        return int(self.curves["k"][self.curves[measure].arg_max() or 0])

    def of_chosen(self, measure: str) -> float:
        return float(self.curves[measure][self.k - 1])


def choose(space: Space, points: Array, method: Method, seed: int) -> Choice | None:
    """None if the rows are too few, or too alike, to leave a choice."""
    count, random = len(points), np.random.default_rng(seed)
    whole, silhouette = method(np.arange(count)), Silhouettes(space, points, seed)
    share = 0.5 if count >= 200 else 0.8
    parts = [
        method(np.sort(random.choice(count, max(2, int(count * share)), replace=False)))
        for _ in range(_RESAMPLES)
    ]
    errors = [Partition.of(space, points, np.zeros(count), 1).sse]
    widths: list[float] = []
    stabilities: list[float] = []
    valleys: list[float] = []
    numbers = (
        blur(points[:, : space.metric.numbers], random) if space.metric.numbers else points[:0]
    )
    most = min(_MOST_TRIED, max(2, count // 3)) if count > 2 else 0
    with step("Choosing the number of segments"):
        for k in range(2, most + 2):
            try:
                labels = whole(k)
            except TooFewRowsError:
                break
            partition = Partition.of(space, points, labels, k)
            errors.append(partition.sse)
            past_best = len(widths) - int(np.argmax(widths or [0]))
            if k > most or (k > _USUALLY_TRIED and past_best > _TRIED_PAST_BEST):
                break
            valleys.append(Valleys(numbers, partition).shallowest() if numbers.size else 0)
            widths.append(silhouette(labels) or 0)
            stabilities.append(float(np.mean([_held(labels, part, k) for part in parts])))
    if not widths:
        return None
    # Falls are taken in proportion, or the first ones, which are always large, would win.
    falls = -np.diff(np.log(np.maximum([*errors, errors[-1]], 1e-9 * errors[0] + 1e-300)))
    elbows = (falls[:-1].clip(0) / np.maximum(falls[1:], 0.005))[: len(widths)]
    merits = (
        elbows / max(elbows.max(), _SHARP_ELBOW)
        + np.divide(widths, max(*widths, 1e-9))
        + stabilities
        # Scaling can stretch a group until cutting it scores well, but leaves no valley in it.
        + np.clip(valleys, 0, CLEAR) / (2 * CLEAR)
    )
    curves = pl.DataFrame(
        {
            "k": range(1, len(widths) + 2),
            "sse": errors[: len(widths) + 1],
            "elbow": [None, *elbows.tolist()],
            "silhouette": [None, *map(float, widths)],
            "stability": [None, *stabilities],
        }
    )
    k = 2 + int(np.argmax(merits))
    if k > _MOST_SLICES and has_groups(space, points, k, seed) is False:
        k = 2 + int(np.argmax(merits[: _MOST_SLICES - 1]))
    return Choice(k, curves, count)


def _held(labels: Array, part: Callable[[int], Array], k: int) -> float:
    try:
        return agreement(labels, part(k))
    except TooFewRowsError:
        return 0.0
