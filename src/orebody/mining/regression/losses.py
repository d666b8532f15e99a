"""What a regression makes least, and Newton's method for doing so.

Coefficients are one flat array: those of each class but the base, one class after another.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations_with_replacement
from typing import NamedTuple

import numpy as np

from orebody.mining.regression.terms import Design
from orebody.models.goal import Array
from orebody.models.problem import Problem

_MOST_STEPS = 100
_SETTLED = 1e-12  # of the loss, or of 1,000 if it is less: the fall that another step promises
_JITTER = 1e-13


class Local(NamedTuple):
    """A loss near some coefficients."""

    value: float
    slope: Array
    curve: Array


@dataclass(frozen=True, eq=False)
class Squares:
    """Half the sum of squared errors."""

    triangle: Array  # of the terms, then the amounts
    size: float
    outputs = 1

    @cached_property
    def _curve(self) -> Array:
        return np.asarray(self.triangle[:, :-1].T @ self.triangle[:, :-1])

    def at(self, coefficients: Array) -> Local:
        errors = self.triangle @ np.append(coefficients, -1)
        return Local(errors @ errors / 2, errors @ self.triangle[:, :-1], self._curve)

    def deviance(self, value: float) -> float:
        """A fit that is exact but for rounding cannot be bettered."""
        whole = self.triangle[1:, -1] @ self.triangle[1:, -1]
        return float(self.size * np.log(max(value, 1e-13 * whole, 1e-300)))


@dataclass(frozen=True, eq=False)
class Logits:
    """Minus the log-likelihood of the classes."""

    design: Design
    problem: Problem
    order: Array  # the classes that have rows, the base first

    @property
    def size(self) -> float:
        return self.problem.size

    @property
    def outputs(self) -> int:
        return len(self.order) - 1

    def at(self, coefficients: Array) -> Local:
        problem, width = self.problem, len(self.design)
        by_class = coefficients.reshape(self.outputs, width)

        def work(block: Array, rows: slice) -> Local:
            scores = by_class @ block
            is_so = problem.outcomes[rows] == self.order[1:, None]
            top = scores.max(axis=0, initial=0)
            powers, rest = np.exp(scores - top), np.exp(-top)
            whole = powers.sum(axis=0) + rest
            chances = powers / whole
            losses, misses = np.log(whole) + (top - (scores * is_so).sum(axis=0)), chances - is_so
            weighed = chances
            if problem.weights is not None:
                losses, misses, weighed = (
                    each * problem.weights[rows] for each in (losses, misses, chances)
                )
            slope = (misses @ block.T).ravel()
            if self.outputs == 1:
                block *= np.sqrt(weighed[0] * rest / whole)
                return Local(losses.sum(), slope, block @ block.T)
            curve = np.empty((self.outputs, width, self.outputs, width))
            for a, b in combinations_with_replacement(range(self.outputs), 2):
                bend = weighed[a] * ((a == b) - chances[b])
                curve[a, :, b] = curve[b, :, a] = (block * bend) @ block.T
            return Local(losses.sum(), slope, curve.reshape(len(slope), len(slope)))

        parts = self.design.over_blocks(problem.columns_by_name, len(problem.outcomes), work)
        return Local(*(sum(each) for each in zip(*parts, strict=True)))  # type: ignore[arg-type]

    def deviance(self, value: float) -> float:
        return 2 * value


Loss = Squares | Logits


def solved(curve: Array, right: Array) -> Array:
    """As `np.linalg.solve`, for a curve of any scale that may be flat in some direction."""
    lengths = np.sqrt(np.maximum(curve.diagonal(), 1e-290))
    scaled = curve / lengths / lengths[:, None] + _JITTER * np.eye(len(curve))
    return np.asarray((np.linalg.solve(scaled, (right.T / lengths).T).T / lengths).T)


class Descent(NamedTuple):
    coefficients: Array
    local: Local  # of the loss alone
    last_step: Array


Step = Callable[[Array, Local], Array]


def descend(
    loss: Loss,
    start: Array,
    step_from: Step,
    penalty: Callable[[Array], float] = lambda _: 0.0,
    is_moving: Callable[[Array], bool] = lambda _: False,
) -> Descent:
    """Takes steps, halved where they overshoot, until the loss stops falling.

    A step that gains nothing and still `is_moving` is repeated, to see whether that lasts.
    """
    point, local, idle = start, loss.at(start), 0
    if isinstance(loss, Squares):
        step = step_from(point, local)
        return Descent(point + step, loss.at(point + step), 0 * step)
    for _ in range(_MOST_STEPS):
        step = step_from(point, local)
        before = local.value + penalty(point)
        promised = -local.slope @ step + penalty(point) - penalty(point + step)
        if promised < _SETTLED * max(before, 1000):
            if not is_moving(step):
                return Descent(point + step, local, step)
            if (idle := idle + 1) > 3:
                break
        for halvings in range(40):
            moved = point + step / 2**halvings
            there = loss.at(moved)
            if there.value + penalty(moved) <= before + 1e-12 * (1 + before):
                point, local = moved, there
                break
        else:
            break
    return Descent(point, local, step)


def newton(
    loss: Loss,
    start: Array,
    prior: Array | None = None,
    free: Array | None = None,
    is_moving: Callable[[Array], bool] = lambda _: False,
) -> Descent:
    """The least of the loss plus half of b′·prior·b, over the coefficients that are `free`."""
    pull = np.zeros((len(start), len(start))) if prior is None else prior
    chosen = np.arange(len(start)) if free is None else free

    def step_from(point: Array, local: Local) -> Array:
        step, curve = np.zeros(len(point)), (local.curve + pull)[np.ix_(chosen, chosen)]
        step[chosen] = -solved(curve, (local.slope + pull @ point)[chosen])
        return step

    return descend(loss, start, step_from, lambda point: float(point @ pull @ point / 2), is_moving)


def gains(local: Local, inside: Array, candidates: list[Array]) -> list[float]:
    """How far the loss would fall with each set of further coefficients; for squares, exactly."""
    curve = local.curve
    through = solved(curve[np.ix_(inside, inside)], curve[inside])
    found = []
    for own in candidates:
        whole = curve[np.ix_(own, own)]
        rest = whole - curve[np.ix_(own, inside)] @ through[:, own]
        slope = local.slope[own] - local.slope[inside] @ through[:, own]
        is_new = (rest.diagonal() > 1e-10 * whole.diagonal()).all()
        found.append(float(slope @ solved(rest, slope)) / 2 if is_new else 0.0)
    return found
