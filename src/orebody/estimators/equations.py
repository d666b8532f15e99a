"""The regressions as estimators. Their parameters are the options of `orebody.regress`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from orebody.estimators.base import Classifier, Estimator, Regressor
from orebody.mining.regression.formula import Formula
from orebody.mining.regression.method import Regression, Selection
from orebody.mining.regression.regress import regress
from orebody.mining.regression.report import Report
from orebody.models.fitted import Fitted
from orebody.models.problem import Problem


@dataclass(eq=False, repr=False, kw_only=True)
class _Equation(Estimator):
    degree: int = 1
    log: Sequence[str] = ()
    term: Sequence[str] = ()
    base: dict[str, str] | None = None
    select: Selection | None = None
    penalty: float | None = None
    error_cost: dict[Any, float] | None = None
    random_state: int | None = None

    def _fit(self, problem: Problem) -> Fitted:
        given = self._options(regress)
        formula = Formula(given["degree"], given["log"], given["term"], given["base"] or {})
        method = Regression(formula.resolved(problem), given["select"], given["penalty"])
        solution = method.solve(problem)
        self.coefficients_ = Report(method, solution).inference.coefficients
        return solution.equation


class EquationClassifier(_Equation, Classifier):
    """Logistic regression, with a table of `coefficients_` and their errors."""


class EquationRegressor(_Equation, Regressor):
    """Least squares, with a table of `coefficients_` and their errors."""
