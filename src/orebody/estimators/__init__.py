"""Orebody's models as scikit-learn estimators."""

from orebody.estimators.equations import EquationClassifier, EquationRegressor
from orebody.estimators.methods import ModelClassifier, ModelRegressor
from orebody.estimators.trees import TreeClassifier, TreeRegressor

__all__ = [
    "EquationClassifier",
    "EquationRegressor",
    "ModelClassifier",
    "ModelRegressor",
    "TreeClassifier",
    "TreeRegressor",
]
