"""Checks on an equation: rows that sway it, a missing bend, and errors of uneven size."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody.mining.regression.factor import triangle_of
from orebody.mining.regression.formula import HIGHEST_POWER
from orebody.mining.regression.losses import Logits, Loss, Squares, gains, newton
from orebody.mining.regression.model import Equation
from orebody.mining.regression.selection import Standard
from orebody.mining.regression.terms import Design, Term, Variable
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.scores import FALSE_ALARM

_MOST_LISTED = 20
_MOST_ROWS, _MOST_BENT = 50_000, 100  # that are tried for a bend: rows, and variables
_LEAST_GAIN = 0.005  # of the loss; in a large table less is significant, and does not matter


class Bend(NamedTuple):
    name: str  # of the column
    term: str
    p_value: float  # times the number of terms that were tried
    gain: float  # the share of the loss that it would remove


@dataclass(frozen=True, eq=False)
class Diagnostics:
    """For an equation with one output: an amount, or one of two classes."""

    equation: Equation
    problem: Problem
    is_logged: bool

    def _amounts(self, problem: Problem) -> Array:
        return np.log(problem.outcomes) if self.is_logged else problem.outcomes

    @cached_property
    def rows(self) -> pl.DataFrame:
        equation, problem = self.equation, self.problem
        given = problem.columns_of(equation.features), len(problem.outcomes)
        leverages = equation.leverages(*given)
        if problem.goal.is_amount:
            actual, fitted = self._amounts(problem), equation.scores(*given)[:, 0]
            spread = np.full(len(actual), equation.learned.noise or np.nan)
        else:
            actual = (problem.outcomes == problem.goal.positive).astype(float)
            fitted = equation.answer(*given).estimates[:, problem.goal.positive]
            spread = np.sqrt(np.maximum(fitted * (1 - fitted), 1e-300))
            leverages = leverages * spread**2
        # A row that has a term to itself is fitted exactly, whatever its value.
        rest = np.where(leverages < 1 - 1e-8, 1 - leverages, np.nan)
        standardized = ((actual - fitted) / spread / np.sqrt(rest)).clip(-1e100, 1e100)
        columns = {
            "row": problem.row_numbers,
            "actual": actual,
            "fitted": fitted,
            "residual": actual - fitted,
            "standardized": standardized,
            "leverage": leverages,
            "cooks_distance": standardized**2 * leverages / rest / len(equation.design),
        }
        return pl.DataFrame(columns, nan_to_null=True)

    @cached_property
    def influential(self) -> pl.DataFrame:
        notable = self.rows.filter(pl.col("cooks_distance") > 4 / self.problem.size)
        return notable.sort("cooks_distance", descending=True, maintain_order=True)[:_MOST_LISTED]

    @cached_property
    def spread_trend(self) -> tuple[float, float]:
        """The correlation of squared errors with the fitted amount, and Koenker's p for it."""
        from scipy.special import chdtrc

        trend = self.rows.select(pl.corr(pl.col("residual") ** 2, "fitted")).item()
        trend = trend if trend is not None and np.isfinite(trend) else 0.0
        return trend, float(chdtrc(1, self.rows.height * trend**2))

    @cached_property
    def bends(self) -> list[Bend]:
        """Each number's next power and its logarithm, tried alone; the most telling first."""
        from scipy.special import chdtrc, fdtrc

        problem, width = self.problem.sampled(_MOST_ROWS), len(self.equation.design)
        wider = self._with_bends(problem)
        if len(wider) == width or (left := problem.size - width - 1) < 1:
            return []
        is_amount = problem.goal.is_amount
        triangle = triangle_of(wider, problem, self._amounts(problem) if is_amount else None)
        loss: Loss = Squares(triangle, problem.size)
        if not is_amount:
            loss = Logits(wider, problem, self.equation.learned.order)
        prior = Standard(wider, triangle, 1).prior(0 if is_amount else 1e-4)
        local = newton(loss, np.zeros(len(wider)), prior, np.arange(width)).local
        added = np.arange(width, len(wider))
        falls = np.clip(gains(local, np.arange(width), list(added[:, None])), 0, local.value)
        rest = np.maximum(local.value - falls, 1e-300)
        tails = (
            fdtrc(1, left, np.minimum(falls, 1e50 * rest) / rest * left)
            if is_amount
            else chdtrc(1, 2 * falls)
        )
        labels = wider.labels(problem.features)
        found = [
            Bend(
                wider.variables[wider.terms[at][0]].name,
                labels[at],
                min(tail * len(added), 1),
                fall / max(local.value, 1e-300),
            )
            for at, tail, fall in zip(added.tolist(), tails.tolist(), falls.tolist(), strict=True)
        ]
        return sorted(found, key=lambda each: -each.gain)

    @property
    def missing(self) -> Bend | None:
        clear = (b for b in self.bends if b.p_value < FALSE_ALARM and b.gain > _LEAST_GAIN)
        return next(clear, None)

    def _with_bends(self, problem: Problem) -> Design:
        design, columns = self.equation.design, problem.columns_by_name
        variables, terms = [*design.variables], list[Term]()
        logged = {each.name for each in variables if each.kind == "log"}
        numbers = {each.name for each in problem.features if each.type == "number"}
        scales = [(at, each) for at, each in enumerate(variables) if each.is_scale]
        for at, own in scales[:_MOST_BENT]:
            power = max((len(term) for term in design.terms if set(term) == {at}), default=0)
            values = own.values(columns[own.name])
            if not 0 < power < HIGHEST_POWER or len(np.unique(values[:5000])) < power + 3:
                continue
            if max(-own.low, own.high) < 1e100 ** (1 / (power + 1)):
                terms.append((at,) * (power + 1))
            if own.low > 0 and own.name in numbers - logged:
                terms.append((len(variables),))
                variables.append(Variable(name=own.name, kind="log", usual=np.log(values).mean()))
        return Design(variables=tuple(variables), terms=(*design.terms, *terms))
