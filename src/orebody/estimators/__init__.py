"""Orebody's models as scikit-learn estimators. These need the `sklearn` extra."""

from orebody.estimators.trees import TreeClassifier, TreeRegressor

__all__ = ["TreeClassifier", "TreeRegressor"]
