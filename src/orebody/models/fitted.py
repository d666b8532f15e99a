"""What each family of models supplies, so that the rest of `models` can serve them all."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import polars as pl

from orebody.models.goal import Array, Goal
from orebody.models.problem import Problem
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node

# By the name in a model's file: the module and class of each family, imported when one is opened.
FAMILIES = {
    "tree": ("orebody.mining.trees.model", "FittedTree"),
    "regression": ("orebody.mining.regression.model", "Equation"),
    "bayes": ("orebody.mining.classifiers.bayes", "NaiveBayes"),
    "rule list": ("orebody.mining.classifiers.rule_list", "RuleList"),
    "matrix": ("orebody.mining.classifiers.model", "OnMatrix"),
    "segments": ("orebody.mining.clusters.model", "Segments"),
}


class Answers(NamedTuple):
    outcomes: Array
    probabilities: Array | None  # by row and class

    @classmethod
    def of(cls, goal: Goal, estimates: Array) -> "Answers":
        """From rows of class probabilities, or of one amount."""
        return cls(goal.decide(estimates), None if goal.is_amount else estimates)

    @property
    def estimates(self) -> Array:
        return self.outcomes[:, None] if self.probabilities is None else self.probabilities


@dataclass(frozen=True, eq=False)
class Fitted(ABC):
    """Each method takes encoded columns, one for each of `features`."""

    family: ClassVar[str]
    has_target: ClassVar[bool] = True  # or its classes are its own making, with no chances

    goal: Goal
    features: Sequence[Feature]  # only those that it reads

    @abstractmethod
    def answer(self, columns: Sequence[Array], rows: int) -> Answers: ...

    def extras(self, columns: Sequence[Array], rows: int) -> dict[str, Array]:
        """Further columns that go with its predictions."""
        return {}

    def named(self, outcomes: Array) -> pl.Series:
        """The name of each outcome, for a model without a target."""
        return pl.Series(self.goal.names).gather(outcomes)

    @abstractmethod
    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        """Why each row gets its answer, in words."""

    @abstractmethod
    def describe(self) -> str:
        """A noun phrase: `tree of 9 leaves`."""

    @abstractmethod
    def as_rules(self) -> str: ...

    def outline(self) -> str:
        """The model for a person to read."""
        return self.as_rules()

    @abstractmethod
    def as_sql(self, reader: "Reader") -> "Node":
        """An expression for the prediction."""

    @abstractmethod
    def stored(self) -> dict[str, Any]:
        """What it has learned, as lists, numbers and text."""

    @classmethod
    @abstractmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        """Raises ValueError for anything that `stored` could not have given."""


Fit = Callable[[Problem], Fitted]
