"""What a model remembers of its training, to judge later rows by."""

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field, model_validator

from orebody.models.goal import Array
from orebody.models.memory import Memory
from orebody.models.problem import Problem
from orebody.models.storable import Stored
from orebody.models.testing import HeldOut
from orebody.prepare.encoding import Feature

_MOST_MEMBERS = 30


class Spread(Stored):
    """How one column's training rows fell into bins: its commonest members, or its tenths."""

    feature: Feature
    edges: list[float]
    median: float | None = None
    counts: list[Annotated[int, Field(ge=0)]]  # the bins, then blanks, then any other member

    @model_validator(mode="after")
    def _has_every_bin(self) -> "Spread":
        if len(self.counts) != len(self.edges) + len(self.feature.members) + 2 or not any(
            self.counts
        ):
            raise ValueError("the bins do not match their counts")
        return self

    @classmethod
    def of(cls, feature: Feature, column: Array) -> "Spread":
        if feature.type == "category":
            counts = np.bincount(column, minlength=len(feature.members) + 1)
            kept = np.sort(np.argsort(-counts[:-1], kind="stable")[:_MOST_MEMBERS])
            # A member with a row or two may be a person's name, and says nothing of the spread.
            kept = kept[counts[kept] > (2 if len(feature.members) > _MOST_MEMBERS else -1)]
            fewer = replace(feature, members=tuple(feature.members[code] for code in kept))
            shown = [*counts[kept].tolist(), int(counts[-1])]
            return cls(feature=fewer, edges=[], counts=[*shown, len(column) - sum(shown)])
        filled = column[np.isfinite(column)]
        tenths: Any = (
            np.quantile(filled, np.arange(1, 10) / 10, method="lower") if len(filled) else []
        )
        edges, median = np.unique(tenths).tolist(), float(tenths[4]) if len(filled) else None
        return cls(feature=feature, edges=edges, median=median, counts=_binned(column, edges))

    @property
    def typical(self) -> str | None:
        """The median or the commonest member, as a user would type it."""
        feature = self.feature
        if feature.type == "category":
            return feature.members[int(np.argmax(self.counts[:-2]))] if feature.members else None
        return None if self.median is None else feature.show(self.median).replace(",", "")

    def counts_of(self, column: Array) -> list[int]:
        """For a column that `feature` has encoded."""
        if self.feature.type == "category":
            return np.bincount(column, minlength=len(self.counts)).tolist()  # type: ignore[no-any-return]
        return _binned(column, self.edges)


def _binned(column: Array, edges: list[float]) -> list[int]:
    bins = np.where(np.isnan(column), len(edges) + 1, np.searchsorted(edges, column))
    return np.bincount(bins, minlength=len(edges) + 2).tolist()  # type: ignore[no-any-return]


class Training(Stored):
    source: str
    rows: Annotated[int, Field(gt=0)]
    baseline: float
    scores: dict[str, float | None]  # on held-out rows; empty if there was no test
    confusion: list[list[float]] | None
    spreads: list[Spread]  # of every column that it could have used
    target: Spread
    memory: Memory

    @classmethod
    def of(cls, source: str, problem: Problem, held: HeldOut | None) -> "Training":
        goal = problem.goal
        return cls(
            source=source,
            rows=len(problem.outcomes),
            baseline=problem.baseline,
            scores=held.scores.metrics if held else {},
            confusion=held.scores.confusion.tolist() if held and not goal.is_amount else None,
            spreads=list(map(Spread.of, problem.features, problem.columns)),
            target=Spread.of(goal.feature, problem.outcomes),
            memory=Memory.of(problem),
        )
