"""Raw columns as one matrix of numbers, for the methods that take nothing else."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from orebody.models.estimates import FARTHEST
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.reasons import value_text
from orebody.models.storable import Matrix, Stored, require
from orebody.models.validation import FOLDS, folds_of
from orebody.prepare.encoding import Feature
from orebody.prepare.scaling import Scale, center_and_spread

Footing = Scale | Literal["robust"]

MOST_DUMMIES = 30  # past this, a member is told by the outcomes of its rows

_MOST_RATES = 8  # classes
_PRIOR_ROWS = 10  # of the overall outcome, which steady that of a rare member
_FARTHEST = 1e15  # once scaled; its square still fits the 32-bit floats of a forest


class Scaled(Stored):
    """A number or a date. A blank counts as `fill`, and if training had any, sets a flag."""

    kind: Literal["scaled"] = "scaled"
    center: FiniteFloat
    spread: float = Field(gt=0, allow_inf_nan=False)
    fill: FiniteFloat
    is_flagged: bool

    @property
    def width(self) -> int:
        return 1 + self.is_flagged

    def numbers(self, column: Array) -> Array:
        is_known = np.isfinite(column)
        values = np.where(is_known, column, self.fill).clip(-FARTHEST, FARTHEST)
        scaled = ((values - self.center) / self.spread).clip(-_FARTHEST, _FARTHEST)
        return np.column_stack([scaled, ~is_known]) if self.is_flagged else scaled[:, None]

    def labels(self, feature: Feature) -> list[str]:
        return [feature.name, f"{feature.name} is blank"][: self.width]


class Listed(Stored):
    """A category: a row of numbers for each member, for a blank, and for anything else."""

    kind: Literal["listed"] = "listed"
    table: Matrix
    members: tuple[int, ...] = ()  # if each number says whether it is one of these

    @property
    def width(self) -> int:
        return int(self.table.shape[1])

    def numbers(self, column: Array) -> Array:
        return self.table.take(column, axis=0)

    def labels(self, feature: Feature) -> list[str]:
        named = [f"{feature.name}={value_text(feature, each)}" for each in self.members]
        return named or [feature.name] * self.width


Coding = Annotated[Scaled | Listed, Field(discriminator="kind")]


def matrix_of(codings: Sequence[Scaled | Listed], columns: Sequence[Array], rows: int) -> Array:
    matrix, start = np.empty((rows, sum(each.width for each in codings))), 0
    for coding, column in zip(codings, columns, strict=True):
        matrix[:, start : start + coding.width] = coding.numbers(column)
        start += coding.width
    return matrix


def width_of(problem: Problem) -> int:
    """About how many columns the matrix will have."""
    rates = _rate_count(problem)
    counts = (len(each.members) for each in problem.features)
    return sum(1 if count < 3 else count if count <= MOST_DUMMIES else rates for count in counts)


def coded(problem: Problem, scale: Footing) -> tuple[list[Scaled | Listed], Array]:
    """How each column becomes numbers, and the matrix to learn from."""
    codings: list[Scaled | Listed] = []
    unflattered = {}
    for at, (feature, column) in enumerate(zip(problem.features, problem.columns, strict=True)):
        if feature.type != "category":
            codings.append(_scaled(column, scale, problem.weights))
            continue
        sizes = np.bincount(column, problem.weights, len(feature.members) + 2)
        if feature.is_ordered and np.count_nonzero(sizes[:-2]) > 2:
            codings.append(_ranks(sizes, scale))
        elif np.count_nonzero(sizes) <= MOST_DUMMIES:
            codings.append(_dummies(sizes, scale))
        else:
            coding, unflattered[at] = _rates(problem, column, len(sizes), scale)
            codings.append(coding)
    matrix = matrix_of(codings, problem.columns, len(problem.outcomes))
    ends = np.cumsum([each.width for each in codings])
    for at, numbers in unflattered.items():
        matrix[:, ends[at] - numbers.shape[1] : ends[at]] = numbers
    return codings, matrix


def require_codings(codings: Sequence[Scaled | Listed], features: Sequence[Feature]) -> None:
    for coding, feature in zip(codings, features, strict=True):
        require((feature.type == "category") == isinstance(coding, Listed), "columns")
        if isinstance(coding, Listed):
            require(len(coding.table) == len(feature.members) + 2, "columns")
            require(set(coding.members) <= set(range(len(coding.table))), "columns")


def _scaled(column: Array, scale: Footing, weights: Array | None) -> Scaled:
    is_known = np.isfinite(column)
    if not is_known.any():
        return Scaled(center=0, spread=FARTHEST * _FARTHEST, fill=0, is_flagged=False)
    values = column[is_known].clip(-FARTHEST, FARTHEST)
    weights = None if weights is None else weights[is_known]
    center, spread = center_and_spread(values, scale, weights)
    fill = center if scale == "robust" else float(np.average(values, weights=weights))
    return Scaled(center=center, spread=spread, fill=fill, is_flagged=not is_known.all())


def _ranks(sizes: Array, scale: Footing) -> Listed:
    ranks, seen = np.arange(len(sizes), dtype=float), np.flatnonzero(sizes[:-2])
    coding = _scaled(ranks[seen], scale, sizes[seen])
    ranks[-2:] = np.nan
    table = coding.model_copy(update={"is_flagged": bool(sizes[-2])}).numbers(ranks)
    return Listed(table=table)


def _dummies(sizes: Array, scale: Footing) -> Listed:
    """Two members lie as far apart as two standardized numbers do on average, or else 1 apart."""
    seen, apart = np.flatnonzero(sizes), np.sqrt(2) if scale == "standard" else 1
    named = seen[-1:] if len(seen) <= 2 else seen
    table = (np.arange(len(sizes))[:, None] == named) * apart / np.sqrt(min(len(named), 2))
    table[sizes == 0] = sizes @ table / sizes.sum()
    return Listed(table=table, members=tuple(named.tolist()))


def _rate_count(problem: Problem) -> int:
    return min(max(len(problem.goal.classes) - 1, 1), _MOST_RATES)


def _rates(problem: Problem, column: Array, codes: int, scale: Footing) -> tuple[Listed, Array]:
    """Each member as its rows' mean outcome. A training row gets that of the other folds, or a
    member with one row would give its own outcome away."""
    weights = problem.row_weights() / problem.row_weights().mean()
    if problem.goal.is_amount:
        targets = problem.targets
    else:
        commonest = np.argsort(-problem.class_sizes, kind="stable")
        told = commonest[: _rate_count(problem)]
        targets = np.asarray(problem.outcomes[:, None] == told, float)
    gaps = (targets - weights @ targets / weights.sum()) * weights[:, None]

    def means(rows: Array | slice) -> Array:
        sums = [np.bincount(column[rows], each, codes) for each in gaps[rows].T]
        sizes = np.bincount(column[rows], weights[rows], codes) + _PRIOR_ROWS
        return np.asarray(np.transpose(sums) / sizes[:, None])

    own = np.zeros_like(gaps)
    for training, held in folds_of(problem, FOLDS):
        own[held] = means(training)[column[held]]
    spreads = [center_and_spread(each, scale)[1] for each in own.T]
    return Listed(table=means(slice(None)) / spreads), own / spreads
