"""A fitted equation as a model: its answers, intervals and reasons, and its SQL."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import polars as pl
from pydantic import Field

from orebody.core.words import PERCENT, counted, figure, one_line
from orebody.mining.regression.terms import Columns, Design, Variable
from orebody.models import reasons
from orebody.models.estimates import FARTHEST, softmax
from orebody.models.fitted import Answers, Fitted
from orebody.models.goal import LARGEST_AMOUNT, Array, Goal
from orebody.models.scores import DEVIATE
from orebody.models.storable import Indexes, Matrix, Stored, require, require_classes
from orebody.prepare.encoding import Feature

if TYPE_CHECKING:
    from orebody.models.sql import Reader
    from orebody.table.sql import Node


class Learned(Stored):
    design: Design
    coefficients: Matrix  # of the centered terms, for an amount or for each class but the base
    root: Matrix  # times its transpose and the noise squared, their covariance
    order: Indexes  # the classes, the base first
    noise: float | None = Field(ge=0, allow_inf_nan=False)
    freedom_left: float = Field(ge=0, allow_inf_nan=False)
    is_logged: bool  # the equation gives the logarithm of the amount


@dataclass(frozen=True, eq=False)
class Equation(Fitted):
    family = "regression"

    learned: Learned

    @property
    def design(self) -> Design:
        return self.learned.design

    @cached_property
    def labels(self) -> list[str]:
        return self.design.labels(self.features)

    @cached_property
    def estimates(self) -> Array:
        """In the user's own units, by output and term."""
        return np.asarray(self.learned.coefficients @ self.design.expansion.T)

    @property
    def reach(self) -> float:
        """The standard errors that a 95% interval spans on each side."""
        from scipy.special import stdtrit

        return float(stdtrit(self.learned.freedom_left, 0.975)) if self.goal.is_amount else DEVIATE

    def by_row(self, columns: Sequence[Array], rows: int, work: Callable[[Array], Array]) -> Array:
        """`work` takes a block of terms by rows, and gives something by rows."""
        parts = self.design.over_blocks(self._named(columns), rows, lambda b, _: work(b), False)
        return np.asarray(np.nan_to_num(np.concatenate(parts)).clip(-FARTHEST, FARTHEST))

    def _named(self, columns: Sequence[Array]) -> Columns:
        return {each.name: column for each, column in zip(self.features, columns, strict=True)}

    def scores(self, columns: Sequence[Array], rows: int) -> Array:
        return self.by_row(columns, rows, lambda block: (self.learned.coefficients @ block).T)

    def leverages(self, columns: Sequence[Array], rows: int) -> Array:
        """The variance of a row's score, in units of the noise squared."""
        return self.by_row(columns, rows, lambda b: ((self.learned.root.T @ b) ** 2).sum(axis=0))

    def _of_classes(self, scores: Array, absent: float) -> Array:
        """With a column for the base, and for any class that had no rows."""
        every = np.full((*scores.shape[:-1], len(self.goal.classes)), absent, float)
        every[..., self.learned.order[0]], every[..., self.learned.order[1:]] = 0, scores
        return every

    def _estimates(self, scores: Array) -> Array:
        if not self.goal.is_amount:
            return softmax(self._of_classes(scores, -np.inf))
        if self.learned.is_logged:
            return np.asarray(np.exp(np.minimum(scores, np.log(LARGEST_AMOUNT))))
        return scores.clip(-LARGEST_AMOUNT, LARGEST_AMOUNT)

    def answer(self, columns: Sequence[Array], rows: int) -> Answers:
        return Answers.of(self.goal, self._estimates(self.scores(columns, rows)))

    def extras(self, columns: Sequence[Array], rows: int) -> dict[str, Array]:
        """A 95% interval for a new amount, or for the chance of the positive one of two classes."""
        found = {"outside_range": self.design.outside(self._named(columns), rows)}
        noise = self.learned.noise if self.goal.is_amount else 1
        if noise is None or len(self.learned.coefficients) != 1:
            return found
        scores, variances = self.scores(columns, rows), self.leverages(columns, rows)
        margins = self.reach * noise * np.sqrt(variances + self.goal.is_amount)[:, None]
        ends = [self._estimates(scores + side * margins)[:, self.goal.positive] for side in (-1, 1)]
        return {"lower": np.minimum(*ends), "upper": np.maximum(*ends)} | found

    def reasons(self, columns: Sequence[Array], rows: int) -> pl.Series:
        """Each term's part in how far the score lies from that of a row of means."""
        design, names = self.design, [each.name for each in self.features]
        shares = np.zeros((len(design), len(names)))
        for at, term in enumerate(design.terms):
            for factor in term:
                shares[at, names.index(design.variables[factor].name)] += 1 / len(term)
        offsets = np.subtract([each.usual for each in design.variables], design.centers)
        usual = np.array([offsets[list(term)].prod() for term in design.terms])
        gaps = self.by_row(columns, rows, lambda block: block.T - usual)
        if self.goal.is_amount:
            show = reasons.signed(self.goal.shown_as.brief)
            show = _as_change if self.learned.is_logged else show
            return reasons.told(
                self.features, columns, gaps * self.learned.coefficients @ shares, show
            )
        outcomes, chances = self.answer(columns, rows)
        assert chances is not None
        by_class = self._of_classes(self.learned.coefficients.T, 0).T
        slopes = by_class[outcomes] - by_class[reasons.against_rival(chances, outcomes)]
        return reasons.told(self.features, columns, gaps * slopes @ shares, reasons.as_odds)

    def describe(self) -> str:
        if len(self.design) == 1:
            return "constant answer"
        kind = "linear" if self.goal.is_amount else "logistic"
        return f"{kind} regression of {counted(len(self.design) - 1, 'term')}"

    @property
    def subjects(self) -> list[str]:
        """What each equation gives."""
        goal, (base, *others) = self.goal, self.learned.order.tolist()
        if goal.is_amount:
            return [f"log({goal.name})" if self.learned.is_logged else goal.name]
        against = f" against {goal.names[base]}" * (len(others) > 1)
        return [f"log odds({goal.name} = {goal.names[each]}{against})" for each in others]

    def written(self, estimates: Array) -> Iterator[list[str]]:
        """Each equation in parts: `Price = 12,923.73`, `+ 65.6063 × Size`, …"""
        for subject, (first, *others) in zip(self.subjects, estimates.tolist(), strict=True):
            digits = (
                6
                if max(map(len, self.design.terms)) < 2
                else 7 + max(map(len, self.design.terms)) - 2
            )
            yield [
                f"{subject} = {figure(first, digits).replace('-', '−', first < 0)}",
                *(
                    f"{'−' if size < 0 else '+'} {figure(abs(size), digits)} × "
                    + (f"({name})" if "=" in name or name.endswith(" is blank") else name)
                    for size, name in zip(others, self.labels[1:], strict=True)
                ),
            ]

    def as_rules(self) -> str:
        tidy = ([one_line(part) for part in each] for each in self.written(self.estimates))
        return "\n\n".join("\n    ".join(parts) for parts in tidy)

    def as_sql(self, reader: "Reader") -> "Node":
        from orebody.models.sql import function

        features = {each.name: each for each in self.features}

        def factor(at: int) -> "Node":
            own, center = self.design.variables[at], self.design.centers[at]
            value = _value_in_sql(own, features[own.name], reader)
            return reader.sum([value, reader.number(-center)]) if center else value

        scores = [
            reader.sum(
                [
                    reader.product([reader.number(size), *map(factor, term)])
                    for size, term in zip(sizes, self.design.terms, strict=True)
                ]
            )
            for sizes in self.learned.coefficients.tolist()
        ]
        if self.goal.is_amount:
            return function("EXP", scores[0]) if self.learned.is_logged else scores[0]
        by_class = dict(zip(self.learned.order.tolist(), [reader.number(0), *scores], strict=True))
        return reader.decision(
            self.goal, [by_class[each] for each in sorted(by_class)], sorted(by_class)
        )

    def stored(self) -> dict[str, Any]:
        return self.learned.model_dump()

    @classmethod
    def restored(cls, goal: Goal, features: Sequence[Feature], stored: dict[str, Any]) -> Self:
        found, by_name = Learned.model_validate(stored), {each.name: each for each in features}
        require_classes(np.sort(found.order), len(goal.classes))
        outputs = 1 if goal.is_amount else len(found.order) - 1
        require(found.coefficients.shape == (outputs, len(found.design)), "coefficients")
        require(found.root.shape == (found.coefficients.size,) * 2, "errors")
        for each in found.design.variables:
            own = by_name.get(each.name)
            is_fit = own and (own.type == "category") == (each.kind == "member")
            require(own and is_fit and 0 <= each.member <= len(own.members), "terms")
        return cls(goal, features, found)


def _as_change(log_ratio: float) -> str:
    return reasons.signed(PERCENT)(float(np.expm1(min(log_ratio, 30))))


def _value_in_sql(variable: Variable, feature: Feature, reader: "Reader") -> "Node":
    from orebody.models.sql import function
    from orebody.table import sql

    if variable.kind == "member":
        values = [float(code == variable.member) for code in range(len(feature.members) + 2)]
        unseen = set(variable.unseen)
        return reader.looked_up(
            feature,
            [variable.usual if code in unseen else each for code, each in enumerate(values)],
        )
    value = reader.finite(feature)
    if variable.kind == "blank":
        return sql.cast(
            sql.cases([(sql.is_null(value), reader.number(1))], reader.number(0)), "double"
        )
    if variable.kind == "log":
        value = function("LN", sql.cases([(reader.above(feature, 0), value)]))
    return sql.first_filled(value, reader.number(variable.usual))
