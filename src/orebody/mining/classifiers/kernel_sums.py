"""Models that add up a row's likeness to chosen points: support vectors, and radial bases."""

from collections.abc import Iterator
from itertools import combinations
from typing import Literal

import numpy as np
from pydantic import Field

from orebody.core.words import counted
from orebody.mining.classifiers.core import Core, bell, squared_distances
from orebody.mining.classifiers.settings import Kernel, Settings
from orebody.mining.classifiers.tuning import Rows, Tuning, best_of
from orebody.models.estimates import softmax
from orebody.models.goal import Array
from orebody.models.solvers import openmp_threads, unsettled_allowed
from orebody.models.storable import Indexes, Matrix, Vector

MOST_EXACT = 3000  # rows of a linear machine that is solved through its support vectors

_COSTS = (0.3, 3.0, 30.0)
_LINEAR_COSTS = (0.01, 0.1, 1.0)
_WIDTHS = (2.0, 1.0, 0.5, 0.25)  # of the rows' spread
_MOST_TUNED, _MOST_CLUSTERED = 2500, 20_000  # rows
_DEGREE = 3


class _Sums(Core):
    kernel: Kernel
    bandwidth: float = Field(ge=1e-70, le=1e70)
    points: Matrix
    weights: Matrix  # a row for each point
    biases: Vector
    sharpness: float = Field(default=1.0, gt=0, le=1e6)

    def likeness(self, matrix: Array) -> Array:
        if self.kernel == "rbf":
            return bell(squared_distances(matrix, self.points), self.bandwidth)
        products = matrix @ self.points.T
        if self.kernel == "linear":
            return np.asarray(products)
        return np.asarray((products / (2 * self.bandwidth**2) + 1).clip(-1e30, 1e30) ** _DEGREE)

    def scores(self, matrix: Array) -> Array:
        return np.asarray(self.likeness(matrix) @ self.weights + self.biases)

    def estimates(self, matrix: Array) -> Array:
        scores = self.scores(matrix)
        return scores if scores.shape[1] == 1 else softmax(scores * self.sharpness)

    def fits(self, width: int, outputs: int) -> bool:
        shapes = self.points.shape[1], self.weights.shape, len(self.biases)
        return shapes == (width, (len(self.points), outputs), outputs)

    @property
    def cells(self) -> int:
        return len(self.points)


class Bases(_Sums):
    kind: Literal["bases"] = "bases"

    def describe(self) -> str:
        return f"radial-basis network of {counted(len(self.points), 'unit')}"


class Plane(_Sums):
    """A linear machine for many rows: each point is one class's direction."""

    kind: Literal["plane"] = "plane"

    def describe(self) -> str:
        return "linear support vector machine"


class Machine(_Sums):
    """Each pair of classes has a boundary, and a class scores by its worst showing among them.

    The arrays are laid out as LIBSVM's: the points by class, each with a weight for each other.
    """

    kind: Literal["machine"] = "machine"
    counts: Indexes  # of the points of each class; none for an amount

    def scores(self, matrix: Array) -> Array:
        if not len(self.counts):
            return super().scores(matrix)
        likeness, ends = self.likeness(matrix), self.counts.cumsum()
        own = [slice(end - count, end) for count, end in zip(self.counts, ends, strict=True)]
        pulls = [likeness[:, each] @ self.weights[each] for each in own]
        worst = np.full((len(own), len(matrix)), np.inf)
        for (a, b), bias in zip(combinations(range(len(own)), 2), self.biases, strict=True):
            lead = pulls[a][:, b - 1] + pulls[b][:, a] + bias
            worst[a], worst[b] = np.minimum(worst[a], lead), np.minimum(worst[b], -lead)
        return worst.T

    def describe(self) -> str:
        kind = {"linear": "linear", "rbf": "radial", "poly": "cubic"}[self.kernel]
        return f"{kind} support vector machine of {counted(len(self.points), 'support vector')}"

    def fits(self, width: int, outputs: int) -> bool:
        if outputs == 1:
            return not len(self.counts) and super().fits(width, outputs)
        shapes = self.points.shape, self.weights.shape, len(self.counts), len(self.biases)
        count, pairs = int(self.counts.clip(0).sum()), outputs * (outputs - 1) // 2
        is_counted = count == self.counts.sum()
        return is_counted and shapes == ((count, width), (count, outputs - 1), outputs, pairs)

    @property
    def metrics(self) -> dict[str, float]:
        return {"support_vectors": len(self.points)}

    @property
    def rows_held(self) -> int:
        return len(self.points)


