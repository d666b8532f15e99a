"""Fitting an equation: least squares for an amount, and maximum likelihood for a class."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from orebody.core.errors import InputError, LimitError
from orebody.mining.regression.factor import redundant_terms, triangle_of
from orebody.mining.regression.formula import Shape
from orebody.mining.regression.losses import Descent, Logits, Loss, Squares, newton, solved
from orebody.mining.regression.model import Equation, Learned
from orebody.mining.regression.selection import Move, Penalized, Standard, stepwise
from orebody.mining.regression.terms import Design
from orebody.models.goal import Array
from orebody.models.problem import Problem
from orebody.models.validation import tuning_splits

Selection = Literal["stepwise", "ridge", "lasso"]

_FIRST_ROWS = 30_000  # that a large logistic fit starts from
_PRIOR_DEVIATION = 2.5  # of the log odds, across a dummy or two deviations (Gelman et al., 2008)
_HOPELESS, _PAST_BEST = 1.1, 4  # times the best loss, and penalties after it
_MOST_MULTINOMIAL = 600  # coefficients, without a penalty
_UNTUNED = 0.01  # of the way along the penalties, where the rows cannot be divided


@dataclass(frozen=True, eq=False)
class Solution:
    equation: Equation
    problem: Problem
    loss: float
    bare: float  # twice the loss with no terms: for an amount, the total sum of squares
    freedom: float  # the coefficients that it effectively has
    redundant: dict[str, list[str]] = field(default_factory=dict)
    unbounded: Array | None = None  # by coefficient: the data alone would make it infinite
    moves: list[Move] = field(default_factory=list)
    penalty: float | None = None
    trials: list[tuple[float, float]] = field(default_factory=list)  # penalty, mean held-out loss
    dropped: list[str] = field(default_factory=list)  # by selection


@dataclass(frozen=True)
class Regression:
    shape: Shape = field(default_factory=Shape)
    select: Selection | None = None
    penalty: float | None = None

    def __post_init__(self) -> None:
        if self.penalty is not None and self.select not in ("ridge", "lasso"):
            raise InputError("--penalty is for --select ridge or --select lasso.")

    def fit(self, problem: Problem) -> Equation:
        return self.solve(problem).equation

    def solve(self, problem: Problem) -> Solution:
        design = self.shape.design(problem)
        if self.select in ("ridge", "lasso"):
            return self._penalized(design, problem)
        if len(problem.goal.classes) > 2:
            _require_few(len(design) * (len(problem.goal.classes) - 1))
        first, redundant, moves = _first_rows(problem), dict[str, list[str]](), list[Move]()
        # With fewer rows than terms, any later term would look redundant beside the first ones.
        if self.select and len(design) >= len(problem.outcomes):
            triangle = self._triangle(design, problem)
        else:
            design, first, triangle, redundant = self._without_repeats(design, problem, first)
        offered = design.labels(problem.features)
        if self.select:
            loss = _loss(design, problem, triangle)
            kept, moves = stepwise(loss, Standard(design, triangle, loss.outputs))
            design, first, triangle, _ = self._without_repeats(design.keeping(kept), problem, first)
        found = (
            self._least_squares(design, problem, triangle)
            if problem.goal.is_amount
            else self._likeliest(design, problem, first, triangle)
        )
        used = set(found.equation.labels)
        return replace(
            found,
            redundant=redundant,
            moves=moves,
            dropped=[name for name in offered if name not in used],
        )

    def _without_repeats(
        self, design: Design, problem: Problem, first: Problem
    ) -> tuple[Design, Problem, Array, dict[str, list[str]]]:
        """With the rows that settle it, their triangle, and what gives each dropped term."""
        names, triangle = design.labels(problem.features), self._triangle(design, first)
        repeats = redundant_terms(triangle[: len(design), : len(design)])
        if repeats and first is not problem:
            return self._without_repeats(design, problem, problem)
        if repeats:
            design = design.keeping([at for at in range(len(design)) if at not in repeats])
            triangle = self._triangle(design, first)
        causes = {names[at]: [names[each] for each in own] for at, own in repeats.items()}
        return design, first, triangle, causes

    def amounts(self, problem: Problem) -> Array:
        is_logged = problem.goal.name in self.shape.logs
        return np.log(problem.outcomes) if is_logged else problem.outcomes

    def _triangle(self, design: Design, problem: Problem) -> Array:
        return triangle_of(
            design, problem, self.amounts(problem) if problem.goal.is_amount else None
        )

    def _least_squares(self, design: Design, problem: Problem, triangle: Array) -> Solution:
        terms, errors = triangle[:-1, :-1], float(triangle[-1, -1] ** 2)
        coefficients, root = np.linalg.solve(terms, triangle[:-1, -1]), np.linalg.inv(terms)
        equation = self._equation(design, problem, coefficients, root, errors, len(design))
        return Solution(equation, problem, errors / 2, _bare(problem, triangle), len(design))

    def _likeliest(
        self, design: Design, problem: Problem, first: Problem, triangle: Array
    ) -> Solution:
        loss = Logits(design, problem, _class_order(problem))
        standard, start = (
            Standard(design, triangle, loss.outputs),
            np.zeros(loss.outputs * len(design)),
        )
        if first is not problem:
            start = newton(replace(loss, problem=first), start, standard.prior(1.0)).coefficients

        def is_moving(step: Array) -> bool:
            """Where the classes can be parted, steps gain nothing yet keep shifting some rows."""
            shifts = triangle @ step.reshape(loss.outputs, len(design)).T
            return bool((shifts**2).sum() > 0.01 * first.row_weights().min())

        unbounded, prior = np.zeros(len(start), bool), np.zeros((len(start), len(start)))
        while is_moving((found := newton(loss, start, prior, is_moving=is_moving)).last_step):
            sizes = np.abs(standard.forth @ found.last_step)
            further = (sizes > 1e-4 * sizes.max()) & ~unbounded
            if not further[standard.is_slope].any():
                break
            unbounded |= further
            prior = standard.prior(unbounded * (standard.steps / _PRIOR_DEVIATION) ** 2)
        root = _root(found.local.curve + prior)
        equation = self._equation(design, problem, found.coefficients, root, 0, len(start))
        return Solution(
            equation,
            problem,
            found.local.value,
            _bare(problem, triangle),
            len(start),
            unbounded=unbounded,
        )

    def _penalized(self, design: Design, problem: Problem) -> Solution:
        order, is_lasso = _class_order(problem), self.select == "lasso"

        def posed(rows: Problem) -> Penalized:
            triangle = self._triangle(design, rows)
            loss = _loss(design, rows, triangle, order)
            return Penalized(loss, Standard(design, triangle, loss.outputs), is_lasso)

        whole, penalty, trials = posed(problem), self.penalty, []
        penalties = whole.penalties()
        if penalty is None:
            parts = [[*map(problem.rows, split)] for split in tuning_splits(problem)]
            losses = _held_losses([(posed(a), posed(b).loss) for a, b in parts], penalties)
            penalty = float(
                penalties[_chosen(losses, is_lasso)] if parts else penalties[0] * _UNTUNED
            )
            trials = (
                list(zip(penalties.tolist(), losses.mean(axis=0).tolist(), strict=False))
                if parts
                else []
            )
        *_, found = whole.path(np.append(penalties[penalties > penalty][::2], penalty))
        return replace(self._shrunk(whole, found, problem, penalty), penalty=penalty, trials=trials)

    def _shrunk(
        self, posed: Penalized, found: Descent, problem: Problem, penalty: float
    ) -> Solution:
        standard, design, outputs = posed.standard, posed.standard.design, posed.loss.outputs
        sizes = np.abs(standard.forth @ found.coefficients).reshape(outputs, len(design))
        is_used = sizes > 1e-11 * sizes.max(initial=0) if posed.is_lasso else sizes >= 0
        is_used[:, 0] = True
        kept = np.flatnonzero(is_used.any(axis=0) | (not outputs))
        plain = found.coefficients.reshape(outputs, len(design)) @ design.expansion.T * is_used
        fewer = design.keeping(kept)
        # From the coefficients of the fewer terms to those of all.
        widen = np.kron(np.eye(outputs), np.linalg.inv(design.expansion)[:, kept] @ fewer.expansion)
        prior = standard.prior(1e-6) if posed.is_lasso else posed.ridge(penalty * posed.loss.size)
        curve = widen.T @ found.local.curve @ widen
        root = _root(curve + widen.T @ prior @ widen)
        freedom = float((root.T @ curve @ root).trace())
        coefficients = np.linalg.solve(fewer.expansion, plain[:, kept].T).T
        equation = self._equation(
            fewer, problem, coefficients, root, 2 * found.local.value, freedom
        )
        dropped = [
            name for at, name in enumerate(design.labels(problem.features)) if at not in kept
        ]
        return Solution(
            equation,
            problem,
            found.local.value,
            _bare(problem, standard.triangle),
            freedom,
            dropped=dropped,
        )

    def _equation(
        self,
        design: Design,
        problem: Problem,
        coefficients: Array,
        root: Array,
        errors: float,
        freedom: float,
    ) -> Equation:
        left = problem.size - freedom
        learned = Learned(
            design=design,
            coefficients=coefficients.reshape(-1, len(design)),
            root=root,
            order=_class_order(problem),
            noise=np.sqrt(errors / left) if problem.goal.is_amount and left > 1e-3 else None,
            freedom_left=max(left, 0),
            is_logged=problem.goal.name in self.shape.logs,
        )
        by_name = {each.name: each for each in problem.features}
        return Equation(problem.goal, [by_name[name] for name in design.names], learned)


def _require_few(coefficients: int) -> None:
    """Some classes are then sure to be parted, and finding which takes many costly steps."""
    if coefficients > _MOST_MULTINOMIAL:
        raise LimitError(
            f"The equations would have {coefficients:,} coefficients; for more than two classes "
            f"the limit is {_MOST_MULTINOMIAL}. Name fewer columns with --features, or use train."
        )


def _first_rows(problem: Problem) -> Problem:
    if problem.goal.is_amount or len(problem.outcomes) < 3 * _FIRST_ROWS:
        return problem
    some = problem.rows(np.arange(0, len(problem.outcomes), len(problem.outcomes) // _FIRST_ROWS))
    return some if ((some.class_sizes > 0) == (problem.class_sizes > 0)).all() else problem


def _class_order(problem: Problem) -> Array:
    """Of two classes, the equation is for the positive one. Of more, the first is the base."""
    if problem.goal.is_amount:
        return np.zeros(1, int)
    present = np.flatnonzero(problem.class_sizes)
    return present[::-1] if len(present) == 2 and present[0] == problem.goal.positive else present


def _loss(design: Design, problem: Problem, triangle: Array, order: Array | None = None) -> Loss:
    if problem.goal.is_amount:
        return Squares(triangle, problem.size)
    return Logits(design, problem, _class_order(problem) if order is None else order)


def _bare(problem: Problem, triangle: Array) -> float:
    if problem.goal.is_amount:
        return max(float(triangle[1:, -1] @ triangle[1:, -1]), 1e-300)
    sizes = problem.class_sizes[problem.class_sizes > 0]
    return float(-2 * sizes @ np.log(sizes / sizes.sum()))


def _root(curve: Array) -> Array:
    """A matrix that, times its transpose, is the inverse."""
    variance = solved(curve, np.eye(len(curve)))
    lengths = np.sqrt(np.abs(variance.diagonal()))
    values, vectors = np.linalg.eigh(variance / lengths / lengths[:, None])
    return np.asarray(lengths[:, None] * vectors * np.sqrt(values.clip(0)))


def _held_losses(parts: Sequence[tuple[Penalized, Loss]], penalties: Array) -> Array:
    """By part and penalty, until weaker penalties are clearly worse. Those are the slowest."""
    found: list[list[float]] = []
    for fits in zip(*(training.path(penalties) for training, _ in parts), strict=True):
        pairs = zip(fits, parts, strict=True)
        found.append([2 * held.at(fit.coefficients).value / held.size for fit, (_, held) in pairs])
        means = np.mean(found, axis=1)
        if len(means) - means.argmin() > _PAST_BEST and means[-1] > _HOPELESS * means.min():
            break
    return np.transpose(found)


def _chosen(losses: Array, is_sparing: bool) -> int:
    """The best penalty, or if sparing, the strongest within a standard error of that."""
    best = int(losses.mean(axis=0).argmin())
    gaps = losses - losses[:, [best]]
    errors = gaps.std(axis=0) / np.sqrt(max(len(gaps) - 1, 1))
    return int(np.argmax(gaps.mean(axis=0) <= errors)) if is_sparing else best
