"""How sure the coefficients are, and how well the equation fits its own rows."""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import polars as pl

from orebody.mining.regression.factor import spreads_of, triangle_of
from orebody.mining.regression.losses import solved
from orebody.mining.regression.method import Solution
from orebody.mining.regression.terms import group_label
from orebody.models.goal import Array

_MOST_POLISHED = 3000  # rows times terms
_EXACT = 1e-24  # of the sum of squares: what is left is rounding


@dataclass(frozen=True, eq=False)
class Inference:
    solution: Solution
    amounts: Array | None  # as the equation gives them, so maybe their logarithms

    @property
    def is_exact(self) -> bool:
        return self.amounts is not None and 2 * self.solution.loss <= _EXACT * self.solution.bare

    @property
    def is_tested(self) -> bool:
        """Whether standard errors mean what they say."""
        has_noise = self.amounts is None or self.solution.equation.learned.noise is not None
        return has_noise and self.solution.penalty is None

    @cached_property
    def triangle(self) -> Array:
        return triangle_of(self.solution.equation.design, self.solution.problem)

    @cached_property
    def spreads(self) -> Array:
        return spreads_of(self.solution.equation.design, self.triangle)

    @cached_property
    def estimates(self) -> Array:
        """Multiplying out a high power cancels digits. Fitting the exact errors restores them."""
        equation, problem = self.solution.equation, self.solution.problem
        design, found, count = equation.design, equation.estimates, len(problem.outcomes)
        is_curved = max(map(len, design.terms)) > 1 and self.solution.penalty is None
        if self.amounts is None or not is_curved or count * len(design) > _MOST_POLISHED:
            return found
        columns = problem.columns_by_name
        values = [
            np.array([Fraction(float(value)) for value in each.values(columns[each.name])])
            for each in design.variables
        ]
        errors = np.array(list(map(Fraction, self.amounts.tolist())))
        for size, term in zip(found[0].tolist(), design.terms, strict=True):
            errors -= prod((values[at] for at in term), start=Fraction(size))
        roots = np.sqrt(problem.row_weights())
        terms = design.fill(np.empty((len(design), count)), columns, slice(None), True) * roots
        basis, triangle = np.linalg.qr(terms.T)
        mend = np.linalg.solve(triangle, errors.astype(float) * roots @ basis)
        return np.asarray(found + design.expansion @ mend)

    @cached_property
    def coefficients(self) -> pl.DataFrame:
        from scipy.special import ndtr, stdtr

        equation, learned = self.solution.equation, self.solution.equation.learned
        outputs, estimates = len(learned.coefficients), self.estimates.ravel()
        spread = np.kron(np.eye(outputs), equation.design.expansion) @ learned.root
        noise = 1 if self.amounts is None else 0 if self.is_exact else learned.noise or 0
        errors = np.linalg.norm(spread, axis=1) * (noise if self.is_tested else np.nan)
        if self.solution.unbounded is not None:
            errors[self.solution.unbounded] = np.nan
        ratios = estimates / np.where(errors > 0, errors, np.nan)
        margins = errors * (equation.reach if self.is_tested else 0)
        is_amount = self.amounts is not None
        tails = stdtr(learned.freedom_left, -np.abs(ratios)) if is_amount else ndtr(-np.abs(ratios))
        columns: dict[str, Any] = {
            "term": pl.Series(equation.labels * outputs, dtype=pl.String),
            "estimate": estimates,
            "std_error": errors,
            "t" if is_amount else "z": ratios,
            "p_value": 2 * tails,
            "lower": estimates - margins,
            "upper": estimates + margins,
        }
        if not is_amount:
            logs = {"odds_ratio": "estimate", "odds_lower": "lower", "odds_upper": "upper"}
            for name, of in logs.items():
                columns[name] = np.exp(np.where(columns[of] < 700, columns[of], np.nan))
        if outputs > 1:
            classes = equation.goal.values(learned.order[1:].repeat(len(equation.design)))
            columns = {"term": columns.pop("term"), "class": classes} | columns
        return pl.DataFrame(columns, nan_to_null=True)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        from scipy.special import chdtrc, fdtrc

        solution, learned = self.solution, self.solution.equation.learned
        size, left, whole = solution.problem.size, 2 * solution.loss, solution.bare
        slopes = solution.freedom - len(learned.coefficients)
        can_test = self.is_tested and slopes > 0 and not self.is_exact
        if self.amounts is None:
            gain = max(whole - left, 0)
            return {
                "pseudo_r_squared": gain / whole,
                "log_likelihood": -solution.loss,
                "chi_square": gain,
                "p_value": float(chdtrc(slopes, gain)) if can_test else None,
                "aic": left + 2 * solution.freedom,
                "bic": left + float(np.log(size)) * solution.freedom,
            }
        left, rest = 0 if self.is_exact else min(left, whole), learned.freedom_left
        f = (whole - left) / slopes / (left / rest) if can_test else None
        found = {
            "r_squared": 1 - left / whole,
            "adjusted_r_squared": None
            if learned.noise is None
            else 1 - left / rest / (whole / (size - 1)),
            "residual_std_error": 0.0 if self.is_exact else learned.noise,
            "sst": whole,
            "ssr": whole - left,
            "sse": left,
            "f": f,
            "p_value": None if f is None else float(fdtrc(slopes, rest, f)),
        }
        if len(learned.design) == 2 and solution.penalty is None:
            found["r"] = float(np.sign(self.estimates[0, 1]) * np.sqrt(1 - left / whole))
        return found

    def anova(self) -> pl.DataFrame:
        found, slopes = self.metrics, self.solution.freedom - 1
        rest = self.solution.equation.learned.freedom_left
        return pl.DataFrame(
            {
                "source": ["regression (SSR)", "error (SSE)", "total (SST)"],
                "sum_of_squares": [found["ssr"], found["sse"], found["sst"]],
                "degrees_of_freedom": [slopes, rest, slopes + rest],
                "mean_square": [
                    found["ssr"] / slopes if slopes > 1e-9 else None,
                    found["sse"] / rest if rest > 1e-9 else None,
                    None,
                ],
                "f": [found["f"], None, None],
                "p_value": [found["p_value"], None, None],
            },
            schema_overrides=dict.fromkeys(
                ["sum_of_squares", "degrees_of_freedom", "mean_square", "f", "p_value"], pl.Float64
            ),
        )

    @cached_property
    def collinearity(self) -> pl.DataFrame:
        """Variance inflation. For a category it is Fox and Monette's, per coefficient."""
        centered = self.triangle[1:, 1:]
        products = centered.T @ centered
        inverse, found = solved(products, np.eye(len(products))), []
        for group, terms in self.solution.equation.design.groups.items():
            own = np.ix_(*[np.subtract(terms, 1)] * 2)
            if group and (products[own].diagonal() > 0).all():
                size = sum(np.linalg.slogdet(each[own])[1] for each in (products, inverse))
                found.append((group_label(group), float(np.exp(size / len(terms)).clip(1, 1e12))))
        table = pl.DataFrame(found, {"name": pl.String, "vif": pl.Float64}, orient="row")
        return table.sort("vif", descending=True, maintain_order=True)
