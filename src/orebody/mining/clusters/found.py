"""What a method is given, and what it hands back."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import polars as pl

from orebody.analysis.result import Block
from orebody.core.kernels import Array
from orebody.mining.clusters.assigners import NO_SEGMENT, AnyAssigner, Nearest
from orebody.mining.clusters.kmeans import Partition
from orebody.mining.clusters.space import Space, sample_rows

if TYPE_CHECKING:
    from orebody.charts.theme import Chart
    from orebody.mining.clusters.choice import Choice


@dataclass(frozen=True, eq=False)
class Task:
    space: Space
    points: Array
    row_numbers: Callable[[Array], Array]  # as the user counts the rows at these places
    k: int | None
    seed: int

    def sample(self, most: int) -> Array:
        return sample_rows(len(self.points), most, self.seed)

    def sampling_note(self, rows: Array, way: str) -> list[str]:
        if len(rows) == len(self.points):
            return []
        return [
            f"The segments were found in a random {len(rows):,} of the {len(self.points):,} rows. "
            f"Every other row went {way}."
        ]

    def extended(self, rows: Array, labels: Array, assigner: Nearest) -> Array:
        """The labels of all the points, from those of some."""
        if len(rows) == len(self.points):
            return labels
        every = assigner.assign(self.space, self.points)
        every[rows] = labels
        return every


@dataclass(frozen=True, eq=False)
class Found:
    method: str  # in words
    labels: Array  # from 0, or NO_SEGMENT
    assigner: AnyAssigner
    partition: Partition | None = None  # if the method has it already
    choice: "Choice | None" = None
    findings: Sequence[str] = ()
    notes: Sequence[str] = ()
    metrics: dict[str, Any] = field(default_factory=dict)
    tables: dict[str, Callable[[], pl.DataFrame]] = field(default_factory=dict)
    # A chart is given the segment, from 1, of each of the assigner's parts.
    charts: dict[str, Callable[[Array], "Chart"]] = field(default_factory=dict)
    steps: Callable[[], Sequence[Block]] = tuple

    def numbered(self) -> "Found":
        """With the segments in order of size, and none of them empty."""
        if self.partition:
            return self
        segments = self.assigner.segments
        sizes = np.bincount(self.labels + 1, minlength=segments.max() + 2)[1:]
        order = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        new = np.full(len(sizes) + 1, NO_SEGMENT, np.int32)
        new[order] = np.arange(len(order))
        assigner = self.assigner.model_copy(update={"segments": new[segments]})
        return replace(self, labels=new[self.labels], assigner=assigner)
