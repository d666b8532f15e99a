"""What a method makes of a matrix: plain arrays, which a model's file can hold."""

from abc import abstractmethod

import numpy as np

from orebody.models.goal import Array
from orebody.models.storable import Stored


class Core(Stored):
    kind: str

    @abstractmethod
    def estimates(self, matrix: Array) -> Array:
        """Rows of class probabilities, or of one standardized amount."""

    @abstractmethod
    def describe(self) -> str: ...

    @abstractmethod
    def fits(self, width: int, outputs: int) -> bool:
        """Whether its arrays agree with each other, and with a matrix so wide."""

    @property
    def cells(self) -> int:
        """About how many numbers it works with for each row."""
        return 1

    @property
    def rows_held(self) -> int:
        """The training rows that it keeps."""
        return 0

    @property
    def metrics(self) -> dict[str, float]:
        return {}


def squared_distances(rows: Array, points: Array) -> Array:
    """Measured from the middle of the points, so that a large offset costs no digits."""
    middle = points.mean(axis=0) if len(points) else 0
    rows, points = rows - middle, points - middle
    found = rows @ (-2 * points).T
    found += (rows**2).sum(axis=1)[:, None]
    found += (points**2).sum(axis=1)
    return np.asarray(np.maximum(found, 0, out=found))


def bell(squares: Array, bandwidth: float) -> Array:
    powers = squares * (-0.5 / bandwidth**2)
    return np.asarray(np.exp(np.maximum(powers, -600, out=powers), out=powers))  # tinier is slow
