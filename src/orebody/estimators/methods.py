"""The methods of `orebody.train` as estimators. Their parameters are its options."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

from orebody.estimators.base import Classifier, Estimator, Regressor
from orebody.mining.classifiers.methods import Learner, MethodName
from orebody.mining.classifiers.settings import Settings
from orebody.mining.classifiers.train import train
from orebody.models.fitted import Fitted
from orebody.models.problem import Problem


@dataclass(eq=False, repr=False)
class _Model(Estimator):
    method: MethodName = "forest"
    _: KW_ONLY
    scale: str | None = None
    neighbors: int | None = None
    kernel: str | None = None
    margin_cost: float | None = None
    bandwidth: float | None = None
    hidden: Sequence[int] = ()
    trees: int | None = None
    max_rules: int | None = None
    laplace: bool = True
    select: str | None = None
    sample: int | None = None
    error_cost: dict[Any, float] | None = None
    random_state: int | None = None

    def _fit(self, problem: Problem) -> Fitted:
        given = self._options(train)
        name, select, sample = map(given.pop, ("method", "select", "sample"))
        learner = Learner(name, Settings(**given), select, sample)
        learner.check(problem)
        return learner.fit(problem)


class ModelClassifier(_Model, Classifier):
    """Naive Bayes, a rule list, neighbors, a machine, a network or an ensemble."""


class ModelRegressor(_Model, Regressor):
    """Neighbors, a machine, a network or an ensemble, for an amount."""
