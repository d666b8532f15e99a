"""The trees as estimators. Their parameters are the options of `orebody.tree`."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from orebody.estimators.base import Classifier, Estimator, Regressor
from orebody.mining.trees.explain import Explanation
from orebody.mining.trees.methods import Method, MethodName
from orebody.mining.trees.tree import tree
from orebody.models.fitted import Fitted
from orebody.models.problem import Problem


@dataclass(eq=False, repr=False)
class _Tree(Estimator):
    method: MethodName = "cart"
    _: KW_ONLY
    criterion: str | None = None
    max_depth: int | None = None
    max_leaves: int | None = None
    min_leaf: int | None = None
    min_split: int = 2
    cp: float | None = None
    surrogates: int = 0
    pruning_confidence: float | None = None
    significance: float | None = None
    prune: bool = True
    laplace: bool = True
    error_cost: dict[Any, float] | None = None
    random_state: int | None = None

    def _fit(self, problem: Problem) -> Fitted:
        method = Method(**self._options(tree))
        method.check(problem)
        fitted = method.fit(problem)
        told = Explanation(fitted, problem)
        shares = dict(told.importances.rows())
        self.feature_importances_ = np.array(
            [shares.get(each.name, 0.0) for each in problem.features]
        )
        self.rules_ = told.rules()
        return fitted


class TreeClassifier(_Tree, Classifier):
    """C4.5, CART, CHAID, ID3 or least errors, with `rules_` and `feature_importances_`."""


class TreeRegressor(_Tree, Regressor):
    """CART or CHAID for an amount, with `rules_` and `feature_importances_`."""
