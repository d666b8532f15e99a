"""How each method places a new point. These are what a model's file holds."""

from abc import abstractmethod
from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from orebody.core.kernels import Array
from orebody.mining.clusters.space import Space
from orebody.models.storable import Indexes, Matrix, Stored, Vector

NO_SEGMENT = -1


class Assigner(Stored):
    """It has a list of parts, such as centers, and each part belongs to a segment."""

    segments: Indexes

    @abstractmethod
    def parts(self, space: Space, points: Array) -> Array:
        """The part that takes each point, or -1."""

    @abstractmethod
    def fits(self, space: Space) -> bool:
        """Whether its arrays agree with each other and with the space."""

    def assign(self, space: Space, points: Array) -> Array:
        return np.append(self.segments, NO_SEGMENT)[self.parts(space, points)]


class Nearest(Assigner):
    """A point goes with the nearest of these, if that is within reach."""

    kind: Literal["nearest"] = "nearest"
    points: Matrix
    reach: Annotated[float, Field(ge=0)] | None = None

    def parts(self, space: Space, points: Array) -> Array:
        parts, distances = space.nearest(points, self.points)
        if self.reach is None:
            return parts
        return np.where(distances <= self.reach, parts.astype(np.int32), -1)

    def fits(self, space: Space) -> bool:
        return self.points.shape == (len(self.segments), len(space.features))


class Ballot(Stored):
    """Points as slots to vote from: one for each member of a category, and each bin of a number."""

    lows: Vector
    widths: Vector
    bins: Annotated[int, Field(ge=1, le=1000)]

    def starts(self, space: Space) -> Array:
        numbers = space.metric.numbers
        return np.cumsum([0, *[self.bins] * numbers, *np.diff(space.slots[numbers:])])

    def slots(self, space: Space, points: Array) -> Array:
        numbers = space.metric.numbers
        bins = ((points[:, :numbers] - self.lows) / self.widths).clip(0, self.bins - 1)
        own = np.column_stack([bins, points[:, numbers:]]).astype(np.int32)
        return np.asarray(own + self.starts(space)[:-1].astype(np.int32))


class Votes(Assigner):
    """A point goes where the most rows agree with it, less those that do not."""

    kind: Literal["votes"] = "votes"
    ballot: Ballot
    balances: Matrix  # by slot and part

    def parts(self, space: Space, points: Array) -> Array:
        found = []
        for part in np.array_split(points, len(points) // 20_000 + 1):
            totals = np.zeros((len(part), len(self.segments)))
            for slots in self.ballot.slots(space, part).T:
                totals += self.balances[slots]
            found.append(totals.argmax(axis=1))
        return np.concatenate(found)

    def fits(self, space: Space) -> bool:
        ballot = self.ballot
        return (
            len(ballot.lows) == len(ballot.widths) == space.metric.numbers
            and bool((ballot.widths > 0).all())
            and self.balances.shape == (ballot.starts(space)[-1], len(self.segments))
        )


class Patterns(Stored):
    """Points as fuzzy ART sees them: each value from 0 to 1, then 1 less each value."""

    lows: Vector
    ranges: Vector

    def of(self, space: Space, points: Array) -> Array:
        numbers = space.metric.numbers
        shares = ((points[:, :numbers] - self.lows) / self.ranges).clip(0, 1)
        # A category's own complement is its other members.
        return np.column_stack([shares, 1 - shares, space.embedded(points)[:, numbers:] > 0])


class Boxes(Assigner):
    """A point goes to the box that chooses it most strongly, of those that it matches enough."""

    kind: Literal["boxes"] = "boxes"
    patterns: Patterns
    weights: Matrix
    vigilance: Annotated[float, Field(ge=0, le=1)]

    def parts(self, space: Space, points: Array) -> Array:
        from orebody.mining.clusters.art import resonating

        least = self.vigilance * len(space.features)
        return np.concatenate(
            [
                resonating(self.patterns.of(space, part), self.weights, least)
                for part in np.array_split(points, len(points) // 20_000 + 1)
            ]
        )

    def fits(self, space: Space) -> bool:
        own, numbers = self.patterns, space.metric.numbers
        return (
            len(own.lows) == len(own.ranges) == numbers
            and bool((own.ranges > 0).all())
            and self.weights.shape == (len(self.segments), numbers + space.slots[-1])
        )


AnyAssigner = Annotated[Nearest | Votes | Boxes, Field(discriminator="kind")]
