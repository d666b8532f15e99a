"""Between scikit-learn's arrays and frames and Orebody's problems."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import (
    check_array,
    check_consistent_length,
    check_is_fitted,
    column_or_1d,
    validate_data,
)

from orebody.analysis.inputs import load
from orebody.analysis.registry import options_of
from orebody.analysis.result import Result
from orebody.core.words import label
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import Array, Goal, checked_amounts, plain_classes
from orebody.models.problem import Problem
from orebody.models.rows import weighed
from orebody.models.testing import encoded
from orebody.prepare.encoding import learn_feature
from orebody.table.table import Column, Table


class Estimator(BaseEstimator, ABC):  # type: ignore[misc]
    """It takes an array of numbers, or a pandas or Polars frame with categories and dates too."""

    error_cost: dict[Any, float] | None
    random_state: int | None

    @abstractmethod
    def _fit(self, problem: Problem) -> Fitted: ...

    @abstractmethod
    def _outcomes(self, y: Array) -> tuple[Goal, Array]: ...

    def _options(self, analysis: Callable[..., Result]) -> dict[str, Any]:
        """Its own parameters, checked as the analysis checks them."""
        given: dict[str, Any] = self.get_params()
        del given["error_cost"], given["random_state"]
        valid = options_of(analysis).check(given | {"target": "y"})
        return {name: valid[name] for name in given}

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        if y is None:
            raise ValueError(
                f"{type(self).__name__} requires y to be passed, but the target y is None."
            )
        table = self._table(X, reset=True)
        y = column_or_1d(check_array(y, ensure_2d=False, dtype=None, input_name="y"), warn=True)
        check_consistent_length(X, y)
        goal, outcomes = self._outcomes(y)
        goal = goal.with_costs(
            {label(name): cost for name, cost in (self.error_cost or {}).items()}
        )
        weights = None
        if sample_weight is not None:
            given = column_or_1d(
                check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
            )
            check_consistent_length(X, given)
            if not given.any():
                raise ValueError("Every sample weight is zero.")
            _, weights = weighed(Table(pl.DataFrame({"sample_weight": given})), "sample_weight")
            table, outcomes = table.with_frame(table.frame.filter(given > 0)), outcomes[given > 0]
        features, columns = zip(*(learn_feature(table, name) for name in table.names), strict=True)
        seed = self.random_state or 0
        self.model_ = self._fit(
            Problem(goal, outcomes, [*features], [*columns], weights=weights, seed=seed)
        )
        return self

    def _table(self, X: Any, reset: bool) -> Table:
        """Columns go by their place, as everywhere in scikit-learn."""
        if hasattr(X, "columns"):
            validate_data(self, X, reset=reset, skip_check_array=True)
            if not all(X.shape):
                raise ValueError(f"The table needs a row and a column, and its shape is {X.shape}.")
            frame = load(X.reset_index(drop=True) if hasattr(X, "index") else X, {}).frame
        else:
            numbers = validate_data(
                self, X, reset=reset, dtype=np.float64, ensure_all_finite="allow-nan"
            )
            frame = pl.DataFrame(numbers, orient="row", nan_to_null=True)
        if reset:
            self._names = (
                frame.columns if hasattr(X, "columns") else [f"x{at}" for at in range(frame.width)]
            )
        frame = frame.rename(dict(zip(frame.columns, self._names, strict=True)))
        return Table(
            frame, known={each.name: Column("number") for each in frame if each.dtype.is_numeric()}
        )

    def _answers(self, X: Any) -> Answers:
        check_is_fitted(self)
        table = self._table(X, reset=False)
        fitted: Fitted = self.model_
        return fitted.answer(encoded(table, fitted), table.frame.height)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    def _outcomes(self, y: Array) -> tuple[Goal, Array]:
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        return Goal("y", plain_classes(pl.Series(self.classes_.tolist()), "y")), labels.astype(
            np.uint16
        )

    def predict(self, X: Any) -> Array:
        outcomes = self._answers(X).outcomes
        return np.asarray(self.classes_[outcomes])

    def predict_proba(self, X: Any) -> Array:
        return np.asarray(self._answers(X).probabilities)


class Regressor(RegressorMixin, Estimator):  # type: ignore[misc]
    def _outcomes(self, y: Array) -> tuple[Goal, Array]:
        return Goal("y"), checked_amounts(pl.Series("y", y.astype(float)))

    def predict(self, X: Any) -> Array:
        return self._answers(X).outcomes
