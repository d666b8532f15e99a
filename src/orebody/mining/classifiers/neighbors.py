"""Models that keep their rows: nearest neighbors, and the probabilistic network."""

from collections.abc import Iterator
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from orebody.core.words import counted
from orebody.mining.classifiers.core import Core, bell, squared_distances
from orebody.mining.classifiers.settings import Settings
from orebody.mining.classifiers.tuning import Rows, Tuning, best_of
from orebody.models.goal import Array
from orebody.models.solvers import openmp_threads
from orebody.models.storable import Indexes, Matrix, Vector

_COUNTS = (1, 3, 5, 7, 9, 13, 17, 25, 35, 51, 75)
_WIDTHS = 2.0 ** np.arange(0, -5.1, -0.5)  # of the rows' spread
_USUAL_COUNT = 3
_MOST_TIES = 20  # further points that may be as near as the last neighbor
_MOST_TUNED, _MOST_TUNED_BELLS = 20_000, 4000  # rows


class _Kept(Core):
    """Rows that are alike in every column are one point."""

    points: Matrix
    totals: Matrix  # of each point's rows: the weight of each class, or the weighted amount
    sizes: Vector  # their weight
    counts: Indexes
    row_numbers: Indexes  # of the first of them

    def fits(self, width: int, outputs: int) -> bool:
        count = len(self.row_numbers)
        shapes = self.points.shape, self.totals.shape, len(self.sizes), len(self.counts)
        is_sound = count and (self.sizes > 0).all() and (self.counts > 0).all()
        return bool(is_sound) and shapes == ((count, width), (count, outputs), count, count)

    @property
    def rows_held(self) -> int:
        return int(self.counts.sum())


class Neighbors(_Kept):
    """Every row that is as near as the kth takes part, so the order of the rows cannot matter."""

    kind: Literal["neighbors"] = "neighbors"
    k: int = Field(ge=1)

    @cached_property
    def _search(self) -> tuple[Any, Array]:
        from sklearn.neighbors import NearestNeighbors

        middle = self.points.mean(axis=0)
        way = "kd_tree" if self.points.shape[1] <= 8 else "brute"
        return NearestNeighbors(algorithm=way).fit(self.points - middle), middle

    def nearest(self, matrix: Array) -> tuple[Array, Array]:
        """For each row, distances and points from the nearest on, with some to spare."""
        search, middle = self._search
        with openmp_threads(1):
            distances, found = search.kneighbors(
                matrix - middle, min(self.k + _MOST_TIES, len(self.points))
            )
        return distances, found

    def voters(self, distances: Array, found: Array, k: int) -> Array:
        last = (self.counts[found].cumsum(axis=1) < k).sum(axis=1).clip(max=found.shape[1] - 1)
        reach = np.take_along_axis(distances, last[:, None], axis=1)
        return np.asarray(distances**2 <= reach**2 * (1 + 1e-9) + 1e-12 * distances[:, -1:] ** 2)

    def voted(self, distances: Array, found: Array, k: int) -> Array:
        is_voter = self.voters(distances, found, k)
        totals = np.einsum("rn,rno->ro", is_voter, self.totals[found])
        return np.asarray(totals / (is_voter * self.sizes[found]).sum(axis=1, keepdims=True))

    def estimates(self, matrix: Array) -> Array:
        return self.voted(*self.nearest(matrix), self.k)

    def describe(self) -> str:
        return f"nearest-neighbor model with k = {self.k:,}"

    @property
    def metrics(self) -> dict[str, float]:
        return {"neighbors": self.k}

    @property
    def cells(self) -> int:
        return int(min(self.k + _MOST_TIES, len(self.points)) * self.totals.shape[1])


class Parzen(_Kept):
    """Every row votes, by a bell of its distance (Specht, 1990)."""

    kind: Literal["parzen"] = "parzen"
    bandwidth: float = Field(ge=1e-70, le=1e70)

    def excess(self, matrix: Array) -> Array:
        """Squared distances beyond the least, so that a far row still has a vote that counts."""
        squares = squared_distances(matrix, self.points)
        squares -= squares.min(axis=1, keepdims=True)
        return squares

    def voted(self, excess: Array, bandwidth: float) -> Array:
        votes = bell(excess, bandwidth)
        return np.asarray(votes @ self.totals / (votes @ self.sizes)[:, None])

    def estimates(self, matrix: Array) -> Array:
        return self.voted(self.excess(matrix), self.bandwidth)

    def describe(self) -> str:
        return f"probabilistic network of {counted(len(self.points), 'unit')}"

    @property
    def cells(self) -> int:
        return len(self.points)


def _kept(rows: Rows) -> dict[str, Any]:
    whole = np.ascontiguousarray(rows.matrix + 0.0).view(f"V{8 * rows.matrix.shape[1]}").ravel()
    _, firsts, places, counts = np.unique(whole, True, True, True)
    totals = np.zeros((len(firsts), rows.outputs))
    if rows.is_amount:
        np.add.at(totals[:, 0], places, rows.weights * rows.outcomes)
    else:
        np.add.at(totals, (places, rows.outcomes), rows.weights)
    return {
        "points": rows.matrix[firsts],
        "totals": totals,
        "sizes": np.bincount(places, rows.weights),
        "counts": counts,
        "row_numbers": rows.problem.row_numbers[firsts],
    }


def nearest_neighbors(rows: Rows, settings: Settings) -> tuple[Core, Tuning | None]:
    if settings.neighbors:
        return Neighbors(k=min(settings.neighbors, len(rows)), **_kept(rows)), None
    counts = [each for each in _COUNTS if each == 1 or each <= len(rows) / 2]

    def estimates(part: Rows, held: Array) -> Iterator[Array]:
        model = Neighbors(k=counts[-1], **_kept(part))
        nearest = model.nearest(held)
        return (model.voted(*nearest, k) for k in counts)

    most = min(_MOST_TUNED, 2_000_000 // rows.outputs)
    tuning, _ = best_of(rows.checks(most), "neighbors", counts, estimates)
    k = int(tuning.chosen) if tuning else min(_USUAL_COUNT, counts[-1])
    return Neighbors(k=k, **_kept(rows)), tuning


def probabilistic_network(rows: Rows, settings: Settings) -> tuple[Core, Tuning | None]:
    widths = (rows.spread * _WIDTHS).clip(1e-70).tolist()

    def estimates(part: Rows, held: Array) -> Iterator[Array]:
        model = Parzen(bandwidth=1, **_kept(part))
        excess = model.excess(held)
        return (model.voted(excess, width) for width in widths)

    checks = [] if settings.bandwidth else rows.checks(_MOST_TUNED_BELLS)
    tuning, _ = best_of(checks, "bandwidth", widths, estimates)
    bandwidth = settings.bandwidth or (tuning.chosen if tuning else widths[len(widths) // 2])
    return Parzen(bandwidth=bandwidth, **_kept(rows)), tuning