def support_vectors(rows: Rows, settings: Settings) -> tuple[Core, Tuning | None]:
    kernel = settings.kernel or "rbf"
    bandwidth = settings.bandwidth or rows.spread / np.sqrt(2)
    is_plane = kernel == "linear" and len(rows) > MOST_EXACT

    def fit(part: Rows, cost: float) -> _Sums:
        return _plane(part, cost) if is_plane else _machine(part, kernel, bandwidth, cost)

    def scores(part: Rows, held: Array) -> Iterator[Array]:
        return (fit(part, cost).scores(held) for cost in costs)

    # A linear machine's cost is per squared unit, so it must follow the size of the numbers.
    unit = rows.matrix.shape[1] / rows.spread**2 if settings.scale == "none" else 1
    usual = [each * unit for each in _LINEAR_COSTS] if kernel == "linear" else _COSTS
    costs = [settings.margin_cost] if settings.margin_cost else list(usual)
    tuning, sharpness = best_of(rows.checks(_MOST_TUNED), "margin cost (C)", costs, scores, True)
    found = fit(rows, tuning.chosen if tuning else costs[-1])
    return found.model_copy(update={"sharpness": sharpness}), tuning


def _machine(rows: Rows, kernel: Kernel, bandwidth: float, cost: float) -> Machine:
    from sklearn.svm import SVC, SVR

    shape = {"kernel": kernel, "gamma": 0.5 / bandwidth**2, "degree": _DEGREE, "coef0": 1}
    # LIBSVM cannot be interrupted, and on numbers of very different sizes may never settle.
    solver = (SVR if rows.is_amount else SVC)(C=cost, max_iter=200_000 + 100 * len(rows), **shape)
    with unsettled_allowed():
        solver.fit(rows.matrix, rows.outcomes, rows.weights)
    sign = -1 if rows.outputs == 2 else 1  # scikit-learn turns these around for two classes
    return Machine(
        kernel=kernel,
        bandwidth=bandwidth,
        points=solver.support_vectors_,
        weights=sign * solver.dual_coef_.T,
        biases=sign * solver.intercept_,
        counts=np.empty(0) if rows.is_amount else solver.n_support_,
    )


def _plane(rows: Rows, cost: float) -> Plane:
    from sklearn.svm import LinearSVC, LinearSVR

    solver = LinearSVC(C=cost, dual=False)
    if rows.is_amount:
        solver = LinearSVR(C=cost, dual=False, epsilon=0.1, loss="squared_epsilon_insensitive")
    middle = rows.matrix.mean(axis=0)  # or the penalty on the intercept would pull the plane
    with unsettled_allowed():
        solver.fit(rows.matrix - middle, rows.outcomes, rows.weights)
    points = np.atleast_2d(solver.coef_)
    weights = np.array([[-1.0, 1.0]]) if rows.outputs == 2 else np.eye(rows.outputs)
    biases = (solver.intercept_ - points @ middle) @ weights
    return Plane(kernel="linear", bandwidth=1, points=points, weights=weights, biases=biases)


def units_for(rows: int, settings: Settings) -> int:
    return settings.hidden[0] if settings.hidden else int(min(2 * np.sqrt(rows) + 1, 150))


def radial_bases(rows: Rows, settings: Settings) -> tuple[Core, Tuning | None]:
    """Bells around the centers of k-means, weighted by ridge regression."""
    from sklearn.cluster import KMeans
    from sklearn.linear_model import RidgeCV

    distinct = np.unique(rows.matrix[:: len(rows) // _MOST_CLUSTERED + 1], axis=0)
    clusters = KMeans(min(units_for(len(rows), settings), len(distinct)), max_iter=20)
    with unsettled_allowed(), openmp_threads(1):
        centers = clusters.set_params(random_state=rows.seed).fit(distinct).cluster_centers_

    def fit(part: Rows, bandwidth: float) -> Bases:
        bells, targets = (
            bell(squared_distances(part.matrix, centers), bandwidth),
            part.problem.targets,
        )
        weights, biases = np.zeros((len(centers), part.outputs)), targets.mean(axis=0)
        if len(part) > 1:
            ridge = RidgeCV(10.0 ** np.arange(-4, 2)).fit(bells, targets, part.weights)
            weights, biases = np.atleast_2d(ridge.coef_).T, np.atleast_1d(ridge.intercept_)
        return Bases(
            kernel="rbf", bandwidth=bandwidth, points=centers, weights=weights, biases=biases
        )

    def scores(part: Rows, held: Array) -> Iterator[Array]:
        return (fit(part, width).scores(held) for width in widths)

    widths = [settings.bandwidth] if settings.bandwidth else [rows.spread * w for w in _WIDTHS]
    tuning, sharpness = best_of(rows.checks(_MOST_TUNED), "bandwidth", widths, scores, True)
    found = fit(rows, tuning.chosen if tuning else widths[-1])
    return found.model_copy(update={"sharpness": sharpness}), tuning
